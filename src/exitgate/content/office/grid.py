"""The rows of a long table, read by a pattern that is made from the rows before them.

It picks out only the values, which takes a third of the time of splitting every cell.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, compress
from operator import attrgetter

from exitgate.content.office.cells import Column, column_number

#: Attributes that can hold no text.
NUMERIC = r'(?: [\w:]++="(?:[\d.:]{0,9}+|\d+\.\d++|true|false|[A-Z]{1,3}\d++)")*+ ?'

#: A cell's tags, as they stand before and after its row's number.
type Tags = tuple[str, str]

_MOST_TAGS = 300
#: Each row pays for every kind of cell, so a sheet with many kinds and few cells is no grid.
_SPARSEST = 3


def blank_cell(prefix: str) -> str:
    return rf'<{re.escape(prefix)}c{NUMERIC}(?:t="\w{{1,9}}" ?)?/>'


class Rows:
    """A block's values: for each row its number, then one for each of `tags`, or None."""

    def __init__(self, tags: Sequence[Tags], matches: list[re.Match[str]]) -> None:
        self._tags, self._matches, self._width = tags, matches, len(tags) + 1
        self.values: list[str] = list(chain.from_iterable(map(re.Match.groups, matches)))
        self.numbers = self.values[:: self._width]

    def columns(self) -> Iterator[Column]:
        for at, (column, kind) in enumerate(self._tags, 1):
            indexes: Sequence[int] = range(at, len(self.values), self._width)
            values = self.values[at :: self._width]
            if not all(values):
                indexes, values = list(compress(indexes, values)), list(filter(None, values))
            yield column, kind, indexes, values

    def place(self, index: int) -> tuple[int, int, str]:
        """Where a value starts and ends in the block, and the tags just before it."""
        row, at = divmod(index, self._width)
        return *self._matches[row].span(at + 1), self._tags[at - 1][1]


class Grid:
    def __init__(self) -> None:
        self._tags: tuple[Tags, ...] = ()

    def learn(self, columns: Sequence[str], kinds: Sequence[str], rows: int) -> None:
        """From cells that each have a value and no formula."""
        seen = set(zip(columns, kinds, strict=True))
        most = min(_MOST_TAGS, _SPARSEST * len(columns) // rows)
        tags = next((t for t in (seen.union(self._tags), seen) if len(t) <= most), ())
        self._tags = tuple(sorted(tags, key=lambda tag: (column_number(tag[0]), tag)))

    def read(self, text: str, prefix: str) -> Rows | None:
        """None unless the block is nothing but such rows, each with a value."""
        if not self._tags:
            return None
        matches = list(_row(prefix, self._tags, "/>" in text).finditer(text))
        covered = sum(map(re.Match.end, matches)) - sum(map(re.Match.start, matches))
        if covered < len(text) or 1 in map(attrgetter("lastindex"), matches):
            return None
        return Rows(self._tags, matches)


@lru_cache(16)
def _row(prefix: str, tags: Sequence[Tags], blanks: bool) -> re.Pattern[str]:
    p = re.escape(prefix)
    blank = f"(?:{blank_cell(prefix)})*+" if blanks else ""
    cells = []
    for column, kind in tags:
        end = f"</{p}t></{p}is>" if f"<{prefix}is>" in kind else f"</{p}v>"
        cells.append(rf"(?:{re.escape(column)}\1{re.escape(kind)}([^<]*+){end}</{p}c>{blank}|)")
    return re.compile(rf'\s*+<{p}row r="([0-9]++)"{NUMERIC}>{blank}(?>{"".join(cells)})</{p}row>')
