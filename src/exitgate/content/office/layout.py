"""The cues of a table's cells: the header above each, and in a form the label beside it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from exitgate.content.editor import Spot
from exitgate.content.headers import header_index, is_labels
from exitgate.content.limits import Where

_SEARCHED_ROWS = 100


class Cell(NamedTuple):
    row: int
    column: int
    text: str
    style: str = ""


Row = list[Cell]


class Layout:
    """One table or sheet, block after block. A cell with two possible cues gets two spots."""

    def __init__(self, where: Where, declared: Mapping[int, Sequence[range]] | None = None) -> None:
        self._where = where
        self._declared = declared or {}  # the header rows of a sheet's named tables
        self._header: int | None = None
        self._last = -1
        self._is_form = False
        self._above: dict[int, Spot] = {}
        self._perhaps: dict[int, Spot] = {}  # from a row that may start another table

    def above(self, column: int) -> Spot:
        return self._above.get(column) or self._spot(column, "")

    def goes_on(self, first: int, last: int, count: int) -> bool:
        """Whether these rows only continue the table, so that `above` is all there is to know."""
        if self._header is None or self._perhaps or self._header > self._last:
            return False
        if (first, count) != (self._last + 1, last - first + 1):
            return False
        if any(first <= row <= last for row in self._declared):
            return False
        self._last = last
        return True

    def place(self, cells: Sequence[Cell]) -> list[tuple[Spot, ...]]:
        """The spots of cells that are not empty, given in reading order."""
        rows = [list(row) for _, row in groupby(cells, lambda cell: cell.row)]
        if rows and self._header is None:
            self._find_header(rows)
        spots: list[tuple[Spot, ...]] = []
        for row, below in zip(rows, [*rows[1:], []], strict=False):
            spots += self._row(row, below)
            self._last = row[0].row
        return spots

    def _find_header(self, rows: list[Row]) -> None:
        top = [{cell.column: cell.text for cell in row} for row in rows[:_SEARCHED_ROWS]]
        columns = sorted({column for row in top for column in row})
        dense = [[row.get(column, "") for column in columns] for row in top]
        self._header = rows[header_index(dense)][0].row
        distinct = len({row[0] for row in dense}) == len(dense)
        self._is_form = len(columns) == 2 and len(rows) < _SEARCHED_ROWS and distinct

    def _row(self, row: Row, below: Row) -> list[tuple[Spot, ...]]:
        number = row[0].row
        is_title = number < (self._header or 0)
        heads = {
            c.column for c in row for span in self._declared.get(number, ()) if c.column in span
        }
        guessed = number > self._last + 1 and not is_title and _looks_like_header(row, below)
        if number == self._header or (guessed and _styled_apart(row, below)):
            heads = {cell.column for cell in row}
        labels = bool(heads) and is_labels([cell.text for cell in row if cell.column in heads])
        spots: list[tuple[Spot, ...]] = []
        for cell, left in zip(row, [None, *row], strict=False):
            column = cell.column
            if column in heads:
                found = [Spot(self._where.at("header"), role="key" if labels else "text")]
                self._above[column] = self._spot(column, cell.text)
                self._perhaps.pop(column, None)
            else:
                found = self._under_headers(cell, guessed, is_title)
            if left and self._is_label(left, is_title):
                beside = self._spot(column, left.text)
                found = [*found, beside] if found[0].cue or column in heads else [beside]
            spots.append(tuple(found))
        return spots

    def _under_headers(self, cell: Cell, guessed: bool, is_title: bool) -> list[Spot]:
        column = cell.column
        found = [self.above(column)]
        if guessed:
            self._perhaps[column] = self._spot(column, cell.text)
        elif column in self._perhaps:
            found.append(self._perhaps[column])
        if column not in self._above and not is_title and is_labels([cell.text]):
            self._above[column] = self._spot(column, cell.text)  # a table off to the side
        return found

    def _is_label(self, cell: Cell, is_title: bool) -> bool:
        marked = is_title or self._is_form or cell.text.rstrip().endswith((":", "："))
        return marked and is_labels([cell.text])

    def _spot(self, column: int, cue: str) -> Spot:
        return Spot(self._where.at(f"column {column}"), cue.strip()[:200])


def _looks_like_header(row: Row, below: Row) -> bool:
    return len(row) > 1 and len(below) > 1 and is_labels([cell.text for cell in row])


def _styled_apart(row: Row, below: Row) -> bool:
    """A header is bold throughout; a highlighted record is not followed by another kind of data."""
    styles = {cell.style for cell in row}
    columns = {cell.column for cell in row}
    under = [cell for cell in below if cell.column in columns]
    apart = len(styles) == 1 and all(cell.style not in styles for cell in under)
    return apart and not is_labels([cell.text for cell in under])
