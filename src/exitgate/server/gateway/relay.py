"""One request on its way: to the vendor once it is cleared, and the checked reply back."""

import time
import urllib.request
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from urllib.parse import quote, urlsplit

import aiohttp

from exitgate.errors import ProviderError
from exitgate.exits.model import providers
from exitgate.exits.model.exchange import Exchange, Outgoing
from exitgate.exits.model.reply import MAX_REPLY_BYTES, too_long, vendor_error, whole_reply
from exitgate.exits.model.streaming import ReplyStream
from exitgate.server.gateway import asgi
from exitgate.server.gateway.work import SMALL_BYTES, Work

_CONNECT_SECONDS = 10
#: A whole reply may take this many times the provider's `timeout`, which is for one silence.
_TIMEOUTS_IN_ALL = 6
_KEEP_ALIVE_SECONDS = 10
_PASSED_BACK = (
    "content-type", "retry-after", "x-should-retry", "x-request-id", "request-id", "x-ratelimit-",
    "anthropic-ratelimit-",
)  # fmt: skip
_EVENTS = {
    "content-type": "text/event-stream",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}


class Relay:
    def __init__(self, exchange: Exchange, work: Work, send: asgi.Send) -> None:
        self._exchange, self._work, self._send = exchange, work, send
        self._headers = {"exitgate-run": quote(exchange.conversation.scope.state.id)}
        if exchange.cleared:
            self._headers["exitgate-operation"] = exchange.cleared.id
        self.status, self.finished = 0, False
        #: Whether the client has had the start of a stream, so that an error has to be an event.
        self.streaming = False

    async def call(
        self,
        session: aiohttp.ClientSession,
        outgoing: Outgoing,
        headers: Mapping[str, str],
        query: Mapping[str, str],
    ) -> None:
        exchange, seconds, outcome = self._exchange, outgoing.provider.timeout, "failed"
        try:
            own = providers.headers_for(outgoing.provider, exchange.wire)
            outcome = "unknown"
            async with session.post(
                outgoing.url,
                data=outgoing.body,
                params=providers.settings(query),
                headers=own | providers.settings(headers),
                timeout=_timeout(seconds),
                proxy=_proxy(outgoing.provider.url),
                allow_redirects=False,  # the policy names one host
            ) as response:
                outcome = "sent"
                await self._reply(response)
        except aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError:
            outcome = "failed"
            raise
        finally:
            if exchange.cleared:
                await self._do(partial(exchange.abandon, outcome))

    async def replay(self, data: bytes) -> None:
        """The reply that was held for approval."""
        if data.lstrip().startswith(b"{"):
            body = await self._do(partial(whole_reply, self._exchange, data), len(data))
            await self._respond(200, body)
            return
        stream = ReplyStream(self._exchange)
        events = await self._do(
            lambda: b"".join([*stream.feed(data), *stream.feed(b"")]), len(data)
        )
        self._headers |= _EVENTS
        await self._respond(200, events)

    async def _reply(self, response: aiohttp.ClientResponse) -> None:
        status, exchange = response.status, self._exchange
        if 300 <= status < 400:
            raise ProviderError("The provider redirects. Put its new URL in the policy.")
        names = ((name.lower(), value) for name, value in response.headers.items())
        self._headers |= {name: value for name, value in names if name.startswith(_PASSED_BACK)}
        if status < 300 and exchange.is_stream(response.content_type):
            await self._stream(response)
            return
        parts, size = [], 0
        async for chunk in response.content.iter_any():
            parts.append(chunk)
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise too_long()
        check = whole_reply if status < 300 else vendor_error
        await self._respond(status, await self._do(partial(check, exchange, b"".join(parts)), size))

    async def _stream(self, response: aiohttp.ClientResponse) -> None:
        stream, spoke = ReplyStream(self._exchange), time.monotonic()
        try:
            while not stream.over:
                chunk = await response.content.readany()
                shown = await self._do(partial(_feed, stream, chunk), len(chunk) + stream.waiting)
                if not shown and time.monotonic() - spoke > _KEEP_ALIVE_SECONDS:
                    shown = self._exchange.wire.keep_alive
                if shown:
                    spoke = time.monotonic()
                    await self._write(shown)
        finally:
            await self._do(stream.close, stream.waiting)
        await self._write(b"")
        await asgi.write(self._send, b"")
        self.finished = True

    async def _write(self, data: bytes) -> None:
        if not self.streaming:
            self.status, self.streaming = 200, True
            await asgi.start(self._send, 200, self._headers | _EVENTS)
        if data:
            await asgi.write(self._send, data, more=True)

    async def _respond(self, status: int, body: bytes) -> None:
        self.status = status
        headers = {"content-type": "application/json"} | self._headers
        await asgi.respond(self._send, status, body, headers)
        self.finished = True

    async def _do[T](self, work: Callable[[], T], size: int = 0) -> T:
        return await self._work.do(work, small=size < SMALL_BYTES, owner=self._exchange.call.user)


def _feed(stream: ReplyStream, chunk: bytes) -> bytes:
    return b"".join(stream.feed(chunk))


@lru_cache(maxsize=64)
def _timeout(seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(
        seconds * _TIMEOUTS_IN_ALL, sock_connect=_CONNECT_SECONDS, sock_read=seconds
    )


@lru_cache(maxsize=64)
def _proxy(url: str) -> str | None:
    """HTTPS_PROXY and its kin. aiohttp can read them itself, at two thread hops a request."""
    parts = urlsplit(url)
    if urllib.request.proxy_bypass(parts.hostname or ""):
        return None
    return urllib.request.getproxies().get(parts.scheme)
