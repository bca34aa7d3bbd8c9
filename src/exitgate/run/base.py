"""What every part of `Run` shares, and the run that the current code is in."""

from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any, Concatenate

from exitgate.check.scope import Scope
from exitgate.errors import hides_values
from exitgate.threads import off_loop

#: The open runs, innermost last.
OPEN_RUNS: ContextVar[tuple[Any, ...]] = ContextVar("exitgate_runs", default=())


class RunBase:
    scope: Scope


def in_thread[**P, T, S](
    method: Callable[Concatenate[S, P], T],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    """The async twin of a method: the same code, off the event loop."""

    async def twin(self: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await off_loop(method, self, *args, **kwargs)

    twin.__doc__ = method.__doc__
    return hides_values(twin)
