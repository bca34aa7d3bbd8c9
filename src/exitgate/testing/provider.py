"""A model provider on loopback, for real SDKs: OpenAI's, Anthropic's and Gemini's wire formats."""

import json
import re
import threading
import zlib
from collections import deque
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

DIMENSIONS = 64
_Json = dict[str, Any]


class _Turn(NamedTuple):
    text: str = ""
    tool: str = ""
    arguments: _Json | None = None


class FakeProvider(ThreadingHTTPServer):
    """Answers with the turns that you script, in order, and then with "OK"."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        #: For an OpenAI client or provider. Anthropic's and Gemini's take `origin`.
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.origin = self.url.removesuffix("/v1")
        #: The body of each request, as it arrived.
        self.requests: list[bytes] = []
        self._script: deque[_Turn] = deque()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error: Any) -> None:
        self.shutdown()
        super().__exit__(*error)

    @property
    def received(self) -> bytes:
        return b"\n".join(self.requests)

    def say(self, text: str) -> None:
        self._script.append(_Turn(text))

    def call(self, tool: str, /, **arguments: Any) -> None:
        self._script.append(_Turn("", tool, arguments))

    def answer(self, path: str, request: _Json) -> _Json | None:
        if path.endswith("/embeddings"):
            return _embeddings(request)
        form = next((form for end, form in _FORMS.items() if path.endswith(end)), None)
        if form is None or (request.get("stream") and form is not _chat):
            return None
        turn = self._script.popleft() if self._script else _Turn("OK")
        id = f"fake_{len(self.requests)}"
        return {"id": id, "model": request.get("model", "fake"), **form(turn, f"call_{id}")}


class _Handler(BaseHTTPRequestHandler):
    server: FakeProvider

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append(body)
        try:
            request = json.loads(body)
            reply = self.server.answer(self.path.partition("?")[0], request)
        except ValueError:
            reply = None
        if reply is None:
            error = {"message": "The fake provider has no such endpoint, or cannot stream it."}
            self._send(400, "application/json", json.dumps({"error": error}))
        elif request.get("stream"):
            self._send(200, "text/event-stream", _chat_stream(reply))
        else:
            self._send(200, "application/json", json.dumps(reply))

    def log_message(self, *message: Any) -> None:
        pass

    def _send(self, status: int, kind: str, text: str) -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


def _chat(turn: _Turn, call: str) -> _Json:
    message: _Json = {"role": "assistant", "content": None if turn.tool else turn.text}
    if turn.tool:
        function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
        message["tool_calls"] = [{"index": 0, "id": call, "type": "function", "function": function}]
    choice = {
        "index": 0,
        "message": message,
        "finish_reason": "tool_calls" if turn.tool else "stop",
    }
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return {"object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}


def _chat_stream(reply: _Json) -> str:
    (choice,) = reply["choices"]
    steps: Any = (choice["message"], None), ({}, choice["finish_reason"])
    choices = ([{"index": 0, "delta": delta, "finish_reason": end}] for delta, end in steps)
    chunks = (reply | {"object": "chat.completion.chunk", "choices": c} for c in choices)
    return "".join(f"data: {data}\n\n" for data in (*map(json.dumps, chunks), "[DONE]"))


def _responses(turn: _Turn, call: str) -> _Json:
    item: _Json = {"id": f"item_{call}", "status": "completed"}
    if turn.tool:
        item |= {"type": "function_call", "call_id": call, "name": turn.tool}
        item["arguments"] = json.dumps(turn.arguments)
    else:
        item |= {"type": "message", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": turn.text, "annotations": []}]
    return {"object": "response", "created_at": 1, "status": "completed", "output": [item]}


def _messages(turn: _Turn, call: str) -> _Json:
    use = {"type": "tool_use", "id": call, "name": turn.tool, "input": turn.arguments}
    return {
        "type": "message",
        "role": "assistant",
        "content": [use if turn.tool else {"type": "text", "text": turn.text}],
        "stop_reason": "tool_use" if turn.tool else "end_turn",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def _gemini(turn: _Turn, call: str) -> _Json:
    use = {"functionCall": {"name": turn.tool, "args": turn.arguments}}
    content = {"role": "model", "parts": [use if turn.tool else {"text": turn.text}]}
    return {"candidates": [{"index": 0, "content": content, "finishReason": "STOP"}]}


def _embeddings(request: _Json) -> _Json:
    """Counts of words, so that texts with the same words are near each other."""
    texts = request["input"] if isinstance(request["input"], list) else [request["input"]]
    data = []
    for index, text in enumerate(texts):
        vector = [0.0] * DIMENSIONS
        for word in re.findall(r"[\w-]+", str(text).casefold()):
            vector[zlib.crc32(word.encode()) % DIMENSIONS] += 1
        data.append({"object": "embedding", "index": index, "embedding": vector})
    usage = {"prompt_tokens": 1, "total_tokens": 1}
    return {"object": "list", "model": request.get("model"), "data": data, "usage": usage}


_FORMS: dict[str, Callable[[_Turn, str], _Json]] = {
    "/chat/completions": _chat,
    "/responses": _responses,
    "/messages": _messages,
    ":generateContent": _gemini,
}
