"""A connector that we start, spoken to in lines of JSON.

The SDK's client is not used for this: it adds variables to the environment, copies messages to
logs and spans before they are masked, and cannot tell "not sent" from "no answer".
"""

import os
import select
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from exitgate.errors import NotSent
from exitgate.exits.connector import protocol
from exitgate.exits.connector.protocol import MAX_MESSAGE_BYTES, ConnectorFailed, Json
from exitgate.policy.model import Connector

_EXIT_SECONDS = 2
_SURE_TO_FIT = getattr(select, "PIPE_BUF", 0)


class Process:
    def __init__(
        self, entry: Connector, folder: Path, notified: Callable[[str], None], *, loud: bool
    ) -> None:
        """Its stderr can quote any value that it was sent, so that is dropped unless `loud`."""
        program, *arguments = entry.command
        program = str(folder / program) if os.sep in program else shutil.which(program) or program
        try:
            self._process = subprocess.Popen(
                [program, *arguments],
                cwd=folder,
                env={name: os.environ[name] for name in entry.env if name in os.environ},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None if loud else subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            raise NotSent(f"cannot start {entry.command[0]}: {error.strerror}") from None
        self._timeout, self._notified = entry.timeout, notified
        self._waiting: dict[int, SimpleQueue[Json | None]] = {}
        self._outgoing: SimpleQueue[bytes] = SimpleQueue()
        assert self._process.stdin
        self._pipe, self._writing = self._process.stdin, threading.Lock()
        self._ending = ""
        for work in (self._read, self._write):
            threading.Thread(target=work, name="exitgate-connector", daemon=True).start()

    @property
    def is_open(self) -> bool:
        return not self._ending

    def request(self, request: Json, headers: Callable[[], dict[str, str]]) -> Json:
        replies = self._waiting[request["id"]] = SimpleQueue()
        try:
            if self._ending:
                raise NotSent(self._ending)
            self._send(request)
            if (reply := replies.get(timeout=self._timeout)) is None:
                raise ConnectorFailed(self._ending)
            return reply
        except Empty:
            params = {"requestId": request["id"]}
            self._send(protocol.message(method="notifications/cancelled", params=params))
            raise ConnectorFailed(f"no answer in {self._timeout:g} s") from None
        finally:
            del self._waiting[request["id"]]

    def tell(self, message: Json, headers: dict[str, str]) -> None:
        self._send(message)

    def close(self) -> None:
        self._ending = self._ending or "it was closed"
        self._outgoing.put(b"")
        try:
            self._process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            if hasattr(os, "killpg"):  # a launcher such as npx has the server as its child
                with suppress(OSError):
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
            self._process.wait()

    def _send(self, message: Json) -> None:
        line = protocol.encode(message) + b"\n"
        if len(line) <= _SURE_TO_FIT and self._writing.acquire(blocking=False):
            # Waking the writer takes longer than writing, where that cannot block.
            try:
                if self._outgoing.empty() and self._has_room():
                    with suppress(OSError):  # the reader reports that it has ended
                        os.write(self._pipe.fileno(), line)
                    return
            finally:
                self._writing.release()
        self._outgoing.put(line)

    def _has_room(self) -> bool:
        if self._pipe.closed or not hasattr(select, "poll"):
            return False
        poll = select.poll()
        poll.register(self._pipe, select.POLLOUT)
        return bool(poll.poll(0))

    def _write(self) -> None:
        """In a thread, so that a server that stops reading costs a timeout, not a hang."""
        with suppress(OSError):
            for line in iter(self._outgoing.get, b""):
                with self._writing:
                    self._pipe.write(line)
                    self._pipe.flush()
        with self._writing, suppress(OSError):
            self._pipe.close()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            while (line := pipe.readline(MAX_MESSAGE_BYTES + 1)).endswith(b"\n"):
                # Servers print banners and logs among their messages.
                with suppress(ValueError, LookupError, TypeError):
                    self._received(protocol.decode(line))
        self._ending = protocol.TOO_LARGE if len(line) > MAX_MESSAGE_BYTES else "its process ended"
        for replies in list(self._waiting.values()):
            replies.put(None)
        self.close()

    def _received(self, message: Json) -> None:
        if "method" not in message:
            self._waiting[message["id"]].put(message)
        elif "id" in message:
            self._send(protocol.answer_to_connector(message))
        else:
            self._notified(message["method"])
