"""A worksheet's XML. Blocks of plain rows are split by one pattern; all others are parsed.

The pattern reads nothing that a parser would read otherwise: a block takes that way only if all
that stands between its values is known tags with numeric attributes. Once those tags repeat from
row to row, `grid` reads them faster still.
"""

import re
from functools import lru_cache
from itertools import compress
from operator import itemgetter
from typing import NamedTuple
from xml.sax.saxutils import escape

from exitgate.content.office.blocks import Element, local
from exitgate.content.office.cells import WAS_NUMBER, Block, Cells, Change, column_number
from exitgate.content.office.dialects import to_units
from exitgate.content.office.grid import NUMERIC, Grid, blank_cell
from exitgate.content.office.repairs import SPACE
from exitgate.content.office.strings import PRESERVE, are_bare, edit_runs, escaped, runs, unescaped
from exitgate.content.office.walk import Walk

_REFERENCE = re.compile(r"([A-Z]{1,3})([0-9]+)")
_TYPE = re.compile(r' t="\w*"')
_STEP = 5  # what stands between, column, row, the tags before the value, value


class _Grammar(NamedTuple):
    cell: re.Pattern[str]
    head: re.Pattern[str]
    between: re.Pattern[str]


@lru_cache(8)
def _grammar(prefix: str) -> _Grammar:
    p, space = re.escape(prefix), f"(?:{PRESERVE})?"
    start = f"<{p}v{space}>|<{p}is><{p}t{space}>"
    return _Grammar(
        re.compile(
            rf'(<{p}c r="[A-Z]{{1,3}}+)([0-9]++)'
            rf'("[^<>]*+(?<!/)>(?:<{p}v>|<{p}is><{p}t>'  # the usual tags first, for speed
            rf"|(?:<{p}f[^<]*+(?:</{p}f>)?)?(?:{start})?))([^<]*+)"
        ),
        re.compile(
            rf'("(?: (?:s|cm|vm|ph)="\d++"| t="(?:[nsbed]|str|inlineStr)")*+>)'
            rf'(?:(<{p}f(?: \w++="(?:[A-Z\d:]{{1,21}}|[a-z]++)")*+ ?/?>)([^<]*+)(</{p}f>)?)?'
            rf"({start}|)"
        ),
        re.compile(
            rf"(?:</{p}(?:v|c|t|is|row)>|<{p}row{NUMERIC}/?>|<{p}v ?/>|\s++|{blank_cell(prefix)})*+"
        ),
    )


class Sheet:
    def __init__(self, cells: Cells, walk: Walk) -> None:
        self._cells, self._walk = cells, walk
        self._row = 0
        self._grid = Grid()

    def edit_plain(self, text: str, inside: str) -> str | None:
        if inside.rpartition(":")[2] != "sheetData":
            return None
        prefix = inside.removesuffix("sheetData")
        return self._edit_rows(text, prefix) or self._edit_cells(text, _grammar(prefix))

    def _edit_rows(self, text: str, prefix: str) -> str | None:
        if not (rows := self._grid.read(text, prefix)) or not self._cells.goes_on(rows.numbers):
            return None
        if "&" in text:
            rows.values = [unescaped(v) if v and "&" in v else v for v in rows.values]
        self._row = int(rows.numbers[-1])
        changes = self._cells.edit_columns(rows.columns(), rows.values)
        bare, done = are_bare(map(itemgetter(1), changes.values())), 0
        parts: list[str] = []
        for index in sorted(changes):
            (start, end, kind), (_, new, type_) = rows.place(index), changes[index]
            before = text[done:start]
            if type_ or new != new.strip():
                before = before.removesuffix(kind) + _retyped(prefix, kind, type_)
            parts += before, new if bare else escaped(new)
            done = end
        return "".join([*parts, text[done:]]) if parts else text

    def _edit_cells(self, text: str, grammar: _Grammar) -> str | None:
        parts = grammar.cell.split(text)
        kinds, values = parts[3::_STEP], parts[4::_STEP]
        distinct = set(kinds)
        heads = {head: match for head in distinct if (match := grammar.head.fullmatch(head))}
        if not values or len(heads) < len(distinct):
            return None
        if not grammar.between.fullmatch("".join(set(parts[::_STEP]))):
            return None
        valueless = {head for head, match in heads.items() if not match[5]}
        if valueless and any(compress(values, map(valueless.__contains__, kinds))):
            return None
        formulas = {}
        if any(head[2] for head in heads.values()):
            formulas = {at: unescaped(f) for at, kind in enumerate(kinds) if (f := heads[kind][3])}
            kinds = [heads[kind][1] + heads[kind][5] for kind in kinds]
        if "&" in text:
            values = [unescaped(value) if "&" in value else value for value in values]
        self._row = int(parts[2::_STEP][-1])
        block = Block(parts[1::_STEP], parts[2::_STEP], kinds, values, formulas)
        if all(head[5] and not head[2] for head in heads.values()):
            self._grid.learn(block.columns, kinds, len(set(block.rows)))
        else:
            self._grid = Grid()
        changes, formulas = self._cells.edit(block)
        bare = are_bare(map(itemgetter(1), changes.values()))
        for index, (_, new, type_) in changes.items():
            at = _STEP * index + 3
            parts[at + 1] = new if bare else escaped(new)
            if type_ or new != new.strip():
                parts[at] = _head(heads[parts[at]], type_, formulas.pop(index, None))
        for index, formula in formulas.items():
            at = _STEP * index + 3
            parts[at] = _head(heads[parts[at]], None, formula)
        return "".join(parts) if changes or formulas else text

    def edit_tree(self, root: Element) -> bool:
        columns: list[str] = []
        rows: list[str] = []
        kinds: list[str] = []
        values: list[str] = []
        holders: list[tuple[Element, Element | None, Element | None]] = []
        for row in root.iterfind("{*}sheetData/{*}row"):
            self._row, column = int(row.get("r") or self._row + 1), "@"
            for cell in row.iterchildren("{*}c"):
                reference = _REFERENCE.fullmatch(cell.get("r", "").upper())
                column = reference[1] if reference else _letters(column_number(column) + 1)
                if len(cell):
                    kind, value, holder, formula = self._read(cell)
                    columns.append(column)
                    rows.append(reference[2] if reference else str(self._row))
                    kinds.append(kind)
                    values.append(value)
                    holders.append((cell, holder, formula))
        written = {at: f.text for at, (_, _, f) in enumerate(holders) if f is not None and f.text}
        changes, formulas = self._cells.edit(Block(columns, rows, kinds, values, written))
        for index, (cell, holder, formula) in enumerate(holders):
            if formula is not None and index in formulas:
                formula.text = formulas[index]
            if holder is not None and index in changes:
                self._write(cell, holder, changes[index])
        return self._walk.edit(root) or bool(changes or formulas)

    def _read(self, cell: Element) -> tuple[str, str, Element | None, Element | None]:
        children = {local(child.tag): child for child in cell}
        formula, holder, done = children.get("f"), children.get("v"), self._walk.done
        type_, value, start = cell.get("t", "n"), "", ""
        if formula is not None:
            done.add(formula)
        if "is" in children and (holder is None or type_ == "inlineStr"):
            holder, type_ = children["is"], "inlineStr"
            line = runs(holder)
            done.update(slot.element for slot in line)
            value = "".join([slot.text for slot in line])
        elif holder is not None:
            done.add(holder)
            value, start = holder.text or "", WAS_NUMBER if holder.get(SPACE) else ""
        return f' s="{cell.get("s", "0")}" t="{type_}"{start}', value, holder, formula

    def _write(self, cell: Element, holder: Element, change: Change) -> None:
        edits, text, type_ = change
        if local(holder.tag) == "is":
            edit_runs(self._walk, runs(holder), edits)
            return
        holder.text = to_units(text)
        if type_:
            cell.set("t", type_)
        if type_ == "n":
            del holder.attrib[SPACE]
        elif type_ or text != text.strip():
            holder.set(SPACE, "preserve")


def _head(head: re.Match[str], type_: str | None, formula: str | None) -> str:
    """The tags before a value. `type_` is None if the value stays, and empty if its type does."""
    cell, formula_start, old, formula_end, start = head.groups("")
    if type_:
        cell = f'{_TYPE.sub("", cell)[:-1]} t="{type_}">'
    if type_ is not None:
        start = f"{start.replace(PRESERVE, '')[:-1]}{PRESERVE * (type_ != 'n')}>"
    return (
        cell + formula_start + (old if formula is None else escape(formula)) + formula_end + start
    )


@lru_cache(64)
def _retyped(prefix: str, tags: str, type_: str) -> str:
    head = _grammar(prefix).head.fullmatch(tags)
    assert head
    return _head(head, type_, None)


def _letters(number: int) -> str:
    return _letters((number - 1) // 26) + chr(65 + (number - 1) % 26) if number else ""
