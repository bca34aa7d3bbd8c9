"""The little of ASGI that the gateway uses. A framework would cost more than the check does."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from typing import Any

from exitgate.errors import EgressPolicyError
from exitgate.exits.model.exchange import MAX_BODY_BYTES, too_large

Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send = Callable[[MutableMapping[str, Any]], Awaitable[None]]

BODY_SECONDS = 60


class HungUp(Exception):
    """The client has gone."""


async def read_body(receive: Receive, declared: str) -> bytes:
    if declared.isdecimal() and int(declared) > MAX_BODY_BYTES:
        raise too_large()
    parts, size, more = [], 0, True
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while more:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise HungUp
                parts.append(message.get("body", b""))
                size, more = size + len(parts[-1]), message.get("more_body", False)
                if size > MAX_BODY_BYTES:
                    raise too_large()
    except TimeoutError:
        raise EgressPolicyError("too_slow", f"Send the body within {BODY_SECONDS} s.") from None
    return b"".join(parts)


@contextmanager
def until_hang_up(receive: Receive) -> Iterator[None]:
    """Cancel what runs inside if the client leaves, and raise `HungUp`."""
    task, left = asyncio.current_task(), False
    assert task

    async def watch() -> None:
        nonlocal left
        await receive()
        left = task.cancel()

    watcher = asyncio.create_task(watch())
    try:
        yield
    except asyncio.CancelledError:
        if left and task.uncancel() == 0:
            raise HungUp from None
        raise
    finally:
        watcher.cancel()


async def start(send: Send, status: int, headers: Mapping[str, str]) -> None:
    encoded = [
        (name.encode(), value.encode("latin-1", "replace")) for name, value in headers.items()
    ]
    await send({"type": "http.response.start", "status": status, "headers": encoded})


async def write(send: Send, data: bytes, *, more: bool = False) -> None:
    await send({"type": "http.response.body", "body": data, "more_body": more})


async def respond(send: Send, status: int, body: bytes, headers: Mapping[str, str]) -> None:
    await start(send, status, {**headers, "content-length": str(len(body))})
    await write(send, body)
