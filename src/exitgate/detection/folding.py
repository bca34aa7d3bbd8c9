"""Text as it comes, made plain for the rules, with a way back to the original offsets."""

import functools
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from exitgate.detection.spans import Found

#: No rule reads across these: the first parts the texts of a batch, the second fills a token.
WALL, FILLER = "\0", "\1"

_CASED = [chr(c) for c in (*range(0xC0, 0x250), *range(0x386, 0x500), *range(0x1E00, 0x1F00))]
#: For character classes: Latin, Greek and Cyrillic letters.
UPPER = "A-Z" + "".join(filter(str.isupper, _CASED))
LETTER = "A-Za-zÀ-ÖØ-öø-ɏΆ-ӿḀ-ỿ"

_SPACES = "\xa0\u1680\u2000-\u200a\u202f\u205f\u3000"
_DASHES = "\u2010-\u2013\u2212\ufe58\ufe63"
_DIGITS = "\u0660-\u0669\u06f0-\u06f9\u0966-\u096f\u09e6-\u09ef\u0e50-\u0e59\U0001d7ce-\U0001d7ff"
_HIDDEN = "\xad\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff"
_JOINING = "\u0300-\u036f\u1160-\u11ff"  # accents and Hangul letters, as macOS saves them
_LONG_DASHES = "\u2014\u2015"
_SWAPPED = f"{_SPACES}{_DASHES}{_DIGITS}\uff01-\uff5e{_LONG_DASHES}\u2028\u2029\x85"
_ODD = re.compile(f"[{_SWAPPED}{_HIDDEN}{_JOINING}]")
_BLOCK = 1 << 16
has_hangul = re.compile("[가-힣\u1100-\u11ff]").search
_ASCII = bytes(range(128))
_SHRINK = re.compile(f"[{_HIDDEN}{_JOINING}]+")
_IS_HIDDEN = re.compile(f"[{_HIDDEN}]")
_UNESCAPED = {"n": " \n", "r": "  ", "t": " \t"}


class Offsets:
    """Maps offsets in text that lost characters back to the text that had them."""

    def __init__(self) -> None:
        self._places: list[int] = []
        self._lost = [0]
        self._joined: set[int] = set()

    def lose(self, place: int, count: int, *, joined: bool) -> None:
        self._places.append(place - self._lost[-1])
        self._lost.append(self._lost[-1] + count)
        if joined:
            self._joined.add(self._places[-1])

    def restore(self, span: Found) -> Found:
        start, end, kind = span
        # An accent belongs to the letter before it; a hidden character at the edge stays out.
        before_end = bisect_right if end in self._joined else bisect_left
        return (
            start + self._lost[bisect_right(self._places, start)],
            end + self._lost[before_end(self._places, end)],
            kind,
        )


def beyond_ascii(text: str) -> str:
    """The other characters, which are few in most texts, and so quicker to search."""
    if len(text) > _BLOCK:
        return "".join(beyond_ascii(text[at : at + _BLOCK]) for at in range(0, len(text), _BLOCK))
    return text.encode("utf-8", "ignore").translate(None, _ASCII).decode()


def fold(text: str, unusual: str = "") -> tuple[str, Offsets | None]:
    """Plain digits, spaces and dashes, composed letters, and nothing invisible.

    `unusual` is `beyond_ascii(text)`, for a caller that has it.
    """
    if text.isascii() or not (odd := _ODD.findall(unusual or beyond_ascii(text))):
        return text, None
    for char in set(odd):
        if char in _LONG_DASHES:  # they part words, and join only digits
            text = _between_digits(text, char)
        elif not _SHRINK.match(char):
            text = text.replace(char, _plain(char))
    return _shrunk(text) if _SHRINK.search("".join(odd)) else (text, None)


def places(text: str, char: str) -> Iterator[int]:
    """Where `char` stands. Far quicker than a regular expression, if it is rare."""
    at = -1
    while (at := text.find(char, at + 1)) >= 0:
        yield at


def _between_digits(text: str, dash: str) -> str:
    if not any(text[at - 1 : at + 2 : 2].isdigit() for at in places(text, dash)):
        return text
    return re.sub(rf"{dash}(?<=\d.)(?=\d)", "-", text)


def _shrunk(text: str) -> tuple[str, Offsets]:
    offsets, pieces, done = Offsets(), [], 0
    for match in _SHRINK.finditer(text):
        start, end = match.span()
        piece, marks = text[done:start], _IS_HIDDEN.sub("", match[0])
        if marks and piece:
            piece = piece[:-1] + unicodedata.normalize("NFC", piece[-1] + marks[:4])[0]
        pieces.append(piece)
        offsets.lose(start, end - start, joined=bool(marks))
        done = end
    return "".join([*pieces, text[done:]]), offsets


def _plain(char: str) -> str:
    if char.isdigit():
        return str(unicodedata.digit(char))
    if char.isspace():
        return "\n" if char in "\u2028\u2029\x85" else " "
    return chr(ord(char) - 0xFEE0) if "\uff01" <= char <= "\uff5e" else "-"


def unescape(text: str) -> str:
    """A written `\\n`, as in a log line or JSON inside text, is no letter of the next word."""
    pieces: list[str] = []
    done = 0
    for at in places(text, "\\"):
        if blank := _UNESCAPED.get(text[at + 1 : at + 2]):
            pieces += text[done:at], blank
            done = at + 2
    return "".join([*pieces, text[done:]]) if pieces else text


def unaccented(text: str) -> str:
    """Letter for letter, so offsets hold."""
    return text if text.isascii() else text.translate(_accents())


@functools.cache
def _accents() -> list[str]:
    latin = (*range(0xC0, 0x250), *range(0x1E00, 0x1F00))
    table = {code: unicodedata.normalize("NFD", chr(code))[0] for code in latin}
    table |= zip(map(ord, "øØłŁđĐðÐı’"), "oOlLdDdDi'", strict=True)
    return [table.get(code) or chr(code) for code in range(0x2020)]  # a list is the quickest


def encodable(text: str) -> str:
    """Without lone surrogates, and of the same length."""
    return text if text.isascii() else text.encode(errors="replace").decode()
