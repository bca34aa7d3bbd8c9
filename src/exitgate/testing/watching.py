"""Two ways to see what an app does: audit events, and every send that reaches the check."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from exitgate.check import OBSERVERS, Checked

Listener = Callable[[str, tuple[Any, ...]], None]

_listeners: list[tuple[frozenset[str], Listener]] = []


@contextmanager
def auditing(events: frozenset[str], listener: Listener) -> Iterator[None]:
    _install()
    _listeners.append((events, listener))
    try:
        yield
    finally:
        _listeners.remove((events, listener))


@contextmanager
def checks(listener: Callable[[Checked], None]) -> Iterator[None]:
    OBSERVERS.append(listener)
    try:
        yield
    finally:
        OBSERVERS.remove(listener)


@cache
def _install() -> None:
    """An audit hook can never be removed, so there is one, added when it is first needed."""

    def hook(event: str, args: tuple[Any, ...]) -> None:
        for events, listener in _listeners:
            if event in events:
                listener(event, args)

    sys.addaudithook(hook)
