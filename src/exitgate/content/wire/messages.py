"""Anthropic's Messages."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from exitgate.content.wire.base import Outlet, Stream, Wire, objects
from exitgate.content.wire.walk import At, Kind, Node, Piece, Walk

_CLIENT_TOOL = re.compile(r"custom|(?:bash|text_editor|computer|memory|browser|tool_search)_\w+")
_SIGNED = ("thinking", "compaction", "compaction_delta")
_GROWING: dict[str, Kind] = {"text": "text", "thinking": "thinking"}
_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
}
_MOST_OUTPUT_TOKENS = 8192


class MessagesStream(Stream):
    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._lanes: dict[int, str] = {}  # by block, the field that is growing
        self._blocks: dict[int, tuple[Node, list[str]]] = {}  # those with an input, in parts
        self._tail: list[Node | int] = []  # a number stands for the call at that index

    def event(self, event: Node) -> Iterator[Node]:
        kind = event["type"]
        self.complete = self.over = kind == "message_stop"
        if kind in ("message_delta", "message_stop"):
            self._tail += [delta for index in list(self._lanes) for delta in self._flush(index)]
            self._tail.append(self.outlet.rewrite(event))
            return
        for checked in self._checked(event):
            if self._tail and kind != "ping":
                self._tail.append(checked)
            else:
                yield checked

    def end(self) -> Iterator[Node]:
        indexes = [entry for entry in self._tail if isinstance(entry, int)]
        reply: Node = {"content": [self._whole(index) for index in indexes]}
        self.outlet.finish(reply)
        blocks = dict(zip(indexes, reply["content"], strict=True))
        for entry in self._tail:
            if isinstance(entry, int):
                yield from _events_of(entry, blocks[entry])
                continue
            if entry["type"] == "message_delta" and "stop_reason" in reply:
                entry["delta"]["stop_reason"] = reply["stop_reason"]
            yield entry

    def _checked(self, event: Node) -> Iterator[Node]:
        kind, index = event["type"], int(event.get("index", 0))
        block, delta = event.get("content_block") or {}, event.get("delta") or {}
        if "input" in block or block.get("type") == "tool_use":
            self._tail += [index] if block["type"] == "tool_use" else []
            self._blocks[index] = block, []
        elif index in self._blocks and kind.startswith("content_block"):
            self._blocks[index][1].append(delta.get("partial_json") or "")
            if kind == "content_block_stop" and self._blocks[index][0]["type"] != "tool_use":
                yield from _events_of(index, self.outlet.rewrite(self._whole(index)))
        elif (name := str((block or delta).get("type")).removesuffix("_delta")) in _GROWING:
            part = block or delta
            text, self._lanes[index] = part.pop(name, ""), name
            self.outlet.rewrite(event)
            part[name] = self.outlet.text(index, text, _GROWING[name])
            if block or part[name]:
                yield event
        else:
            if kind == "content_block_stop" and index in self._lanes:
                yield from self._flush(index)
            yield self.outlet.rewrite(event)

    def _flush(self, index: int) -> Iterator[Node]:
        name = self._lanes.pop(index)
        if shown := self.outlet.text(index, "", _GROWING[name], last=True):
            yield _delta(index, {"type": f"{name}_delta", name: shown})

    def _whole(self, index: int) -> Node:
        block, parts = self._blocks.pop(index)
        text = "".join(parts)
        try:
            return block | {"input": json.loads(text)} if text else block
        except ValueError:
            return block | {"input": text}  # cut short by `max_tokens`


def _delta(index: int, delta: Node) -> Node:
    return {"type": "content_block_delta", "index": index, "delta": delta}


def _events_of(index: int, block: Node) -> Iterator[Node]:
    if block["type"] == "text":
        start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        value: Any = block.get("input", {})
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        start, delta = block | {"input": {}}, {"type": "input_json_delta", "partial_json": text}
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield _delta(index, delta)
    yield {"type": "content_block_stop", "index": index}


class Messages(Wire):
    api = "anthropic"
    stream = MessagesStream
    history = ("messages",)
    structure = frozenset({
        "messages", "system", "content", "source", "citations", "citation", "message",
        "content_block", "delta", "prefill",
    })  # fmt: skip
    names_events = True

    def enter(self, walk: Walk, node: Node, at: At) -> tuple[At, Collection[str]]:
        kind = node.get("type")
        if "role" in node or "usage" in node:
            by_model = at._replace(role="model") if node.get("role") == "assistant" else at
            return by_model, ("usage",) if walk.reply else ()
        if kind == "tool_use":
            walk.call(node, "input", at, node.get("name"), node.get("id"))
            return at, ("input", "name") if walk.reply else ("input",)
        if kind == "tool_result":
            return walk.result(at, node.get("tool_use_id")), ()
        if kind in _SIGNED:
            return at._replace(kind="thinking"), ()
        if kind == "redacted_thinking" and " " not in str(node.get("data")):
            return at, ("data",)
        if kind == "base64":
            return at, walk.file(node, "data", at)
        return at, walk.link(node, "url", at) if kind == "url" else ()

    def vendor_side(self, walk: Walk, body: Node) -> None:
        walk.needs |= {key: key for key in ("container", "thread", "fallbacks") if body.get(key)}
        if body.get("mcp_servers"):
            walk.needs["mcp"] = "mcp_servers"
        for tool in objects(body.get("tools")):
            if not _CLIENT_TOOL.fullmatch(kind := str(tool.get("type") or "custom")):
                walk.needs[kind] = "tools"

    def withdraw(self, reply: Node, call: Piece, text: str) -> None:
        note = {"type": "text", "text": text}
        reply["content"] = [note if block is call.holder else block for block in reply["content"]]
        if all(block.get("type") != "tool_use" for block in reply["content"]):
            reply["stop_reason"] = "end_turn"

    def error(self, status: int, code: str, message: str) -> Node:
        kind = _ERRORS.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": message, "code": code}}

    def key_header(self, key: str) -> tuple[str, str]:
        return "x-api-key", key

    def prompt(
        self, model: str, system: str, text: str, schema: Node | None, stream: bool
    ) -> tuple[str, Node]:
        body: Node = {"model": model, "max_tokens": _MOST_OUTPUT_TOKENS, "system": system}
        body |= {"messages": [{"role": "user", "content": text}], "stream": stream}
        if schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": _closed(schema)}}
        return "/v1/messages", body

    def said(self, reply_or_event: Node) -> str:
        event = reply_or_event
        parts = event.get("content") or [event.get("delta") or event.get("content_block")]
        return "".join(part.get("text", "") for part in objects(parts))


def _closed(schema: Any) -> Any:
    """This API takes an object's schema only if it rules out other properties."""
    if isinstance(schema, list):
        return list(map(_closed, schema))
    if not isinstance(schema, dict):
        return schema
    closing = {"additionalProperties": False} if schema.get("type") == "object" else {}
    return closing | {key: _closed(value) for key, value in schema.items()}
