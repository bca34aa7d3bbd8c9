"""A scripted model and a mail server, on loopback. Each keeps the bytes that it really got."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import BaseRequestHandler, StreamRequestHandler, ThreadingTCPServer

import httpx2

_TOKEN = re.compile(r"\[(?:PERSON|PHONE|EMAIL)-[\d.]+\]")


class Receiver(ThreadingTCPServer):
    daemon_threads = True
    received: list[bytes]
    forward_to = ""

    @property
    def port(self) -> int:
        return int(self.server_address[1])


@contextmanager
def listening(handler: type[BaseRequestHandler]) -> Iterator[Receiver]:
    with Receiver(("127.0.0.1", 0), handler) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Model(BaseHTTPRequestHandler):
    """Chat completions: by script, or passed on as they are to the model that the user named."""

    server: Receiver

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.received.append(body)
        status, reply = self._forwarded(body) if self.server.forward_to else (200, _scripted(body))
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _forwarded(self, body: bytes) -> tuple[int, bytes]:
        headers = {
            n: self.headers[n] for n in ("authorization", "content-type") if n in self.headers
        }
        url = f"{self.server.forward_to.rstrip('/')}/chat/completions"
        try:
            response = httpx2.post(url, content=body, headers=headers, timeout=300)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            problem = {"error": {"message": f"The model cannot be reached: {error}"}}
            return 502, json.dumps(problem).encode()
        return response.status_code, response.content


def tickets_in(request: bytes) -> list[dict[str, str]]:
    prompt = json.loads(request)["messages"][-1]["content"]
    tickets: list[dict[str, str]] = json.loads(prompt.rpartition("\n")[2])
    return tickets


def _scripted(request: bytes) -> bytes:
    """Like a model, it can only repeat the tokens that it was shown."""
    tickets = tickets_in(request)
    contacts = (dict.fromkeys(_TOKEN.findall(" ".join(ticket.values()))) for ticket in tickets)
    lines = [f"- {', '.join(list(tokens)[:2])}" for tokens in contacts if tokens][:3]
    text = "\n".join(["Contact first:", *lines]) if lines else "No ticket names anyone to contact."
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": text},
    }
    return json.dumps({"object": "chat.completion", "choices": [choice]}).encode()


class Mail(StreamRequestHandler):
    """Just enough SMTP to take a message."""

    server: Receiver

    def handle(self) -> None:
        self.wfile.write(b"220 demo\r\n")
        for line in self.rfile:
            command = line.strip().upper()
            if command == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                lines = iter(lambda: self.rfile.readline() or b".\r\n", b".\r\n")
                self.server.received.append(b"".join(line.removeprefix(b".") for line in lines))
            self.wfile.write(b"221 bye\r\n" if command == b"QUIT" else b"250 ok\r\n")
