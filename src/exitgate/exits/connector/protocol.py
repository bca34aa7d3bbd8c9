"""What both sides of the MCP proxy share: revisions, error codes and message shapes."""

import json
from importlib.metadata import version
from typing import Any

import orjson

from exitgate.errors import ExitgateError

Json = dict[str, Any]

WITH_HANDSHAKE = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS = "2026-07-28"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
SERVER_KEY = "io.modelcontextprotocol/serverInfo"
IDENTITY = {"name": "exitgate", "version": version("exitgate")}

PARSE_ERROR, INVALID_REQUEST, NO_SUCH_METHOD = -32700, -32600, -32601
INVALID_PARAMS, INTERNAL_ERROR, UNSUPPORTED_VERSION = -32602, -32603, -32022

MAX_MESSAGE_BYTES = 32 << 20
TOO_LARGE = f"A message is at most {MAX_MESSAGE_BYTES >> 20} MB."


class RpcError(Exception):
    """A JSON-RPC error. One that came from a connector is unmasked, like any result."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code, self.data = code, data

    def reply(self, id: Any) -> Json:
        data = {} if self.data is None else {"data": self.data}
        return message(id=id, error={"code": self.code, "message": str(self), **data})


class ConnectorFailed(ExitgateError):
    """The connector gave no usable answer. The message is ours, and holds nothing of its own."""


def message(**fields: Any) -> Json:
    return {"jsonrpc": "2.0", **fields}


def encode(message: object) -> bytes:
    try:
        return orjson.dumps(message)
    except TypeError:  # the same two cases as below
        return json.dumps(message).encode()


def decode(data: bytes | str) -> Any:
    """Not orjson, which rounds a long number, and rejects text that was cut inside an emoji."""
    try:
        return json.loads(data if isinstance(data, str) else data.decode(errors="replace"))
    except RecursionError:
        raise ValueError("It is nested too deep.") from None


def answer_to_connector(request: Json) -> Json:
    """Sampling, roots and elicitation would be unchecked ways in and out, so none is offered."""
    if request["method"] == "ping":
        return message(id=request["id"], result={})
    return RpcError(NO_SUCH_METHOD, "Method not found").reply(request["id"])
