"""Following a content stream as a viewer does, to learn what text it shows and where."""

import math
import re
from collections.abc import Callable
from contextlib import suppress

import pikepdf

from exitgate.content.limits import MB, Where
from exitgate.content.pdf.access import (
    IDENTITY,
    Box,
    Matrix,
    Obj,
    get,
    is_stream,
    items,
    multiply,
    name,
    number,
    numbers,
    operator_of,
    read,
    shown,
    transform,
)
from exitgate.content.pdf.fonts import Font, Fonts
from exitgate.content.pdf.runs import Content, Picture, Run, Sheet, Style
from exitgate.errors import UnreadableContent

#: The drawing commands of one page, unpacked.
MAX_CONTENT_BYTES = 64 * MB
_MARGIN = 18  # points at the edge of a page that longer text stays out of
_RUN = 256  # glyphs at most, since each cut costs the length of its run
_A4 = (0, 0, 595, 842)
_COMMENT = re.compile(rb"\((?:[^\\()]++|\\.)*+\)|%([^\r\n]*)", re.S)
_INERT = frozenset(
    "w J j M d ri i m l v y h re S s n ET Tr Ts d0 d1 "  # noqa: SIM905
    "CS cs SC SCN sc scn G g RG rg K k sh MP BX EX".split()
)
_FILLS = "f", "F", "f*", "B", "B*", "b", "b*"


class Reader:
    def __init__(self, pdf: pikepdf.Pdf, where: Where) -> None:
        self.pdf = pdf
        self.where = where
        self.fonts = Fonts(where)
        #: The streams read so far. A form that is drawn many times is read the first time.
        self.seen: set[tuple[int, int]] = set()

    def page(self, page: Obj, place: str) -> Sheet:
        sheet = Sheet(place)
        left, bottom, right, top = transform(numbers(get(page, "/MediaBox"), _A4), IDENTITY)
        clip = left + _MARGIN, bottom + _MARGIN, right - _MARGIN, top - _MARGIN
        content = self.parse(page, items(get(page, "/Contents")), None, sheet)
        _Pen(self, sheet, content, IDENTITY, clip, Style(self.fonts.load(None))).follow()
        return sheet

    def form(self, form: Obj, resources: Obj, place: str, cue: str) -> Sheet:
        sheet = Sheet(place, cue)
        clip = transform(numbers(get(form, "/BBox"), _A4), IDENTITY)
        content = self.parse(form, [form], resources, sheet)
        _Pen(self, sheet, content, IDENTITY, clip, Style(self.fonts.load(None))).follow()
        return sheet

    def parse(self, owner: Obj, streams: list[Obj], inherited: Obj, sheet: Sheet) -> Content:
        streams = [stream for stream in streams if is_stream(stream)]
        self.seen.update(stream.objgen for stream in streams)
        self.pdf.get_warnings()  # forgets the earlier ones
        parts, size = [], 0
        for stream in streams:
            parts.append(_or_refuse(read, stream, self.where, place=sheet.place))
            if (size := size + len(parts[-1])) > MAX_CONTENT_BYTES:
                raise self.where.too_large(f"A page holds more than {MAX_CONTENT_BYTES // MB} MB")
        data = b"\n".join(parts)
        resources = get(owner, "/Resources")
        if not isinstance(resources, pikepdf.Dictionary):
            resources = pikepdf.Dictionary() if inherited is None else inherited
        # The last operator takes any operands that the stream left over.
        whole = pikepdf.Stream(self.pdf, data + b"\n.", Resources=resources)
        instructions = _or_refuse(pikepdf.parse_content_stream, whole, place=sheet.place)
        content = Content(owner, resources, sheet.place, instructions)
        whole.write(b"")
        content.damaged = bool(self.pdf.get_warnings())
        if content.instructions and operator_of(content.instructions[-1]) == ".":
            content.damaged |= bool(content.instructions.pop().operands)
        if b"%" in data:
            content.comments = [text.decode("latin-1") for text in _COMMENT.findall(data) if text]
        sheet.contents.append(content)
        return content


class _Pen:
    """The graphics state while one stream is followed."""

    def __init__(
        self,
        reader: Reader,
        sheet: Sheet,
        content: Content,
        matrix: Matrix,
        clip: Box,
        style: Style,
    ) -> None:
        self.reader, self.sheet, self.content = reader, sheet, content
        self.matrix, self.clip, self.style = matrix, clip, style
        self.leading = 0.0
        self.saved: list[tuple[Matrix, Box, Style, float]] = []
        self.line_matrix = IDENTITY
        self.x = self.y = 0.0  # how far the pen has moved since the line began
        self.index = 0
        self.spans = [-1]
        self.fonts: dict[str, tuple[Font, str]] = {}

    def follow(self) -> None:
        for self.index, instruction in enumerate(self.content.instructions):  # noqa: B020
            operator = operator_of(instruction)
            if step := _STEPS.get(operator):
                try:
                    step(self, instruction.operands)
                except IndexError, TypeError, ValueError, pikepdf.PdfError:
                    # Viewers skip or guess at these. What was not read here does not leave.
                    self.content.replaced[self.index] = b""
                    self.content.damaged = True
            elif operator == "c":
                self.content.curved = True
            elif operator in _FILLS:
                self.content.shapes.append((self.index, self.matrix))
            elif operator not in _INERT:
                self.content.notes.append(self.index)

    def save(self, _: Obj) -> None:
        self.saved.append((self.matrix, self.clip, self.style, self.leading))

    def restore(self, _: Obj) -> None:
        if self.saved:
            self.matrix, self.clip, self.style, self.leading = self.saved.pop()

    def concatenate(self, operands: Obj) -> None:
        self.matrix = multiply(_six(operands), self.matrix)

    def clip_to_path(self, _: Obj) -> None:
        last = self.content.instructions[self.index - 1]
        if operator_of(last) == "re":
            with suppress(ValueError):
                x, y, width, height = map(number, last.operands)
                self.clip = _meet(self.clip, transform((x, y, x + width, y + height), self.matrix))

    def set_line(self, matrix: Matrix) -> None:
        self.line_matrix = matrix
        self.x = self.y = 0

    def move(self, x: float, y: float) -> None:
        a, b, c, d, e, f = self.line_matrix
        self.set_line((a, b, c, d, e + x * a + y * c, f + x * b + y * d))

    def move_and_lead(self, operands: Obj) -> None:
        self.leading = -float(operands[-1])
        self.move(float(operands[-2]), -self.leading)

    def set_leading(self, operands: Obj) -> None:
        self.leading = float(operands[-1])

    def set(self, **changes: Obj) -> None:
        self.style = self.style._replace(**changes)

    def set_font(self, operands: Obj) -> None:
        if not (key := name(operands[-2])):
            raise TypeError
        if key not in self.fonts:
            font = self.reader.fonts.load(get(self.content.resources, "/Font", key))
            self.fonts[key] = font, operands[-2].unparse().decode("latin-1")
        self.style = Style(*self.fonts[key], float(operands[-1]), *self.style[3:])

    def set_state(self, operands: Obj) -> None:
        state = get(self.content.resources, "/ExtGState", name(operands[-1]))
        if chosen := items(get(state, "/Font")):
            self.set(font=self.reader.fonts.load(chosen[0]), key="", size=number(chosen[-1]))

    def begin_span(self, operands: Obj) -> None:
        properties = operands[-1] if operands else None
        if isinstance(properties, pikepdf.Dictionary) and properties.keys() != {"/MCID"}:
            self.content.notes.append(self.index)
        self.spans.append(self.spans[-1] if get(properties, "/ActualText") is None else self.index)

    def end_span(self, _: Obj) -> None:
        if len(self.spans) > 1:
            self.spans.pop()

    def draw(self, operands: Obj) -> None:
        resources = self.content.resources
        form = get(resources, "/XObject", name(operands[-1]))
        kind = name(get(form, "/Subtype")) if is_stream(form) else ""
        if kind == "/Image":
            self.content.pictures.append(Picture(self.index, self.matrix, form))
        elif kind == "/Form" and form.objgen not in self.reader.seen:
            matrix = multiply(numbers(get(form, "/Matrix"), IDENTITY), self.matrix)
            clip = _meet(self.clip, transform(numbers(get(form, "/BBox"), _A4), matrix))
            content = self.reader.parse(form, [form], resources, self.sheet)
            _Pen(
                self.reader, self.sheet, content, matrix, clip, self.style._replace(key="")
            ).follow()

    def next_line_and_show(self, operands: Obj) -> None:
        if operator_of(self.content.instructions[self.index]) == '"':
            self.set(word_space=float(operands[-3]), char_space=float(operands[-2]))
        self.move(0, -self.leading)
        self.show(operands)

    def show(self, operands: Obj) -> None:
        if len(operands) not in (1, 3):
            raise ValueError
        style, content = self.style, self.content
        font = style.font
        a, b, c, d, e, f = multiply(self.line_matrix, self.matrix)
        x, y = e + self.x * a + self.y * c, f + self.x * b + self.y * d
        if font.vertical:
            step, sign = -style.size / 1000, 1
            a, b, c, d = c, d, a, b
        else:
            step, sign = style.size * style.stretch / 100_000, -1
        unit = math.hypot(a, b) * abs(step) or 1e-9
        em = math.hypot(c, d) * abs(style.size) * font.em or 1e-6
        angle = 0 if b == 0 and a * step > 0 else _angle(a * step, b * step)
        if angle:
            cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
            x, y = x * cos + y * sin, y * cos - x * sin
        offset = 0.0
        for item in shown(operands[-1]):
            if not isinstance(item, bytes):
                offset += sign * item
                continue
            whole = font.split(item)
            for at in range(0, len(whole), _RUN):
                codes = whole[at : at + _RUN]
                text = "".join(map(font.texts.__getitem__, codes))
                end = offset + style.advance(codes)
                self.sheet.runs.append(
                    Run(
                        content, self.index, offset, style, codes, text, angle,
                        x + offset * unit, x + end * unit, y, em, unit, self.clip, self.spans[-1],
                    )
                )  # fmt: skip
                offset = end
        if font.vertical:
            self.y += offset * step
        else:
            self.x += offset * step


def _or_refuse(reading: Callable[..., Obj], *arguments: Obj, place: str) -> Obj:
    with suppress(TypeError, pikepdf.PikepdfError):
        return reading(*arguments)
    remedy = "The page's drawing commands cannot be read. Print it to a new PDF."
    raise UnreadableContent("corrupt_file", remedy, place=place)


def _six(operands: Obj) -> Matrix:
    return tuple([float(operands[index]) for index in range(-6, 0)])


def _meet(first: Box, second: Box) -> Box:
    low = map(max, first[:2], second[:2], strict=True)
    return *low, *map(min, first[2:], second[2:], strict=True)


def _angle(x: float, y: float) -> int:
    """In degrees. The text laid over a scan is a little askew, and differently on each line."""
    angle = round(math.degrees(math.atan2(y, x)))
    square = round(angle / 90) * 90
    return (square if abs(angle - square) <= 3 else angle) % 360


_STEPS: dict[str, Callable[[_Pen, Obj], None]] = {
    "q": _Pen.save,
    "Q": _Pen.restore,
    "cm": _Pen.concatenate,
    "W": _Pen.clip_to_path,
    "W*": _Pen.clip_to_path,
    "gs": _Pen.set_state,
    "Do": _Pen.draw,
    "INLINE IMAGE": lambda pen, _: pen.content.pictures.append(Picture(pen.index, pen.matrix)),
    "BMC": _Pen.begin_span,
    "BDC": _Pen.begin_span,
    "EMC": _Pen.end_span,
    "BT": lambda pen, _: pen.set_line(IDENTITY),
    "Tm": lambda pen, operands: pen.set_line(_six(operands)),
    "Td": lambda pen, operands: pen.move(float(operands[-2]), float(operands[-1])),
    "TD": _Pen.move_and_lead,
    "T*": lambda pen, _: pen.move(0, -pen.leading),
    "TL": _Pen.set_leading,
    "Tf": _Pen.set_font,
    "Tc": lambda pen, operands: pen.set(char_space=float(operands[-1])),
    "Tw": lambda pen, operands: pen.set(word_space=float(operands[-1])),
    "Tz": lambda pen, operands: pen.set(stretch=float(operands[-1])),
    "Tj": _Pen.show,
    "TJ": _Pen.show,
    "'": _Pen.next_line_and_show,
    '"': _Pen.next_line_and_show,
}
