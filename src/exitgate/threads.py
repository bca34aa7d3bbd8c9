"""Between async callers and the one implementation of every step, which blocks."""

import asyncio
import contextvars
import inspect
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

#: Many of these only wait, for a person or a provider, so asyncio's own few would stall others.
MAX_THREADS = 1024

_CALLERS_LOOP: contextvars.ContextVar[asyncio.AbstractEventLoop | None]
_CALLERS_LOOP = contextvars.ContextVar("exitgate_loop", default=None)


@cache
def pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, "exitgate")


async def off_loop[T](function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    context.run(_CALLERS_LOOP.set, loop)
    return await loop.run_in_executor(pool(), lambda: context.run(function, *args, **kwargs))


def result_of(returned: Any) -> Any:
    """What a callback returned. An async one runs on its caller's loop, if that is waiting."""
    if not inspect.isawaitable(returned):
        return returned

    async def awaited() -> Any:
        return await returned

    loop = _CALLERS_LOOP.get()
    if loop and loop.is_running() and asyncio._get_running_loop() is not loop:
        return asyncio.run_coroutine_threadsafe(awaited(), loop).result()
    return pool().submit(asyncio.run, awaited()).result()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.cache_clear)
