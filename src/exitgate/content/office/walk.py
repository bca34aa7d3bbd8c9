"""Shows the editor all the text in a tree, by the rules, and writes its edits back."""

import base64
import binascii
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, repeat

from exitgate.content import files
from exitgate.content.editor import Edit, Editor, Spot, apply
from exitgate.content.limits import Where
from exitgate.content.office import dialects, numbers
from exitgate.content.office.blocks import Element, attributes, local, reopened
from exitgate.content.office.formulas import formula
from exitgate.content.office.layout import Cell, Layout
from exitgate.content.office.names import Names
from exitgate.content.office.pieces import Batch, Dialect, Piece, piece
from exitgate.content.office.rules import (
    Reading,
    Rule,
    Shape,
    is_structural_attribute,
    is_structural_text,
    reading_of,
    rule_for,
)
from exitgate.content.office.slots import (
    DELETED,
    INSERTED,
    MARK,
    TAIL,
    TEXT,
    Changes,
    Slot,
    versions,
)

Spots = tuple[Spot, ...]
_IS_WORDS = re.compile(r"@?[^@\[\d]*+(?:\d{1,4}[^@\[\d]*+){0,2}").fullmatch
_MARKS = {"tab": "\t", "ptab": "\t", "noBreakHyphen": "-", "s": " ", "sym": " "}
_STYLES = {"pStyle", "rStyle", "tblStyle", "cellStyle", "tableStyles", "lang", "themeFontLang"}
#: Elements whose name is the cue for the values in them.
_NAMED = {"property", "cacheField", "docVar", "attr", "user-defined", "user-field-decl"}


@dataclass(slots=True)
class _Line:
    mixed: bool
    text: list[Slot] = field(default_factory=list)
    codes: list[list[Slot]] = field(default_factory=lambda: [[]])


class Walk:
    """Make one for each part, and give it the part's blocks in order."""

    def __init__(self, editor: Editor, where: Where, names: Names) -> None:
        self._editor, self._where, self._names = editor, where, names
        self._batch, self.changes = Batch(editor, repeats=where.previewed), Changes()
        self._spot = Spot(where.place)
        self._layout = Layout(where)
        self._rows = 0
        self._cells: dict[Element, Spots] = {}
        self._repeated: set[Element] = set()
        self._record: dict[Element, str] = {}
        #: Text that the caller has shown itself, with better cues.
        self.done: set[Element] = set()
        #: The fields of a pivot cache, in the order of the values in its records.
        self.fields: Sequence[str] = ()

    def edit(self, root: Element) -> bool:
        self._repeated = reopened(root)
        bookmarks = root.iter("{*}bookmarkStart")
        self._names.declare_identifiers(_attribute(mark, "name") for mark in bookmarks)
        for outside in *root.itersiblings(preceding=True), root, *root.itersiblings():
            self._visit(outside, None, 0, (self._spot,))
        self._batch.flush()
        self._cells, self.done = {}, set()
        return self.changes.write()

    def _visit(self, element: Element, line: _Line | None, tracked: int, spots: Spots) -> None:
        tag = element.tag
        if not isinstance(tag, str):
            self._show([Slot(element, TEXT, element.text or "")], None, (self._spot,))
            return
        rule = rule_for(tag)
        if self._cells:
            spots = self._cells.get(element, spots)
        if element.keys() and element not in self._repeated:
            self._attributes(element, rule, spots)
        own = None
        shape = rule.shape
        if shape is Shape.OTHER:
            line = None if line and line.mixed else line
        elif shape is Shape.PARAGRAPH or shape is Shape.MIXED:
            line = own = _Line(shape is Shape.MIXED)
        elif shape is Shape.MARK and line:
            _add_mark(line, element, rule.name, tracked)
        elif shape is Shape.INSERTED or shape is Shape.DELETED:
            tracked |= INSERTED if shape is Shape.INSERTED else DELETED
        elif shape is Shape.TABLE:
            self._place_cells(element)
        if (text := element.text) and element not in self.done:
            self._text(Slot(element, TEXT, text, tracked), rule, line, spots)
        for child in element:
            self._visit(child, line, tracked, spots)
            if tail := child.tail:
                self._text(Slot(child, TAIL, tail, tracked), rule, line, spots)
        if own:
            self._show_line(own, rule, spots)

    def _attributes(self, element: Element, rule: Rule, spots: Spots) -> None:
        tag = element.tag
        for key, value in attributes(element):
            reading = reading_of(tag, key)
            if reading is Reading.STRUCTURE or not value:
                continue
            if reading is not Reading.UNLISTED or not is_structural_attribute(value):
                self._value(Slot(element, key, value), rule, reading, spots)
        if rule.name == "Relationship" and (target := element.get("Target")):
            slot = Slot(element, "Target", target)
            if target.startswith("#"):  # a place in this workbook
                self._show([slot], self._anchor, (self._spot,))
            elif element.get("TargetMode") == "External" or not self._names.is_part(target):
                self._show([slot], dialects.url, (self._spot,))

    def _text(self, slot: Slot, rule: Rule, line: _Line | None, spots: Spots) -> None:
        if line and (line.mixed or rule.shape is Shape.RUN):
            # Read with and without it: a raised digit may be a note's mark, glued to a number.
            raised = len(slot.text) < 4 and slot.text.isdigit() and _is_raised(slot.element)
            line.text.append(slot._replace(tracked=slot.tracked or INSERTED) if raised else slot)
        elif line and rule.shape is Shape.CODE:
            line.codes[-1].append(slot)
        elif slot.text.isspace() or rule.text is Reading.STRUCTURE:
            return
        elif rule.text is not Reading.UNLISTED or not is_structural_text(slot.text):
            self._value(slot, rule, rule.text, spots)

    def _show_line(self, line: _Line, rule: Rule, spots: Spots) -> None:
        if line.text:
            for version in versions(line.text):
                self._show(version, dialects.cell_text if rule.family == "sheet" else None, spots)
        for code in filter(None, line.codes):
            for version in versions(code):
                self._show(version, partial(dialects.field_code, self._names), (self._spot,))

    def _show(self, line: Sequence[Slot], dialect: Dialect | None, spots: Spots) -> None:
        raw = line[0].text if len(line) == 1 else "".join([slot.text for slot in line])
        if raw:
            dialect = dialect or (dialects.prose if "_x" in raw else None)
            for spot in spots[:1] if self._where.previewed else spots:
                self._batch.add(raw, dialect, spot, partial(self.changes.spread, line))

    def _value(self, slot: Slot, rule: Rule, reading: Reading, spots: Spots) -> None:
        """A string that stands alone. Only values take the cue of the cell that they are in."""
        spot = self._spot
        if self._where.previewed and (reading is Reading.STYLE_NAME or rule.name in _STYLES):
            return
        if reading is Reading.FONT and _IS_WORDS(slot.text):
            self._names.fonts.add(slot.text)
            return
        if reading is Reading.SHEET_OR_TEXT and slot.text in self._names.fonts:
            return  # in the list of fonts used
        if reading is Reading.FOREIGN:
            if is_structural_text(slot.text) and not slot.text.isdigit():
                return
            spot = spot._replace(cue=rule.name if slot.key in (TEXT, TAIL) else local(slot.key))
            spot = spot._replace(cue="") if spot.cue == "name" and slot.key != TEXT else spot
        elif reading is Reading.PERSON:
            spot = spot._replace(cue="author")
        elif reading is Reading.KEY:
            spot = spot._replace(role="key")
        elif reading is Reading.VALUE:
            cue = self._cue(slot.element)
            self._show([slot], _typed, (spot._replace(cue=cue),) if cue else spots)
            return
        elif slot.key == TEXT and rule.name == "config-item" and _holds_base64(slot.element):
            reading = Reading.BASE64
        self._show([slot], self._dialect(reading, rule.family, slot.text), (spot,))

    def _dialect(self, reading: Reading, family: str, raw: str) -> Dialect | None:
        names = self._names
        if reading is Reading.SHEET_OR_TEXT and names.is_sheet(raw):
            return names.sheet
        if reading is Reading.SHEET_OR_TEXT and names.is_sheet(raw.rpartition("!")[0].strip("'")):
            reading = Reading.FORMULA
        match reading:
            case Reading.FORMULA:
                return partial(formula, names, opendocument=family == "odf")
            case Reading.FIELD_CODE:
                return partial(dialects.field_code, names)
            case Reading.SHEET:
                return names.sheet
            case Reading.IDENTIFIER:
                return names.identifier
            case Reading.URL:
                return partial(self._link, family == "odf")
            case Reading.BASE64:
                return self._embedded
        return _DIALECTS.get(reading, dialects.cell_text if family == "sheet" else None)

    def _link(self, opendocument: bool, raw: str) -> Iterator[Piece | Edit]:
        if opendocument and raw.startswith("#") and self._names.is_sheet(_sheet_of(raw)):
            yield from formula(self._names, " " + raw[1:], opendocument=True)
        elif not (opendocument and self._names.is_part(raw)):
            yield from dialects.url(raw)

    def _anchor(self, raw: str) -> Iterator[Piece | Edit]:
        yield from formula(self._names, " " + raw[1:]) if "!" in raw else dialects.url(raw)

    def _embedded(self, raw: str) -> list[Edit]:
        try:
            data = base64.b64decode(raw + "==")
        except binascii.Error, ValueError:
            return [Edit(0, len(raw), "")]
        new = files.rewrite_nested(data, self._editor, self._where.inside("", "embedded data"))
        return [] if new is data else [Edit(0, len(raw), base64.b64encode(new or b"").decode())]

    def _cue(self, element: Element) -> str:
        parent = element.getparent()
        if self.fields and parent is not None and local(parent.tag) == "r":
            if element not in self._record:
                self._record = dict(zip(parent, chain(self.fields, repeat("")), strict=False))
            return self._record[element]
        for named in element, parent, None if parent is None else parent.getparent():
            if named is not None and local(named.tag) in _NAMED:
                return _attribute(named, "name")
        return ""

    def _place_cells(self, table: Element) -> None:
        if table in self._repeated:
            layout, number = self._layout, self._rows
        else:
            layout, number = Layout(self._where), 0
        elements, cells = [], []
        for row in _own(table, ("tr", "table-row")):
            number, column = number + 1, 1
            for cell in _own(row, ("tc", "table-cell", "covered-table-cell")):
                if (text := "".join(map(str, cell.itertext()))).strip():
                    elements.append(cell)
                    cells.append(Cell(number, column, text))
                column += _width(cell)
        self._cells.update(zip(elements, layout.place(cells), strict=True))
        if next(table.iterancestors(table.tag), None) is None:
            self._layout, self._rows = layout, number


_DIALECTS: dict[Reading, Dialect] = {
    Reading.FOOTER: dialects.footer,
    Reading.NUMBER_FORMAT: dialects.number_format,
    Reading.STYLE_NAME: dialects.style_name,
}


def _typed(raw: str) -> list[Piece]:
    """A number is replaced whole, since it may be shown in another spelling."""
    if not numbers.IS_NUMBER(raw):
        return dialects.cell_text(raw) if "_x" in raw else [piece(raw)]
    shown = piece(numbers.plain(raw), role="number")
    if shown.text == raw:
        return [shown]
    return [shown._replace(back=lambda edits: [Edit(0, len(raw), apply(shown.text, edits))])]


def _add_mark(line: _Line, element: Element, name: str, tracked: int) -> None:
    if name == "fldChar":
        if _attribute(element, "fldCharType") != "end":
            line.codes.append([])
    elif name != "tab" or not _attribute(element, "pos"):  # with a position it is a tab stop
        line.text.append(Slot(element, MARK, _MARKS.get(name, "\n"), tracked))


def _attribute(element: Element, name: str) -> str:
    return next((value for key, value in attributes(element) if local(key) == name), "")


def _is_raised(text: Element) -> bool:
    style = text.getprevious()
    return style is not None and (
        style.get("baseline", "0") != "0" or style.find("{*}vertAlign") is not None
    )


def _holds_base64(setting: Element) -> bool:
    return _attribute(setting, "type") == "base64Binary"


def _sheet_of(anchor: str) -> str:
    return (anchor.rpartition(".")[0] or anchor).strip("#$'")


def _own(parent: Element, names: tuple[str, ...]) -> Iterator[Element]:
    """Rows or cells, also those in a content control or a group, but not in an inner table."""
    for child in parent:
        if (name := local(child.tag)) in names:
            yield child
        elif name.startswith(("sdt", "customXml", "table-")):
            yield from _own(child, names)


def _width(cell: Element) -> int:
    span = cell[0].find("{*}gridSpan") if len(cell) else None
    width = _attribute(cell, "number-columns-repeated") if span is None else _attribute(span, "val")
    return int(width) if width.isdecimal() else 1
