import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

os.environ.update(LANGSMITH_TRACING="false", PYDANTIC_AI_NO_BANNER="1")

POLICY = """
providers:
  chat: {{api: openai, url: "{url}", model: m}}
  claude: {{api: anthropic, url: "{url}", model: m}}
sources:
  crm: {{labels: [TENANT_PRIVATE], fields: {{customer: PERSON}}}}
tools:
  find: {{source: crm}}
  send: {{sink: notify, destination: to, allow: ["*@example.com"], approval: {approval}}}
"""


class Model(ThreadingHTTPServer):
    """Makes the calls of `script`, a list of (name, arguments) a turn, then repeats the last
    message. It speaks Chat Completions, streamed or not, Responses and Messages."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.requests = [], []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def received(self):
        return "\n".join(self.requests)


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        self.server.requests.append(self.rfile.read(int(self.headers["content-length"])).decode())
        request = json.loads(self.server.requests[-1])
        history = request.get("messages") or request["input"]
        turn = sum(m.get("role") == "assistant" or "arguments" in m for m in history)
        script = self.server.script[turn] if turn < len(self.server.script) else []
        calls = [(f"call_{turn}_{n}", name, json.dumps(a)) for n, (name, a) in enumerate(script)]
        said = history[-1].get("content") or history[-1].get("output")
        said = said if isinstance(said, str) else said[0]["text"]
        speak = {"completions": _chat, "responses": _responses, "messages": _messages}
        reply = speak[self.path.partition("?")[0].rpartition("/")[2]](calls, said)
        data, kind = json.dumps(reply | {"id": "r1", "model": "m"}), "application/json"
        if request.get("stream"):
            data = data.replace('"message"', '"delta"').replace(".completion", ".completion.chunk")
            data, kind = f"data: {data}\n\ndata: [DONE]\n\n", "text/event-stream"
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data.encode())

    def log_message(self, *message):
        pass


def _chat(calls, said):
    calls = [
        {"index": n, "id": id, "type": "function", "function": {"name": name, "arguments": text}}
        for n, (id, name, text) in enumerate(calls)
    ]
    message = {"role": "assistant"} | ({"tool_calls": calls} if calls else {"content": said})
    choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop", "message": message}
    return {"object": "chat.completion", "created": 1, "choices": [choice]}


def _responses(calls, said):
    output = [
        {"type": "function_call", "call_id": id, "name": name, "arguments": text}
        for id, name, text in calls
    ]
    content = [{"type": "output_text", "text": said, "annotations": []}]
    message = {"type": "message", "id": "m1", "role": "assistant", "status": "completed"}
    output = output or [message | {"content": content}]
    return {"object": "response", "created_at": 1, "status": "completed", "output": output}


def _messages(calls, said):
    reply = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": said}]}
    return reply | {"stop_reason": "end_turn", "usage": {"input_tokens": 1, "output_tokens": 1}}


@pytest.fixture
def model():
    with Model() as server:
        yield server
        server.shutdown()


@pytest.fixture
def gate_for(make_gate, model):
    return lambda approval="never", **options: make_gate(
        POLICY.format(url=model.url, approval=approval), **options
    )
