"""Writing cuts back: the glyphs go, their replacement is drawn, and all else stays in place."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise
from operator import attrgetter

import pikepdf

from exitgate.content.pdf.access import Obj, add_resource, is_stream, operator_of, shown
from exitgate.content.pdf.layout import Cell, edges
from exitgate.content.pdf.lettering import Lettering
from exitgate.content.pdf.runs import Content, Cut, Run, Style

#: Text is squeezed to this part of its width before the words after it are moved along.
_SQUEEZE = 0.85
_PLACING = frozenset({"Td", "TD", "Tm", "T*", "'", '"', "ET"})


class Writer:
    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf = pdf
        self.lettering = Lettering(pdf)

    def make_room(self, row: Sequence[Cell]) -> None:
        """Give long replacements the free space after their cell."""
        for cell, following in pairwise([*row, None]):
            if cell and any(run.cuts for run in cell):
                limit = _limit(cell[-1])
                if following:
                    limit = min(limit, following[0].start - cell[-1].em * 0.2)
                self._spread(cell, max(0, limit - cell[-1].end))

    def _spread(self, cell: Cell, free: float) -> None:
        labelled = [(run, cut) for run in cell for cut in run.cuts if cut.label]
        ends = list(accumulate((run.end for run in cell), max))
        for run, cut in labelled:
            end = edges(run, cut)[0] + cut.room
            after = cell[at] if (at := bisect_right(ends, end + run.em / 20)) < len(cell) else None
            if after and after.start > end:  # such as the rest of the gap that a token was put in
                space = run.em / 4 if after.text[:1].isalnum() else 0
                cut.room += max(0, after.start - end - space)
            width = self._width(run.style, cut.label) * _natural_unit(run)
            if not after or width * _SQUEEZE > cut.room:
                cut.push = max(0, width - cut.room)
            elif cut.token and width < cut.room:  # a token's width was never the layout's
                cut.push = width - cut.room
        share = min(1, free / (sum(max(0, cut.push) for _, cut in labelled) or 1))
        shift = 0.0
        for run in cell:
            for each in run, *run.twins:
                each.shift = shift
            for cut in run.cuts:
                cut.push *= share if cut.push > 0 else 1
                cut.room += cut.push
                shift += cut.push

    def _width(self, style: Style, label: str) -> float:
        letters = self.lettering.letter(label, style.font.name)
        return sum(sum(each.widths) for each in letters) * style.font.em

    def rewrite(self, runs: Sequence[Run]) -> None:
        for (content, index), group in groupby(runs, attrgetter("content", "index")):
            own = list(group)
            if any(run.cuts or run.shift for run in own):
                self._rewrite_instruction(content, index, own)
            else:
                for run in own:
                    run.style.font.kept.update(run.codes)

    def _rewrite_instruction(self, content: Content, index: int, runs: Sequence[Run]) -> None:
        instruction, style = content.instructions[index], runs[0].style
        line = _Line(style)
        for run in runs:
            done, shift = 0, run.shift / run.unit
            for cut in sorted(run.cuts, key=attrgetter("start")):
                line.show(
                    run.offset + shift + style.advance(run.codes[:done]),
                    run.codes[done : cut.start],
                )
                style.font.cut.update(run.codes[cut.start : cut.end])
                if cut.label:
                    line.go(run.offset + shift + style.advance(run.codes[: cut.start]))
                    line.insert(*self._label(run, cut))
                done, shift = max(done, cut.end), shift + cut.push / run.unit
            line.show(run.offset + shift + style.advance(run.codes[:done]), run.codes[done:])
        if _operator(content, index + 1) not in _PLACING:
            line.go(_advance(instruction.operands[-1], style))
        start = {"'": "T* ", '"': f"{style.word_space:f} Tw {style.char_space:f} Tc T* "}
        drawing = start.get(operator_of(instruction), "") + line.finish()
        content.replaced[index] = drawing.encode("latin-1")
        if not drawing:
            _forget_position(content, index)

    def _label(self, run: Run, cut: Cut) -> tuple[str, float]:
        """The instructions that draw a cut's label, and how far they move the pen."""
        style, resources = run.style, run.content.resources
        letters = self.lettering.letter(cut.label, style.font.name)
        width = self._width(style, cut.label) * _natural_unit(run)
        fit = max(0.05, min(1, cut.room / width)) if width else 1
        shrink = min(1, max(0.5, math.sqrt(fit / 0.7)))  # very narrow letters read worse than small
        size = style.size * style.font.em * shrink
        stretch = math.copysign(100 * fit / shrink, style.stretch)
        parts = [f"0 Tc 0 Tw {stretch:.3f} Tz"]
        if style.font.vertical:
            step = cut.room / run.unit * style.size / 1000 / max(1, len(cut.label))
            size, drawn, parts = min(size / shrink, step, key=abs), 0, ["0 Tc 0 Tw 100 Tz"]
        for each in letters:
            parts.append(each.choose(resources, size))
            if not style.font.vertical:
                parts.append(each.show())
                continue
            for code, wide in zip(each.codes, each.widths, strict=True):  # one below the other
                drawn += 1
                rise = -size * 0.85 - step * (drawn - 1)
                parts.append(f"{rise:.4f} Ts [{wide / 2:g} <{code.hex()}> {wide / 2:g}] TJ 0 Ts")
        parts.append(f"{self._font_key(run)} {style.size:f} Tf {style.stretch:f} Tz")
        parts.append(f"{style.char_space:f} Tc {style.word_space:f} Tw")
        return " ".join(parts), 0 if style.font.vertical else width * fit / run.unit

    def _font_key(self, run: Run) -> str:
        """A name for the run's own font, which may have come from outside its stream."""
        if run.style.key:
            return run.style.key
        font = run.style.font.obj
        if font is None:
            font = self.lettering.letter(" ", "")[0].font
        font = font if font.is_indirect else self._pdf.make_indirect(font)
        return add_resource(run.content.resources, "/Font", font)

    def save(self, content: Content) -> bool:
        if not (content.replaced or content.dirty or content.damaged):
            return False
        parts, done = [], 0
        for index in sorted(content.replaced):
            parts.append(pikepdf.unparse_content_stream(content.instructions[done:index]))
            parts.append(content.replaced[index])
            done = index + 1
        parts.append(pikepdf.unparse_content_stream(content.instructions[done:]))
        data = b"\n".join(filter(None, parts)) + b"\n"
        if is_stream(content.owner):
            content.owner.write(data)
        else:
            content.owner["/Contents"] = self._pdf.make_stream(data)
        if content.resources.keys():
            content.owner["/Resources"] = content.resources
        return True


class _Line:
    """One showing instruction, written again. Positions are in thousandths of the font size."""

    def __init__(self, style: Style) -> None:
        self._style = style
        self._pen = 0.0
        self._array: list[str] = []
        self._parts: list[str] = []

    def go(self, position: float) -> None:
        if abs(move := position - self._pen) > 0.001:
            self._array.append(f"{move if self._style.font.vertical else -move:.3f}")
        self._pen = position

    def show(self, position: float, codes: Sequence[int]) -> None:
        if codes:
            self.go(position)
            self._style.font.kept.update(codes)
            self._array.append(f"<{self._style.font.join(codes).hex()}>")
            self._pen += self._style.advance(codes)

    def insert(self, drawing: str, advance: float) -> None:
        self.finish()
        self._parts.append(drawing)
        self._pen += advance

    def finish(self) -> str:
        if self._array:
            self._parts.append(f"[{' '.join(self._array)}] TJ")
            self._array = []
        return " ".join(self._parts)


def _natural_unit(run: Run) -> float:
    """The run's unit if it were not stretched."""
    return run.unit if run.style.font.vertical else run.unit * 100 / (abs(run.style.stretch) or 100)


def _limit(run: Run) -> float:
    """How far along its line a run can be seen."""
    cos, sin = math.cos(math.radians(run.angle)), math.sin(math.radians(run.angle))
    return max(x * cos + y * sin for x in run.clip[::2] for y in run.clip[1::2]) - run.em / 5


def _advance(operand: Obj, style: Style) -> float:
    sign = 1 if style.font.vertical else -1
    return sum(
        style.advance(style.font.split(item)) if isinstance(item, bytes) else sign * item
        for item in shown(operand)
    )


def _operator(content: Content, index: int) -> str:
    inside = 0 <= index < len(content.instructions)
    return operator_of(content.instructions[index]) if inside else ""


def _forget_position(content: Content, index: int) -> None:
    """Where glyphs were placed one by one, their positions alone would spell the value."""
    before, after = _operator(content, index - 1), _operator(content, index + 1)
    if after == "T*" and _operator(content, index + 2) == "ET":
        after = "ET"
    if before == "Td" and after == "Td":
        first, second = (content.instructions[at].operands for at in (index - 1, index + 1))
        if len(first) == len(second) == 2:
            moves = [first[0] + second[0], first[1] + second[1]]
            merged = pikepdf.ContentStreamInstruction(moves, pikepdf.Operator("Td"))
            content.instructions[index + 1] = merged
            content.replaced[index - 1] = b""
    elif before in ("Td", "Tm") and after in ("Tm", "ET"):
        content.replaced[index - 1] = b""
