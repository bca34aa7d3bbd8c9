"""Painting over what OCR finds in a picture, and over what it sees but cannot read."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from PIL import Image, ImageDraw, ImageFont

from exitgate.content.editor import Editor, Spot

if TYPE_CHECKING:
    from exitgate.content.picture.ocr import Line, Point

#: A picture with more pixels than this, in all its frames, is withheld unread.
MAX_PIXELS = 150_000_000
#: Nothing legible fits in a picture thinner than this.
MIN_SIDE = 5
_MAX_PLACEHOLDER_SIDE = 2000
#: Stands for writing that OCR could not read, so that no value is matched across it.
UNREAD = "\ufffd"
_WORD = re.compile(
    rf"(?:\S|(?<=[\d)]) (?=\d|{UNREAD}\d)|(?<=\d{UNREAD}) (?=\d)|(?<={UNREAD}) (?={UNREAD}))+"
)


@functools.cache
def has_ocr() -> bool:
    try:
        from exitgate.content.picture import ocr
    except ImportError:  # also OpenCV without the system library that it needs
        return False
    return all(map(ocr.model_paths, ("det", "rec")))


def readable(size: tuple[int, int], frames: int = 1) -> bool:
    return has_ocr() and size[0] * size[1] * frames <= MAX_PIXELS


def placeholder(size: tuple[int, int]) -> Image.Image:
    scale = min(1.0, _MAX_PLACEHOLDER_SIDE / max(*size, 1))
    width, height = (max(1, round(side * scale)) for side in size)
    image = Image.new("RGB", (width, height), (224, 224, 224))
    font = ImageFont.load_default(max(6, min(width / 7, height / 2)))
    ImageDraw.Draw(image).text((width / 2, height / 2), "withheld", (90, 90, 90), font, "mm")
    return image


def paint_over(image: Image.Image, editor: Editor, place: str) -> Image.Image | None:
    """A copy of the picture with its values painted over; None if there is nothing to change."""
    if min(image.size) < MIN_SIDE:
        return None
    image = _eight_bit(image)
    boxes = [box for view in _views(image) for box in find_boxes(view, editor, place)]
    if not boxes:
        return None
    painted = image.convert("RGBA" if image.has_transparency_data else "RGB")
    for corners, label in boxes:
        _paint(painted, corners, label)
    return painted


def find_boxes(view: Image.Image, editor: Editor, place: str) -> list[tuple[list[Point], str]]:
    """The corners of each area to paint over, and its token; no token where OCR gave up."""
    from exitgate.content.picture import ocr

    # One sign on its own, such as a bullet or an icon, cannot hold a value.
    lines = [line for line in ocr.read(view) if line.text.strip(UNREAD + " ") or line.is_long]
    boxes = [(line.corners(start, end), "") for line in lines for start, end in _unread(line.text)]
    if boxes:
        editor.withheld("picture", place)
    blocks = ocr.blocks(lines)
    texts = [" ".join(line.text for line in block) for block in blocks]
    for index, edits in editor.edit(texts, [Spot(place)] * len(texts)).items():
        for start, end, label in edits:
            for number, corners in enumerate(_corners(blocks[index], start, end)):
                boxes.append((corners, "" if number else label))
    return boxes


def _unread(text: str) -> Iterator[tuple[int, int]]:
    """Whole words and numbers: with one character unread, no detector knows the rest as a value."""
    for word in _WORD.finditer(text):
        if UNREAD in word[0]:
            yield word.span()


def _corners(block: Sequence[Line], start: int, end: int) -> Iterator[list[Point]]:
    """The part of each line that a span of the block's text covers."""
    for line in block:
        if start < len(line.text) and end > 0:
            yield line.corners(max(start, 0), min(end, len(line.text)))
        start, end = start - len(line.text) - 1, end - len(line.text) - 1


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow clips deeper greys to white when it converts them, which would hide the text."""
    if image.mode[0] not in "IF":
        return image
    deep = image.convert("F")
    low, high = deep.getextrema()
    scale = 255 / ((high - low) or 1)  # type: ignore[operator]
    return deep.point(lambda value: (value - low) * scale).convert("L")


def _views(image: Image.Image) -> Iterator[Image.Image]:
    """What can be seen in it: the colours, which stay under transparency, and the alpha."""
    if not image.has_transparency_data:
        yield image.convert("RGB")
        return
    layers = image.convert("RGBA")
    yield layers.convert("RGB")
    yield layers.getchannel("A").convert("RGB")


def _paint(image: Image.Image, corners: list[Point], label: str) -> None:
    ImageDraw.Draw(image).polygon(corners, fill="black")
    if not label:
        return
    (left, top), (right, top_right) = corners[:2]
    width, height = math.dist(corners[0], corners[1]), math.dist(corners[0], corners[3])
    font = ImageFont.load_default(max(4, min(height * 0.6, width * 1.5 / len(label))))
    mask = Image.new("L", (math.ceil(width) + 1, math.ceil(height) + 1))
    ImageDraw.Draw(mask).text((width / 2, height / 2), label, 255, font, "mm")
    angle = math.degrees(math.atan2(top - top_right, right - left))
    mask = mask.rotate(angle, Image.Resampling.BICUBIC, expand=True)
    x, y = (sum(corner[axis] for corner in corners) / 4 for axis in (0, 1))
    image.paste("white", (round(x - mask.width / 2), round(y - mask.height / 2)), mask)
