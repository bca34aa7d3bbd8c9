"""The strings of a tree. A value may run through several, as a word does through bold and plain."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from exitgate.content.editor import Edit
from exitgate.content.office import repairs
from exitgate.content.office.blocks import Element
from exitgate.content.office.pieces import applied

TEXT, TAIL, MARK = " text", " tail", " mark"  # no attribute has such a name
INSERTED, DELETED = 1, 2


class Slot(NamedTuple):
    element: Element
    key: str  # an attribute, TEXT, TAIL, or MARK for an element that stands for `text`
    text: str
    tracked: int = 0


def versions(line: list[Slot]) -> list[list[Slot]]:
    """A line with its tracked changes accepted and rejected, and text that is in neither."""
    if not any(slot.tracked for slot in line):
        return [line]
    return [
        [slot for slot in line if not slot.tracked & DELETED],
        [slot for slot in line if not slot.tracked & INSERTED],
        [slot for slot in line if slot.tracked == INSERTED | DELETED],
    ]


class Changes:
    """Edits by slot, held until every reading of a block has had its say."""

    def __init__(self) -> None:
        self._edits: dict[Slot, list[Edit]] = {}

    def spread(self, line: Sequence[Slot], edits: Sequence[Edit]) -> None:
        """The replacement goes in one slot, and the rest of the value leaves the others."""
        if len(line) == 1:
            self._edits.setdefault(line[0], []).extend(edits)
            return
        starts = [0, *accumulate(len(slot.text) for slot in line)]
        for start, end, text in edits:
            first = min(bisect_right(starts, start), len(line)) - 1
            touched = range(first, max(first + 1, bisect_right(starts, end - 1)))
            # A tracked slot is in one version only, so each version gets its own token.
            home = min(touched, key=lambda at: (line[at].key == MARK, not line[at].tracked))
            for at in touched:
                span = max(0, start - starts[at]), min(end, starts[at + 1]) - starts[at]
                self._edits.setdefault(line[at], []).append(Edit(*span, text * (at == home)))

    def write(self) -> bool:
        edits, self._edits = self._edits, {}
        for slot, found in edits.items():
            _set(slot, applied(slot.text, found))
        edited = {slot.element for slot in edits if slot.key != TAIL}
        # Attributes last: they settle the type of a cell whose text changed too.
        for element, key, _, _ in sorted(edits, key=lambda slot: slot.key not in (TEXT, TAIL)):
            if key in (TEXT, TAIL):
                repairs.after_text(element, edited, in_tail=key == TAIL)
            elif key != MARK:
                repairs.after_attribute(element, key)
        repairs.after_pivot_items(edited)
        for slot in edits:
            if slot.key == MARK:
                repairs.remove(slot.element)
        return bool(edits)


def _set(slot: Slot, text: str) -> None:
    element = slot.element
    if slot.key == TAIL:
        element.tail = text
    elif slot.key == TEXT and isinstance(element.tag, str):
        element.text = text
    elif slot.key == TEXT:  # a comment or an instruction, which has no escapes
        element.text = re.sub(r"-(?=-|\Z)|\?(?=>)", r"\g<0> ", text)
    elif slot.key != MARK:
        element.set(slot.key, text)
