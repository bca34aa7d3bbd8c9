"""What the sheets of a workbook depend on: its sheet names, styles, strings and tables."""

import re
from collections.abc import Mapping
from functools import partial

from exitgate.content.office import blocks, numbers
from exitgate.content.office.blocks import Element
from exitgate.content.office.cells import Workbook, column_number
from exitgate.content.office.dialects import from_units
from exitgate.content.office.names import Names
from exitgate.content.office.package import Package
from exitgate.content.zips import Member

_RANGE = re.compile(r"\$?([A-Z]{1,3})\$?(\d{1,7}):\$?([A-Z]{1,3})")


def read_workbook(package: Package, roots: Mapping[Member, str], names: Names) -> Workbook:
    book = Workbook(names)
    book.formats, book.from_1904 = _format_codes(package, roots)

    def read(root: Element) -> None:
        sheets = [
            from_units(sheet.get("name", "")) for sheet in root.iterfind("{*}sheets/{*}sheet")
        ]
        if sheets:
            names.declare_sheets(sheets)
        defined = root.iterfind("{*}definedNames/{*}definedName")
        names.declare_identifiers(name.get("name", "") for name in defined)

    for member, root in roots.items():
        if root == "workbook":
            package.part(member).read(read)
    if strings := shared_strings(package, roots):
        book.strings.load(package.part(strings, blocks.RECORDS_BLOCK))
    return book


def number_formats(package: Package, roots: Mapping[Member, str]) -> dict[str, numbers.Format]:
    """By a cell's style."""
    codes, from_1904 = _format_codes(package, roots)
    formats = {code: numbers.read_format(code, from_1904=from_1904) for code in set(codes)}
    return {str(style): formats[code] for style, code in enumerate(codes)}


def _format_codes(package: Package, roots: Mapping[Member, str]) -> tuple[list[str], bool]:
    """Each style's, and whether dates count from 1904."""
    codes, used, from_1904 = dict(numbers.BUILT_IN), [], False

    def read(root: Element) -> None:
        nonlocal from_1904
        for settings in root.iterfind("{*}workbookPr"):
            from_1904 = settings.get("date1904") in ("1", "true")
        for format_ in root.iterfind("{*}numFmts/{*}numFmt"):
            codes[format_.get("numFmtId", "")] = format_.get("formatCode", "")
        for style in root.iterfind("{*}cellXfs/{*}xf"):
            used.append(codes.get(style.get("numFmtId", ""), ""))

    for member, root in roots.items():
        if root in ("workbook", "styleSheet"):
            package.part(member).read(read)
    return used, from_1904


def sheet_names(package: Package, roots: Mapping[Member, str]) -> dict[Member | None, str]:
    names = {}

    def read(book: Member, root: Element) -> None:
        for sheet in root.iterfind("{*}sheets/{*}sheet"):
            said = {blocks.local(key): value for key, value in blocks.attributes(sheet)}
            names[package.target(book, said.get("id", ""))] = from_units(said.get("name", ""))

    for book in (member for member, root in roots.items() if root == "workbook"):
        package.part(book).read(partial(read, book))
    return names


def shared_strings(package: Package, roots: Mapping[Member, str]) -> Member | None:
    books = (member for member, root in roots.items() if root == "workbook")
    linked = [part for book in books for part in package.linked(book, "sharedStrings")]
    return next((member for member in [*linked, *roots] if roots.get(member) == "sst"), None)


def table_headers(package: Package, sheet: Member) -> dict[int, list[range]]:
    headers: dict[int, list[range]] = {}

    def read(table: Element) -> None:
        if (span := _RANGE.match(table.get("ref", ""))) and table.get("headerRowCount") != "0":
            columns = range(column_number(span[1]), column_number(span[3]) + 1)
            headers.setdefault(int(span[2]), []).append(columns)

    for table in package.linked(sheet, "table"):
        package.part(table).read(read)
    return headers


def pivot_fields(package: Package, roots: Mapping[Member, str]) -> dict[Member, list[str]]:
    """For each part of pivot records, the names of its fields."""
    fields: dict[Member, list[str]] = {}
    for member in (member for member, root in roots.items() if root == "pivotCacheDefinition"):
        names: list[str] = []
        package.part(member).read(partial(_add_fields, names))
        fields |= dict.fromkeys(package.linked(member, "pivotCacheRecords"), names)
    return fields


def _add_fields(names: list[str], root: Element) -> None:
    known = blocks.reopened(root)
    fields = root.iterfind("{*}cacheFields/{*}cacheField")
    names += [field.get("name", "") for field in fields if field not in known]
