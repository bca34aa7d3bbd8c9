"""The cells of a sheet: what the editor is shown of each, and what each becomes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import count, product, repeat, takewhile
from operator import itemgetter
from typing import NamedTuple

from exitgate.content.editor import Edit, Editor, Edits, Spot, apply
from exitgate.content.limits import Where
from exitgate.content.office import numbers
from exitgate.content.office.dialects import from_units
from exitgate.content.office.formulas import formula, quoted
from exitgate.content.office.layout import Cell, Layout
from exitgate.content.office.names import Names
from exitgate.content.office.pieces import Batch, applied, merged
from exitgate.content.office.strings import PRESERVE, Strings, whole_text

#: A number that became a token is written as a string result with this start tag, which no
#: spreadsheet program does for text without spaces. That is how it becomes a number again.
WAS_NUMBER = f"v{PRESERVE}>"
_ATTRIBUTE = re.compile(r' ([st])="(\w*)"')
_LETTERS = re.compile(r"[A-Z]*\Z")
#: So many cells of a sheet are shown row by row, to number tokens that way. Columns are faster.
IN_READING_ORDER = 10_000
_LONG = 1_000
_WIDEST_GAP = 100
_MOST_JOINED = 64
_JOINS = re.compile(r"&|CONCAT|TEXTJOIN")
_REFERENCE = re.compile(
    r'"[^"]*"|[\w.]+\(|\$?([A-Z]+)\$?(\d+)(?::\$?([A-Z]+)\$?(\d+))?|([^\W\d]|!)'
)


@dataclass(slots=True)
class Workbook:
    """What a sheet needs to know of the other parts."""

    names: Names
    strings: Strings = field(default_factory=Strings)
    formats: list[str] = field(default_factory=list)  # by the index of a cell's style
    from_1904: bool = False


class Block(NamedTuple):
    """Cells in reading order, as lists side by side: a Python step for each would be too slow."""

    columns: Sequence[str]  # each ends in the column's letters
    rows: Sequence[str]
    kinds: Sequence[str]  # the attributes `s` and `t`, and the start tag of the value
    values: Sequence[str]
    formulas: dict[int, str]


#: A column and a kind of cell in it, with those cells' indexes and their values.
Column = tuple[str, str, Sequence[int], Sequence[str]]
#: The edits of a cell's text, the new text, and the cell's new `t`, which is empty if it stays.
Change = tuple[Sequence[Edit], str, str]
#: Cells of one kind that were edited: their indexes, the text of each, and its edits.
_Found = Iterable[tuple["_Kind", Iterable[tuple[int, str, Sequence[Edit]]]]]


class _Kind(NamedTuple):
    type: str
    style: str
    show: Callable[[str], str]
    format: numbers.Format
    was_number: bool


@cache
def column_number(column: str) -> int:
    letters = _LETTERS.search(column[-3:])
    return sum(
        26**at * (ord(char) - 64) for at, char in enumerate(letters[0][::-1] if letters else "")
    )


class Cells:
    def __init__(self, book: Workbook, layout: Layout, editor: Editor, where: Where) -> None:
        self._book, self._layout, self._editor, self._where = book, layout, editor, where
        self._kind = cache(self._read_kind)
        self._read = 0

    def edit(self, block: Block) -> tuple[dict[int, Change], dict[int, str]]:
        """The new values and the new formulas, by the cell's index in the block."""
        if not block.values:
            return {}, {}
        if self._where.previewed:
            self._preview(block)
            return {}, {}
        steady = self.goes_on(block.rows)
        self._read += len(block.values)
        found = self._under_headers(_by_column(block)) if steady else self._laid_out(block)
        if not block.formulas:
            return self._changes(found, block.values), {}
        listed = [(kind, list(cells)) for kind, cells in found]
        changes, formulas = self._changes(listed, block.values), self._formulas(block)
        edited = {index for _, cells in listed for index, _, _ in cells}.union(formulas)
        return changes, formulas | _frozen(block, edited, changes, formulas)

    def goes_on(self, rows: Sequence[str]) -> bool:
        """Whether these rows, far down, only continue a table. If so, edit them next."""
        far_down = self._read >= IN_READING_ORDER
        return far_down and self._layout.goes_on(int(rows[0]), int(rows[-1]), len(set(rows)))

    def edit_columns(self, columns: Iterable[Column], values: Sequence[str]) -> dict[int, Change]:
        """The new values of rows that go on, by their index in `values`."""
        return self._changes(self._under_headers(columns), values)

    def _changes(self, found: _Found, values: Sequence[str]) -> dict[int, Change]:
        changes: dict[int, Change] = {}
        for kind, cells in found:
            if kind.type == "s":
                self._book.strings.change(values, cells)
            else:
                changes |= {at: _change(kind, text, edits) for at, text, edits in cells}
        return changes

    def _read_kind(self, kind: str) -> _Kind:
        attributes = dict(_ATTRIBUTE.findall(kind))
        type_, style, codes = attributes.get("t", "n"), attributes.get("s", "0"), self._book.formats
        code = codes[int(style)] if style.isdecimal() and int(style) < len(codes) else ""
        format_ = numbers.read_format(code, from_1904=self._book.from_1904)
        show = {"s": self._book.strings.show, "n": format_.show}.get(type_, from_units)
        show = cache(show) if type_ == "n" and format_.epoch else show
        return _Kind(type_, style, show, format_, type_ == "str" and kind.endswith(WAS_NUMBER))

    def _preview(self, block: Block) -> None:
        """Every cell in its row and column, with its formula in full."""
        rows: dict[str, list[str]] = defaultdict(list)
        for index, (column, row, name, value) in enumerate(zip(*block[:4], strict=True)):
            text = self._kind(name).show(value) if value else ""
            if index in block.formulas:
                text = f"{text} (={from_units(block.formulas[index])})".lstrip()
            if text.strip():
                gap = min(column_number(column) - 1 - len(rows[row]), _WIDEST_GAP)
                rows[row] += [*[""] * gap, text]
        spots = [
            Spot(self._where.place, record=at) for at, row in enumerate(rows.values()) for _ in row
        ]
        self._edit([text for row in rows.values() for text in row], spots)

    def _under_headers(self, columns: Iterable[Column]) -> _Found:
        """Rows that continue a table, column by column. A value that repeats is shown once."""
        texts: list[str] = []
        spots: list[Spot] = []
        runs = []
        for column, name, indexes, values in columns:
            kind, distinct = self._kind(name), dict.fromkeys(values)
            runs.append((kind, indexes, values, distinct, len(texts)))
            texts += map(kind.show, distinct)
            spots += [_typed(self._layout.above(column_number(column)), kind)] * len(distinct)
        edits = self._edit(texts, spots)
        for kind, indexes, values, distinct, first in runs:
            shown: Sequence[int] = range(first, first + len(distinct))
            if not edits.keys().isdisjoint(shown):
                if len(distinct) < len(values):
                    shown = list(map(dict(zip(distinct, shown, strict=True)).__getitem__, values))
                cells = (
                    map(texts.__getitem__, shown),
                    map(edits.get, shown, repeat(()), strict=False),
                )
                yield kind, filter(itemgetter(2), zip(indexes, *cells, strict=True))

    def _laid_out(self, block: Block) -> _Found:
        filled, cells = [], []
        for index, (column, row, name, value) in enumerate(zip(*block[:4], strict=True)):
            kind = self._kind(name)
            if value and (text := kind.show(value)).strip():
                filled.append(index)
                cells.append(Cell(int(row), column_number(column), text, kind.style))
        wanted: dict[tuple[str, Spot, int], list[int]] = {}
        typed = cache(lambda spot, name: _typed(spot, self._kind(name)))
        for index, cell, spots in zip(filled, cells, self._layout.place(cells), strict=True):
            own = index if len(cell.text) < _LONG else -1  # one long string may fill every cell
            for spot in spots:
                shown = cell.text, typed(spot, block.kinds[index]), own
                wanted.setdefault(shown, []).append(index)
        pieces = list(wanted)
        found: dict[int, tuple[str, Sequence[Edit]]] = {}
        for at, edits in self._edit([p[0] for p in pieces], [p[1] for p in pieces]).items():
            for index in wanted[pieces[at]]:
                both = merged([*found[index][1], *edits]) if index in found else edits
                found[index] = pieces[at][0], both
        return ((self._kind(block.kinds[at]), [(at, *change)]) for at, change in found.items())

    def _edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        self._where.spend(inflated_bytes=sum(map(len, texts)))  # a shared string unpacks again
        return self._editor.edit(texts, spots) if texts else {}

    def _formulas(self, block: Block) -> dict[int, str]:
        batch, spot = Batch(self._editor), Spot(self._where.at("formula"))
        dialect = partial(formula, self._book.names)
        edits: dict[int, list[Edit]] = {index: [] for index in block.formulas}
        for index, text in block.formulas.items():
            batch.add(text, dialect, spot, edits[index].extend)
        batch.flush()
        return {at: applied(block.formulas[at], found) for at, found in edits.items() if found}


def _by_column(block: Block) -> Iterator[Column]:
    columns, rows, kinds, values, _ = block
    width = len(list(takewhile(rows[0].__eq__, rows)))
    if columns[width:] == columns[:-width] and kinds[width:] == kinds[:-width]:  # a full grid
        for at in range(width):
            yield columns[at], kinds[at], range(at, len(values), width), values[at::width]
        return
    groups: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, column, name in zip(count(), columns, kinds):
        groups[column][name].append(index)
    for column, by_kind in groups.items():
        for name, indexes in by_kind.items():
            yield column, name, indexes, list(map(values.__getitem__, indexes))


def _typed(spot: Spot, kind: _Kind) -> Spot:
    return spot._replace(role=kind.format.role) if kind.type == "n" else spot


def _change(kind: _Kind, text: str, edits: Sequence[Edit]) -> Change:
    text = whole_text(text, edits) or apply(text, edits)
    if kind.was_number and (number := kind.format.number(text)):
        return edits, number, "n"
    return edits, text, "" if kind.type in ("inlineStr", "str") else "str"


def _frozen(
    block: Block, edited: set[int], changes: dict[int, Change], formulas: dict[int, str]
) -> dict[int, str]:
    """A formula that joins harmless cells into a value would bring it back when recalculated."""
    joining = [
        index
        for index in changes.keys() & block.formulas.keys() - formulas.keys()
        if _JOINS.search(block.formulas[index])
    ]
    if not joining:
        return {}
    places = zip(map(column_number, block.columns), map(int, block.rows), strict=True)
    harmless = {place for index, place in enumerate(places) if index not in edited}
    return {
        index: quoted(changes[index][1])
        for index in joining
        if _reads_only(block.formulas[index], harmless)
    }


def _reads_only(text: str, cells: set[tuple[int, int]]) -> bool:
    for left, top, right, bottom, other in _REFERENCE.findall(re.sub("TRUE|FALSE", "", text)):
        if other:
            return False
        if left:
            across = range(column_number(left), column_number(right or left) + 1)
            down = range(int(top), int(bottom or top) + 1)
            if len(across) * len(down) > _MOST_JOINED or not cells >= set(product(across, down)):
                return False
    return True
