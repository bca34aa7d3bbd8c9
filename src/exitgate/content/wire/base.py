"""What every format provides, and what its stream may ask of whoever checks the reply."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Protocol

from exitgate.content.editor import Edit
from exitgate.content.json_bytes import dumps
from exitgate.content.wire.walk import At, Kind, Node, Piece, Walk


class Outlet(Protocol):
    def text(self, lane: Hashable, delta: str, kind: Kind = "text", *, last: bool = False) -> str:
        """What may be shown now of one growing text."""

    def edits(self, lane: Hashable) -> Sequence[Edit]:
        """What has changed in it so far."""

    def rewrite(self, node: Node, *, whole: bool = False) -> Node:
        """Check an event, or a `whole` reply, in place. A text that comes again comes out alike."""

    def finish(self, reply: Node) -> None:
        """Record the end, and release or withdraw the tool calls of this reply, in place."""


class Stream:
    """Events in, events out. Tool calls and the end are kept back until the reply is complete."""

    #: The `data` after the last event, if the format has one.
    closing: ClassVar[bytes] = b""

    def __init__(self, outlet: Outlet) -> None:
        self.outlet = outlet
        self.complete = False  # the vendor has said that the reply is whole
        self.over = False  # and that nothing follows

    def event(self, event: Node) -> Iterator[Node]:
        raise NotImplementedError

    def end(self) -> Iterator[Node]:
        raise NotImplementedError


class Wire:
    api: ClassVar[str]
    stream: ClassVar[type[Stream]]
    #: The request's list of messages.
    history: ClassVar[tuple[str, ...]]
    #: The keys under which the format's own objects are, not content.
    structure: ClassVar[frozenset[str]]
    #: The keys of a reply that only count or repeat the request, as the vendor got it.
    echoed: ClassVar[frozenset[str]] = frozenset({"usage"})
    names_events: ClassVar[bool] = False
    #: Whether clients keep a streamed reply chunk by chunk in their history.
    keeps_chunks: ClassVar[bool] = False
    #: What to send while a long tool call is kept back, so that the client does not give up.
    keep_alive: ClassVar[bytes] = b":\n\n"
    #: Whether the API has `store: false`.
    can_opt_out: ClassVar[bool] = False

    def enter(self, walk: Walk, node: Node, at: At) -> tuple[At, Collection[str]]:
        """What an object says of its fields, and which of them this method has dealt with."""
        raise NotImplementedError

    def vendor_side(self, walk: Walk, body: Node) -> None:
        """Add to `walk.needs` what the vendor would do or look up by itself."""
        raise NotImplementedError

    def withdraw(self, reply: Node, call: Piece, text: str) -> None:
        """Put assistant text in a tool call's place."""
        raise NotImplementedError

    def moved(self, reply: Node, piece: Piece, edits: Sequence[Edit]) -> None:
        """Shift the offsets that point into an edited text."""

    def error(self, status: int, code: str, message: str) -> Node:
        raise NotImplementedError

    def error_event(self, status: int, code: str, message: str) -> Node:
        return self.error(status, code, message)

    def listing(self, models: Mapping[str, str]) -> Node:
        """A list of models, given each one's provider."""
        names = [{"id": m, "display_name": m, "owned_by": name} for m, name in models.items()]
        fixed = {"object": "model", "type": "model", "created": 0}
        return {"object": "list", "data": [name | fixed for name in names], "has_more": False}

    def key_header(self, key: str) -> tuple[str, str]:
        raise NotImplementedError

    def prompt(
        self, model: str, system: str, text: str, schema: Node | None, stream: bool
    ) -> tuple[str, Node]:
        """The path and body of a request with one message."""
        raise NotImplementedError

    def said(self, reply_or_event: Node) -> str:
        """The answer's text, or the next bit of it."""
        raise NotImplementedError

    def embedding(self, model: str, texts: Sequence[str]) -> tuple[str, Node]:
        raise NotImplementedError

    def vectors(self, reply: Node) -> list[list[float]]:
        raise NotImplementedError

    def encode(self, event: Node) -> bytes:
        name = str(event.get("type", "")).replace("\n", "").replace("\r", "")
        head = b"event: %s\n" % name.encode() if self.names_events else b""
        return b"%sdata: %s\n\n" % (head, dumps(event))


def objects(value: Any) -> list[Node]:
    """The objects in what should be a list of them."""
    items = value if type(value) is list else [value]
    return [item for item in items if type(item) is dict]


def shifted(offset: int, edits: Sequence[Edit]) -> int:
    return offset + sum(len(text) - (end - start) for start, end, text in edits if start < offset)


def shift(node: Node, edits: Sequence[Edit]) -> None:
    for key in ("start_index", "end_index", "index"):
        if type(node.get(key)) is int:
            node[key] = shifted(node[key], edits)
