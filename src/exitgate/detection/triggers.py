"""One pass that finds the few places worth a closer look.

The text is reduced to its outline, a byte for each character: letters in lower case, every digit a
`0`, `@` itself, anything else a space. Cue words, key prefixes and the shapes of numbers are all
plain strings in that outline, so one Aho-Corasick automaton finds them, and it takes milliseconds
to build. A trigger that begins with a space begins at the start of a word.
"""

import functools
import itertools
import sys
from collections.abc import Iterable, Iterator

from ahocorasick_rs import AhoCorasick, BytesAhoCorasick, Implementation

from exitgate.detection.folding import encodable
from exitgate.detection.spans import Found, Rule

_BLOCK = 1 << 16  # keeps the outline in cache, and the list of hits small
_SPAN = _BLOCK + 48  # with room for the longest trigger
#: Which trigger, and its start and end in the outline.
_Hit = tuple[int, int, int]


def _outline(char: str) -> str:
    if char.isascii() and char.isalnum():
        return "0" if char.isdigit() else char.lower()
    return char if char == "@" else " "


OUTLINE = "".join(_outline(chr(code)) for code in range(256)).encode()


def on(rule: Rule, words: str) -> list[tuple[str, Rule]]:
    """Triggers written apart by spaces, with `_` for a space of the outline."""
    return [(word.replace("_", " "), rule) for word in words.split()]


def digit_shapes(count: int) -> Iterator[str]:
    """Every way to begin a number with `count` digits, with single separators or none."""
    for gaps in itertools.product(("0", "_0"), repeat=count - 1):
        yield "_0" + "".join(gaps)


def _entry(rule: Rule, opens_word: bool, ends_word: bool) -> tuple[Rule, str, int, int]:
    """The rule, its family, and how far a hit's two ends are from their places in the text.

    The family is the one kind that the rule's module finds, if it names one as `KIND`; else the
    module. The outline is padded with a space, which a trigger at a word's start takes up.
    """
    family = getattr(sys.modules[rule.__module__], "KIND", rule.__module__)
    return rule, family, 1 - opens_word, 1 + ends_word


class Triggers:
    def __init__(self, triggers: Iterable[tuple[str, Rule]]) -> None:
        words, rules = zip(*triggers, strict=True)
        automaton = BytesAhoCorasick(map(str.encode, words), implementation=Implementation.DFA)
        self._find = automaton.find_matches_as_indexes
        entry = functools.cache(_entry)  # triggers are many, and their entries few
        self._entries = [
            entry(rule, word[0] == " ", word[-1] == " ")
            for word, rule in zip(words, rules, strict=True)
        ]

    def scan(self, text: str, found: list[Found]) -> None:
        # A rule skips what one of its family has found, which keeps long values linear.
        reached: dict[str, int] = {}
        entries = self._entries
        for index, start, end in self._hits(text) if len(text) < _BLOCK else self._by_block(text):
            rule, family, left, right = entries[index]
            start -= left
            if (family not in reached or start >= reached[family]) and (
                span := rule(text, start, end - right)
            ):
                found.append(span)
                reached[family] = reached[span[2]] = span[1]

    def first(self, text: str) -> int:
        starts = (start - self._entries[index][2] for index, start, _ in self._hits(text))
        return min(starts, default=len(text))

    def _hits(self, text: str) -> list[_Hit]:
        return self._find(f" {text} ".encode("latin-1", "replace").translate(OUTLINE), True)

    def _by_block(self, text: str) -> Iterator[_Hit]:
        for first in range(0, len(text), _BLOCK):
            base = max(0, first - 1)
            for index, start, end in self._hits(text[base : first + _SPAN]):
                if first <= base + start - self._entries[index][2] < first + _BLOCK:
                    yield index, base + start, base + end


class WordTriggers:
    """The same for scripts that have no outline: words matched as they are written."""

    def __init__(self, triggers: Iterable[tuple[str, Rule]]) -> None:
        words, self._rules = zip(*triggers, strict=True)
        self._automaton = AhoCorasick(words)

    def scan(self, text: str, found: list[Found]) -> None:
        for base in range(0, len(text), _BLOCK):
            block = encodable(text[base : base + _SPAN])
            for index, start, end in self._automaton.find_matches_as_indexes(block, True):
                if start < _BLOCK and (span := self._rules[index](text, base + start, base + end)):
                    found.append(span)

    def first(self, text: str) -> int:
        hits = self._automaton.find_matches_as_indexes(encodable(text), True)
        return min((start for _, start, _ in hits), default=len(text))
