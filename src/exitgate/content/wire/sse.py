"""Server-sent events, from bytes that may be cut anywhere."""

from collections.abc import Iterator


class Events:
    def __init__(self) -> None:
        self._unfinished: list[bytes] = []
        self._data: list[bytes] = []
        self._after_return = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """The data of each event that is now complete."""
        if not chunk:
            return
        rest_of_break = self._after_return and chunk.startswith(b"\n")
        self._after_return = chunk.endswith(b"\r")
        for line in chunk[rest_of_break:].splitlines(keepends=True):
            self._unfinished.append(line)
            if not line.endswith((b"\n", b"\r")):
                return
            whole = b"".join(self._unfinished).rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf")
            self._unfinished.clear()
            if whole.startswith(b"data:"):
                self._data.append(whole[5:].strip())
            elif not whole and self._data:
                data, self._data = b"\n".join(self._data), []
                yield data
