"""Every piece of a request or a reply. The APIs keep growing, so what is unknown is content."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from exitgate.errors import UnreadableContent

if TYPE_CHECKING:
    from exitgate.content.wire.base import Wire

MAX_NESTING = 100

Node = dict[str, Any]
Role = Literal["client", "model", "tool"]
#: text: what a message says. aside: any other field. thinking: signed, so never changed in a
#: reply. call: a tool call's arguments. file: an attachment, as base64 or a `data:` URI.
Kind = Literal["text", "aside", "thinking", "call", "file"]

#: These pass unread, as long as they look like an id.
_OPAQUE = frozenset({
    "type", "role", "id", "model", "object", "status", "phase", "call_id", "item_id",
    "tool_call_id", "tool_use_id", "previous_response_id", "file_id", "responseId",
    "finish_reason", "finishReason", "stop_reason", "service_tier", "system_fingerprint",
    "modelVersion", "obfuscation", "media_type", "mimeType", "mime_type", "fingerprint",
    "signature", "thoughtSignature", "thought_signature", "encrypted_content", "encrypted_index",
    "continuationToken", "fallback_credit_token",
})  # fmt: skip
_IS_ID = re.compile(r"(?=[^A-Za-z]*+[A-Za-z])[A-Za-z0-9_.:/+=|-]*+").fullmatch
_HOLDS_NUMBER = re.compile(r"(?<![A-Za-z0-9])\d(?:[.-]?\d){8,18}(?![A-Za-z0-9])").search
_COUNTS = frozenset({
    "seed", "created", "created_at", "completed_at", "sequence_number", "index", "max_tokens",
    "max_completion_tokens", "max_output_tokens",
})  # fmt: skip
_SAYING = frozenset({"content", "text", "input", "output", "system", "instructions", "refusal"})
_SHORTEST_VALUE = 1_000_000  # as a number
_CACHE_CONTROL = frozenset({"ephemeral", "5m", "1h"})


class At(NamedTuple):
    """What the objects around a piece say of it."""

    place: str = ""
    role: Role = "client"
    kind: Kind = "text"
    tool: str = ""  # of a call or its result
    ref: str = ""  # that call's id


class Piece(NamedTuple):
    """A string, or a JSON value that is content as a whole."""

    holder: Any
    key: Any
    value: Any
    at: At
    cue: str = ""  # of a file: its name

    def set(self, value: Any) -> None:
        self.holder[self.key] = value


class Walk:
    def __init__(self, wire: Wire, *, reply: bool = False) -> None:
        self.wire, self.reply = wire, reply
        self.pieces: list[Piece] = []
        #: What the vendor is asked to do or fetch on its own side, with the place that asks.
        self.needs: dict[str, str] = {}
        #: The tool of each call, by the call's id.
        self.tools: dict[str, str] = {}
        #: The objects that repeat their text token by token.
        self.with_logprobs: list[Node] = []

    def body(self, body: Node) -> Walk:
        if self.reply:
            self._fields(body, At(role="model"), self.wire.echoed, 0)
            return self
        # The history comes last, so that a longer one only adds pieces at the end.
        history = [key for key in self.wire.history if key in body]
        self.wire.vendor_side(self, body)
        self._fields(body, At(), history, 0)
        for key in history:
            self._value(body, key, key, At(key), 0)
        return self

    def event(self, event: Node) -> Walk:
        self._object(event, At(role="model"), 0)
        return self

    def add(self, holder: Node, key: str, at: At, kind: Kind, cue: str = "") -> None:
        at = at._replace(place=f"{at.place}.{key}", kind=kind)
        self.pieces.append(Piece(holder, key, holder.get(key), at, cue))

    def call(self, holder: Node, key: str, at: At, tool: Any, ref: Any) -> None:
        at = at._replace(role="model", tool=str(tool), ref=str(ref or ""))
        self.tools[at.ref] = at.tool
        self.add(holder, key, at, "call")

    def result(self, at: At, ref: Any, tool: Any = "") -> At:
        ref = str(ref or "")
        return at._replace(role="tool", tool=str(tool or self.tools.get(ref, "")), ref=ref)

    def file(self, holder: Node, key: str, at: At, name: Any = "") -> tuple[str, ...]:
        """Returns the key, as one that the format has dealt with."""
        if not isinstance(holder.get(key), str):
            return ()
        if not self.reply:  # a model's own picture or sound shows no more than it was shown
            self.add(holder, key, at, "file", str(name or ""))
        return (key,)

    def link(self, holder: Node, key: str, at: At) -> tuple[str, ...]:
        """A picture or file that is either given in the URL, or to be fetched from it."""
        if not isinstance(url := holder.get(key), str):
            return ()
        if url[:5].lower() == "data:":
            return self.file(holder, key, at, holder.get("filename"))
        self.needs.setdefault("url", f"{at.place}.{key}")
        return ()

    def _object(self, node: Node, at: At, depth: int) -> None:
        if node.get("file_id") and at.role != "model":
            self.needs.setdefault("file_id", at.place)
        self._fields(node, *self.wire.enter(self, node, at), depth)

    def _fields(self, node: Node, at: At, done: Any, depth: int) -> None:
        for key, value in node.items():
            if key in done or (key in _OPAQUE and type(value) is str and _is_id(key, value)):
                continue
            if key in _COUNTS and type(value) is int:
                continue
            if key == "logprobs" and self.reply:
                self.with_logprobs += [node] if value else []
            elif key == "cache_control" and _is_cache_control(value):
                continue  # clients move it from turn to turn
            elif key.isascii() and key.isidentifier() and len(key) <= 40:
                self._value(node, key, key, _below(at, key), depth + 1)
            else:
                odd = at._replace(place=f"{at.place}.*", kind="aside")
                self.pieces += Piece(node, key, value, odd, key), Piece(_Keys(node), key, key, odd)

    def _value(self, holder: Any, slot: Any, key: str, at: At, depth: int) -> None:
        value = holder[slot]
        shape = type(value)
        if not value or (shape in (int, float, bool) and abs(value) < _SHORTEST_VALUE):
            return
        if depth > MAX_NESTING:
            raise too_deep()
        if shape is dict and key in self.wire.structure:
            self._object(value, at, depth)
        elif shape is list and key in self.wire.structure:
            for index in range(len(value)):
                self._value(value, index, key, at, depth + 1)
        elif key in _SAYING:
            self.pieces.append(Piece(holder, slot, value, at))
        else:
            at = at._replace(kind="aside") if at.kind == "text" else at
            # The `name` of a tool or a schema is no cue for a person's.
            self.pieces.append(Piece(holder, slot, value, at, "" if key == "name" else key))


def _is_id(key: str, value: str) -> bool:
    """Apps make ids such as `tel:202-555-0143`; digits in a model's name or a signature are not."""
    is_apps = len(value) <= 64 and not key.startswith("model") and _HOLDS_NUMBER(value)
    return not is_apps and bool(_IS_ID(value))


def _below(at: At, key: str) -> At:
    place, role, kind, tool, ref = at
    return tuple.__new__(At, (f"{place}.{key}" if place else key, role, kind, tool, ref))


class _Keys:
    """Holds an object's keys, so that one can be replaced like any other piece."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def __setitem__(self, old: str, new: str) -> None:
        if old != new:
            self._node[new] = self._node.pop(old)


def _is_cache_control(value: Any) -> bool:
    return (
        type(value) is dict
        and value.keys() <= {"type", "ttl"}
        and all(type(item) is str and item in _CACHE_CONTROL for item in value.values())
    )


def too_deep() -> UnreadableContent:
    return UnreadableContent("too_deep", f"JSON is nested more than {MAX_NESTING} deep.")
