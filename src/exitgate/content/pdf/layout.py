"""From runs of glyphs to text, and from the editor's edits back to cuts in the runs.

A page says where glyphs go, not how they read. So it is read in several ways, one after another,
and what one reading has cut is blank in the next: in the order drawn; with wrapped lines and
spaced-out characters joined; in the order seen; and as table cells under their headers.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, groupby, pairwise
from operator import attrgetter, itemgetter

from exitgate import tokens
from exitgate.content.editor import Edit, Editor, Spot, apply
from exitgate.content.escapes import Escaping, locate
from exitgate.content.pdf.fonts import RIGHT_TO_LEFT, UNREAD
from exitgate.content.pdf.runs import Cut, Run, Sheet

Cell = list[Run]

# Gaps, in font sizes.
_WORD_GAP, _CELL_GAP, _BOX_GAP, _JUSTIFIED_GAP, _ROW_GAP = 0.16, 1.0, 1.4, 2.5, 5
#: One glyph with no meaning is a bullet or a sign. More are writing.
_UNREAD = re.compile(f"{UNREAD}(?: ?{UNREAD})+")
_BACKWARDS = re.compile(f"[{RIGHT_TO_LEFT}](?:[ '\"-]*+[{RIGHT_TO_LEFT}])+")
#: The end of a line that broke inside a number, an e-mail address or a token.
_BROKEN = re.compile(r"(?:\w-|@[\w-]*\.?|\[[A-Z][A-Z0-9_.-]*)\Z")
_MAX_COLUMNS = 100
_HYPHENATED = re.compile(r"[^\W\d]-\Z")
_BLANK = "\n"
_SOFT_HYPHEN = "\xad"
#: A word that was hyphenated at the end of a line.
_SOFT = Escaping(re.compile(f"-?{_SOFT_HYPHEN}"), lambda _: "")
#: Among Arabic words the groups of a number, too, run from the right.
_GROUPS = Escaping(
    re.compile(r"(?<!\d)\d++(?:[ -]\d++)++\+?"),
    lambda number: "".join(reversed(re.findall(r"\d+|\D", number))),
)


class Reading:
    """Runs in some order, each after its separator."""

    def __init__(
        self, runs: Sequence[Run], gaps: Sequence[str], spot: Spot, escaping: Escaping = _SOFT
    ) -> None:
        self.runs, self.spot = runs, spot
        texts = [run.text for run in runs]
        self._parts = list(chain.from_iterable(zip(gaps, texts, strict=True)))
        self._starts: list[int] = []
        seen = "".join(self._parts)
        self.turned = [] if seen.isascii() else [m.span() for m in _BACKWARDS.finditer(seen)]
        text = turn_round(seen) if self.turned else seen
        self._escapes = [] if text.isascii() else escaping.find(text)
        self.text = apply(text, self._escapes)

    def apply(self, edits: Sequence[Edit]) -> None:
        for edit, (start, end, label) in zip(edits, locate(self._escapes, edits), strict=True):
            token = any(tokens.mentions(self.text[edit.start : edit.end]))
            self._cut(*self._as_seen(start, end), label, token)

    def _cut(self, start: int, end: int, label: str, token: bool) -> None:
        self._starts = starts = self._starts or [*accumulate(map(len, self._parts))][::2]
        lines: list[list[tuple[Run, Cut]]] = []
        for at in range(max(0, bisect_right(starts, start) - 1), bisect_left(starts, end)):
            run = self.runs[at]
            if cut := _cut(run, start - starts[at], end - starts[at]):
                if not lines or not _same_line(lines[-1][-1][0], run):
                    lines.append([])
                lines[-1].append((run, cut))
        if lines:  # a value that wraps is drawn on the line that has most of it
            line = max(lines, key=_width)
            first = line[0][1]
            first.label, first.room, first.token = label, _width(line), token

    def _as_seen(self, start: int, end: int) -> tuple[int, int]:
        first = bisect_right(self.turned, start, key=itemgetter(1))
        near = self.turned[first : bisect_left(self.turned, end, key=itemgetter(0))]
        places = [
            next((low + high - 1 - at for low, high in near if low <= at < high), at)
            for at in (range(start, end) if near else ())
        ]
        return (min(places), max(places) + 1) if places else (start, end)


def turn_round(text: str) -> str:
    """Hebrew and Arabic words, from the order seen to the order read, or back."""
    return _BACKWARDS.sub(lambda match: match[0][::-1], text)


def mark_cuts(sheets: Sequence[Sheet], editor: Editor) -> list[list[list[Cell]]]:
    """Put the editor's edits in the runs' `cuts`. Returns each sheet's rows of cells."""
    rows: list[list[list[Cell]]] = [[] for _ in sheets]
    each = [_readings(sheet, own, editor) for sheet, own in zip(sheets, rows, strict=True)]
    for step in zip(*each, strict=True):  # one call of the editor for each way of reading
        _edit(list(chain.from_iterable(step)), editor)
    return rows


def _readings(sheet: Sheet, rows: list[list[Cell]], editor: Editor) -> Iterator[list[Reading]]:
    """Each way of reading a sheet that differs, made once the one before is edited."""
    runs, spot = sheet.runs, Spot(sheet.place, sheet.cue)
    plain, tight = _gaps(runs)
    drawn = Reading(runs, plain, spot)
    if UNREAD in drawn.text and not editor.passes("picture"):
        _withhold(drawn, editor)
        drawn = Reading(runs, plain, spot)
    yield [drawn]
    yield [Reading(runs, tight, spot)] if tight != plain else []
    rows += _rows(runs)
    seen = [run for row in rows for cell in row for run in cell]
    gaps = _gaps(seen)[1] if seen != runs else tight
    yield [Reading(seen, gaps, spot)] if seen != runs else []
    yield [Reading(seen, gaps, spot, _GROUPS)] if drawn.turned else []
    yield list(_under_headers(rows, spot))


def edges(run: Run, cut: Cut) -> tuple[float, float]:
    """Where on the page a cut starts and ends."""
    before, within = (run.style.advance(run.codes[:at]) for at in (cut.start, cut.end))
    return run.start + before * run.unit, run.start + within * run.unit


def _edit(readings: Sequence[Reading], editor: Editor) -> None:
    readings = [reading for reading in readings if reading.text.strip()]
    if readings:
        found = editor.edit([each.text for each in readings], [each.spot for each in readings])
        for index, edits in found.items():
            readings[index].apply(edits)


def _withhold(reading: Reading, editor: Editor) -> None:
    if edits := [Edit(*stretch.span(), "withheld") for stretch in _UNREAD.finditer(reading.text)]:
        reading.apply(edits)
        editor.withheld("picture", reading.spot.place)


def _cut(run: Run, start: int, end: int) -> Cut | None:
    """Cut the glyphs that hold these characters of a run."""
    start, end = max(start, 0), min(end, len(run.text))
    if run.text and not run.text[start:end].strip(_BLANK):
        return None
    lengths = map(len, map(run.style.font.texts.__getitem__, run.codes))
    starts = [0, *accumulate(lengths)]
    first = bisect_right(starts, start) - 1 if start else 0
    cut = Cut(first, max(bisect_right(starts, end) - 1, bisect_left(starts, end)))
    for each in run, *run.twins:
        each.cuts += (cut if each is run else Cut(cut.start, cut.end),)
        each.text = each.text[:start] + _BLANK * (end - start) + each.text[end:]
    return cut


def _width(line: Sequence[tuple[Run, Cut]]) -> float:
    return edges(*line[-1])[1] - edges(*line[0])[0]


def _same_line(first: Run, second: Run) -> bool:
    small, large = (first.em, second.em) if first.em < second.em else (second.em, first.em)
    return first.angle == second.angle and abs(first.line - second.line) < min(large / 2, small)


def _gaps(runs: Sequence[Run]) -> tuple[list[str], list[str]]:
    """What separates each run from the one before: as it looks, and at the least."""
    plain, tight = [""] * len(runs), [""] * len(runs)
    cell = 0  # the run that began the last cell
    for at, (last, run) in enumerate(pairwise(runs), 1):
        em = last.em
        gap = (run.start - last.end) / em
        drop = abs(last.line - run.line) / em
        if gap > -0.4 and (run.angle == last.angle if drop == 0 else _same_line(last, run)):
            if gap < _WORD_GAP:
                continue
            if gap > _CELL_GAP:
                plain[at], cell = "\t", at
            elif last.text[-1:] != " " and run.text[:1] != " ":
                plain[at] = " "
            boxed = len(last.text) == 1 == len(run.text) and gap < _BOX_GAP
            tight[at] = "" if boxed else plain[at]
            if _CELL_GAP < gap < _JUSTIFIED_GAP and not (last.text[-1:] + run.text[:1]).isdigit():
                tight[at] = "" if last.text[-1:] == " " else " "
            continue
        plain[at] = tight[at] = "\n"
        below = run.angle == last.angle and 0.5 <= drop < 2.5
        if below and runs[cell].start - 8 * em < run.start < last.end:
            ending = "".join(each.text for each in runs[max(cell, at - 60) : at])[-60:]
            if _BROKEN.search(ending):
                plain[at] = ""
                tight[at] = (
                    _SOFT_HYPHEN if _HYPHENATED.search(ending) and run.text[:1].islower() else ""
                )
            elif len(ending) == 1 == len(run.text) and ending.isalpha():
                tight[at] = ""  # one character below another
            elif not ending.strip().isdigit():  # a column of numbers is not one number
                tight[at] = "" if ending.endswith(" ") else " "
        cell = at
    return plain, tight


def _rows(runs: Sequence[Run]) -> list[list[Cell]]:
    """Rows from the top, each a list of cells from the left."""
    rows: list[list[Run]] = []
    for _, alike in groupby(sorted(runs, key=attrgetter("angle")), attrgetter("angle")):
        tallest = None  # raised and lowered text belongs to its row
        for run in sorted(alike, key=attrgetter("line"), reverse=True):
            if tallest is None or not _same_line(tallest, run):
                rows.append([])
                tallest = run
            elif tallest.em < run.em < 2 * tallest.em:
                tallest = run
            rows[-1].append(run)
    return [_cells(sorted(row, key=attrgetter("start"))) for row in rows]


def _cells(row: Sequence[Run]) -> list[Cell]:
    cells = [[row[0]]]
    last, last_gap = row[0], 0.0
    for run in row[1:]:
        on_top = run.start - last.start < last.em / 10 and run.codes == last.codes
        if on_top and not last.cuts and len(last.twins) < 8:
            last.twins += (run,)
            continue
        gap = (run.start - last.end) / last.em
        if gap > _CELL_GAP or (gap > last_gap + _WORD_GAP and _is_placed_apart(last, run)):
            cells.append([])
        cells[-1].append(run)
        last, last_gap = run, max(0, gap) if len(run.text) == 1 else 0
    return cells


def _is_placed_apart(last: Run, run: Run) -> bool:
    """A gap with no space in it, from a writer that does put spaces between words."""
    spaced = last.text[-1:] == " " or run.text[:1] == " "
    return run.index != last.index and not spaced and " " in last.style.font.texts.values()


def _under_headers(rows: Sequence[Sequence[Cell]], spot: Spot) -> Iterator[Reading]:
    """The cells of tables, each with the header above it as its cue."""
    headers: list[tuple[Cell, Spot]] = []
    last = math.inf
    for row in rows:
        cells = [cell for cell in row if any(run.text.strip(" ") for run in cell)]
        first = row[0][0]
        if abs(last - first.line) > _ROW_GAP * first.em or len(cells) > 2 * len(headers):
            headers = []
        last = first.line
        if not 2 <= len(cells) <= _MAX_COLUMNS:
            if cells and headers and cells[0][-1].end > headers[1][0][0].start > cells[0][0].start:
                headers = []  # text across the columns ends the table; a wrapped cell does not
        elif not headers or _starts_table(cells, headers[0][0]):
            texts = [Reading(cell, _gaps(cell)[0], spot).text.strip() for cell in cells]
            if not any(re.search(r"\d\d|:\Z|\A\Z", text) for text in texts):
                headers = [(c, spot._replace(cue=t)) for c, t in zip(cells, texts, strict=True)]
        else:
            for cell in cells:
                header, cued = max(headers, key=lambda header: _overlap(header[0], cell))
                # Two columns in one font may be labels beside values, not headers above them.
                plain = header[0].style.font is cell[0].style.font and len(headers) < 3
                if _overlap(header, cell) > 0 and not plain and not any(r.cuts for r in cell):
                    yield Reading(cell, _gaps(cell)[0], cued)


def _starts_table(cells: Sequence[Cell], header: Cell) -> bool:
    """Whether a row is in the font of a header, and that is a bold one."""
    font = header[0].style.font
    return "bold" in font.name.lower() and all(cell[0].style.font is font for cell in cells)


def _overlap(first: Cell, second: Cell) -> float:
    return min(first[-1].end, second[-1].end) - max(first[0].start, second[0].start)
