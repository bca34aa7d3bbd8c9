"""Where a check runs. A small one takes less time than a hop to a thread; a large one would
stall every other request."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from exitgate.check.pieces import as_text
from exitgate.content.wire.walk import Piece
from exitgate.gate import Gate

SMALL_BYTES = 32 << 10
#: A long history is mostly frozen, so its size alone does not make it slow.
QUICK_TO_PARSE = 512 << 10
_THREADS = 24


def is_small(pieces: Iterable[Piece]) -> bool:
    size = 0
    for piece in pieces:
        size += len(text := as_text(piece.value)) + 50
        # However small a file is, reading it can take seconds.
        if size > SMALL_BYTES or piece.at.kind == "file" or "base64," in text:
            return False
    return True


class Work:
    def __init__(self, gate: Gate) -> None:
        self._services = gate.services
        self._local = gate.services.vault.database.engine.dialect.name == "sqlite"
        self._quick = False
        self._threads = ThreadPoolExecutor(_THREADS, "exitgate")
        self._busy: Counter[object] = Counter()

    async def do[T](self, work: Callable[[], T], *, small: bool = True, owner: object = None) -> T:
        """`owner` is whose runs it locks. While they have work in a thread, more would wait."""
        if small and self._quick and owner not in self._busy:
            return work()
        future = asyncio.get_running_loop().run_in_executor(self._threads, work)
        self._busy[owner] += not small
        try:
            return await asyncio.shield(future)
        except asyncio.CancelledError:
            await asyncio.wait([future])  # whoever cleans up must not meet it half done
            future.exception()
            raise
        finally:
            self._busy[owner] -= not small
            if not self._busy[owner]:
                del self._busy[owner]

    def close(self) -> None:
        self._threads.shutdown(wait=False)

    def follow_policy(self) -> None:
        """Someone else's detector may be a model, or a call to another service."""
        plugins = self._services.plugins or self._services.rules().policy.detection.detectors
        self._quick = self._local and not plugins
