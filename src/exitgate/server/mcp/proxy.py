"""One MCP request in, one reply out, for every revision and transport.

All that lasts is in the run, so any worker can answer any request.
"""

import logging
import secrets
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from exitgate.dispatch.approvals import Approval
from exitgate.errors import ApprovalRequired, EgressPolicyError, ExitgateError
from exitgate.exits.connector import names, protocol, reading, results, tools
from exitgate.exits.connector.protocol import STATELESS, Json, RpcError
from exitgate.exits.tool import ToolCall
from exitgate.run import Run
from exitgate.run.instructions import TOKENS
from exitgate.server.mcp import asking

#: Requests in progress at once; more wait their turn.
WORKERS = 64
_OFFER = {"capabilities": {"tools": {}, "resources": {}, "prompts": {}}, "instructions": TOKENS}
#: An answer holds one run's tokens, and a tool may be withheld at any moment.
_NO_CACHE = {"ttlMs": 0, "cacheScope": "private"}
#: Clients reject a result that breaks its schema, as a token for a number does; tasks are not run.
_NOT_SHOWN = ("outputSchema", "execution")
_log = logging.getLogger("exitgate.mcp")


class Question(NamedTuple):
    """A client with a session is asked in a request of ours; its answer resumes the call."""

    approval_id: str
    request: Json


def parse(data: bytes) -> Json:
    try:
        message = protocol.decode(data)
    except ValueError:
        raise RpcError(protocol.PARSE_ERROR, "The message is not JSON.") from None
    if not (
        isinstance(message, dict)
        and isinstance(message.get("method", ""), str)
        and isinstance(message.get("id"), str | int | None)
        and isinstance(message.get("params") or {}, dict)
    ):
        raise RpcError(protocol.INVALID_REQUEST, "Send one JSON-RPC message at a time.")
    return message


def is_stateless(request: Json) -> bool:
    meta = (request.get("params") or {}).get("_meta")
    return isinstance(meta, dict) and protocol.VERSION_KEY in meta


def respond(run: Run, request: Json, *, can_ask: bool, resumes: str = "") -> Json | Question:
    """`can_ask` is from the client's session, if it has one; `resumes` is a question's id."""
    id, params = request["id"], request.get("params") or {}
    result: Json | Approval
    try:
        if is_stateless(request):
            result = _stateless(run, request["method"], params)
        else:
            result = _result(run, request["method"], params, can_ask, resumes)
        if isinstance(result, Approval):
            # Two identical calls share an approval, and each needs its own answer.
            asked = f"{result.id} {secrets.token_hex(4)}"
            return Question(result.id, protocol.message(id=asked, **asking.question(result)))
        return protocol.message(id=id, result=result)
    except RpcError as error:
        return error.reply(id)
    except ExitgateError as error:
        return RpcError(protocol.INVALID_PARAMS, str(error)).reply(id)
    except Exception as error:  # its message could quote anything
        _log.error("An MCP request failed: %s", type(error).__name__)
        return RpcError(protocol.INTERNAL_ERROR, f"It failed: {type(error).__name__}.").reply(id)


def _stateless(run: Run, method: str, params: Json) -> Json:
    meta = params["_meta"]
    if meta[protocol.VERSION_KEY] != STATELESS:
        data = {"supported": [STATELESS], "requested": str(meta[protocol.VERSION_KEY])}
        raise RpcError(protocol.UNSUPPORTED_VERSION, "Unsupported protocol version", data)
    if resumes := str(params.get("requestState") or ""):
        asking.take_answer(run, resumes, _object(params, "inputResponses").get("approval"))
    can_ask = asking.can_ask(meta.get(protocol.CAPABILITIES_KEY))
    result = _result(run, method, params, can_ask, resumes)
    if isinstance(result, Approval):
        asked = {"inputRequests": {"approval": asking.question(result)}, "requestState": result.id}
        return {"resultType": "input_required", **asked}
    hints = {} if method in ("tools/call", "prompts/get") else _NO_CACHE
    return {"resultType": "complete", **result, **hints}


def _result(run: Run, method: str, params: Json, can_ask: bool, resumes: str) -> Json | Approval:
    match method:
        case "tools/call":
            return _call_tool(run, params, can_ask and not resumes, resumes)
        case "tools/list":
            return {"tools": _list_tools(run)}
        case "resources/list":
            return {"resources": reading.resources(run.scope, method)}
        case "resources/templates/list":
            return {"resourceTemplates": reading.resources(run.scope, method)}
        case "resources/read":
            return reading.read_resource(run.scope, _text(params, "uri"))
        case "prompts/list":
            found = reading.prompts(run.scope, fresh=True)
            return {"prompts": [prompt | {"name": name} for name, (*_, prompt) in found.items()]}
        case "prompts/get":
            arguments = _object(params, "arguments")
            return reading.get_prompt(run.scope, _text(params, "name"), arguments)
        case "initialize":
            wanted, known = params.get("protocolVersion"), protocol.WITH_HANDSHAKE
            version = wanted if wanted in known else known[-1]
            return {"protocolVersion": version, "serverInfo": protocol.IDENTITY, **_OFFER}
        case "server/discover":
            meta = {protocol.SERVER_KEY: protocol.IDENTITY}
            return {"supportedVersions": [STATELESS], "_meta": meta, **_OFFER}
        case "ping":
            return {}
    raise RpcError(protocol.NO_SUCH_METHOD, "Method not found")


def _call_tool(run: Run, params: Json, can_ask: bool, resumes: str) -> Json | Approval:
    """A refusal is the tool's result, so that the model reads its remedy."""
    name, arguments = _text(params, "name"), _object(params, "arguments")
    found = names.find(run.scope.services.policy_file.current(), name)
    if found is None:
        _list_tools(run)  # so that a new tool is reported
        remedy = "A new one is withheld until someone runs: exitgate connectors review"
        return tools.failure(f"no_such_tool: There is no such tool. {remedy}")
    try:
        tool, send = tools.find_tool(run.scope, *found)
        # Under its approval's id, a repeat gets the first result and sends nothing.
        call = ToolCall(run.scope, tool, arguments, operation_id=resumes or None, ask=run.ask)
        result: Json = results.with_base64(call.run(lambda final: results.unread(send(final))))
    except ApprovalRequired as held:
        shown = asking.for_caller(run, held.approval_id) if can_ask else None
        return shown or tools.failure(asking.queued(held))
    except ExitgateError as error:
        return tools.failure(str(error))
    return result


def _list_tools(run: Run) -> list[Json]:
    policy = run.scope.services.policy_file.current()
    with ThreadPoolExecutor(WORKERS) as threads:  # so that servers start side by side
        lists = threads.map(partial(_accepted, run), policy.connectors)
        accepted = dict(zip(policy.connectors, lists, strict=True))
    return [
        {key: value for key, value in definition.items() if key not in _NOT_SHOWN} | {"name": name}
        for name, (connector, tool) in names.offered(policy).items()
        if (definition := accepted[connector].get(tool))
    ]


def _accepted(run: Run, connector: str) -> dict[str, Json]:
    try:
        return tools.accepted_tools(run.scope, connector)
    except EgressPolicyError as error:
        if error.reason != "connector_unavailable":
            raise
        _log.warning("%s", error.remedy)  # one that is down hides no other
        return {}


def _text(params: Json, name: str) -> str:
    if not isinstance(value := params.get(name), str):
        raise RpcError(protocol.INVALID_PARAMS, f"`{name}` must be text.")
    return value


def _object(params: Json, name: str) -> Json:
    if not isinstance(value := params.get(name), dict | None):
        raise RpcError(protocol.INVALID_PARAMS, f"`{name}` must be an object.")
    return value or {}
