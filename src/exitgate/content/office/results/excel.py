"""Results in Office's own formats: a sheet's cells, and the copies in charts and pivot tables."""

import itertools
import re
from collections.abc import Callable, Collection, Container, Iterator, Mapping
from functools import cached_property, partial

from exitgate.content.office import blocks, numbers, repairs, workbook
from exitgate.content.office.blocks import Element, Part, local
from exitgate.content.office.cells import column_number
from exitgate.content.office.dialects import from_units, to_units
from exitgate.content.office.package import Package
from exitgate.content.office.results.grid import Content, Hidden, hidden_in
from exitgate.content.office.results.holder import Holder, count_in, said
from exitgate.content.office.results.sources import Area, Formula, Place, Targets
from exitgate.content.office.strings import Strings, runs, text_of
from exitgate.content.zips import Member

_DIGITS = "0123456789"
_REFERENCE = re.compile(r"([A-Z]{1,3})([0-9]+)").fullmatch
_IN_COLUMN = re.compile(r"column ([0-9]+)").fullmatch


class Book:
    def __init__(
        self, package: Package, roots: Mapping[Member, str], with_formulas: Container[Member]
    ) -> None:
        self._package, self._roots = package, roots
        self.formats = workbook.number_formats(package, roots)
        names = workbook.sheet_names(package, roots).items()
        self._sheets = {member: name.casefold() for member, name in names if member}
        self.targets = Targets(list(self._sheets.values()))
        self.new_strings: dict[int, str] = {}
        self.holders: list[Holder] = []
        for member in self._with_root("workbook"):
            package.part(member).read(self._read_names)
        for member, sheet in self._sheets.items():
            for table in package.linked(member, "table"):
                package.part(table).read(partial(self._read_table, sheet))
            part = partial(package.part, member, blocks.RECORDS_BLOCK)
            self.holders.append(_Sheet(part, sheet, self, member in with_formulas))

    @cached_property
    def strings(self) -> Strings:
        strings = Strings()
        if member := workbook.shared_strings(self._package, self._roots):
            strings.load(self._package.part(member, blocks.RECORDS_BLOCK))
        return strings

    def columns_at(self, places: Collection[str]) -> dict[str, set[int]]:
        """By sheet, the columns that these places of spots name; 0 for a place that names none."""
        sheets = {self._package.where(part).place: name for part, name in self._sheets.items()}
        columns: dict[str, set[int]] = {}
        for place in places:
            part, _, inside = (place, "", "") if place in sheets else place.rpartition("!")
            if part in sheets:
                column = _IN_COLUMN(inside)
                columns.setdefault(sheets[part], set()).add(int(column[1]) if column else 0)
        return columns

    def follow(self, hidden: Hidden) -> dict[Area, dict[str, str]]:
        """Hide the same in filters and pivot caches. Returns where pivots show which labels."""
        self._follow_in_filters(hidden)
        labels = {
            cache: self._follow_in_cache(cache, hidden)
            for cache in self._with_root("pivotCacheDefinition")
        }
        areas: dict[Area, dict[str, str]] = {}

        def read(sheet: str, new: dict[str, str], root: Element) -> None:
            for location in root.iterfind("{*}location"):
                if new and (area := self.targets.area(location.get("ref", ""), sheet)):
                    areas.update(dict.fromkeys(_pivot_labels(area, said(location)), new))

        for member, sheet in self._sheets.items():
            for table in self._package.linked(member, "pivotTable"):
                for source in self._package.linked(table, "pivotCacheDefinition"):
                    self._package.part(table).read(partial(read, sheet, labels.get(source, {})))
        return areas

    def save(self) -> None:
        member = workbook.shared_strings(self._package, self._roots)
        if not (member and self.new_strings):
            return
        indexes = itertools.count()

        def edit(root: Element) -> bool:
            for item, index in zip(root.iterfind("{*}si"), indexes, strict=False):
                if index in self.new_strings:
                    _set_runs(item, self.new_strings[index])
            return True

        self._package.part(member, blocks.RECORDS_BLOCK).rewrite(edit)

    def _with_root(self, name: str) -> list[Member]:
        return [member for member, root in self._roots.items() if root == name]

    def _read_names(self, root: Element) -> None:
        for name in root.iterfind("{*}definedNames/{*}definedName"):
            texts = self.targets.names.setdefault(name.get("name", "").casefold(), [])
            texts.append(from_units(name.text or ""))

    def _read_table(self, sheet: str, table: Element) -> None:
        columns = table.iterfind("{*}tableColumns/{*}tableColumn")
        names = [from_units(column.get("name", "")).casefold() for column in columns]
        if area := self.targets.area(table.get("ref", ""), sheet):
            self.targets.tables[table.get("displayName", "").casefold()] = area, names

    def _follow_in_filters(self, hidden: Hidden) -> None:
        def edit(sheet: str, root: Element) -> bool:
            changed = False
            for column in root.iterfind(".//{*}autoFilter/{*}filterColumn"):
                area = self.targets.area(str(column.xpath("string(../@ref)")), sheet)
                new = hidden_in(hidden, area).get(count_in(said(column), "colId", 0), {})
                for chosen in column.iter("{*}filter"):
                    if text := new.get(from_units(chosen.get("val", ""))):
                        chosen.set("val", to_units(text))
                        changed = True
            return changed

        sheets = {place.sheet for place in hidden}
        for member, sheet in self._sheets.items():
            for part in [member, *self._package.linked(member, "table")] * (sheet in sheets):
                reader = self._package.part(part, blocks.RECORDS_BLOCK)
                reader.rewrite(partial(edit, sheet), _skip_rows)

    def _follow_in_cache(self, cache: Member, hidden: Hidden) -> dict[str, str]:
        fields: dict[int, dict[str, str]] = {}
        labels: dict[str, str] = {}
        count = -1

        def edit(root: Element) -> bool:
            nonlocal count
            for source in root.iterfind("{*}cacheSource/{*}worksheetSource"):
                reference = source.get("ref") or source.get("name", "")
                area = self.targets.area(reference, source.get("sheet", "").casefold())
                fields.update(hidden_in(hidden, area))
            edited, continued = [], blocks.reopened(root)
            for field in root.iterfind("{*}cacheFields/{*}cacheField"):
                count += field not in continued
                for items in field.iterfind("{*}sharedItems") if count in fields else ():
                    labels.update(fields[count] if len(items) else {})
                    edited += [items, *(i for i in items if _replace_item(i, fields[count]))]
            repairs.after_pivot_items(edited)
            return bool(edited)

        def edit_records(root: Element) -> bool:
            items = (pair for record in root.iterfind("{*}r") for pair in enumerate(record))
            return sum(_replace_item(item, fields[at]) for at, item in items if at in fields) > 0

        self._package.part(cache).rewrite(edit)
        for records in self._package.linked(cache, "pivotCacheRecords") if fields else ():
            self._package.part(records).rewrite(edit_records)
        return labels


class _Sheet(Holder):
    def __init__(self, part: Callable[[], Part], sheet: str, book: Book, formulas: bool) -> None:
        super().__init__(part)
        self.sheet, self._has_formulas, self._book = sheet, formulas, book
        self._row = 0
        self._shared: dict[str, Formula] = {}

    def formulas(self) -> dict[Place, Formula]:
        """From the formulas alone where that is enough: most cells have none."""
        found: dict[Place, Formula | None] = {}
        enough = True

        def read(root: Element) -> None:
            nonlocal enough
            for cell in (written.getparent() for written in root.iter("{*}f")):
                if cell is None or local(cell.tag) != "c":
                    continue
                if reference := _REFERENCE(cell.get("r", "")):
                    place = Place(self.sheet, column_number(reference[1]), int(reference[2]))
                    formula = self.formula(place, cell)
                    if cell.findtext("{*}v", "") not in ("", "0") or cell.get("t") == "inlineStr":
                        found[place] = formula
                if not reference or (formula and formula.fills and formula.fills.size > 1):
                    enough = False

        if self._has_formulas:
            self._part().read(read)
        return (
            {at: formula for at, formula in found.items() if formula}
            if enough
            else super().formulas()
        )

    def cells(self, root: Element) -> Iterator[tuple[Place, Element]]:
        self._row *= bool(blocks.reopened(root))
        for row in root.iterfind("{*}sheetData/{*}row"):
            self._row, column = int(row.get("r") or self._row + 1), 0
            for cell in row.iterchildren("{*}c"):
                column = column_number(cell.get("r", "").rstrip(_DIGITS).upper()) or column + 1
                if len(cell):
                    yield Place(self.sheet, column, self._row), cell

    def formula(self, place: Place, cell: Element) -> Formula | None:
        written = next(cell.iterchildren("{*}f"), None)
        if written is None:
            return None
        kind, text = written.get("t"), from_units(written.text or "")
        if kind == "shared":
            if text:
                self._shared[written.get("si", "")] = Formula(text, place)
            return self._shared.get(written.get("si", ""))
        if kind == "array":
            return Formula(text, fills=self._book.targets.area(written.get("ref", ""), self.sheet))
        return Formula(text) if text else None

    def read(self, cell: Element) -> Content:
        kind = cell.get("t", "n")
        if kind == "inlineStr":
            return Content("".join(text_of(runs(item)) for item in cell.iterchildren("{*}is")))
        value = next((value.text or "" for value in cell.iterchildren("{*}v")), "")
        if kind == "n" and numbers.IS_NUMBER(value):
            style = self._book.formats.get(cell.get("s", "0"))
            return Content(style.show(value) if style else numbers.plain(value), value)
        if kind == "s":
            return Content(self._book.strings.show(value))
        return Content("" if kind in ("b", "e") else from_units(value))

    def write(self, cell: Element, text: str) -> None:
        kind = cell.get("t", "n")
        for holder in cell.iterchildren("{*}v", "{*}is"):
            if local(holder.tag) == "is":
                _set_runs(holder, text)
            elif kind == "s":
                self._book.new_strings[int(holder.text or "")] = text
            else:
                holder.text = to_units(text)
                cell.set("t", "str")
                if kind == "n" or text != text.strip():
                    holder.set(repairs.SPACE, "preserve")  # see `cells.WAS_NUMBER`


class Chart(Holder):
    """Each point is a result of the reference that stands before its cache."""

    def __init__(self, part: Callable[[], Part], number: int) -> None:
        super().__init__(part)
        self.sheet, self._count, self._reference = f":chart {number}", 0, ""

    def cells(self, root: Element) -> Iterator[tuple[Place, Element]]:
        self._count *= bool(blocks.reopened(root))
        for element in root.iter("{*}f", "{*}pt", "{*}v", "{*}numLit", "{*}strLit", "{*}tx"):
            if (name := local(element.tag)) not in ("pt", "v"):
                self._reference = from_units(element.text or "") if name == "f" else ""
            elif not len(element):
                self._count += 1
                yield Place(self.sheet, 1, self._count), element

    def formula(self, place: Place, cell: Element) -> Formula | None:
        return Formula(self._reference)

    def read(self, cell: Element) -> Content:
        text = cell.text or ""
        return Content(text, text if numbers.IS_NUMBER(text) else "")

    def write(self, cell: Element, text: str) -> None:
        cell.text = text


def _skip_rows(block: str, inside: str) -> str | None:
    return block if inside.endswith("sheetData") and block.endswith("row>") else None


def _pivot_labels(area: Area, location: Mapping[str, str]) -> list[Area]:
    """Beside and above its totals, which may equal a label by chance. Filters stand higher up."""
    top = area.top - 1 - count_in(location, "rowPageCount", 0)
    bottom = area.top - 1 + count_in(location, "firstDataRow", 0)
    wider = 3 * count_in(location, "colPageCount", 0)
    return [
        area._replace(right=area.left - 1 + count_in(location, "firstDataCol", 0)),
        area._replace(top=top, bottom=bottom, right=area.right + wider),
    ]


def _set_runs(item: Element, text: str) -> None:
    for index, run in enumerate(runs(item)):
        run.element.text = to_units(text) * (index == 0)
        repairs.after_text(run.element, (), in_tail=False)


def _replace_item(item: Element, new: Mapping[str, str]) -> bool:
    kind, value = local(item.tag), from_units(item.get("v", ""))
    number = value if kind == "n" and numbers.IS_NUMBER(value) else ""
    key = Content(value.partition("T")[0] if kind == "d" else value, number).key
    if kind not in ("s", "n", "d") or key not in new:
        return False
    item.set("v", to_units(new[key]))
    repairs.after_attribute(item, "v")
    return True
