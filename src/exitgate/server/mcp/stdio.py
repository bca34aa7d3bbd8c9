"""The proxy over stdio: one client, one run."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import IO, Any

from exitgate.errors import ExitgateError
from exitgate.exits.connector import protocol
from exitgate.exits.connector.protocol import MAX_MESSAGE_BYTES, Json, RpcError
from exitgate.run import Run
from exitgate.server.mcp import asking, proxy


def serve(run: Run, source: IO[bytes], target: IO[bytes]) -> None:
    """Until the client closes its end; calls in progress are then finished and recorded."""
    with ThreadPoolExecutor(proxy.WORKERS) as threads:
        session = _Session(run, source, target, threads)
        threads.submit(session.work)
        with suppress(ExitgateError):
            run.scope.services.rules()  # ready before the first call needs it
        session.ended.wait()


class _Session:
    def __init__(
        self, run: Run, source: IO[bytes], target: IO[bytes], threads: ThreadPoolExecutor
    ) -> None:
        self._run, self._source, self._target, self._threads = run, source, target, threads
        self.ended, self._writing = threading.Event(), threading.Lock()
        self._reading = threading.Lock()
        self._spare: list[None] = []  # an item for each thread that waits for its turn to read
        self._can_ask = False
        #: The requests that are neither answered nor cancelled, by id.
        self._open: dict[Any, Json] = {}
        #: By the id of our question: the approval that it is about, and the request that waits.
        self._asked: dict[Any, tuple[str, Json]] = {}

    def work(self) -> None:
        """Answer a request in the thread that read it, and let another read on: that is faster."""
        while job := self._next_job():
            job()

    def _next_job(self) -> Callable[[], None] | None:
        self._spare.append(None)
        with self._reading:
            self._spare.pop()
            job = None
            try:
                while not (job or self.ended.is_set()) and (line := self._read()):
                    try:
                        job = None if line.isspace() else self._receive(line)
                    except RpcError as error:
                        self.write(error.reply(None))
            finally:
                if not job:
                    self.ended.set()
            if job and not self._spare:
                self._threads.submit(self.work)
            return job

    def _read(self) -> bytes:
        return self._source.readline(MAX_MESSAGE_BYTES + 1)

    def _receive(self, line: bytes) -> Callable[[], None] | None:
        if len(line) > MAX_MESSAGE_BYTES:
            while line and not line.endswith(b"\n"):
                line = self._source.readline(MAX_MESSAGE_BYTES)
            raise RpcError(protocol.INVALID_REQUEST, protocol.TOO_LARGE)
        message = proxy.parse(line)
        method, id, params = message.get("method"), message.get("id"), message.get("params") or {}
        if method is None:
            asked = self._asked.pop(id, None)
            return asked and partial(self._respond, asked[1], asked[0], message.get("result"))
        if method == "initialize":
            self._can_ask = asking.can_ask(params.get("capabilities"))
        elif method == "notifications/cancelled":
            with suppress(TypeError):
                self._open.pop(params.get("requestId"), None)
        if id is None:
            return None
        self._open[id] = message
        return partial(self._respond, message)

    def write(self, message: Json) -> None:
        with self._writing, suppress(BrokenPipeError):  # the client has gone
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
