"""The proxy at `/mcp`. It keeps no session: each request brings its key, and names its run."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from mcp.shared import inbound
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from exitgate.dispatch import approvals
from exitgate.errors import EgressPolicyError, StoreUnavailable
from exitgate.exits.connector import protocol
from exitgate.exits.connector.protocol import MAX_MESSAGE_BYTES, Json, RpcError
from exitgate.gate import Gate
from exitgate.run import Run
from exitgate.server import keys
from exitgate.server.mcp import asking, proxy
from exitgate.store.budgets import STANDING_RUN

_SESSION = "mcp-session-id"
#: All that a session has to remember, so it is written in the session's id.
_CAN_ASK = "form-"
_POLL_SECONDS = 0.25
_NO_STORE = {"cache-control": "no-store"}


class Endpoint:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._threads = ThreadPoolExecutor(proxy.WORKERS)
        self._answered: dict[str, asyncio.Event] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._response(Request(scope, receive))
        except ClientDisconnect:
            return
        except RpcError as error:
            response = _json(error.reply(None), 400)
        except EgressPolicyError as error:
            response = _refusal(error)
        await response(scope, receive, send)

    async def aclose(self) -> None:
        await asyncio.to_thread(self._threads.shutdown)

    async def _response(self, request: Request) -> Response:
        if request.method != "POST":
            return Response(status_code=405, headers={"allow": "POST"})
        run = await self._off_loop(self._run_of, request)
        message = proxy.parse(await _body(request))
        if "method" not in message:
            await self._take_answer(run, message)
        if "method" not in message or message.get("id") is None:
            return Response(status_code=202)
        if rejected := _mismatch(message, request):
            return _json(rejected.reply(message["id"]), 400)
        can_ask = request.headers.get(_SESSION, "").startswith(_CAN_ASK)
        reply = await self._off_loop(lambda: proxy.respond(run, message, can_ask=can_ask))
        if isinstance(reply, proxy.Question):
            events = self._ask(run, message, reply)
            return StreamingResponse(events, 200, _NO_STORE, "text/event-stream")
        failed = "error" in reply and proxy.is_stateless(message)
        status = inbound.ERROR_CODE_HTTP_STATUS.get(reply["error"]["code"], 200) if failed else 200
        response = _json(reply, status)
        if message["method"] == "initialize":
            can_ask = asking.can_ask((message.get("params") or {}).get("capabilities"))
            response.headers[_SESSION] = _CAN_ASK * can_ask + secrets.token_hex(16)
        return response

    def _run_of(self, request: Request) -> Run:
        caller = keys.caller(self._gate, request.headers)
        return self._gate.run(caller.user, caller.run_id or STANDING_RUN, trace_id=caller.trace_id)

    async def _take_answer(self, run: Run, message: Json) -> None:
        id = str(message.get("id"))
        await self._off_loop(asking.take_answer, run, id.partition(" ")[0], message.get("result"))
        if id in self._answered:
            self._answered[id].set()

    async def _ask(self, run: Run, request: Json, question: proxy.Question) -> AsyncIterator[bytes]:
        """The store is watched too: another worker may get the answer, or an approver give it."""
        id, deadline = question.approval_id, time.monotonic() + asking.WAIT_SECONDS
        answered = self._answered[question.request["id"]] = asyncio.Event()
        try:
            yield _event(question.request)
            while time.monotonic() < deadline:
                with suppress(TimeoutError):
                    await asyncio.wait_for(answered.wait(), _POLL_SECONDS)
                    break
                services = self._gate.services
                if await self._off_loop(approvals.state_of, services, id, None) != "held":
                    break
                yield b": waiting\n\n"
        finally:
            del self._answered[question.request["id"]]
        reply = await self._off_loop(lambda: proxy.respond(run, request, can_ask=False, resumes=id))
        yield _event(reply)

    async def _off_loop[T](self, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_MESSAGE_BYTES:
            raise EgressPolicyError("too_large", protocol.TOO_LARGE)
    return bytes(body)


def _mismatch(message: Json, request: Request) -> RpcError | None:
    """In the stateless revision, headers that a load balancer routes by must match the body."""
    version = request.headers.get("mcp-protocol-version", protocol.WITH_HANDSHAKE[0])
    if version in protocol.WITH_HANDSHAKE and not proxy.is_stateless(message):
        return None
    found = inbound.classify_inbound_request(message, headers=request.headers)
    if isinstance(found, inbound.InboundLadderRejection):
        return RpcError(found.code, found.message, found.data)
    return None


def _refusal(error: EgressPolicyError) -> Response:
    statuses = {keys.UNAUTHENTICATED: 401, "too_large": 413, "bad_header": 400}
    status = 503 if isinstance(error, StoreUnavailable) else statuses.get(error.reason, 403)
    response = _json(RpcError(protocol.INVALID_REQUEST, str(error)).reply(None), status)
    if status == 401:
        response.headers["www-authenticate"] = "Bearer"
    return response


def _json(reply: Json, status: int) -> Response:
    return Response(protocol.encode(reply), status, _NO_STORE, "application/json")


def _event(message: object) -> bytes:
    return b"event: message\ndata: " + protocol.encode(message) + b"\n\n"
