"""What the gateway benchmarks share: a fake vendor, the servers under test, and fresh text.

The vendor repeats the first token of each request.
"""

import asyncio
import contextlib
import http.client
import json
import os
import random
import re
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import ROOT
from tests.gateway import replies

PATH = replies.PATHS["chat"]
_TOKEN = re.compile(rb"\[PHONE-\d+\]|<[A-Z_]+\d*>")
_SENTENCE = (
    "the order was shipped late and the customer asked for a refund because two items were "
    "missing from the parcel so please check the invoice before we reply with an update"
)
_WORDS = _SENTENCE.split()
_NAMES = ["Maria Keller", "David Okafor", "Emily Navarro", "James Whitfield", "Anna Lindqvist"]
ANSWER = " was noted, and we will send an update as soon as the parcel has left the depot."


class Served(NamedTuple):
    port: int
    key: str
    process: subprocess.Popen
    start_seconds: float


def phone(random):
    return f"{random.choice([202, 212, 312, 415, 617])}-555-01{random.randrange(100):02}"


def prose(size, random):
    """Support text with a name, a phone number and a mail address in about every 2 KB."""
    parts = []
    for _ in range(max(1, size // 2000)):
        who = f"{random.choice(_NAMES)} on {phone(random)} or u{random.getrandbits(24)}@example.com"
        sentences = [f"Please contact {who}."]
        while sum(map(len, sentences)) + len(sentences) < min(size, 2000) - 40:
            sentences.append(" ".join(random.choices(_WORDS, k=12)).capitalize() + ".")
        parts.append(" ".join(sentences))
    return "\n".join(parts)


def request(*texts, **more):
    roles = ("user", "assistant")
    messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]
    return json.dumps({"model": "m", "messages": messages, **more}).encode()


class Client:
    """One kept-alive connection."""

    def __init__(self, served):
        self._connection = http.client.HTTPConnection("127.0.0.1", served.port, timeout=600)
        self._headers = {
            "authorization": f"Bearer {served.key}",
            "content-type": "application/json",
        }

    def ask(self, body):
        """The seconds that it took, and the answer."""
        if self._connection.sock is None:
            self._connection.connect()
        started = time.perf_counter()
        self._connection.request("POST", PATH, body, self._headers)
        response = self._connection.getresponse()
        data = response.read()
        seconds = time.perf_counter() - started
        assert response.status == 200, data[:500]
        return seconds, json.loads(data)["choices"][0]["message"]["content"]

    def close(self):
        self._connection.close()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(command, health, key="", **options):
    """`PORT` in the command stands for a free one. It is up once `health` answers."""
    port, started = free_port(), time.perf_counter()
    command = [str(port if part == "PORT" else part) for part in command]
    output = None if "--verbose" in sys.argv else subprocess.DEVNULL
    with subprocess.Popen(command, stdout=output, stderr=output, **options) as process:
        try:
            while not _answers(port, health):
                assert process.poll() is None, f"{command[:3]} stopped; run with --verbose"
                time.sleep(0.02)
            yield Served(port, key, process, time.perf_counter() - started)
        finally:
            process.terminate()


def _answers(port, path):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        try:
            connection.request("GET", path)
            return connection.getresponse().status == 200
        except OSError:
            return False


def vendor():
    code = "from benchmarks.gateway_rig import *; asyncio.run(serve_as_vendor(sys.argv[1]))"
    return running([sys.executable, "-c", code, "PORT"], "/", cwd=ROOT)


def floor(folder, upstream):
    command = [sys.executable, "-m", "uvicorn", "benchmarks.gateway_floor:app", "--port", "PORT"]
    env = {"VENDOR": f"http://127.0.0.1:{upstream.port}{PATH}", "STORE": f"{folder}/floor.db"}
    return running([*command, "--no-access-log"], "/", cwd=ROOT, env=os.environ | env)


def exitgate(folder, upstream, workers=1, store=None):
    """With the default settings: masking, restoring, and the ledger synced at every commit."""
    url = f"http://127.0.0.1:{upstream.port}/v1"
    Path(folder, "exitgate.yaml").write_text(f'providers:\n  v: {{api: openai, url: "{url}"}}\n')
    own = {k: v for k, v in os.environ.items() if not k.startswith("EXITGATE_")}
    env = own | {"EXITGATE_HOME": str(folder)} | ({"EXITGATE_STORE": store} if store else {})
    command, options = [sys.executable, "-m", "exitgate"], {"cwd": folder, "env": env}
    add = [*command, "keys", "add", "kim", "--can", "view_originals"]
    key = subprocess.check_output(add, text=True, **options).strip()
    serve = [*command, "serve", "--port", "PORT", "--workers", workers]
    return running(serve, "/healthz", key, **options)


def memory_mb(served):
    found = subprocess.check_output(["ps", "-o", "rss=", "-p", str(served.process.pid)])
    return int(found) / 1024


def cpu_seconds(served):
    """On Linux; elsewhere 0."""
    stat = Path(f"/proc/{served.process.pid}/stat")
    fields = stat.read_text().rpartition(")")[2].split() if stat.exists() else [0] * 13
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def _serve(reader, writer):
    with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            length = re.search(rb"(?i)content-length: (\d+)", head)
            body = await reader.readexactly(int(length[1]) if length else 0)
            token = _TOKEN.search(body, 0, 500)
            say = replies.Say((token[0].decode() if token else "It") + ANSWER, step=4)
            if b'"stream":true' not in body[-40:].replace(b" ", b""):
                data = json.dumps(replies.chat(say)).encode()
                fields = b"content-type: application/json\r\ncontent-length: %d" % len(data)
                writer.write(b"HTTP/1.1 200 OK\r\n%s\r\n\r\n%s" % (fields, data))
                continue
            fields = b"content-type: text/event-stream\r\ntransfer-encoding: chunked"
            writer.write(b"HTTP/1.1 200 OK\r\n%s\r\n\r\n" % fields)
            for event in [*replies.sse("chat", say), b""]:
                writer.write(b"%x\r\n%s\r\n" % (len(event), event))
                await asyncio.sleep(random.uniform(0.05, 0.15))
    writer.close()


async def serve_as_vendor(port):
    server = await asyncio.start_server(_serve, "127.0.0.1", port, backlog=1024, limit=1 << 22)
    await server.serve_forever()
