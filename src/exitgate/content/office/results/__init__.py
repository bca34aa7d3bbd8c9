"""Cached results that give a masked cell away, as `=RIGHT(C2,4)` does, or a chart of birth dates.

Detection cannot know these, so the masked workbook is read once more. A result that is made from
a masked cell (`sources`) may say only what its sources and its formula still say (`grid`).
"""

import io
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial

from exitgate import tokens
from exitgate.content.editor import Editor, Edits, Spot
from exitgate.content.limits import Where
from exitgate.content.office.blocks import Element, root_name
from exitgate.content.office.package import Package
from exitgate.content.office.results import excel, opendocument
from exitgate.content.office.results.grid import Grid, Hidden
from exitgate.content.office.results.holder import Holder
from exitgate.content.office.results.sources import ANY_SHEET, Area, Place
from exitgate.content.urls import holds_token
from exitgate.content.zips import Member, Zip

type Book = excel.Book | opendocument.Book

_KIND = re.compile(rf"\[({tokens.KIND_NAME.pattern})-")


class Noticing:
    """An editor that notes the places that it edits, and the tokens that it writes."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self.places: set[str] = set()
        self.with_tokens: list[str] = []
        self.passes = editor.passes
        self.withheld = editor.withheld

    def edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        edits = self._editor.edit(texts, spots)
        self.places.update([spots[index].place for index in edits])
        new = "\n".join([edit.text for found in edits.values() for edit in found])
        if "[" in new or holds_token(new):
            self.with_tokens.append(new)
        return edits

    @cached_property
    def kinds(self) -> frozenset[str]:
        """The built-in ones, and the policy's own that it has written."""
        return tokens.KINDS.union(*map(_KIND.findall, self.with_tokens))


def hide(
    package: Package,
    roots: Mapping[Member, str],
    with_formulas: Collection[Member],
    editor: Noticing,
    where: Where,
) -> None:
    if not any(map(holds_token, editor.with_tokens)):
        return
    charts = {
        member: excel.Chart(partial(package.part, member), number)
        for number, (member, root) in enumerate(roots.items())
        if root == "chartSpace"
    }
    if "workbook" in roots.values():
        if charts or with_formulas:
            book = excel.Book(package, roots, with_formulas)
            _hide(book, [*charts.values()], editor, where, book.columns_at(editor.places))
    elif with_formulas:
        for content in (member for member in roots if member in with_formulas):
            _hide(opendocument.Book(package, roots, content), [], editor, where)
    else:
        for member, chart in charts.items():
            for data in package.linked(member, "package"):
                if data.packed and not data.dropped:
                    _hide_in_chart(
                        chart, package.archive.read(data), editor, package.embedded(data)
                    )


def _hide_in_chart(chart: Holder, data: bytes, editor: Noticing, where: Where) -> None:
    """In a document or on a slide, a chart copies from a workbook of its own, masked by now."""
    if not data.startswith(b"PK"):
        return
    with closing(Zip(io.BytesIO(data), where)) as archive:
        roots = {member: root_name(next(archive.chunks(member), b"")) for member in archive.members}
        _hide(excel.Book(Package(archive, where), roots, ()), [chart], editor, where)


def _hide(
    book: Book,
    charts: Sequence[Holder],
    editor: Noticing,
    where: Where,
    edited: Mapping[str, Collection[int]] | None = None,
) -> None:
    """`edited` takes in every masked cell. Most formulas read none, which spares a reading."""
    holders = [*book.holders, *charts]
    # All are found before any is read: OpenDocument defines its names last.
    formulas = [item for holder in holders for item in holder.formulas().items()]
    results = {place: book.targets.sources(formula, place) for place, formula in formulas}
    read = {(a.sheet, a.left, a.right) for sources in results.values() for a in sources.areas}
    if edited is not None and not any(_meets(edited, *span) for span in read):
        return
    grid = Grid(results, editor.kinds)
    for holder in holders:
        if grid.reads(holder.sheet) or not holder.sheet:
            holder.visit(partial(_load, grid, holder))
    if not (hidden := grid.hide(editor, where)):
        return
    pivots = book.follow(hidden)
    sheets = {"", *(place.sheet for place in hidden), *(area.sheet for area in pivots)}
    for holder in holders:
        if holder.sheet in sheets:
            holder.visit(partial(_write, hidden, pivots, holder))
    book.save()


def _meets(edited: Mapping[str, Collection[int]], sheet: str, left: int, right: int) -> bool:
    columns = edited.get(sheet, ())
    return sheet == ANY_SHEET or any(not column or left <= column <= right for column in columns)


def _load(grid: Grid, holder: Holder, place: Place, cell: Element) -> None:
    if grid.wants(place.sheet, place.column):
        grid.put(place, holder.read(cell))


def _write(
    hidden: Hidden,
    pivots: Mapping[Area, Mapping[str, str]],
    holder: Holder,
    place: Place,
    cell: Element,
) -> bool:
    labels = (new.get(holder.read(cell).key) for area, new in pivots.items() if area.holds(place))
    if text := hidden[place][1] if place in hidden else next(filter(None, labels), ""):
        holder.write(cell, text)
    return bool(text)
