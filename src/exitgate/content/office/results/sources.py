"""The cells whose content can end up in a formula's result. Nothing is evaluated.

A cell that is only compared, counted, looked up by, or added into a total is no source.
"""

import re
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from exitgate.content.office.cells import column_number

LAST_COLUMN, LAST_ROW = 1 << 14, 1 << 24
#: Where `INDIRECT` may lead. No sheet can have this name.
ANY_SHEET = "*"
_DEEPEST_NAME = 8
_CORNER = r"\$?[A-Z]{1,3}\$?\d{1,8}"
_PART = re.compile(
    r'(?P<text>"(?:[^"]++|"")*+")|(?P<array>\{[^}]*+\})'
    r"|(?P<open>[\w.]*+)\(|(?P<close>\))|(?P<next>[,;])|(?P<test>[<>=])|(?P<sum>[-+*/^])"
    r"|(?:(?P<sheets>'(?:[^']++|'')++'|(?:\[\d+\])?[\w.]*+(?::[\w.]++)?)!)?"
    rf"(?:(?P<cells>{_CORNER}(?::{_CORNER})?|\$?[A-Z]{{1,3}}:\$?[A-Z]{{1,3}}|\$?\d{{1,8}}:\$?\d{{1,8}})"
    r"(?![\w.(\[])"
    r"|(?P<table>[\w.]*+)\[(?P<columns>(?:'.|[^\[\]']|\[(?:'.|[^\[\]'])*+\])*+)\]"
    r"|(?P<number>\d[\d.]*+)|(?P<name>[\w.\\]++))"
)
_END = re.compile(r"(\$?)([A-Z]*)(\$?)(\d*)")
_COLUMN = re.compile(r"(?:'.|[^\[\]'@])++")
_VENDOR = re.compile(r"\A(?:_XL\w+\.|COM\.MICROSOFT\.|ORG\.\w+\.)+")
_GIVES_NOTHING = re.compile(
    r"D?COUNT\w*|(?:SUM|AVERAGE)IFS?|DSUM|DAVERAGE|X?MATCH|(?:LEN|FIND|SEARCH)B?|EXACT|AND|X?OR|NOT"
    r"|IS(?!O\Z|OWEEK)\w+|ROWS?|COLUMNS?|RANK|GETPIVOTDATA|SUBTOTAL|AGGREGATE|FREQUENCY|CELL"
).fullmatch
_TOTALS = {"SUM", "SUMPRODUCT", "AVERAGE", "STDEV", "VAR"}
_CALCULATES = re.compile(
    r"M?ROUND\w*|INT|TRUNC|ABS|CEILING|FLOOR|MEDIAN|PRODUCT|POWER|SQRT|PERCENTILE|QUARTILE"
    r"|[IP]?PMT|[FP]V|X?NPV|[XM]?IRR|RATE|NPER"
).fullmatch
_USE = re.compile(
    r"(?P<PICKED>[VHX]?LOOKUP|INDEX|OFFSET|INDIRECT)"
    r"|(?P<AS_DATE>YEAR|YEARFRAC|MONTH|DAYS?|WEEKDAY|DATEDIF|EDATE|EOMONTH)"
    r"|(?P<CUT>(?:LEFT|RIGHT|MID|REPLACE)B?|SUBSTITUTE|TEXT(?:BEFORE|AFTER|SPLIT)|REGEX\w*|MOD)"
).fullmatch
#: The arguments that the result is taken from. The others choose among them.
_TAKES = {
    **dict.fromkeys(("INDEX", "MAXIFS", "MINIFS", "SORTBY", "OFFSET"), slice(1)),
    **dict.fromkeys(("IF", "CHOOSE", "SWITCH"), slice(1, None)),
    **dict.fromkeys(("VLOOKUP", "HLOOKUP"), slice(1, 2)),
    **dict.fromkeys(("LOOKUP", "HYPERLINK", "LET"), slice(-1, None)),
    "XLOOKUP": slice(2, 4),
    "FILTER": slice(0, None, 2),
}


class Place(NamedTuple):
    sheet: str  # in lower case
    column: int
    row: int


class Use(IntEnum):
    """The most that a formula does to the cells of an area."""

    WHOLE = 0
    PICKED = 1  # it takes one of them
    AS_DATE = 2
    CUT = 3


class Area(NamedTuple):
    sheet: str
    left: int = 1
    top: int = 1
    right: int = LAST_COLUMN
    bottom: int = LAST_ROW
    use: Use = Use.WHOLE

    @property
    def size(self) -> int:
        return (self.right - self.left + 1) * (self.bottom - self.top + 1)

    def holds(self, place: Place) -> bool:
        across, down = self.left <= place[1] <= self.right, self.top <= place[2] <= self.bottom
        return across and down and self.sheet in (place[0], ANY_SHEET)


class Formula(NamedTuple):
    text: str
    written_at: Place | None = None  # if it was copied from another cell
    fills: Area | None = None  # if it gives an array


class Sources(NamedTuple):
    areas: tuple[Area, ...]
    literals: str
    calculates: bool


@dataclass
class Targets:
    """What a reference can name. All names are in lower case."""

    sheets: list[str] = field(default_factory=list)
    #: Each sheet may define a name anew.
    names: dict[str, list[str]] = field(default_factory=dict)
    tables: dict[str, tuple[Area, list[str]]] = field(default_factory=dict)

    def sources(self, formula: Formula, at: Place) -> Sources:
        reading = _Reading(self, at, formula.written_at or at)
        areas = reading.areas(formula.text)
        return Sources(tuple(areas), " ".join(reading.literals), reading.calculates)

    def area(self, reference: str, sheet: str = "") -> Area | None:
        return next(iter(self.sources(Formula(reference), Place(sheet, 1, 1)).areas), None)


@dataclass(slots=True)
class _Argument:
    areas: list[Area] = field(default_factory=list)
    text: str = ""
    is_test: bool = False


class _Reading:
    def __init__(self, targets: Targets, at: Place, written_at: Place) -> None:
        self._targets, self._at = targets, at
        self._shift = at.column - written_at.column, at.row - written_at.row
        self._named: dict[str, list[Area]] = {}
        self.literals: list[str] = []
        self.calculates = False

    def areas(self, text: str, depth: int = 0) -> list[Area]:
        calls = [("", [_Argument()])]
        for part in _PART.finditer(text):
            kind, (function, arguments) = part.lastgroup, calls[-1]
            if kind == "open":
                calls.append((_VENDOR.sub("", part[kind].upper()).partition(".")[0], [_Argument()]))
            elif kind == "close" and len(calls) > 1:
                found = _used(function, self._result(*calls.pop()))
                calls[-1][1][-1].areas += found
                calls[-1][1][-1].text += "()"
            elif kind == "next":
                if function == "LET" and len(arguments) % 2 == 0:
                    self._named[arguments[-2].text.casefold()] = _areas(arguments[-1:])
                arguments.append(_Argument())
            else:
                self._add(arguments[-1], part, depth)
        return [area for _, arguments in calls for area in _areas(arguments)]

    def _add(self, argument: _Argument, part: re.Match[str], depth: int) -> None:
        argument.text += part[0]
        match part.lastgroup:
            case "text" | "array" | "number":
                self.literals.append(part[0])
            case "test":
                argument.is_test = True
            case "sum":
                self.calculates = True
            case "cells":
                span = self._span(part["cells"])
                argument.areas += [Area(sheet, *span) for sheet in self._sheets(part["sheets"])]
            case "columns":
                argument.areas += self._columns(part["table"].casefold(), part["columns"])
            case "name":
                argument.areas += self._name(part["name"].casefold(), depth)

    def _result(self, function: str, arguments: list[_Argument]) -> list[Area]:
        if _GIVES_NOTHING(function):
            return []
        areas = _areas(arguments[_TAKES.get(function, slice(None))])
        self.calculates |= function in _TOTALS or bool(_CALCULATES(function))
        if function in _TOTALS:
            return [area for area in areas if area.size == 1]
        if function == "INDIRECT":
            return [Area(ANY_SHEET)]
        if function in ("OFFSET", "ANCHORARRAY"):
            return [Area(area.sheet) for area in areas]
        nth = arguments[2].text if len(arguments) > 2 else ""
        if nth.isdecimal() and len(nth) < 9 and (step := int(nth) - 1) >= 0:
            if function in ("VLOOKUP", "INDEX"):
                return [a._replace(left=a.left + step, right=a.left + step) for a in areas]
            if function == "HLOOKUP":
                return [a._replace(top=a.top + step, bottom=a.top + step) for a in areas]
        return areas

    def _sheets(self, written: str | None) -> list[str]:
        if not written:
            return [self._at.sheet]
        name = written[1:-1].replace("''", "'") if written[0] == "'" else written
        sheets, ends = self._targets.sheets, name.casefold().split(":")
        if len(ends) == 2 and all(end in sheets for end in ends):
            first, last = sorted(map(sheets.index, ends))
            return sheets[first : last + 1]
        return ends

    def _span(self, cells: str) -> tuple[int, int, int, int]:
        columns, rows = [], []
        for end in cells.split(":"):
            first, letters, second, digits = _END.findall(end)[0]
            if letters:
                columns.append(column_number(letters) + self._shift[0] * (not first))
            if digits:
                rows.append(int(digits) + self._shift[1] * (not (second if letters else first)))
        columns, rows = columns or [1, LAST_COLUMN], rows or [1, LAST_ROW]
        return min(columns), min(rows), max(columns), max(rows)

    def _columns(self, table: str, written: str) -> list[Area]:
        tables, at = self._targets.tables, self._at
        around = (found for found in tables.values() if not table and found[0].holds(at))
        if not (found := tables.get(table) or next(around, None)):
            return []
        area, names = found
        said = [re.sub("'(.)", r"\1", name).casefold() for name in _COLUMN.findall(written)]
        if columns := [area.left + names.index(name) for name in said if name in names]:
            area = area._replace(left=min(columns), right=max(columns))
        if written.startswith("@") or "#this row" in said:
            area = area._replace(top=at.row, bottom=at.row)
        return [area]

    def _name(self, name: str, depth: int) -> list[Area]:
        if name in self._targets.tables:
            return self._columns(name, "")
        if name not in self._named and depth < _DEEPEST_NAME:
            self._named[name] = []  # it may refer to itself
            # A name's relative references are written as from the first cell.
            shift, self._shift = self._shift, (self._at.column - 1, self._at.row - 1)
            found = (self.areas(text, depth + 1) for text in self._targets.names.get(name, ()))
            self._named[name] = list(dict.fromkeys(area for areas in found for area in areas))
            self._shift = shift
        return self._named.get(name, [])


def _used(function: str, areas: list[Area]) -> list[Area]:
    if not (areas and (found := _USE(function))):
        return areas
    return [area._replace(use=max(area.use, Use[str(found.lastgroup)])) for area in areas]


def _areas(arguments: list[_Argument]) -> list[Area]:
    return [area for argument in arguments if not argument.is_test for area in argument.areas]
