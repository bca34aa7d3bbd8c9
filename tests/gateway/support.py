"""A recording provider for all the APIs, the gateway on a real port, and each SDK as one chat."""

import itertools
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import anthropic
import httpx2
import openai
import uvicorn
from google import genai
from openai.lib.streaming.chat import ChatCompletionStreamState

from exitgate.server.app import create_app
from tests.gateway import replies
from tests.gateway.replies import Say

APIS = tuple(replies.WHOLE)
VENDOR_KEY = "vendor-key-0123456789-abcdef"
POLICY = """
providers:
  oa: {{api: openai, url: "{url}/v1", key_env: VENDOR_KEY, model: m, embedding_model: e}}
  an: {{api: anthropic, url: "{url}", key_env: VENDOR_KEY, model: m}}
  ge: {{api: gemini, url: "{url}", key_env: VENDOR_KEY, model: m, embedding_model: e}}
  slow: {{api: openai, url: "{url}/slow/v1", timeout: 0.2}}
  down: {{api: openai, url: "http://127.0.0.1:{closed}/v1", model: m}}
model_policies:
  tokens: {{allow_sensitivity: &tokens [PUBLIC, INTERNAL, PII_TOKENIZED], providers: [oa, an, ge]}}
  oa: {{allow_sensitivity: *tokens, providers: [oa], retention_days: 0, vendor_tools: web_search}}
  an: {{allow_sensitivity: *tokens, providers: [an]}}
  ge: {{allow_sensitivity: *tokens, providers: [ge]}}
  slow: {{allow_sensitivity: *tokens, providers: [slow]}}
  down: {{allow_sensitivity: *tokens, providers: [down]}}
  internal: {{allow_sensitivity: [PUBLIC, INTERNAL], providers: [oa]}}
  originals: {{allow_sensitivity: [PUBLIC, INTERNAL, PII], providers: [oa]}}
default_model_policy: tokens
links: [docs.example.com]
sources:
  crm: {{labels: [TENANT_PRIVATE], fields: {{customer: PERSON}}}}
budgets: {{run: {{destinations: 3}}}}
connectors:
  tracker: {{command: [tracker], tools: {{add_comment: {{}}}}}}
tools:
  lookup: {{source: crm}}
  send: {{sink: notify, destination: to, allow: ["*@example.com"], approval: never}}
  send_reviewed: {{sink: notify, destination: to, allow: ["*@example.com"], approval: always}}
  attach: {{sink: notify, destination: to, files: path, allow: ["*@example.com"]}}
  Read: {{local: true}}
  Edit: {{local: true}}
"""
SCHEMA = {"type": "object", "properties": {}}


class Seen(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Vendor(ThreadingHTTPServer):
    """Each entry of `script` answers one request: a `Say`, or a function that takes the handler."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.script, self.ids = [], [], itertools.count()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def says(self, text="", *calls, **more):
        self.script.append(Say(text, calls, **more))

    @property
    def received(self):
        return "\n".join(f"{r.path} {r.headers} {r.body.decode()}" for r in self.requests)

    @property
    def last(self):
        return self.requests[-1].body.decode()

    def handle_error(self, request, address):
        pass  # a client that hung up

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(seen := Seen(self.path, headers, body))
        path = self.path.partition("?")[0]
        self.api = next((api for api in APIS if path.endswith(replies.PATHS[api])), "gemini")
        step = self.server.script.pop(0) if self.server.script else Say("Noted.")
        if callable(step):
            step(self)
        elif "mbed" in path:
            count = len(seen.json.get("input") or seen.json["requests"])
            rows = [{"index": n, "embedding": [n, 0.5], "values": [n, 0.5]} for n in range(count)]
            self.reply({"data": rows, "embeddings": rows})
        elif path.lower().endswith("tokens"):
            self.reply({"input_tokens": 7, "totalTokens": 7})
        else:
            say = step._replace(id=f"r{next(self.server.ids)}")
            if seen.json.get("stream") or "stream" in path:
                self.stream(replies.sse(self.api, say))
            else:
                self.reply(replies.WHOLE[self.api](say))

    def reply(self, body, status=200, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content-type": "application/json", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def stream(self, chunks):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("connection", "close")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(chunk)

    def log_message(self, *message):
        pass


class Server:
    """The real app under uvicorn, in a thread."""

    def __init__(self, gate):
        self.gate, listening = gate, socket.create_server(("127.0.0.1", 0))
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listening.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        config = uvicorn.Config(create_app(gate), log_config=None, access_log=False, ws="none")
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listening]], daemon=True)
        self._thread.start()
        until(lambda: self._server.started)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._server.should_exit = True
        self._thread.join()


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


#: Making a client loads the system's certificates, which takes longer than most of these tests.
HTTP = httpx2.Client(timeout=60, trust_env=False)
_ASYNC_HTTP = httpx2.AsyncClient(trust_env=False)


class Turn(NamedTuple):
    text: str
    calls: list  # of (tool, arguments)
    deltas: list


class Chat:
    """A conversation as an application keeps it with one vendor's SDK."""

    def __init__(self, api, url, key, http=HTTP, *, stream=False, headers=None, system=None):
        self.api, self.stream, self.system, self.history, self._open = api, stream, system, [], []
        options = {"api_key": key, "http_client": http, "default_headers": headers}
        if api == "gemini":
            clients = {"httpx_client": http, "httpx_async_client": _ASYNC_HTTP}
            settings = genai.types.HttpOptions(base_url=url, headers=headers, **clients)
            self.sdk = genai.Client(api_key=key, http_options=settings)
        elif api == "messages":
            self.sdk = anthropic.Anthropic(base_url=url, **options)
        else:
            self.sdk = openai.OpenAI(base_url=f"{url}/v1", **options)

    def ask(self, text):
        content = {"parts": [{"text": text}]} if self.api == "gemini" else {"content": text}
        self.history.append({"role": "user", **content})
        return self.send()

    def results(self, *outputs):
        pairs = list(zip(self._open, outputs, strict=True))
        if self.api == "chat":
            self.history += ({"role": "tool", "tool_call_id": i, "content": o} for i, o in pairs)
        elif self.api == "responses":
            kind = "function_call_output"
            self.history += ({"type": kind, "call_id": i, "output": o} for i, o in pairs)
        elif self.api == "messages":
            blocks = [{"type": "tool_result", "tool_use_id": i, "content": o} for i, o in pairs]
            self.history.append({"role": "user", "content": blocks})
        else:
            parts = [
                {"function_response": {"name": i, "response": {"output": o}}} for i, o in pairs
            ]
            self.history.append({"role": "user", "parts": parts})
        return self.send()

    def send(self):
        text, calls, deltas = getattr(self, f"_{self.api}")()
        self._open = [id for id, _, _ in calls]
        assert not self.stream or "".join(deltas) == text
        return Turn(text, [(name, arguments) for _, name, arguments in calls], deltas)

    def _chat(self):
        system = [{"role": "system", "content": self.system}] if self.system else []
        tools = [{"type": "function", "function": {"name": "send", "parameters": SCHEMA}}]
        request, deltas = {"model": "m", "messages": system + self.history, "tools": tools}, []
        if self.stream:
            state = ChatCompletionStreamState()
            for chunk in self.sdk.chat.completions.create(**request, stream=True):
                state.handle_chunk(chunk)
                deltas += (c.delta.content for c in chunk.choices if c.delta.content)
            choice = state.get_final_completion().choices[0]
        else:
            choice = self.sdk.chat.completions.create(**request).choices[0]
        found = choice.message.tool_calls or []
        assert choice.finish_reason == ("tool_calls" if found else "stop")
        calls = [(c.id, c.function.name, json.loads(c.function.arguments)) for c in found]
        message = {"role": "assistant", "content": choice.message.content}
        if calls:  # written out again in another style, as frameworks do
            message["tool_calls"] = [
                {"id": i, "type": "function", "function": {"name": n, "arguments": json.dumps(a)}}
                for i, n, a in calls
            ]
        self.history.append(message)
        return choice.message.content or "", calls, deltas

    def _responses(self):
        request = {"model": "m", "input": self.history, "instructions": self.system or openai.omit}
        request["tools"], deltas = [{"type": "function", "name": "send", "parameters": SCHEMA}], []
        if self.stream:
            with self.sdk.responses.stream(**request) as stream:
                events = list(stream)
                reply = stream.get_final_response()
            deltas = [e.delta for e in events if e.type == "response.output_text.delta"]
            copies = [e.text for e in events if e.type == "response.output_text.done"]
            assert "".join(copies) == reply.output_text
            assert [e.sequence_number for e in events] == list(range(len(events)))
            items = [e.item.to_dict() for e in events if e.type == "response.output_item.done"]
        else:
            reply = self.sdk.responses.create(**request)
            items = [item.to_dict() for item in reply.output]
        self.history += items
        found = [item for item in reply.output if item.type == "function_call"]
        assert [c.arguments for c in found] == [i["arguments"] for i in items if "arguments" in i]
        return (
            reply.output_text,
            [(c.call_id, c.name, json.loads(c.arguments)) for c in found],
            deltas,
        )

    def _messages(self):
        request = {"model": "m", "max_tokens": 99, "messages": self.history}
        request |= {"system": self.system} if self.system else {}
        request["tools"], deltas = [{"name": "send", "input_schema": SCHEMA}], []
        if self.stream:
            with self.sdk.messages.stream(**request) as stream:
                deltas = list(stream.text_stream)
                reply = stream.get_final_message()
        else:
            reply = self.sdk.messages.create(**request)
        self.history.append({"role": "assistant", "content": reply.content})
        calls = [(b.id, b.name, b.input) for b in reply.content if b.type == "tool_use"]
        assert reply.stop_reason == ("tool_use" if calls else "end_turn")
        return "".join(b.text for b in reply.content if b.type == "text"), calls, deltas

    def _gemini(self):
        config = {"tools": [{"function_declarations": [{"name": "send"}]}]}
        config["system_instruction"] = self.system
        request = {"model": "m", "contents": self.history, "config": config}
        if self.stream:
            chunks = list(self.sdk.models.generate_content_stream(**request))
        else:
            chunks = [self.sdk.models.generate_content(**request)]
        contents = [c.candidates[0].content for c in chunks if c.candidates[0].content.parts]
        self.history += contents
        parts = [part for content in contents for part in content.parts]
        deltas = [part.text for part in parts if part.text and not part.thought]
        calls = [(c.name, c.name, c.args) for part in parts if (c := part.function_call)]
        return "".join(deltas), calls, deltas
