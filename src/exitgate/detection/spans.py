"""Spans, and who wins where two findings overlap."""

from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import NamedTuple

from exitgate.tokens import SECRET

#: What the rules hand each other: a span, without the cost of making one.
Found = tuple[int, int, str]
#: Looks at the place where a trigger fired (text, start, end), and says what value is there.
Rule = Callable[[str, int, int], Found | None]

_START = itemgetter(0)
GUESSED = frozenset({"PERSON", "ADDRESS"})


class Span(NamedTuple):
    start: int
    end: int
    kind: str


def resolve(text: str, found: list[Found]) -> list[Found]:
    """Sorted and apart, with every found character still covered. Of equals, the first wins."""
    if len(found) < 2:
        return found
    found.sort(key=_START)
    reached = 0
    for span in found:
        if span[0] < reached:
            found.sort(key=lambda span: (span[0], -span[1]))
            return _untangled(text, found)
        reached = span[1]
    return found


def _untangled(text: str, found: list[Found]) -> list[Found]:
    # A secret is never left inside another value, because that value may be restored.
    secrets = _apart(text, (span for span in found if span[2] == SECRET))
    others = _apart(text, (span for span in found if span[2] != SECRET))
    return sorted(secrets + outside(text, others, secrets)) if secrets else others


def _apart(text: str, found: Iterable[Found]) -> list[Found]:
    kept: list[Found] = []
    for start, end, kind in found:
        if not kept or start >= kept[-1][1]:
            kept.append((start, end, kind))
        elif end > kept[-1][1]:
            before, reached, other = kept.pop()
            if kind == other:
                kept.append((before, end, kind))
            elif other in GUESSED and kind not in GUESSED:
                kept += [*_trimmed(text, before, start, other), (max(start, before), end, kind)]
            else:
                kept += [(before, reached, other), *_trimmed(text, reached, end, kind)]
    return kept


def outside(text: str, spans: list[Found], holes: list[Found]) -> list[Found]:
    """What is left of `spans` around `holes`. Both are sorted and apart."""
    kept: list[Found] = []
    first = 0
    for start, end, kind in spans:
        while first < len(holes) and holes[first][1] <= start:
            first += 1
        index = first
        while index < len(holes) and holes[index][0] < end:
            kept += _trimmed(text, start, holes[index][0], kind)
            start = holes[index][1]
            index += 1
        kept += _trimmed(text, start, end, kind) if index > first else [(start, end, kind)]
    return kept


def _trimmed(text: str, start: int, end: int, kind: str) -> list[Found]:
    while start < end and not text[start].isalnum():
        start += 1
    while start < end and not text[end - 1].isalnum():
        end -= 1
    return [(start, end, kind)] if start < end else []
