"""The cues of a table's cells: the header above each, and in a form the label beside it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from exitgate.content.editor import Spot
from exitgate.content.headers import header_index, is_labels
from exitgate.content.limits import Where
from exitgate.detection.cues import meaning

_SEARCHED_ROWS = 100
_FORM_ROWS = 6
_NO_HEADER = -1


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
        self._labels: set[tuple[int, str]] = set()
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
        for above, row, below in zip([[], *rows], rows, [*rows[1:], []], strict=False):
            spots += self._row(above, row, below)
            self._last = row[0].row
        return spots

    def _find_header(self, rows: list[Row]) -> None:
        top = [{cell.column: cell.text for cell in row} for row in rows[:_SEARCHED_ROWS]]
        columns = sorted({column for row in top for column in row})
        at = header_index([[row.get(column, "") for column in columns] for row in top])
        self._header = rows[at][0].row
        if len(rows) < _SEARCHED_ROWS:
            self._labels = _form_labels(rows)
            if _is_form(rows[at:]):
                self._header = _NO_HEADER
            else:
                self._labels -= _in_records(rows[at], rows[at + 1 :])

    def _row(self, above: Row, row: Row, below: Row) -> list[tuple[Spot, ...]]:
        number = row[0].row
        is_title = number < (self._header or 0)
        spans = self._declared.get(number, ())
        heads = {cell.column for cell in row if any(cell.column in span for span in spans)}
        starts = self._last >= 0 and not is_title
        starts = starts and _may_start_a_table(above, row, below, number > self._last + 1)
        if number == self._header or (starts and _styled_apart(row, below)):
            heads = {cell.column for cell in row}
        labels = bool(below) and is_labels([cell.text for cell in row if cell.column in heads])
        is_header = labels or (len(row) > 2 and starts)
        spots: list[tuple[Spot, ...]] = []
        for cell, left in zip(row, [None, *row], strict=False):
            column = cell.column
            if column in heads:
                found = [Spot(self._where.at("header"), role="key" if labels else "text")]
                self._above[column] = self._spot(column, cell.text)
                self._perhaps.pop(column, None)
            else:
                found = self._under_headers(cell, starts, is_title)
            if left and self._is_label(left, is_title, is_header):
                beside = self._spot(column, left.text)
                found = [*found, beside] if found[0].cue or found[1:] else [beside]
            spots.append(tuple(found))
        return spots

    def _under_headers(self, cell: Cell, starts: bool, is_title: bool) -> list[Spot]:
        column = cell.column
        found = [self.above(column)]
        if is_title or (self._header == _NO_HEADER and not starts and not self._above):
            return found
        if (starts or column not in self._above) and _announces(cell.text):
            # A table further down, or off to the side. The first cue stays, in case it is not.
            held = self._perhaps if found[0].cue else self._above
            held[column] = self._spot(column, cell.text)
        elif column in self._perhaps:
            found.append(self._perhaps[column])
        return found

    def _is_label(self, cell: Cell, is_title: bool, is_header: bool) -> bool:
        if is_title or cell.text.rstrip().endswith((":", "：")):
            return is_labels([cell.text])
        return not is_header and (cell.column, cell.text) in self._labels

    def _spot(self, column: int, cue: str) -> Spot:
        return Spot(self._where.at(f"column {column}"), cue.strip()[:200])


def _announces(text: str) -> str:
    """The kind of value that a label such as "Phone" stands over or beside."""
    return meaning(text) if is_labels([text]) else ""


def _form_labels(rows: list[Row]) -> set[tuple[int, str]]:
    """By column and text. A word that repeats down a column is a category, not a label."""
    counts = Counter((cell.column, cell.text) for row in rows for cell in row)
    return {label for label, count in counts.items() if count == 1 and _announces(label[1])}


def _in_records(header: Row, rows: list[Row]) -> set[tuple[int, str]]:
    """In a list of people, "Wrong address" is no label for a sentence, or for a phone column."""
    cued = {cell.column for cell in header if _announces(cell.text)}
    if len(cued) < 2 or not _all_labels(header):
        return set()
    return {
        (cell.column, cell.text)
        for row in rows
        for cell, beside in (pairwise(row) if len(row) > 2 else ())
        if cell.column not in cued and (beside.column in cued or beside.text.count(" ") > 4)
    }


def _is_form(rows: list[Row]) -> bool:
    """`Name` over `Phone`, with a number beside that, is no header."""
    first = rows[0][0]
    return bool(kind := _announces(first.text)) and any(
        _announces(row[0].text) not in ("", kind) and not is_labels([row[1].text])
        for row in rows[1:_FORM_ROWS]
        if len(row) > 1 and row[0].column == first.column
    )


def _may_start_a_table(above: Row, row: Row, below: Row, after_gap: bool) -> bool:
    if not (after_gap or len(above) < len(row)) or not below or not _all_labels(row):
        return False
    # An empty row between two records starts nothing.
    same = [c.column for c in above] == [c.column for c in row] == [c.column for c in below]
    return not (same and _all_labels(above) and _all_labels(below)) or _is_styled(row, below)


def _all_labels(row: Row) -> bool:
    return is_labels([cell.text for cell in row])


def _is_styled(row: Row, below: Row) -> bool:
    styles = {cell.style for cell in row}
    return len(styles) == 1 and all(cell.style not in styles for cell in below)


def _styled_apart(row: Row, below: Row) -> bool:
    """A header is bold throughout; a highlighted record is followed by more of its own kind."""
    columns = {cell.column for cell in row}
    under = [cell for cell in below if cell.column in columns]
    return len(row) > 1 and bool(under) and _is_styled(row, under) and not _all_labels(under)
