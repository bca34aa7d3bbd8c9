"""Base64 that stands for text, also among other words."""

import base64
import binascii
import re
from collections.abc import Iterator, Sequence
from string import ascii_lowercase, ascii_uppercase, digits
from typing import NamedTuple
from urllib.parse import unquote

# Base64 is looked for in a copy that has `A` for each capital and `a` for the rest of its alphabet.
# A search for one letter is many times faster, and passes over long words, numbers and most ids.
_CLASSES = dict.fromkeys(ascii_uppercase, "A") | dict.fromkeys(
    f"{ascii_lowercase}{digits}+/_-", "a"
)
_AS_CLASSES = "".join(_CLASSES.get(chr(code), " ") for code in range(256)).encode()
_END_OF_RUN = re.compile(b"A[Aa]*+(?<=[Aa]{14})")
_SHORT_TOKEN = re.compile(r"W(?<![\w+/-].)[01][A-Za-z0-9]{6,11}+(?![\w+/-])")  # as "[IP-1]" encodes
_WRAPPED = re.compile(r"(?:[\w+/-]{60,}+\r?\n(?=[\w+/-]))*+[\w+/-]++(?:=|%3D){0,2}", re.ASCII)
#: Where a run is no text as a whole, a line of it may be, or a part of a path or of an id.
_PARTS = [re.compile(rf"[A-Za-z0-9+{signs}]{{14,}}+={{0,2}}") for signs in ("/", "")]
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


class Blob(NamedTuple):
    """Base64 among other words, and the text that it stands for."""

    start: int
    end: int
    decoded: str


def find_blobs(text: str) -> Iterator[Blob]:
    classes, done = text.encode("ascii", "replace").translate(_AS_CLASSES), 0
    starts = [classes.rfind(b" ", 0, run.start()) + 1 for run in _END_OF_RUN.finditer(classes)]
    for start in sorted(starts + [token.start() for token in _SHORT_TOKEN.finditer(text)]):
        if start >= done and (run := _WRAPPED.match(text, start)):
            done = run.end()
            if not run[0].isupper():
                yield from _texts_in(run, _PARTS)


def _texts_in(run: re.Match[str], parts: Sequence[re.Pattern[str]]) -> Iterator[Blob]:
    if decoded := as_text(from_base64(run[0])):
        yield Blob(*run.span(), decoded)
    elif parts:
        for part in parts[0].finditer(run.string, *run.span()):
            yield from _texts_in(part, parts[1:])


def from_base64(text: str) -> bytes:
    text = unquote(text).replace("-", "+").replace("_", "/")
    try:
        return base64.b64decode(text + "==")
    except binascii.Error:
        return b""


def as_text(data: bytes) -> str:
    """Empty if the bytes are no text."""
    decoded = data.decode(errors="replace")
    return "" if "\ufffd" in decoded or _CONTROL.search(decoded) else decoded


def to_base64(text: str, *, like: str) -> str:
    encode = base64.urlsafe_b64encode if "-" in like or "_" in like else base64.b64encode
    return encode(text.encode()).decode()
