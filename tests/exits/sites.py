"""Web sites on loopback that record what they get."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


class Site(ThreadingHTTPServer):
    """`pages` holds HTML, or (status, headers, body), by path."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Pages)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.pages, self.seen, self.connections = {}, [], 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)

    def verify_request(self, *request):
        self.connections += 1
        return True

    def redirect(self, path, to, status=302, **headers):
        self.pages[path] = status, {"location": to, **headers}, b""

    @property
    def posts(self):
        return [seen.body for seen in self.seen if seen.method == "POST"]


class _Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append(Seen(self.command, self.path, headers, body))
        page = self.server.pages.get(self.path.partition("?")[0], "<p>Done</p>")
        if isinstance(page, str):
            page = 200, {"content-type": "text/html; charset=utf-8"}, page.encode()
        status, headers, content = page
        self.send_response(status)
        for name, value in {**headers, "content-length": len(content)}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_DELETE = do_GET

    def log_message(self, *message):
        pass
