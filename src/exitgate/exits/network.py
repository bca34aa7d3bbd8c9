"""Dialling for tools and the browser. A name is resolved once, and the address that was checked
is the one dialled, so a second answer from DNS cannot lead somewhere else."""

import ipaddress
import socket
import ssl
from collections.abc import Callable, Iterable, Sequence
from contextlib import aclosing, closing
from functools import cache
from typing import Any

import httpx2

from exitgate.check import intake
from exitgate.check.scope import LABELS, Scope
from exitgate.errors import EgressPolicyError, UnreadableContent
from exitgate.labels import Label
from exitgate.policy.destinations import Destination, matches, parse_url

MAX_RESPONSE_BYTES = 100 << 20
MAX_REDIRECTS = 20

#: Gives the IP addresses of a host and port.
Resolver = Callable[[str, int], Sequence[str]]
Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_HOLDS_IPV4 = tuple(map(ipaddress.IPv6Network, ("::ffff:0:0/96", "64:ff9b::/96", "::/96")))
_OF_THE_WIRE = ("content-encoding", "content-length", "transfer-encoding")
NO_CONNECTION = (httpx2.ConnectError, httpx2.ConnectTimeout)


def destination_of(url: httpx2.URL) -> Destination:
    try:
        if url.scheme not in ("http", "https"):
            raise ValueError("it is not an http or https URL")
        return parse_url(f"{url.scheme}://{url.netloc.decode()}")
    except ValueError as error:
        remedy = f"This destination cannot be read: {error}."
        raise EgressPolicyError("bad_destination", remedy) from None


def refused(scope: Scope, name: str, reason: str, remedy: str) -> EgressPolicyError:
    """A guard's refusal, recorded in the ledger."""
    error = EgressPolicyError(reason, remedy)
    intake.record_refused_read(scope, name, error)
    return error


def distrust(scope: Scope) -> None:
    """What the web answers is untrusted, whichever source the tool calls it."""
    state = scope.state
    if Label.UNTRUSTED_EXTERNAL not in state.memory.notes(LABELS) or state.memory.has_draft:
        state.transact(lambda: state.memory.note(LABELS, Label.UNTRUSTED_EXTERNAL.value))


class Dialler:
    """`transport` stands in for the network, and gets each request with the address in its URL."""

    def __init__(self, resolver: Resolver | None = None, transport: Any = None) -> None:
        self._resolve = resolver or _system_resolver
        self._transport = transport
        # By name: a connection that one host's certificate opened must not serve another.
        self._pools: dict[str, Any] = {}

    def addresses(self, scope: Scope, name: str, url: httpx2.URL) -> list[str]:
        destination = destination_of(url)
        try:
            found = self._resolve(destination.host, destination.port or 0)
            addresses = [ipaddress.ip_address(address) for address in dict.fromkeys(found)]
        except OSError, ValueError:
            addresses = []
        if not addresses:
            raise httpx2.ConnectError("The host's name does not resolve.")
        named = scope.services.rules().policy.network.allow_private
        if not all(_is_public(a) or _is_named(named, destination, a) for a in addresses):
            remedy = (
                "This host has a private address. To reach it, add it to `network.allow_private`."
            )
            raise refused(scope, name, "private_address", remedy)
        return list(map(str, addresses))

    def send(self, request: httpx2.Request, addresses: Sequence[str]) -> httpx2.Response:
        pool = self._pool(request, httpx2.HTTPTransport)
        for address in addresses:
            try:
                response = pool.handle_request(_pinned(request, address))
                break
            except NO_CONNECTION:
                if address == addresses[-1]:
                    raise
        body = _Body(request, response)
        with closing(response):
            for block in response.iter_bytes():
                body.add(block)
        return body.response()

    async def asend(self, request: httpx2.Request, addresses: Sequence[str]) -> httpx2.Response:
        pool = self._pool(request, httpx2.AsyncHTTPTransport)
        for address in addresses:
            try:
                response = await pool.handle_async_request(_pinned(request, address))
                break
            except NO_CONNECTION:
                if address == addresses[-1]:
                    raise
        body = _Body(request, response)
        async with aclosing(response):
            async for block in response.aiter_bytes():
                body.add(block)
        return body.response()

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].close()

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()

    def _pool(self, request: httpx2.Request, make: Callable[..., Any]) -> Any:
        host = request.url.host
        if host not in self._pools:
            self._pools.setdefault(host, self._transport or make(verify=_certificates()))
        return self._pools[host]


class _Body:
    """A response, unpacked, up to the limit."""

    def __init__(self, request: httpx2.Request, response: httpx2.Response) -> None:
        response.request = request
        self._response = response
        self._blocks: list[bytes] = []
        self._size = 0

    def add(self, block: bytes) -> None:
        self._size += len(block)
        if self._size > MAX_RESPONSE_BYTES:
            remedy = f"A response is at most {MAX_RESPONSE_BYTES >> 20} MB."
            raise UnreadableContent("too_large", remedy)
        self._blocks.append(block)

    def response(self) -> httpx2.Response:
        got = self._response
        stale = _OF_THE_WIRE if self._size else ()  # the reply to a HEAD keeps its length
        headers = [pair for pair in got.headers.raw if pair[0].decode().lower() not in stale]
        content = b"".join(self._blocks)
        return httpx2.Response(
            got.status_code, headers=headers, content=content, request=got.request
        )


def _pinned(request: httpx2.Request, address: str) -> httpx2.Request:
    return httpx2.Request(
        request.method,
        request.url.copy_with(host=address),
        headers=request.headers,
        stream=request.stream,
        extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
    )


def _system_resolver(host: str, port: int) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


def _is_public(address: Address) -> bool:
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in _HOLDS_IPV4):
            return _is_public(ipaddress.IPv4Address(address.packed[-4:]))
        if address.is_site_local or address.is_reserved or address.sixtofour or address.teredo:
            return False
    return address.is_global and not address.is_multicast


def _is_named(entries: Iterable[str], destination: Destination, address: Address) -> bool:
    """An entry is an address, a network such as 10.0.0.0/8, or a host as in `allow`."""
    for entry in entries:
        try:
            if address in ipaddress.ip_network(entry, strict=False):
                return True
        except ValueError:
            if entry != "*" and matches([entry], destination):
                return True
    return False


@cache
def _certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
