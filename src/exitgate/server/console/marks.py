"""Content as HTML in which nothing can hide: originals highlighted, invisible characters named."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import ahocorasick_rs
from markupsafe import Markup, escape

#: Letters and marks that draw nothing, although Python calls them printable.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    "\U0001d159\U000e0100-\U000e01ef]"
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_UNUSUAL = re.compile(r"\r(?!\n)|[^\r\n\t -~]")


class Finder:
    """Where some values are in a text, as (start, end) in code points."""

    def __init__(self, values: Iterable[str]) -> None:
        wanted = list({_encodable(value) for value in values if value})
        longest = ahocorasick_rs.MatchKind.LeftmostLongest
        self._automaton = ahocorasick_rs.AhoCorasick(wanted, matchkind=longest)

    def spans(self, text: str) -> list[tuple[int, int]]:
        found = self._automaton.find_matches_as_indexes(_encodable(text))
        return [(start, end) for _, start, end in found]


def marked(text: str, spans: Sequence[tuple[int, int]] = ()) -> Markup:
    pieces, done = [], 0
    for start, end in spans:
        pieces += [_visible(text[done:start]), "<mark>", _visible(text[start:end]), "</mark>"]
        done = end
    return Markup("".join([*pieces, _visible(text[done:])]))


def count_invisible(text: str) -> int:
    return sum(map(_is_invisible, _UNUSUAL.findall(text)))


def _visible(text: str) -> str:
    return _UNUSUAL.sub(lambda match: _shown(match[0]), str(escape(text)))


def _is_invisible(char: str) -> bool:
    return not char.isprintable() or bool(_BLANK.match(char))


def _shown(char: str) -> str:
    return _badge(char) if _is_invisible(char) else char


def _badge(char: str) -> str:
    name = unicodedata.name(char, "control character").lower()
    return f'<span class="invisible" title="{name}">U+{ord(char):04X}</span>'


def _encodable(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)
