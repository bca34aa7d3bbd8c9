"""What many tests share. Every name and number here is made up."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from exitgate import User

kim = User("kim", tenant="acme", can={"view_originals", "approve"})
lee = User("lee", tenant="acme")
eve = User("eve", tenant="rival", can={"view_originals", "approve", "audit"})

PHONE, OTHER_PHONE = "202-555-0143", "202-555-0188"
EMAIL = "dana.whitfield@example.com"
NAME = "Dana Whitfield"
CARD = "4111 1111 1111 1111"
API_KEY = "sk-proj-" + "Zq8Lw3Nc7Tb1Yh5Rk9Vd2Xf6" * 2


def cli(*arguments, status=0, input=None):
    """Run the real command in a new process."""
    command = [sys.executable, "-m", "exitgate", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, input=input)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def stored_bytes(home):
    return b"".join(path.read_bytes() for path in home.glob("store.db*"))


class Provider(ThreadingHTTPServer):
    """Answers chat completions with `reply`, or else with the last message that it got."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Completions)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.reply = None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def received(self):
        return b"\n".join(self.requests)

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)


class _Completions(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append(body)
        text = self.server.reply or json.loads(body)["messages"][-1]["content"]
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": text},
        }
        reply = {
            "id": "c1",
            "object": "chat.completion",
            "created": 0,
            "model": "m",
            "choices": [choice],
        }
        data = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *message):
        pass
