"""Names without capitals, as chat is typed: "ask maria kovacs"."""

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
from exitgate.detection.spans import Found, Rule
from exitgate.detection.triggers import on

_LOWER_NAME = re.compile(
    r"(?<![\w./@\\$=#:<`\"'%&*{(\[-])([a-z]{3,}+)(?![\w@(=/\\:\[-]|\.\w| [=<>]| ?[+*]=)"
    r"(?: [a-z]\.?(?= ))?(?: ([^\W\d_]{3,}+)(?!['’][^s]|[\w(=]))?"
)
_SURNAMES = (PLAIN_FAMILY, FAMILY, PLAIN_GIVEN, GIVEN)
_WORDLIKE_SURNAMES = words(
    "doe brown white green black young king hall hill wood cook baker turner walker carter hunter"
)
_NEXT_WORD = re.compile(r" ([a-z]{4,24}+)(?![\w@(=/\\:'’\[-]|\.\w)")


def _name(text: str, start: int, _: int) -> Found | None:
    match = text[start] >= "a" and _LOWER_NAME.match(text, start)
    return (start, end, "PERSON") if match and (end := _lower_end(match)) else None


def name_triggers() -> list[tuple[str, Rule]]:
    """Thousands of them cost less than to look up every word of a text."""
    return on(_name, "_" + " _".join(lexicon.english().stems))


def with_surname(text: str, end: int) -> int:
    """Where a name ends that has only its first capital: "Maria kovacs"."""
    match = _NEXT_WORD.match(text, end)
    return match.end() if match and lexicon.sort_of(match[1]) in _SURNAMES else end


def _introduced(text: str, _: int, end: int) -> Found | None:
    """After "my name is", a word that no list has is a name too."""
    match = _NEXT_WORD.match(text, end)
    if not match or lexicon.sort_of(match[1]) not in (UNKNOWN, MAYBE_GIVEN, *_SURNAMES):
        return None
    return _name(text, end + 1, 0) or (end + 1, with_surname(text, match.end()), "PERSON")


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
