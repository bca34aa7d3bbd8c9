"""One pass that finds the few places worth a closer look.

The text is reduced to its outline, a byte for each character: letters in lower case, every digit a
`0`, `@` itself, anything else a space. Cue words, key prefixes and the shapes of numbers are all
plain strings in that outline, so one Aho-Corasick automaton finds them, and it takes milliseconds
to build. A trigger that begins with a space begins at the start of a word.
"""

import itertools
import sys
from collections.abc import Iterable, Iterator

from ahocorasick_rs import AhoCorasick, BytesAhoCorasick, Implementation

from exitgate.detection.folding import encodable
from exitgate.detection.spans import Found, Rule

_BLOCK = 1 << 16  # keeps the outline in cache, and the list of hits small
_SPAN = _BLOCK + 48  # with room for the longest trigger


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


def _family(rule: Rule) -> str:
    """The one kind that a rule's module finds, if it names one as `KIND`; else the module."""
    return getattr(sys.modules[rule.__module__], "KIND", rule.__module__)


class Triggers:
    def __init__(self, triggers: Iterable[tuple[str, Rule]]) -> None:
        triggers = list(triggers)
        self._automaton = BytesAhoCorasick(
            [word.encode() for word, _ in triggers], implementation=Implementation.DFA
        )
        # The outline is padded with a space, which a trigger at a word's start takes up.
        self._entries = [
            (rule, _family(rule), int(word[0] != " "), 1 + (word[-1] == " "))
            for word, rule in triggers
        ]

    def scan(self, text: str, found: list[Found]) -> None:
        # A rule skips what one of its family has found, which keeps long values linear.
        reached: dict[str, int] = {}
        entries, base, size = self._entries, 0, len(text)
        while base < size:
            block = text[base - 1 : base + _SPAN] + " " if base else f" {text[:_SPAN]} "
            outline, stop = block.encode("latin-1", "replace").translate(OUTLINE), base + _BLOCK
            for index, start, end in self._automaton.find_matches_as_indexes(outline, True):
                rule, family, left, right = entries[index]
                start += base - left
                if (
                    base <= start < stop
                    and (family not in reached or start >= reached[family])
                    and (span := rule(text, start, base + end - right))
                ):
                    found.append(span)
                    reached[family] = reached[span[2]] = span[1]
            base = stop

    def first(self, text: str) -> int:
        outline = f" {text} ".encode("ascii", "replace").translate(OUTLINE)
        hits = self._automaton.find_matches_as_indexes(outline, True)
        return min((start - self._entries[index][2] for index, start, _ in hits), default=len(text))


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
