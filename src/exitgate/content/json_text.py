"""JSON, edited literal by literal, so that spacing, escapes, spellings and repeated keys stay.

Every character is either punctuation or in a literal, and whatever is not JSON (a comment, a line
cut short) counts as a literal up to the end of its line. So nothing goes unseen, valid or not.
"""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from exitgate.content.editor import Edit, Edits, Role, Spot, apply
from exitgate.content.escapes import BACKSLASH, locate
from exitgate.content.limits import MAX_NESTING, Where

_NUMBER = r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?"
_STRING = r""""[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"|'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+'"""
_WORDS = frozenset({"true", "false", "null", "True", "False", "None", "NaN", "Infinity"})
_BARE = rf"(?:{_NUMBER}|{'|'.join(sorted(_WORDS))})(?=[ \t]*+(?:[,\]}}\r\n]|\Z))"
_OTHER = r"""(?:[^\s,:\[\]{}]|\[(?=[A-Z]\w{1,40}-C?\d)).*+(?:\n[ \t]*+[^\s"'{}\[\],].*+)*+"""
_LITERAL = re.compile(rf"({_STRING}|{_BARE}|{_OTHER})")
_IS_NUMBER = re.compile(_NUMBER).fullmatch
_IS_STRING = re.compile(_STRING).fullmatch
_ESCAPED_LETTER = re.compile(r"\\u(?!00[0-7])")
#: Follows a string that took a number's place in a file, so that restoring gives a number again.
_WAS_NUMBER = "\t"


def split(text: str) -> list[str]:
    """Punctuation at the even indexes, literals at the odd ones."""
    return _LITERAL.split(text)


def is_json(literal: str) -> bool:
    return literal in _WORDS or bool(_IS_STRING(literal) or _IS_NUMBER(literal))


class Path:
    """The keys above the current literal. They carry over from one stretch to the next."""

    def __init__(self, spot: Spot, where: Where) -> None:
        self.spot = spot
        self.where = where
        self.key = spot.cue
        self.above: list[str] = []

    def follow(self, punctuation: str) -> None:
        for mark in punctuation:
            if mark in "[{":
                self.above.append(self.key)
                if len(self.above) > MAX_NESTING:
                    raise self.where.too_deep(f"JSON is nested more than {MAX_NESTING:,} deep")
            elif mark in "]}" and self.above:
                self.key = self.above.pop()


class Literals:
    """The pieces of a stretch of JSON, and the way to write their edits back."""

    def __init__(self, parts: list[str], path: Path) -> None:
        self._parts = parts
        self._indexes: list[int] = []
        self.texts: list[str] = []
        self.spots: list[Spot] = []
        self._read(path)

    def _read(self, path: Path) -> None:
        parts, outer = self._parts, path.spot
        add_index, add_text, add_spot = self._indexes.append, self.texts.append, self.spots.append
        key_spot = outer._replace(cue="", role="key")
        strings: dict[str, Spot] = {}
        numbers: dict[str, Spot] = {}
        path.follow(parts[0])
        for index in range(1, len(parts), 2):
            text, after = parts[index], parts[index + 1]
            known = strings
            if text[0] in "\"'" and text[-1] == text[0]:
                text = text[1:-1]
            elif text in _WORDS:
                text = ""
            elif _IS_NUMBER(text):
                known = numbers
            if "\\" in text:
                text = BACKSLASH.decode(text)
            if ":" in after:
                path.key, spot = text, key_spot
            elif (cached := known.get(path.key)) is not None:
                spot = cached
            else:
                role: Role = "number" if known is numbers else "text"
                spot = known[path.key] = Spot(outer.place, path.key, role, outer.tag)
            if text:
                add_index(index)
                add_text(text)
                add_spot(spot)
            if after not in (": ", ", ", ":", ","):
                path.follow(after)

    def rewritten(self, edits: Edits) -> str:
        parts = self._parts.copy()
        ascii_only = self._ascii_only() if edits else False
        for piece, found in edits.items():
            index = self._indexes[piece]
            old = parts[index]
            new = apply(old, _literal_edits(old, found, ascii_only))
            if self.spots[piece].role == "number":
                new += _WAS_NUMBER if new[0] == '"' else ""
            elif parts[index + 1].startswith(_WAS_NUMBER) and _IS_NUMBER(new[1:-1]):
                new, parts[index + 1] = new[1:-1], parts[index + 1][1:]
            parts[index] = new
        return "".join(parts)

    def back(self, edits: Edits) -> list[Edit]:
        """The edits, as edits of the JSON text."""
        offsets = [0, *accumulate(map(len, self._parts))]
        ascii_only = self._ascii_only()
        return [
            Edit(offsets[index] + start, offsets[index] + end, text)
            for index, found in sorted((self._indexes[piece], edits[piece]) for piece in edits)
            for start, end, text in _literal_edits(self._parts[index], found, ascii_only)
        ]

    def within(self, spans: Sequence[tuple[int, int]]) -> set[int]:
        """The pieces that reach into these spans of the JSON text."""
        offsets = [0, *accumulate(map(len, self._parts))]
        parts = {
            index
            for start, end in spans
            for index in range(bisect_right(offsets, start) - 1, bisect_left(offsets, end))
        }
        return {piece for piece, index in enumerate(self._indexes) if index in parts}

    def _ascii_only(self) -> bool:
        """Whether to write `\\u00e9` for `é`: only if the text does so already."""
        text = "".join(self._parts)
        return text.isascii() and bool(_ESCAPED_LETTER.search(text))


def _literal_edits(literal: str, edits: Sequence[Edit], ascii_only: bool) -> list[Edit]:
    quote = literal[0] if literal[0] in "\"'" and literal[-1] == literal[0] else ""
    if not quote and _IS_NUMBER(literal):
        new = apply(literal, edits)
        return [Edit(0, len(literal), new if _IS_NUMBER(new) else json.dumps(new))]
    skip = len(quote)
    if "\\" in literal:
        edits = locate(BACKSLASH.find(literal[skip : len(literal) - skip]), edits)
    return [
        Edit(start + skip, end + skip, _escaped(text, quote, ascii_only))
        for start, end, text in edits
    ]


def _escaped(text: str, quote: str, ascii_only: bool) -> str:
    encode = json.encoder.encode_basestring_ascii if ascii_only else json.encoder.encode_basestring
    text = encode(text)[1:-1]
    return text.replace("'", "\\'") if quote == "'" else text
