"""The proxy over stdio: one client, one run."""

from __future__ import annotations

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any

from exitgate.exits.connector import protocol
from exitgate.exits.connector.protocol import MAX_MESSAGE_BYTES, Json, RpcError
from exitgate.run import Run
from exitgate.server.mcp import asking, proxy


def serve(run: Run, source: IO[bytes], target: IO[bytes]) -> None:
    """Until the client closes its end; calls in progress are then finished and recorded."""
    with ThreadPoolExecutor(proxy.WORKERS) as threads:
        session = _Session(run, target, threads)
        threads.submit(run.scope.services.rules)  # ready before the first call needs it
        while line := source.readline(MAX_MESSAGE_BYTES + 1):
            if len(line) > MAX_MESSAGE_BYTES:
                while line and not line.endswith(b"\n"):
                    line = source.readline(MAX_MESSAGE_BYTES)
                session.write(RpcError(protocol.INVALID_REQUEST, protocol.TOO_LARGE).reply(None))
            elif not line.isspace():
                session.receive(line)


class _Session:
    def __init__(self, run: Run, target: IO[bytes], threads: ThreadPoolExecutor) -> None:
        self._run, self._target, self._threads = run, target, threads
        self._writing = threading.Lock()
        self._can_ask = False
        #: The requests that are neither answered nor cancelled, by id.
        self._open: dict[Any, Json] = {}
        #: By the id of our question: the approval that it is about, and the request that waits.
        self._asked: dict[Any, tuple[str, Json]] = {}

    def receive(self, line: bytes) -> None:
        try:
            message = proxy.parse(line)
        except RpcError as error:
            self.write(error.reply(None))
            return
        method, id, params = message.get("method"), message.get("id"), message.get("params") or {}
        if method is None:
            if asked := self._asked.pop(id, None):
                self._threads.submit(self._respond, asked[1], asked[0], message.get("result"))
        elif id is not None:
            if method == "initialize":
                self._can_ask = asking.can_ask(params.get("capabilities"))
            self._open[id] = message
            self._threads.submit(self._respond, message)
        elif method == "notifications/cancelled":
            with suppress(TypeError):
                self._open.pop(params.get("requestId"), None)

    def write(self, message: Json) -> None:
        with self._writing:
            self._target.write(protocol.encode(message) + b"\n")
            self._target.flush()

    def _respond(self, request: Json, approval_id: str = "", answer: Any = None) -> None:
        if request["id"] not in self._open:
            return
        if approval_id:
            asking.take_answer(self._run, approval_id, answer)
        reply = proxy.respond(self._run, request, can_ask=self._can_ask, resumes=approval_id)
        if isinstance(reply, proxy.Question):
            self._asked[reply.request["id"]] = reply.approval_id, request
            self.write(reply.request)
        elif self._open.pop(request["id"], None):
            self.write(reply)
