"""Gemini's generateContent. It takes each key in camel case or with underscores."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from exitgate.content.editor import Edit
from exitgate.content.wire.base import Outlet, Stream, Wire, objects, shifted
from exitgate.content.wire.walk import At, Kind, Node, Piece, Walk

_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    413: "INVALID_ARGUMENT",
    504: "DEADLINE_EXCEEDED",
}
_OBJECTS = (
    "contents", "content", "parts", "candidates", "requests", "system_instruction",
    "function_call", "function_response", "inline_data", "file_data", "generate_content_request",
)  # fmt: skip


def _camel(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(map(str.title, others))


def _snake(name: str) -> str:
    return "".join(f"_{char.lower()}" if char.isupper() else char for char in name)


def _get(node: Node, name: str) -> Any:
    return node.get(_camel(name)) or node.get(name)


def _parts(candidate: Node) -> list[Node]:
    parts: list[Node] = (candidate.get("content") or {}).get("parts") or []
    return parts


class GeminiStream(Stream):
    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._lanes: dict[int, bool] = {}  # by candidate, whether its growing text is a thought
        self._tail: list[Node] = []
        self._calls: list[Node] = []

    def event(self, event: Node) -> Iterator[Node]:
        candidates = objects(event.get("candidates"))
        parts = [_parts(candidate) for candidate in candidates]
        for candidate, own in zip(candidates, parts, strict=True):
            candidate["content"] = (candidate.get("content") or {"role": "model"}) | {"parts": []}
            self._calls += [part for part in own if "functionCall" in part]
        self.outlet.rewrite(event, whole=True)
        for candidate, own in zip(candidates, parts, strict=True):
            last = bool(candidate.get("finishReason"))
            own[:] = self._checked(candidate.get("index", 0), own, last)
            candidate["content"]["parts"] = own
            self.complete |= last
        self.complete |= "blockReason" in (event.get("promptFeedback") or ())
        if self._calls or self.complete:
            self._tail.append(event)
        elif any(parts) or not candidates:
            yield event

    def end(self) -> Iterator[Node]:
        self.outlet.finish({"candidates": [{"content": {"parts": self._calls}}]})
        yield from self._tail

    def _checked(self, index: int, parts: list[Node], last: bool) -> Iterator[Node]:
        for number, part in enumerate(parts, 1):
            text, thought = part.pop("text", None), bool(part.get("thought"))
            if index in self._lanes and (text is None or thought != self._lanes[index]):
                yield from self._flush(index)
            if "functionCall" not in part:
                self.outlet.rewrite(part)
            if text is not None:
                # A signature belongs to the part that it came on, so its text must not wait.
                ends = "thoughtSignature" in part or (last and number == len(parts))
                self._lanes[index] = thought
                part["text"] = self.outlet.text(index, text, _kind(thought), last=ends)
            if part.get("text") or part.keys() - {"text", "thought"}:
                yield part
        if last and index in self._lanes:
            yield from self._flush(index)

    def _flush(self, index: int) -> Iterator[Node]:
        thought = self._lanes.pop(index)
        if shown := self.outlet.text(index, "", _kind(thought), last=True):
            yield {"text": shown} | ({"thought": True} if thought else {})


def _kind(thought: bool) -> Kind:
    return "aside" if thought else "text"


class Gemini(Wire):
    api = "gemini"
    stream = GeminiStream
    history = ("contents",)
    structure = frozenset([*_OBJECTS, *map(_camel, _OBJECTS)])
    echoed = frozenset({"usageMetadata"})
    keeps_chunks = True
    keep_alive = b"\n"  # its SDK takes a comment for JSON

    def enter(self, walk: Walk, node: Node, at: At) -> tuple[At, Collection[str]]:
        under = at.place.rpartition(".")[2].replace("_", "").lower()
        if under == "functioncall":
            walk.call(node, "args", at, node.get("name"), node.get("id"))
            return at, ("args", "name") if walk.reply else ("args",)
        if under == "functionresponse":
            at = walk.result(at, node.get("id"), node.get("name"))
            walk.add(node, "response", at, "text")
            return at, ("response",)
        if under == "inlinedata":
            return at, walk.file(node, "data", at, _get(node, "display_name"))
        if under == "filedata":
            walk.needs["url"] = at.place
        if under == "generatecontentrequest":
            self.vendor_side(walk, node)
        if node.get("role") == "model":
            return at._replace(role="model"), ()
        return at._replace(kind="aside") if node.get("thought") else at, ()

    def vendor_side(self, walk: Walk, body: Node) -> None:
        if _get(body, "cached_content"):
            walk.needs["cached_content"] = "cachedContent"
        for tool in objects(body.get("tools")):
            names = {_snake(name) for name, value in tool.items() if value is not None}
            walk.needs |= dict.fromkeys(names - {"function_declarations", "computer_use"}, "tools")

    def withdraw(self, reply: Node, call: Piece, text: str) -> None:
        for part in (part for each in reply["candidates"] for part in _parts(each)):
            if _get(part, "function_call") is call.holder:
                part.clear()
                part["text"] = text

    def moved(self, reply: Node, piece: Piece, edits: Sequence[Edit]) -> None:
        for candidate in objects(reply.get("candidates")):
            supports = (candidate.get("groundingMetadata") or {}).get("groundingSupports")
            for segment in (support.get("segment") or {} for support in objects(supports)):
                cited = _parts(candidate)[segment.get("partIndex", 0) :]
                if cited and cited[0] is piece.holder:
                    for key in {"startIndex", "endIndex"} & segment.keys():
                        segment[key] = shifted(segment[key], _in_bytes(piece.value, edits))

    def error(self, status: int, code: str, message: str) -> Node:
        name = _STATUSES.get(status, "UNAVAILABLE" if status >= 500 else "FAILED_PRECONDITION")
        details = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": code}]
        return {"error": {"code": status, "message": message, "status": name, "details": details}}

    def listing(self, models: Mapping[str, str]) -> Node:
        return {"models": [{"name": f"models/{model}"} for model in models]}

    def key_header(self, key: str) -> tuple[str, str]:
        return "x-goog-api-key", key

    def prompt(
        self, model: str, system: str, text: str, schema: Node | None, stream: bool
    ) -> tuple[str, Node]:
        body: Node = {"systemInstruction": {"parts": [{"text": system}]}}
        body["contents"] = [{"role": "user", "parts": [{"text": text}]}]
        if schema:
            config = {"responseMimeType": "application/json", "responseJsonSchema": schema}
            body["generationConfig"] = config
        method = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"/v1beta/models/{model}:{method}", body

    def said(self, reply_or_event: Node) -> str:
        parts = (p for c in objects(reply_or_event.get("candidates"))[:1] for p in _parts(c))
        return "".join(part.get("text", "") for part in parts if not part.get("thought"))

    def embedding(self, model: str, texts: Sequence[str]) -> tuple[str, Node]:
        requests = [
            {"model": f"models/{model}", "content": {"parts": [{"text": t}]}} for t in texts
        ]
        return f"/v1beta/models/{model}:batchEmbedContents", {"requests": requests}

    def vectors(self, reply: Node) -> list[list[float]]:
        return [row["values"] for row in reply["embeddings"]]


def _in_bytes(text: str, edits: Sequence[Edit]) -> list[Edit]:
    """The edits as Gemini counts them."""
    return [
        Edit(len(text[:start].encode()), len(text[:end].encode()), " " * len(new.encode()))
        for start, end, new in edits
    ]
