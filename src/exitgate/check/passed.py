"""The text that a check has let pass, kept for a second look; if long, in a nameless file."""

import tempfile
from collections.abc import Iterator
from typing import IO

_IN_MEMORY = 4 << 20


class Passed:
    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._size = 0
        self._file: IO[bytes] | None = None

    def add(self, block: str) -> None:
        self._size += len(block)
        if self._size <= _IN_MEMORY:
            self._blocks.append(block)
        else:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.write(f"{block}\0\n".encode(errors="surrogatepass"))

    def __iter__(self) -> Iterator[str]:
        yield from self._blocks
        if file := self._file:
            file.seek(0)
            while data := file.read(1 << 20) + file.readline():
                yield data.decode(errors="surrogatepass")

    def close(self) -> None:
        if self._file:
            self._file.close()
