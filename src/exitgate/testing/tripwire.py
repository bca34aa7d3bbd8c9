"""Stop code in a run that opens a connection or starts a process outside a checked exit."""

import asyncio
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from types import FrameType
from typing import Any, Self
from unittest import mock

import exitgate
from exitgate.exits.tool import _SENDING
from exitgate.run.base import OPEN_RUNS
from exitgate.testing import watching

_CONNECTS = ("socket.connect", "socket.sendto", "socket.sendmsg", "http.client.send")
_STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork")
_OURS = os.path.dirname(exitgate.__file__) + os.sep
_AIDS = os.path.dirname(__file__) + os.sep
_LIBRARIES = (
    *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")),
    *site.getsitepackages(),
    "<frozen",
    _AIDS,
)

#: The line that started this task; empty if it was exitgate's.
_STARTED_AT: ContextVar[str] = ContextVar("exitgate_started_at", default="an unknown line")
_PAUSED: ContextVar[bool] = ContextVar("exitgate_tripwire_paused", default=False)


class Tripped(AssertionError):
    """Raised at the line itself, before the connection or the process exists."""


class Tripwire:
    def __init__(self) -> None:
        self._found: list[str] = []
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        self._undo.enter_context(watching.auditing(frozenset(_CONNECTS + _STARTS), self._heard))
        self._undo.enter_context(_following_tasks())
        return self

    def __exit__(self, *error: object) -> None:
        self._undo.close()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For the test's own connections, made while a run is open."""
        token = _PAUSED.set(True)
        try:
            yield
        finally:
            _PAUSED.reset(token)

    def findings(self) -> list[str]:
        return list(dict.fromkeys(self._found))

    def _heard(self, event: str, args: tuple[Any, ...]) -> None:
        if not OPEN_RUNS.get() or _SENDING.get() or _PAUSED.get():
            return
        if line := _responsible():
            what = "opened a connection" if event in _CONNECTS else "started a process"
            self._found.append(f"{line} {what} inside a run, outside any checked exit ({event})")
            raise Tripped(self._found[-1])


def _responsible() -> str:
    """The innermost line that is no library's; empty if it is exitgate's own."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code is not asyncio.Handle._run.__code__:
        file = frame.f_code.co_filename
        if file.startswith(_OURS) and not file.startswith(_AIDS):
            return ""
        if not file.startswith(_LIBRARIES):
            return f"{file}:{frame.f_lineno}"
        frame = frame.f_back
    return _STARTED_AT.get()


@contextmanager
def _following_tasks() -> Iterator[None]:
    """Async clients connect in a task of their own, whose stack does not say who asked."""
    create_task = asyncio.BaseEventLoop.create_task

    def noting(loop: Any, coroutine: Any, *, context: Any = None, **options: Any) -> Any:
        if context is None and OPEN_RUNS.get():
            context = copy_context()
            context.run(_STARTED_AT.set, _responsible())
        return create_task(loop, coroutine, context=context, **options)

    with mock.patch.object(asyncio.BaseEventLoop, "create_task", noting):
        yield
