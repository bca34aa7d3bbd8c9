"""OpenAI's Chat Completions and embeddings."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from exitgate.content.editor import Edit
from exitgate.content.json_bytes import dumps
from exitgate.content.wire.base import Outlet, Stream, Wire, objects, shift
from exitgate.content.wire.walk import At, Kind, Node, Piece, Walk

_PAYLOADS = {"function": "arguments", "custom": "input"}
_GROWING = frozenset({"text", "thinking", "summary", "content", "transcript"})

#: Where a text is in a delta: keys, and (key, type, index) for an item of a list.
Path = tuple[Any, ...]


class ChatStream(Stream):
    closing = b"[DONE]"

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._head: Node = {}
        self._lanes: dict[int, dict[Path, None]] = {}  # by choice, its fields that are growing
        self._calls: dict[int, dict[Any, Node]] = {}
        self._endings: dict[int, Node] = {}
        self._tail: list[Node] = []

    def event(self, event: Node) -> Iterator[Node]:
        choices = objects(event.get("choices"))
        if choices or not self._head:
            self._head = {k: event[k] for k in ("id", "object", "created", "model") if k in event}
        texts = [self._take(choice) for choice in choices]
        self.outlet.rewrite(event, whole=True)
        going_on = []
        for choice, (index, fields) in zip(choices, texts, strict=True):
            last, lanes = bool(choice.get("finish_reason")), self._lanes.setdefault(index, {})
            lanes.update(dict.fromkeys(fields))
            for name in lanes if last else fields:
                self._show(choice["delta"], index, name, fields.get(name, ""), last)
            if last:
                self._endings[index] = choice | {"delta": {}}
                lanes.clear()
            if choice["delta"]:
                going_on.append(choice | {"finish_reason": None})
        self.complete = bool(self._endings) and self._endings.keys() == self._lanes.keys()
        if going_on or not (choices or self._endings):
            yield event | {"choices": going_on} if choices else event
        elif event.get("usage") or not choices:
            self._tail.append(event | {"choices": []})

    def end(self) -> Iterator[Node]:
        choices = []
        for index, lanes in self._lanes.items():
            delta: Node = {}
            for name in lanes:  # the vendor closed the stream with no `finish_reason`
                self._show(delta, index, name, "", True)
            if delta:
                yield self._chunk({"index": index, "delta": delta, "finish_reason": None})
            calls = {key: _joined(call) for key, call in self._calls.get(index, {}).items()}
            message: Node = {"function_call": calls.pop(None)["function"]} if None in calls else {}
            message |= {"tool_calls": list(calls.values())} if calls else {}
            ending = self._endings.get(index, {"index": index, "delta": {}})
            choices.append(ending | {"message": message})
        self.outlet.finish({"choices": choices})
        for choice in choices:
            if message := choice.pop("message"):
                for number, call in enumerate(message.get("tool_calls", ())):
                    call["index"] = number
                if "content" in message:
                    message["content"] = f"\n\n{message['content']}"
                yield self._chunk(choice | {"delta": message, "finish_reason": None})
            yield self._chunk(choice)
        yield from self._tail

    def _take(self, choice: Node) -> tuple[int, dict[Path, str]]:
        """Remove from a delta all that may be cut in the middle."""
        index, delta = choice.get("index", 0), choice.get("delta") or {}
        choice["delta"] = delta
        for part in objects(delta.pop("tool_calls", None)):
            _merge(self._call_of(index, part), part)
        if function := delta.pop("function_call", None):
            _merge(self._calls.setdefault(index, {}).setdefault(None, {}), {"function": function})
        names = [name for name, text in delta.items() if type(text) is str and name != "role"]
        fields: dict[Path, str] = {(name,): delta.pop(name) for name in names}
        _take_nested(delta, (), fields)
        return index, fields

    def _call_of(self, index: int, part: Node) -> Node:
        """Some servers leave out a call's `index`, or give every call the same one."""
        calls, number, id = self._calls.setdefault(index, {}), part.get("index"), part.get("id")
        for key, call in reversed(calls.items()):
            if key and number in (None, key[0]) and (not id or call.get("id", id) == id):
                return call
        return calls.setdefault((number, len(calls)), {})

    def _show(self, delta: Node, index: int, path: Path, text: str, last: bool) -> None:
        kind: Kind = "text" if path[0] in ("content", "refusal") else "aside"
        shown = self.outlet.text((index, *path), text, kind, last=last)
        if shown or "role" in delta:
            _holder(delta, path[:-1])[path[-1]] = shown

    def _chunk(self, choice: Node) -> Node:
        return self._head | {"choices": [choice]}


def _take_nested(node: Node, path: Path, fields: dict[Path, str]) -> None:
    """Some servers stream text in parts: `content: [{type: text, text: ...}]`."""
    for key, value in node.items():
        if type(value) is str and key in _GROWING:
            fields[*path, key] = fields.get((*path, key), "") + value
            node[key] = ""
        for child in objects(value):
            step = (key, child.get("type"), child.get("index")) if type(value) is list else key
            _take_nested(child, (*path, step), fields)


def _holder(node: Node, path: Path) -> Node:
    """The object at a path, made again if this delta does not have it."""
    for step in path:
        if type(step) is str:
            node = node.setdefault(step, {})
            continue
        marks = {
            name: mark
            for name, mark in zip(("type", "index"), step[1:], strict=True)
            if mark is not None
        }
        items = node[step[0]] = objects(node.get(step[0]))
        if not (same := [item for item in items if marks.items() <= item.items()]):
            items.append(marks)
        node = same[0] if same else marks
    return node


def _merge(call: Node, part: Node) -> None:
    for key, value in part.items():
        if key in _PAYLOADS and value:
            inner = call.setdefault(key, {"name": "", _PAYLOADS[key]: []})
            name = value.get("name") or ""
            inner["name"] += name if name != inner["name"] else ""
            more = value.get(_PAYLOADS[key]) or ""
            inner[_PAYLOADS[key]].append(more if type(more) is str else dumps(more).decode())
        elif value:
            call[key] = value


def _joined(call: Node) -> Node:
    for key in _PAYLOADS.keys() & call.keys():
        call[key][_PAYLOADS[key]] = "".join(call[key][_PAYLOADS[key]])
    return call


class OpenAi(Wire):
    api = "openai"
    can_opt_out = True

    def error(self, status: int, code: str, message: str) -> Node:
        kind = "invalid_request_error" if status < 500 else "api_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def key_header(self, key: str) -> tuple[str, str]:
        return "authorization", f"Bearer {key}"

    def moved(self, reply: Node, piece: Piece, edits: Sequence[Edit]) -> None:
        if piece.key in ("content", "text"):
            for note in objects(piece.holder.get("annotations")):
                shift(note.get("url_citation", note), edits)


class Chat(OpenAi):
    stream = ChatStream
    history = ("messages", "input")
    structure = frozenset({
        "messages", "input", "content", "tool_calls", "function", "custom", "function_call",
        "image_url", "input_audio", "file", "audio", "prediction", "choices", "message", "delta",
        "annotations", "url_citation", "extra_content", "google",
    })  # fmt: skip

    def enter(self, walk: Walk, node: Node, at: At) -> tuple[At, Collection[str]]:
        role, under = node.get("role"), at.place.rpartition(".")[2]
        if role == "assistant":
            return At(at.place, "model"), ()
        if role == "user" and len(node) == 2 and "content" in node:
            return at, ()
        if role in ("tool", "function"):
            return walk.result(at, node.get("tool_call_id"), node.get("name")), ()
        if under == "tool_calls":
            return at._replace(ref=str(node.get("id") or "")), ()
        if under in ("function", "custom", "function_call"):
            key = _PAYLOADS.get(under, "arguments")
            walk.call(node, key, at, node.get("name"), at.ref)
            return at, (key, "name") if walk.reply else (key,)
        if under in ("input_audio", "audio"):
            return at, walk.file(node, "data", at)
        if under == "file":
            return at, walk.file(node, "file_data", at, node.get("filename"))
        return at, walk.link(node, "url" if under == "image_url" else "image_url", at)

    def vendor_side(self, walk: Walk, body: Node) -> None:
        if body.get("web_search_options") is not None:
            walk.needs["web_search"] = "web_search_options"
        for tool in objects(body.get("tools")):
            if (kind := str(tool.get("type", "function"))) not in _PAYLOADS:
                walk.needs[kind] = "tools"

    def withdraw(self, reply: Node, call: Piece, text: str) -> None:
        for choice in objects(reply["choices"]):
            message = choice["message"]
            calls = objects(message.get("tool_calls"))
            left = [c for c in calls if all(part is not call.holder for part in c.values())]
            if len(left) == len(calls) and message.get("function_call") is not call.holder:
                continue
            message.pop("function_call" if len(left) == len(calls) else "tool_calls")
            message["content"] = "\n\n".join(filter(None, [message.get("content"), text]))
            if left:
                message["tool_calls"] = left
            else:
                choice["finish_reason"] = "stop"

    def prompt(
        self, model: str, system: str, text: str, schema: Node | None, stream: bool
    ) -> tuple[str, Node]:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        body: Node = {"model": model, "messages": messages} | ({"stream": True} if stream else {})
        if schema:
            shape = {"name": "output", "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        return "/chat/completions", body

    def said(self, reply_or_event: Node) -> str:
        messages = (c.get("message") or c["delta"] for c in reply_or_event["choices"][:1])
        texts = (m.get("content") or m.get("refusal") or "" for m in messages)
        return "".join(
            text if type(text) is str else "".join(part.get("text", "") for part in objects(text))
            for text in texts
        )

    def embedding(self, model: str, texts: Sequence[str]) -> tuple[str, Node]:
        return "/embeddings", {"model": model, "input": list(texts)}

    def vectors(self, reply: Node) -> list[list[float]]:
        return [row["embedding"] for row in sorted(reply["data"], key=lambda r: r.get("index", 0))]
