"""A text file's bytes as text, and back in the same encoding."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from exitgate.content.limits import MAX_PIECE, MAX_WHOLE_BYTES, MB, Where
from exitgate.errors import UnreadableContent

BLOCK = 1 << 18
_BOM = "\ufeff"
_PLAIN = bytes(range(0x20, 0x7F)) + b"\t\n\f\r"
# A log's colours, DOS's end mark and a lone NUL do not make a file binary.
_STRAY = re.compile(rb"\x1b\[|\x1a\Z|\0(?<=[^\0]{4}\0)(?=[^\0]{4})")
_BINARY = re.compile(r"\0[^\0]{1,2}\0")
# What people save in. A wrong guess at EBCDIC or UTF-7 would hide plain digits from the check.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le",
    "utf-32-be", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874",
    "iso8859-1", "koi8-r", "cp932", "cp949", "gb18030", "big5hkscs", "euc_jis_2004", "iso2022_jp_2",
)  # fmt: skip


def encoding_of(source: BinaryIO) -> str | None:
    """None if the bytes are not text. The codec keeps a byte-order mark, to write it back."""
    import chardet

    sample = _telling_sample(source)
    found = chardet.detect(sample, compat_names=False, include_encodings=_ENCODINGS)["encoding"]
    if found in ("utf-16", "utf-32"):
        return f"{found}-{'le' if sample[0] == 0xFF else 'be'}"
    return "utf-8" if found in ("ascii", "utf-8-sig") else found


def _telling_sample(source: BinaryIO) -> bytes:
    """The first block that is more than plain ASCII, which may be far into the file."""
    source.seek(0)
    while (block := source.read(1 << 16)) and not block.translate(None, _PLAIN):
        pass
    block += source.readline(1 << 12)
    source.seek(0)
    return _STRAY.sub(b"", block)


def not_text(where: Where) -> UnreadableContent:
    return UnreadableContent(
        "unknown_format",
        "The file is in no format that can be checked, or mixes text encodings. "
        "Save it as UTF-8 text, CSV, JSON, PDF or a current Office format.",
        place=where.place,
    )


class Reader:
    """Decoded text without its byte-order mark, with line ends as they are."""

    def __init__(self, stream: io.TextIOWrapper, where: Where) -> None:
        self._stream = stream
        self._where = where
        self.encoding = stream.encoding
        self.bom = _BOM if stream.read(1) == _BOM else ""
        stream.seek(0)
        stream.read(len(self.bom))

    def read(self, size: int = -1) -> str:
        return self._checked(self._stream.read(size))

    def whole(self) -> str:
        text = self.read(MAX_WHOLE_BYTES + 1)
        if len(text) > MAX_WHOLE_BYTES:
            raise self._where.too_large(f"The file is larger than {MAX_WHOLE_BYTES // MB} MB")
        return text

    def lines(self, size: int = BLOCK) -> str:
        """About `size` characters, up to the end of a line."""
        text = self._stream.read(size) + self._stream.readline(MAX_PIECE)
        self.check_piece(len(text) - size)
        return self._checked(text)

    def check_piece(self, length: int) -> None:
        if length >= MAX_PIECE:
            raise self._where.too_large(f"One line or value is longer than {MAX_PIECE // MB} MB")

    def _checked(self, text: str) -> str:
        if "\0" in text and _BINARY.search(text):
            raise not_text(self._where)  # binary data or UTF-16, joined on to the text
        return text


class Writer:
    """Writes as the source was written, or in UTF-8 if its code page lacks a restored character."""

    def __init__(self, target: BinaryIO, like: Reader) -> None:
        self._target = target
        self._encoding = like.encoding
        self.write(like.bom)

    def write(self, text: str) -> None:
        if self._encoding.startswith("utf") or can_encode(text, self._encoding):
            self._target.write(text.encode(self._encoding, "backslashreplace"))
            return
        self._target.seek(0)
        written = self._target.read().decode(self._encoding)
        self._target.seek(0)
        self._target.truncate()
        self._encoding = "utf-8"
        self.write(_BOM + written + text)


def can_encode(text: str, encoding: str) -> bool:
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        return False
    return True


@contextmanager
def reading(source: BinaryIO, where: Where) -> Iterator[Reader]:
    encoding = where.encoding or encoding_of(source)
    if encoding is None:
        raise not_text(where)
    stream = io.TextIOWrapper(source, encoding, newline="")
    try:
        yield Reader(stream, where)
    finally:
        stream.detach()  # or it would close the source
