"""The limits on a file, set above real use, and the account that all its nested parts share."""

from dataclasses import dataclass, field
from typing import BinaryIO

from exitgate.errors import UnreadableContent

MB = 1 << 20
MAX_FILE_BYTES = 16_384 * MB
#: For the shapes that hold a whole file in memory.
MAX_WHOLE_BYTES = 256 * MB
#: One line, cell or JSON string, in characters.
MAX_PIECE = 64 * MB
MAX_INFLATED_BYTES = 4_096 * MB
#: A ZIP or gzip that unpacks to more than `MAX_WHOLE_BYTES` may grow this many times over.
MAX_RATIO = 250
MAX_MEMBERS = 50_000
#: Files inside files.
MAX_DEPTH = 8
#: Elements inside elements, arrays inside arrays.
MAX_NESTING = 1_000


@dataclass(slots=True)
class _Account:
    inflated_bytes: int = 0
    members: int = 0


@dataclass(frozen=True, slots=True)
class Where:
    """A file's position in the file that was handed in."""

    name: str = field(default="", repr=False)  # a hint at the format; a user chose it
    place: str = ""
    depth: int = 0
    encoding: str = ""  # of a text file, once known
    previewed: bool = False  # someone will read the pieces as they are shown
    _account: _Account = field(default_factory=_Account, repr=False)

    def at(self, place: str) -> str:
        """The full place of a spot in this file."""
        return f"{self.place}!{place}" if self.place and place else self.place or place

    def inside(self, name: str, place: str) -> Where:
        """The position of a file embedded at `place` in this one."""
        if self.depth >= MAX_DEPTH:
            raise self.too_deep(f"Files are nested more than {MAX_DEPTH} deep")
        return Where(name, self.at(place), self.depth + 1, "", self.previewed, self._account)

    def spend(self, *, inflated_bytes: int = 0, members: int = 0) -> None:
        account = self._account
        account.inflated_bytes += inflated_bytes
        account.members += members
        if account.inflated_bytes > MAX_INFLATED_BYTES:
            raise self.too_large(f"The file unpacks to more than {MAX_INFLATED_BYTES // MB:,} MB")
        if account.members > MAX_MEMBERS:
            raise self.too_large(f"The file has more than {MAX_MEMBERS:,} members")

    def check_growth(self, packed: int, unpacked: int) -> None:
        if unpacked > max(MAX_WHOLE_BYTES, MAX_RATIO * packed):
            raise self.too_large(f"The archive unpacks to more than {MAX_RATIO} times its size")

    def read_whole(self, source: BinaryIO) -> bytes:
        self.check_size(source, MAX_WHOLE_BYTES)
        return source.read()

    def check_size(self, source: BinaryIO, limit: int) -> None:
        size = source.seek(0, 2)
        source.seek(0)
        if size > limit:
            raise self.too_large(f"The file is larger than {limit // MB:,} MB")

    def too_large(self, cause: str) -> UnreadableContent:
        return UnreadableContent("too_large", f"{cause}. Split it up.", place=self.place)

    def too_deep(self, cause: str) -> UnreadableContent:
        return UnreadableContent("too_deep", f"{cause}. Flatten it.", place=self.place)
