"""Names without capitals, as chat is typed: "ask maria kovacs"."""

import functools
import re

from exitgate.detection import lexicon
from exitgate.detection.lexicon import (
    FAMILY,
    GIVEN,
    MAYBE_GIVEN,
    OTHER,
    PLAIN_FAMILY,
    PLAIN_GIVEN,
    UNKNOWN,
    WORD,
    words,
)
from exitgate.detection.name_context import PLACE_PREFIXES
from exitgate.detection.spans import Found
from exitgate.detection.triggers import OUTLINE, on

_LOWER_NAME = re.compile(
    r"(?<![\w./@\\$=#:<`\"'%&*{(\[-])([a-z]{3,}+)(?![\w@(=/\\:\[-]|\.\w| [=<>]| ?[+*]=)"
    r"(?: [a-z]\.?(?= ))?(?: ([^\W\d_]{3,}+)(?!['’][^s]|[\w(=]))?"
)
# A capital stays in its word and spoils it, so that only words in lower case are looked up.
_CASED = bytes(code if chr(code).isupper() else OUTLINE[code] for code in range(256))
_SURNAMES = (PLAIN_FAMILY, FAMILY, PLAIN_GIVEN, GIVEN)
_WORDLIKE_SURNAMES = words(
    "doe brown white green black young king hall hill wood cook baker turner walker carter hunter"
)
_NEXT_WORD = re.compile(r" ([a-z]{4,24}+)(?![\w@(=/\\:'’\[-]|\.\w)")
_BLOCK = 2048  # each name in a block costs a pass over it


@functools.cache
def _openers() -> frozenset[bytes]:
    """Words that can begin a name."""
    names = lexicon.all_of(PLAIN_GIVEN, PLAIN_FAMILY, GIVEN, MAYBE_GIVEN).encode().split()
    return frozenset(name for name in names if len(name) > 2)


def scan(text: str, found: list[Found]) -> None:
    base, size = 0, len(text)
    while base < size:
        block = text[base : base + _BLOCK + 32].encode("latin-1", "replace")
        lower = not (b"A" + block).isupper()  # a column of numbers has no such letter
        for name in _openers().intersection(block.translate(_CASED).split()) if lower else ():
            at = block.find(name)
            while 0 <= at < _BLOCK:
                match = _LOWER_NAME.match(text, base + at)
                if match and len(match[1]) == len(name) and (end := _lower_end(match)):
                    found.append((base + at, end, "PERSON"))
                at = block.find(name, at + 1)
        base += _BLOCK


def with_surname(text: str, end: int) -> int:
    """Where a name ends that has only its first capital: "Maria kovacs"."""
    match = _NEXT_WORD.match(text, end)
    return match.end() if match and lexicon.sort_of(match[1]) in _SURNAMES else end


def _introduced(text: str, _: int, end: int) -> Found | None:
    """After "my name is", a word that no list has is a name too."""
    match = _NEXT_WORD.match(text, end)
    if not match or lexicon.sort_of(match[1]) not in (UNKNOWN, MAYBE_GIVEN, *_SURNAMES):
        return None
    return match.start(1), with_surname(text, match.end()), "PERSON"


def _lower_end(match: re.Match[str]) -> int:
    first, last = lexicon.sort_of(match[1]), lexicon.sort_of(match[2]) if match[2] else WORD
    before = match.string[max(0, match.start() - 12) : match.start()]
    if (
        first in (PLAIN_GIVEN, PLAIN_FAMILY)
        and before[:-1].rpartition(" ")[2] not in PLACE_PREFIXES
    ):
        surname = last not in (*lexicon.WORDS, OTHER) or match[2] in _WORDLIKE_SURNAMES
        return match.end() if surname else match.end(1)
    if (
        first in (GIVEN, MAYBE_GIVEN)
        and last in _SURNAMES
        and min(len(match[1]), len(match[2])) > 3
    ):
        return match.end()
    return match.end(1) if first == GIVEN and _INTRODUCED.search(before) else 0


_INTRODUCED = re.compile(r"\b(?:name is|calls? me|hi|hey|hello|dear|thanks|mrs?\.?|ms\.?) $", re.I)
TRIGGERS = on(_introduced, "_my_name_is_")
