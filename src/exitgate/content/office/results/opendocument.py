"""Results in OpenDocument: a spreadsheet's cells, and the table that each chart keeps."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import product

from exitgate.content.limits import Where
from exitgate.content.office import blocks, numbers, repairs
from exitgate.content.office.blocks import Element, Part, local
from exitgate.content.office.package import Package
from exitgate.content.office.results.grid import Content, Hidden, hidden_in
from exitgate.content.office.results.holder import Holder, count_in, said
from exitgate.content.office.results.sources import Area, Formula, Place, Targets
from exitgate.content.zips import Member

_SHEET = r"'(?:[^']++|'')++'|[^\s.'\[\]:$]*+"
_ADDRESS = re.compile(rf"\$?({_SHEET})\.([$A-Z\d]++)(?::\$?({_SHEET})\.([$A-Z\d]++))?")
_IN_FORMULA = re.compile(r"""\A\w+:=?|"(?:[^"]++|"")*+"|\[((?:'[^']*+'|[^\]'])*+)\]""")
_MARKS = {"s": " ", "tab": "\t", "line-break": "\n"}
_EPOCH = datetime(1899, 12, 30)
#: What a repeated cell counts for against the limit on a file's unpacked size.
_CELL_BYTES = 256


class Book:
    """`content` holds its sheets. Its charts are the documents in the folders below that."""

    def __init__(self, package: Package, roots: Mapping[Member, str], content: Member) -> None:
        self.targets = Targets()
        self._content = partial(package.part, content)
        self.holders: list[Holder] = [_Sheets(self._content, package.where(content), self.targets)]
        folder = content.name[: content.name.rfind("/") + 1]
        self.holders += [
            _Chart(partial(package.part, member), package.where(member), self.targets)
            for member, root in roots.items()
            if root == "document-content"
            and member is not content
            and member.name.startswith(folder)
        ]

    def follow(self, hidden: Hidden) -> dict[Area, dict[str, str]]:
        """Hide the same in filters and pivot tables. Returns where those show which labels."""
        areas: dict[Area, dict[str, str]] = {}

        def edit(root: Element) -> bool:
            changed = False
            for test in root.iterfind(".//{*}database-range//{*}filter-condition"):
                source = self._area(next(test.iterancestors("{*}database-range")), "target")
                new = hidden_in(hidden, source).get(count_in(said(test), "field-number", 0), {})
                if said(test).get("operator") == "=":
                    changed |= bool(_replace(test.iter("{*}*"), "value", new))
            for pivot in root.iter("{*}data-pilot-table"):
                sources = (self._area(s, "cell") for s in pivot.iter("{*}source-cell-range"))
                columns = (new for area in sources for new in hidden_in(hidden, area).values())
                members = pivot.iter("{*}data-pilot-member")
                if labels := _replace(members, "name", ChainMap(*columns)):
                    areas.update(dict.fromkeys(self._pivot_labels(pivot), labels))
                    changed = True
            return changed

        self._content().rewrite(edit)
        return areas

    def save(self) -> None:
        """Its cells hold their own strings."""

    def _area(self, element: Element, name: str) -> Area | None:
        return self.targets.area(_references(said(element).get(f"{name}-range-address", "")))

    def _pivot_labels(self, pivot: Element) -> list[Area]:
        """Beside and above its totals, which may equal a label by chance."""
        if not (area := self._area(pivot, "target")):
            return []
        ways = [said(field).get("orientation") for field in pivot.iter("{*}data-pilot-field")]
        buttons = _ADDRESS.findall(said(pivot).get("buttons", ""))
        rows = [found.top for _, cell, _, _ in buttons if (found := self.targets.area(cell))]
        # The last button is beside the column labels if it is for rows, and above them if not.
        bottom = max(rows, default=area.top - 1) + ("row" not in ways) * ways.count("column")
        right = area.left - 1 + ways.count("row")
        return [area._replace(right=right), area._replace(bottom=bottom)]


class _Sheets(Holder):
    _TABLES = "{*}body/{*}spreadsheet/{*}table"

    def __init__(self, part: Callable[[], Part], where: Where, targets: Targets) -> None:
        super().__init__(part)
        self._where, self._targets = where, targets
        self._name, self._row = "", 0

    def cells(self, root: Element) -> Iterator[tuple[Place, Element]]:
        continued = blocks.reopened(root)
        for table in root.iterfind(self._TABLES):
            if table not in continued:
                self._name, self._row = self.sheet or said(table).get("name", "").casefold(), 0
                if not self.sheet and self._name not in self._targets.sheets:
                    self._targets.sheets.append(self._name)
            for row in table.iter("{*}table-row"):
                yield from self._cells_of(row)
        for named in root.iter("{*}named-range", "{*}named-expression", "{*}database-range"):
            self._define(said(named))

    def formula(self, place: Place, cell: Element) -> Formula | None:
        told = said(cell)
        if "formula" not in told:
            return None
        right = place.column + count_in(told, "number-matrix-columns-spanned") - 1
        bottom = place.row + count_in(told, "number-matrix-rows-spanned") - 1
        return Formula(_as_in_excel(told["formula"]), fills=Area(*place, right, bottom))

    def read(self, cell: Element) -> Content:
        told = said(cell)
        if numbers.IS_NUMBER(number := told.get("value", "")):
            return Content(number, number)
        with suppress(KeyError, ValueError, TypeError):
            days = (datetime.fromisoformat(told["date-value"]) - _EPOCH) / timedelta(days=1)
            return Content(told["date-value"], str(days))
        if told.get("value-type") in ("boolean", "error"):
            return Content("")
        shown = "\n".join(map(_text, cell.iterchildren("{*}p")))
        return Content(told.get("string-value") or shown)

    def write(self, cell: Element, text: str) -> None:
        for key in map(str, cell.keys()):
            if local(key) in ("value", "date-value", "time-value"):
                cell.set(key, text)
                repairs.after_attribute(cell, key)
                return
            if local(key) == "string-value":
                cell.set(key, text)
        for index, paragraph in enumerate(list(cell.iterchildren("{*}p"))):
            paragraph[:] = []
            paragraph.text = text
            if index:
                repairs.remove(paragraph)
            else:
                repairs.after_text(paragraph, [cell], in_tail=False)

    def _cells_of(self, row: Element) -> Iterator[tuple[Place, Element]]:
        rows = range(self._row + 1, self._row + 1 + count_in(said(row), "number-rows-repeated"))
        self._row, column = rows[-1], 1
        for cell in row.iterchildren("{*}table-cell", "{*}covered-table-cell"):
            told = said(cell)
            columns = range(column, column := column + count_in(told, "number-columns-repeated"))
            if "value-type" in told or "formula" in told or len(cell):
                self._where.spend(inflated_bytes=_CELL_BYTES * (len(columns) * len(rows) - 1))
                yield from ((Place(self._name, *at), cell) for at in product(columns, rows))

    def _define(self, told: dict[str, str]) -> None:
        address = told.get("cell-range-address") or told.get("target-range-address", "")
        text = _as_in_excel(told.get("expression", "")) or _references(address)
        texts = self._targets.names.setdefault(told.get("name", "").casefold(), [])
        texts += [text] * (text not in texts)


class _Chart(_Sheets):
    """The first cell of each series says which cells it copies."""

    _TABLES = "{*}body/{*}chart/{*}chart/{*}table"

    def __init__(self, part: Callable[[], Part], where: Where, targets: Targets) -> None:
        super().__init__(part, where, targets)
        self.sheet = f":chart {where.place}"

    def formula(self, place: Place, cell: Element) -> Formula | None:
        text = _references(cell.findtext("{*}g/{*}desc") or "")
        areas = self._targets.sources(Formula(text), place).areas
        if not areas:
            return None
        further, beside = sum(area.size for area in areas) - 1, cell.getnext()
        if areas[0].top == areas[0].bottom and beside is not None and beside.find("{*}g") is None:
            return Formula(text, fills=Area(*place, place.column + further, place.row))
        return Formula(text, fills=Area(*place, place.column, place.row + further))


def _replace(elements: Iterable[Element], name: str, new: Mapping[str, str]) -> dict[str, str]:
    """Returns the values of this attribute that it replaced, with their new text."""
    replaced: dict[str, str] = {}
    for element in elements:
        for key, old in blocks.attributes(element):
            if local(key) == name and old in new:
                element.set(key, replaced.setdefault(old, new[old]))
    return replaced


def _text(element: Element) -> str:
    inner = ((_MARKS.get(local(c.tag)) or _text(c)) + (c.tail or "") for c in element)
    return (element.text or "") + "".join(inner)


def _as_in_excel(formula: str) -> str:
    return _IN_FORMULA.sub(lambda m: m[0] if m[0][0] == '"' else _references(m[1] or ""), formula)


def _references(addresses: str) -> str:
    """`$'My sheet'.A1:.B2` becomes `'My sheet'!A1:B2`."""
    found = []
    for sheet, start, last, end in _ADDRESS.findall(addresses):
        names = dict.fromkeys(
            name[1:-1] if name[0] == "'" else name for name in (sheet, last) if name
        )
        found.append(f"'{':'.join(names)}'!" * bool(names) + start + f":{end}" * bool(end))
    return " ".join(found)
