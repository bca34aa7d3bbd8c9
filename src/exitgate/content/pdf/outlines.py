"""Text that was turned into outlines: no longer glyphs, only small filled shapes in a row.

The shapes are drawn into a picture for OCR, and those under a value are taken out. Without OCR
all of them are. Dots in a chart or a row of icons are too much alike to pass for writing.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from PIL import Image, ImageChops, ImageDraw

from exitgate.content.editor import Editor
from exitgate.content.pdf.access import Box, Matrix, operator_of
from exitgate.content.pdf.lettering import Lettering
from exitgate.content.pdf.runs import Content
from exitgate.content.picture import pixels

Point = tuple[float, float]

_PATH = frozenset({"m", "l", "c", "v", "y", "h", "re"})
_MAX_LETTER = 100  # points
_MIN_KINDS = 4  # of contour, in a row that counts as writing
_LETTER_PIXELS = 24


class _Contour(NamedTuple):
    first: int  # its instructions
    last: int
    points: list[Point]
    box: Box
    kind: str  # its operators, which letters differ in and dots do not


def rewrite_outlines(
    content: Content, editor: Editor, lettering: Lettering, clean: set[bytes]
) -> None:
    if editor.passes("picture") or not content.curved:
        return
    contours = [
        contour
        for index, matrix in content.shapes
        for contour in _contours(content, index, matrix)
        if 0 < max(_size(contour.box)) < _MAX_LETTER
    ]
    fills = dict(content.shapes)
    for row in _rows(contours):
        if len({contour.kind for contour in row if "c" in contour.kind}) < _MIN_KINDS:
            continue
        for box, label in _boxes(row, editor, content.place, clean):
            inside = [each for each in row if box[0] <= (each.box[0] + each.box[2]) / 2 <= box[2]]
            for contour in inside:
                content.replaced.update(dict.fromkeys(range(contour.first, contour.last + 1), b""))
            if inside and label:
                fill = next(
                    at for at in range(inside[0].last, len(content.instructions)) if at in fills
                )
                drawn = content.replaced.get(fill, content.instructions[fill].operator.unparse())
                drawing = _label(content, lettering, label, _bounds(inside), fills[fill])
                content.replaced[fill] = drawn + drawing.encode()


def _contours(content: Content, fill: int, matrix: Matrix) -> Iterator[_Contour]:
    first = fill
    while first and operator_of(content.instructions[first - 1]) in _PATH:
        first -= 1
    a, b, c, d, e, f = matrix
    points: list[Point] = []
    kind = ""
    for index in range(first, fill + 1):
        instruction = content.instructions[index]
        operator = operator_of(instruction)
        if points and (index == fill or operator in ("m", "re")):
            xs, ys = zip(*points, strict=True)
            yield _Contour(first, index - 1, points, (min(xs), min(ys), max(xs), max(ys)), kind)
            first, points, kind = index, [], ""
        operands = instruction.operands
        with suppress(TypeError, ValueError):
            values = [float(operands[at]) for at in range(len(operands))]
            if operator == "re":
                x, y, width, height = values
                values = [x, y, x + width, y, x + width, y + height, x, y + height]
            pairs = zip(values[::2], values[1::2], strict=True)
            new = [(x * a + y * c + e, x * b + y * d + f) for x, y in pairs]
            points += _curve(points[-1], *new) if operator == "c" and points else new
            kind += operator


def _curve(*control: Point) -> list[Point]:
    weights = [
        ((1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3) for t in (1 / 3, 2 / 3, 1)
    ]
    return [
        (
            sum(w * x for w, (x, _) in zip(row, control, strict=True)),
            sum(w * y for w, (_, y) in zip(row, control, strict=True)),
        )
        for row in weights
    ]


def _rows(contours: Sequence[_Contour]) -> Iterator[list[_Contour]]:
    """Contours that were drawn one after another, side by side."""
    row: list[_Contour] = []
    low = high = 0.0
    for contour in contours:
        left, bottom, right, top = contour.box
        reach = max(high - low, top - bottom)
        if row and not (
            bottom < high + reach / 4
            and top > low - reach / 4
            and row[-1].box[0] - 3 * reach < right
            and left < row[-1].box[2] + 3 * reach
            and max(high, top) - min(low, bottom) < _MAX_LETTER
        ):
            yield row
            row = []
        low, high = (min(low, bottom), max(high, top)) if row else (bottom, top)
        row.append(contour)
    yield row


def _boxes(
    row: Sequence[_Contour], editor: Editor, place: str, clean: set[bytes]
) -> list[tuple[Box, str]]:
    """The parts of a row that have to go."""
    left, _, _, top = box = _bounds(row)
    width, height = _size(box)
    scale, margin = 2 * _LETTER_PIXELS / max(height, 0.01), 2 * _LETTER_PIXELS
    size = round(width * scale) + 2 * margin, round(height * scale) + 2 * margin
    if not pixels.readable(size):
        editor.withheld("picture", place)
        return [(box, "withheld")]
    picture = Image.new("1", size, 1)
    for contour in row:  # drawn at twice the size, each inverting what is under it: holes stay open
        points = [
            ((x - left) * scale + margin, (top - y) * scale + margin) for x, y in contour.points
        ]
        xs, ys = zip(*points, strict=True)
        area = int(min(xs)), int(min(ys)), int(max(xs)) + 2, int(max(ys)) + 2
        shape = Image.new("1", (area[2] - area[0], area[3] - area[1]))
        ImageDraw.Draw(shape).polygon(
            [(x - area[0], y - area[1]) for x, y in points * 2][: max(2, len(points))], 1
        )
        picture.paste(ImageChops.logical_xor(picture.crop(area), shape), area)
    digest = hashlib.sha256(picture.tobytes()).digest()
    if digest in clean:  # a logo on every page
        return []
    boxes: list[tuple[Box, str]] = []
    for corners, label in pixels.find_boxes(picture.convert("RGB").reduce(2), editor, place):
        ends = [left + (2 * x - margin) / scale for x, _ in corners]
        boxes.append(((min(ends), box[1], max(ends), top), label or "withheld"))
    if not boxes:
        clean.add(digest)
    return boxes


def _label(content: Content, lettering: Lettering, label: str, box: Box, matrix: Matrix) -> str:
    a, b, c, d, e, f = matrix
    if not (area := a * d - b * c):
        return ""
    back = d / area, -b / area, -c / area, a / area, (c * f - d * e) / area, (b * e - a * f) / area
    letters = lettering.letter(label, "")
    width, height = _size(box)
    size = min(height * 1.2, width * 1000 / sum(sum(each.widths) for each in letters))
    shown = (f"{each.choose(content.resources, size)} {each.show()}" for each in letters)
    placed = (
        f"{' '.join(f'{value:f}' for value in back)} cm BT {box[0]:f} {box[1] + height / 8:f} Td"
    )
    return f" q {placed} 0 Tc 0 Tw 100 Tz 0 Tr {' '.join(shown)} ET Q"


def _bounds(contours: Sequence[_Contour]) -> Box:
    lefts, bottoms, rights, tops = zip(*(contour.box for contour in contours), strict=True)
    return min(lefts), min(bottoms), max(rights), max(tops)


def _size(box: Box) -> Point:
    return box[2] - box[0], box[3] - box[1]
