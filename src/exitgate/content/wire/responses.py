"""OpenAI's Responses."""

from collections.abc import Collection, Hashable, Iterator
from copy import deepcopy
from itertools import count
from typing import Any

from exitgate.content.wire.base import Outlet, Stream, objects, shift
from exitgate.content.wire.chat import OpenAi
from exitgate.content.wire.walk import At, Kind, Node, Piece, Walk

_PAYLOADS = ("arguments", "input", "operation", "action", "actions")
_CLIENT_TOOLS = frozenset({
    "function", "custom", "namespace", "local_shell", "apply_patch", "computer",
    "computer_use_preview", "tool_search",
})  # fmt: skip
_ENDINGS = ("response.completed", "response.incomplete")
_POSITION = ("output_index", "content_index", "summary_index", "command_index")
_SAID = ("response.output_text", "response.refusal")


def _is_call(item: Node) -> bool:
    """Whether the client is to run it. The vendor's own calls have no `call_id`."""
    kind = str(item.get("type"))
    return kind == "function_call" or (kind.endswith("_call") and "call_id" in item)


class ResponsesStream(Stream):
    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._numbers = count()
        self._lanes: dict[Hashable, Node] = {}  # each with its last delta
        self._calls: dict[Any, Node] = {}  # by output index
        self._tail: list[Node | int] = []  # a number stands for the call at that index
        self._last: Node = {}

    def event(self, event: Node) -> Iterator[Node]:
        kind, index = event["type"], event.get("output_index")
        if kind in _ENDINGS:
            self.complete = self.over = True
            self._last = event
        elif "item" in event and _is_call(event["item"]):
            self._tail += [] if index in self._calls else [int(event["output_index"])]
            self._calls[index] = event["item"]
        elif index not in self._calls:
            for checked in self._checked(event):
                if self._tail:
                    self._tail.append(checked)
                else:
                    yield self._numbered(checked)

    def end(self) -> Iterator[Node]:
        self._tail += [delta for lane in list(self._lanes) for delta in self._flush(lane)]
        response = self._last["response"]
        output = response.get("output") or []
        listed = [at for at, item in enumerate(output) if _is_call(item)]
        # Some servers list the output only in its own events, others only at the end.
        streamed = {item.get("call_id"): index for index, item in self._calls.items()}
        places = {at: streamed.get(output[at].get("call_id"), at) for at in listed}
        calls = self._calls | {index: output[at] for at, index in places.items()}
        others = [item for item in output if not _is_call(item)]
        self.outlet.rewrite(rest := response | {"output": others}, whole=True)
        released = list(calls.values())
        self.outlet.finish({"id": response.get("id"), "output": released})
        calls = dict(zip(calls, released, strict=True))
        for at, index in places.items():
            output[at] = calls[index]
        for entry in self._tail:
            events = _events_of(entry, calls[entry]) if isinstance(entry, int) else [entry]
            yield from map(self._numbered, events)
        yield self._numbered(self._last | {"response": rest | {"output": output}})

    def _checked(self, event: Node) -> Iterator[Node]:
        stem, _, step = event["type"].rpartition(".")
        position = tuple(map(event.get, _POSITION))
        if step == "delta" and type(event.get("delta")) is str and stem != "response.audio":
            delta = event.pop("delta")
            self._lanes[stem, position] = self.outlet.rewrite(event)
            if shown := self.outlet.text((stem, position), delta, _kind(stem)):
                yield event | {"delta": shown}
            return
        if step == "done" and (stem, position) in self._lanes:
            yield from self._flush((stem, position))
        elif stem == "response.output_item" and step == "done":
            for lane in [k for k, e in self._lanes.items() if e.get("output_index") == position[0]]:
                yield from self._flush(lane)
        elif "annotation" in event:
            shift(event["annotation"], self.outlet.edits((_SAID[0], position)))
        if "response" in event:
            response = event["response"]
            response["output"] = [i for i in objects(response.get("output")) if not _is_call(i)]
            self.outlet.rewrite(response, whole=True)
            yield event
        else:
            yield event if stem == "response.audio" else self.outlet.rewrite(event)

    def _flush(self, lane: Any) -> Iterator[Node]:
        event = self._lanes.pop(lane)
        if shown := self.outlet.text(lane, "", _kind(lane[0]), last=True):
            yield event | {"delta": shown}

    def _numbered(self, event: Node) -> Node:
        return event | {"sequence_number": next(self._numbers)}


def _kind(stem: str) -> Kind:
    return "text" if stem in _SAID else "aside"


def _events_of(index: int, item: Node) -> Iterator[Node]:
    """The events in which a whole item arrives."""
    where = {"item_id": item.get("id"), "output_index": index}
    middle: list[tuple[str, Node]] = []
    start = deepcopy(item) | {"status": "in_progress"}
    if item["type"] == "message":
        part, start["content"] = item["content"][0], []
        where["content_index"] = 0
        middle = [
            ("content_part.added", {"part": part | {"text": ""}}),
            ("output_text.delta", {"delta": part["text"], "logprobs": []}),
            ("output_text.done", {"text": part["text"], "logprobs": []}),
            ("content_part.done", {"part": part}),
        ]
    elif item["type"] in ("function_call", "custom_tool_call"):
        key = "arguments" if item["type"] == "function_call" else "input"
        start[key], stem = "", f"{item['type']}_{key}"
        done = {key: item.get(key), "name": item.get("name")}
        middle = [(f"{stem}.delta", {"delta": item.get(key)}), (f"{stem}.done", done)]
    yield {"type": "response.output_item.added", "output_index": index, "item": start}
    yield from ({"type": f"response.{name}", **where, **fields} for name, fields in middle)
    yield {"type": "response.output_item.done", "output_index": index, "item": item}


class Responses(OpenAi):
    stream = ResponsesStream
    history = ("input",)
    structure = frozenset({
        "input", "content", "output", "summary", "annotations", "annotation", "item", "part",
    })  # fmt: skip
    echoed = frozenset({
        "usage", "tool_usage", "instructions", "tools", "tool_choice", "text", "reasoning",
        "metadata", "prompt", "user", "safety_identifier", "prompt_cache_key", "truncation",
    })  # fmt: skip
    names_events = True

    def enter(self, walk: Walk, node: Node, at: At) -> tuple[At, Collection[str]]:
        kind = str(node.get("type", ""))
        if "tools" in node and kind != "mcp_list_tools":
            self._tools(walk, node["tools"], f"{at.place}.tools")
        if node.get("role") == "assistant":
            return at._replace(role="model"), ()
        if _is_call(node):
            keys = [key for key in _PAYLOADS if node.get(key) is not None] or ["arguments"]
            name = node.get("name") or kind.removesuffix("_call")
            for key in keys:
                walk.call(node, key, at, name, node.get("call_id"))
            return at._replace(role="model"), [*keys, "name"] if walk.reply else keys
        if kind.endswith("_output") and not walk.reply:
            return walk.result(at, node.get("call_id") or node.get("id")), ()
        if kind == "item_reference":
            walk.add(node, "id", at._replace(role="model"), "aside")  # it marks the model's turn
        if kind == "image_generation_call":
            return at._replace(role="model"), walk.file(node, "result", at)
        if kind in ("reasoning", "compaction") or kind.endswith("_call"):
            return at._replace(role="model", kind="aside"), ()
        if "partial_image_b64" in node:
            return at, walk.file(node, "partial_image_b64", at)
        links = (key for name in node if name.endswith("_url") for key in walk.link(node, name, at))
        return at, (*links, *walk.file(node, "file_data", at, node.get("filename")))

    def vendor_side(self, walk: Walk, body: Node) -> None:
        walk.needs |= {key: key for key in ("conversation", "background") if body.get(key)}
        self._tools(walk, body.get("tools"), "tools")

    def _tools(self, walk: Walk, tools: Any, place: str) -> None:
        for tool in objects(tools):
            kind = str(tool.get("type", "function"))
            local = kind == "shell" and (tool.get("environment") or {}).get("type") in (
                None,
                "local",
            )
            if kind not in _CLIENT_TOOLS and not local:
                walk.needs[kind] = place
            self._tools(walk, tool.get("tools"), place)

    def withdraw(self, reply: Node, call: Piece, text: str) -> None:
        for index, item in enumerate(reply["output"]):
            if item is call.holder:
                id = "msg_" + str(item.get("id") or call.at.ref).rpartition("_")[2]
                content = [{"type": "output_text", "text": text, "annotations": []}]
                message = {"type": "message", "id": id, "role": "assistant", "content": content}
                reply["output"][index] = message | {"status": "completed"}

    def error_event(self, status: int, code: str, message: str) -> Node:
        flat = {"type": "error", "code": code, "message": message, "param": None}
        return flat | self.error(status, code, message)  # the SDK raises only on the nested one
