"""One connector, in whichever revision it speaks. Nothing here is checked or masked yet."""

import itertools
import threading
import time
from collections.abc import Callable
from contextvars import Context
from functools import partial
from pathlib import Path
from typing import Protocol

from exitgate.errors import NotSent
from exitgate.exits.connector import protocol
from exitgate.exits.connector.process import Process
from exitgate.exits.connector.protocol import STATELESS, ConnectorFailed, Json, RpcError
from exitgate.policy.model import Connector

#: A call trusts a listing of this age at most, unless the connector reports a change sooner.
FRESH_SECONDS = 10
_MOST_PAGES = 200
#: By method: the capability that offers it, the key of its items, and the field that names one.
_LISTS = {
    "tools/list": ("tools", "tools", "name"),
    "prompts/list": ("prompts", "prompts", "name"),
    "resources/list": ("resources", "resources", "uri"),
    "resources/templates/list": ("resources", "resourceTemplates", "uriTemplate"),
}
_ENVELOPE = {
    protocol.VERSION_KEY: STATELESS,
    protocol.CLIENT_KEY: protocol.IDENTITY,
    protocol.CAPABILITIES_KEY: {},
}


class Link(Protocol):
    @property
    def is_open(self) -> bool: ...
    def request(self, request: Json, headers: Callable[[], dict[str, str]]) -> Json: ...
    def tell(self, message: Json, headers: dict[str, str]) -> None: ...
    def close(self) -> None: ...


class Connection:
    """Opens on first use, and again after its server has gone. Threads share it."""

    def __init__(self, name: str, entry: Connector, folder: Path, *, loud: bool = False) -> None:
        self.name, self.entry, self._folder, self._loud = name, entry, folder, loud
        #: By name, the listed definition that was last found to be accepted.
        self.accepted: dict[str, Json] = {}
        self._link: Link | None = None
        self._opening = threading.Lock()
        self._ids = itertools.count(1)
        self._version = ""
        self._offers: Json = {}
        self._lists: dict[str, tuple[float, dict[str, Json]]] = {}

    def request(self, method: str, params: Json) -> Json:
        """Raises `NotSent`, `ConnectorFailed` if it may have arrived, or its own `RpcError`."""
        link = self._open()
        try:
            return self._exchange(link, method, params)
        except NotSent:
            if link.is_open:
                raise
        # Its server restarted. Even so, a tool is called only as it was reviewed.
        reviewed = self._tool(params) if method == "tools/call" else None
        link = self._open()
        if reviewed and reviewed != self.listed("tools/list").get(params["name"]):
            raise NotSent("it restarted with other tools")
        return self._exchange(link, method, params)

    def listed(self, method: str, *, fresh: bool = False) -> dict[str, Json]:
        """Every page of a list, by name or URI."""
        self._open()
        when, items = self._lists.get(method, (0, {}))
        if when and not fresh and time.monotonic() - when < FRESH_SECONDS:
            return items
        capability, key, name = _LISTS[method]
        when, items = time.monotonic(), {}
        try:
            for page in self._pages(method) if capability in self._offers else ():
                items.update((str(item[name]), item) for item in page[key])
        except RpcError as error:
            if error.code != protocol.NO_SUCH_METHOD:
                raise ConnectorFailed(f"{method} gave error {error.code}") from None
        except LookupError, TypeError:
            raise ConnectorFailed(f"its answer to {method} is malformed") from None
        self._lists[method] = when, items
        return items

    def offers(self, capability: str) -> bool:
        self._open()
        return capability in self._offers

    def close(self) -> None:
        if self._link:
            self._link.close()

    def _pages(self, method: str) -> list[Json]:
        pages = [self.request(method, {})]
        while cursor := pages[-1].get("nextCursor"):
            if len(pages) == _MOST_PAGES:
                raise ConnectorFailed(f"{method} has more than {_MOST_PAGES} pages")
            pages.append(self.request(method, {"cursor": cursor}))
        return pages

    def _open(self) -> Link:
        with self._opening:
            if self._link is None or not self._link.is_open:
                self.close()
                self._lists.clear()
                try:
                    # Outside any run: starting a connector sends nothing of one.
                    self._link = Context().run(self._negotiated)
                except (RpcError, ConnectorFailed) as error:
                    why = f"error {error.code}" if isinstance(error, RpcError) else error
                    raise NotSent(f"it did not start an MCP session: {why}") from None
            return self._link

    def _negotiated(self) -> Link:
        """The handshake comes first, since old servers crash on a method that they do not know."""
        try:
            return self._greeted(self._initialize)
        except RpcError, NotSent:
            return self._greeted(self._discover)

    def _greeted(self, greet: Callable[[Link], Json]) -> Link:
        link = self._new_link()
        try:
            self._offers = greet(link).get("capabilities") or {}
        except BaseException:
            link.close()
            raise
        return link

    def _new_link(self) -> Link:
        if self.entry.command:
            return Process(self.entry, self._folder, self._notified, loud=self._loud)
        from exitgate.exits.connector.remote import Remote

        return Remote(self.entry, self._notified)

    def _initialize(self, link: Link) -> Json:
        self._version = ""
        hello = {"protocolVersion": protocol.WITH_HANDSHAKE[-1], "clientInfo": protocol.IDENTITY}
        result = self._exchange(link, "initialize", {**hello, "capabilities": {}})
        if result.get("protocolVersion") not in protocol.WITH_HANDSHAKE:
            raise ConnectorFailed("it speaks an unknown revision")
        self._version = result["protocolVersion"]
        link.tell(protocol.message(method="notifications/initialized"), self._headers("", {}))
        return result

    def _discover(self, link: Link) -> Json:
        self._version = STATELESS
        return self._exchange(link, "server/discover", {})

    def _exchange(self, link: Link, method: str, params: Json) -> Json:
        if self._version == STATELESS:
            params = {**params, "_meta": _ENVELOPE}
        request = protocol.message(id=next(self._ids), method=method, params=params)
        reply = link.request(request, partial(self._headers, method, params))
        result, error = reply.get("result"), reply.get("error")
        if isinstance(error, dict) and isinstance(error.get("code"), int):
            raise RpcError(error["code"], str(error.get("message")))
        if not isinstance(result, dict):
            raise ConnectorFailed(f"its answer to {method} is malformed")
        if result.get("resultType", "complete") != "complete":
            raise RpcError(protocol.INVALID_REQUEST, "It asked for input, which is not passed on.")
        return result

    def _headers(self, method: str, params: Json) -> dict[str, str]:
        """The stateless revision copies parts of the body to headers: here, the checked body."""
        headers = {"mcp-protocol-version": self._version} if self._version else {}
        if self._version != STATELESS:
            return headers
        from mcp.shared import inbound

        headers["mcp-method"] = method
        if field := inbound.NAME_BEARING_METHODS.get(method):
            headers["mcp-name"] = inbound.encode_header_value(params[field])
        if method == "tools/call":
            marked = inbound.x_mcp_header_map(self._tool(params).get("inputSchema"))
            headers |= inbound.mcp_param_headers(marked, params["arguments"])
        return headers

    def _tool(self, params: Json) -> Json:
        return self._lists.get("tools/list", (0, {}))[1].get(params["name"], {})

    def _notified(self, method: str) -> None:
        if str(method).endswith("list_changed"):
            self._lists.clear()
