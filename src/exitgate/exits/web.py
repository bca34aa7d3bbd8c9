"""The HTTP transport for the inside of a guarded tool.

The tool's own call was checked, with its destinations. A request to any other place, such as a
redirect's target, is a navigation, and is checked as one under the same tool's rules.
"""

import asyncio
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2

from exitgate import dispatch
from exitgate.check import Send
from exitgate.errors import ApprovalRequired, ConfigError, EgressPolicyError, NotSent
from exitgate.exits import network
from exitgate.exits.network import Dialler
from exitgate.exits.tool import ToolCall, current_operation
from exitgate.labels import Sink
from exitgate.policy.tools import Tool

#: Written by the client itself, or the site's own.
_NOT_CONTENT = ("host", "accept", "accept-encoding", "connection", "user-agent", "cookie")
#: The calls that have sent a request.
_BEGUN: weakref.WeakSet[ToolCall] = weakref.WeakSet()


class WebTransport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    def __init__(self, dialler: Dialler) -> None:
        self._dialler = dialler

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        call = _running()
        with _truthful(call):
            return self._dialler.send(request, self._clear(call, request))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        call = _running()
        with _truthful(call):
            addresses = await asyncio.to_thread(self._clear, call, request)
            return await self._dialler.asend(request, addresses)

    def close(self) -> None:
        self._dialler.close()

    async def aclose(self) -> None:
        await self._dialler.aclose()

    def _clear(self, call: ToolCall, request: httpx2.Request) -> list[str]:
        tool = call.checked.tool
        assert tool
        try:
            if not _was_cleared(call, request.url):
                _navigate(call, tool, request)
            addresses = self._dialler.addresses(call.scope, tool.name, request.url)
            network.distrust(call.scope)
        except (EgressPolicyError, ApprovalRequired) as error:
            if tool.has_effect and call not in _BEGUN:
                raise NotSent(str(error)) from None
            raise
        return addresses


def _running() -> ToolCall:
    try:
        return current_operation()
    except ConfigError:
        remedy = "Use this client inside a function that has @gate.tool, in a run."
        raise EgressPolicyError("no_operation", remedy) from None


@contextmanager
def _truthful(call: ToolCall) -> Iterator[None]:
    """No connection means "not sent", and so "safe to repeat", only for a call's first request."""
    try:
        yield
    except network.NO_CONNECTION as error:
        if call not in _BEGUN and call.checked.tool and call.checked.tool.has_effect:
            raise NotSent(f"No connection: {error}") from None
        raise
    except NotSent:
        raise
    except BaseException:
        _BEGUN.add(call)
        raise
    _BEGUN.add(call)


def _was_cleared(call: ToolCall, url: httpx2.URL) -> bool:
    wanted = network.destination_of(url)
    return any(
        target.destination.host == wanted.host
        and target.destination.kind == "host"
        # A bare host means its usual ports.
        and wanted.port in ((port,) if (port := target.destination.port) else (80, 443))
        for target in call.checked.found.destinations
    )


def _navigate(call: ToolCall, tool: Tool, request: httpx2.Request) -> None:
    has_body = request.headers.get("content-length", "0") != "0"
    if has_body or "transfer-encoding" in request.headers or request.method not in ("GET", "HEAD"):
        remedy = (
            "Only a GET may go to a place that this call was not checked for. "
            "Give the tool a `sink`, and that place as its `destination` or `host`."
        )
        raise network.refused(call.scope, tool.name, "destination_changed", remedy)
    name = next(iter(tool.destination), "url")
    arguments: dict[str, object] = {name: str(request.url)}
    if headers := {k: v for k, v in request.headers.items() if k not in _NOT_CONTENT}:
        arguments["headers"] = headers
    hop = Tool(tool.name, Sink.NAVIGATE, destination=(name,))
    dispatch.commit(call.scope, Send(tool=hop, arguments=arguments), outcome="released")
