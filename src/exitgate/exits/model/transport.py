"""HTTP clients for the vendors' own SDKs, which send only what the check has cleared."""

import os
import ssl
import sys
from collections.abc import AsyncIterator, Callable, Container, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, cast

import httpx2

from exitgate.check import intake
from exitgate.check.scope import Scope
from exitgate.content import wire
from exitgate.errors import ExitgateError, hides_values
from exitgate.exits.model import providers
from exitgate.exits.model.exchange import Call, Exchange
from exitgate.exits.model.reply import vendor_error, whole_reply
from exitgate.exits.model.streaming import ReplyStream
from exitgate.threads import off_loop

_TIMEOUT = httpx2.Timeout(600, connect=10)
#: What the SDKs set themselves. Any other header is checked like the body.
_OWN_HEADERS = (
    "authorization", "x-api-key", "api-key", "x-goog-", "x-stainless-", "user-agent", "accept",
    "content-type", "anthropic-version", "anthropic-beta", "openai-", "idempotency-key",
)  # fmt: skip
_PER_HOP = frozenset({
    "host", "connection", "content-length", "content-encoding", "transfer-encoding", "cookie",
    "set-cookie", "location",
})  # fmt: skip


def client(
    scope: Callable[[], Scope],
    model_policy: str | None = None,
    task: str = "",
    guarded: Container[str] = (),
) -> httpx2.Client:
    """`scope` is asked at each request, so one client may serve many runs."""
    transport = _Transport(partial(_open, scope, model_policy, task, guarded))
    return httpx2.Client(transport=transport, timeout=_TIMEOUT, trust_env=False)


def async_client(
    scope: Callable[[], Scope],
    model_policy: str | None = None,
    task: str = "",
    guarded: Container[str] = (),
) -> httpx2.AsyncClient:
    transport = _AsyncTransport(partial(_open, scope, model_policy, task, guarded))
    return httpx2.AsyncClient(transport=transport, timeout=_TIMEOUT, trust_env=False)


Open = Callable[[httpx2.Request], tuple[Exchange, httpx2.Request]]


def _open(
    find_scope: Callable[[], Scope],
    model_policy: str | None,
    task: str,
    guarded: Container[str],
    request: httpx2.Request,
) -> tuple[Exchange, httpx2.Request]:
    scope = find_scope()
    policy = scope.services.rules().policy
    endpoint = wire.endpoint(request.url.path) if request.method == "POST" else None
    if endpoint is None:
        error = wire.unknown_path()
        intake.record_refused_read(scope, "", error)
        raise error
    name = model_policy or policy.default_route
    url = request.url.copy_with(query=None, fragment=None)
    headers = {k: v for k, v in request.headers.items() if k not in _PER_HOP}
    call = call_in(scope, endpoint, name, task)
    call.provider, call.guarded = providers.at_url(policy, name, endpoint, str(url)), guarded
    call.headers = {k: v for k, v in headers.items() if not k.startswith(_OWN_HEADERS)}
    exchange = Exchange.of_bytes(call, request.content)
    outgoing = exchange.open()
    assert outgoing
    query = request.url.params
    params = providers.settings(query) | ({"key": query["key"]} if "key" in query else {})
    return exchange, httpx2.Request(
        "POST",
        url,
        params=params,
        headers=headers | call.headers,
        content=outgoing.body,
        extensions=request.extensions,
    )


def call_in(scope: Scope, endpoint: wire.Endpoint, model_policy: str, task: str) -> Call:
    run, trace = scope.state.id, scope.trace_id
    return Call(scope.services, scope.user, endpoint, model_policy, run, task, trace)


def send(exchange: Exchange, request: httpx2.Request) -> httpx2.Response:
    """Make a call that has been cleared, and check its reply."""
    try:
        response = _connections(os.getpid()).send(request, stream=True)
        if _streams(exchange, response):
            return _like(response, stream=_Body(ReplyStream(exchange), response))
        try:
            data = response.read()
        finally:
            response.close()
    except BaseException as error:
        exchange.abandon(_outcome(error))
        raise
    return _like(response, content=_checked(exchange, response, data))


class _Transport(httpx2.BaseTransport):
    def __init__(self, open: Open) -> None:
        self._open = open

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        with _raised_once(request):
            return self._handle(request)

    @hides_values
    def _handle(self, request: httpx2.Request) -> httpx2.Response:
        request.read()
        return send(*self._open(request))


class _AsyncTransport(httpx2.AsyncBaseTransport):
    def __init__(self, open: Open) -> None:
        self._open = open
        self._connections = httpx2.AsyncClient(verify=_certificates())

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        with _raised_once(request):
            return await self._handle(request)

    async def aclose(self) -> None:
        await self._connections.aclose()

    @hides_values
    async def _handle(self, request: httpx2.Request) -> httpx2.Response:
        await request.aread()
        exchange, cleared = await off_loop(self._open, request)
        try:
            response = await self._connections.send(cleared, stream=True)
            if _streams(exchange, response):
                return _like(response, stream=_Body(ReplyStream(exchange), response))
            try:
                data = await response.aread()
            finally:
                await response.aclose()
        except BaseException as error:
            await off_loop(exchange.abandon, _outcome(error))
            raise
        return _like(response, content=await off_loop(_checked, exchange, response, data))


class _Body(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, stream: ReplyStream, response: httpx2.Response) -> None:
        self._stream, self._response = stream, response

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in filter(None, self._response.iter_bytes()):
                if shown := self._feed(chunk):
                    yield shown
            yield self._feed(b"")
        finally:
            self.close()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._response.aiter_bytes():
                if chunk and (shown := await off_loop(self._feed, chunk)):
                    yield shown
            yield await off_loop(self._feed, b"")
        finally:
            await self.aclose()

    def close(self) -> None:
        self._response.close()
        self._stream.close()

    async def aclose(self) -> None:
        await self._response.aclose()
        await off_loop(self._stream.close)

    @hides_values
    def _feed(self, chunk: bytes) -> bytes:
        return b"".join(self._stream.feed(chunk))


def _streams(exchange: Exchange, response: httpx2.Response) -> bool:
    return response.is_success and exchange.is_stream(response.headers.get("content-type", ""))


def _checked(exchange: Exchange, response: httpx2.Response, data: bytes) -> bytes:
    return whole_reply(exchange, data) if response.is_success else vendor_error(exchange, data)


def _like(response: httpx2.Response, **body: Any) -> httpx2.Response:
    headers = [(k, v) for k, v in response.headers.items() if k not in _PER_HOP]
    return httpx2.Response(response.status_code, headers=headers, **body)


def _outcome(error: BaseException) -> str:
    return "failed" if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout) else "unknown"


@contextmanager
def _raised_once(request: httpx2.Request) -> Iterator[None]:
    """Anthropic's SDK retries, and then hides, any error that is not one of its own."""
    try:
        yield
    except ExitgateError as error:
        sdk = sys.modules.get("anthropic")
        if sdk and "anthropic-version" in request.headers:
            error.__class__ = _also(cast(Any, type(error)), sdk.AnthropicError)
        raise


@cache
def _also(ours: Any, theirs: Any) -> Any:
    def plain(error: ExitgateError) -> tuple[Any, ...]:
        return ours.__new__, (ours, *error.args), error.__dict__

    return type(ours.__name__, (ours, theirs), {"__module__": ours.__module__, "__reduce__": plain})


@cache
def _certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


@cache
def _connections(process: int) -> httpx2.Client:
    """One pool for all runs. A forked process must not share its parent's sockets."""
    return httpx2.Client(verify=_certificates(), limits=httpx2.Limits(max_connections=None))
