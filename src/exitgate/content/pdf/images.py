"""Pictures in a PDF: painted over where OCR finds a value, and withheld if they cannot be read."""

import hashlib
import io
import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise

import pikepdf
from pikepdf import Name
from PIL import Image

from exitgate.content.editor import Editor
from exitgate.content.pdf.access import (
    IDENTITY,
    Obj,
    add_resource,
    get,
    is_stream,
    items,
    name,
    number,
)
from exitgate.content.pdf.runs import Content, Picture
from exitgate.content.picture import containers, pixels
from exitgate.content.picture.metadata import Metadata

#: What says how the old samples were to be read.
_OF_THE_SAMPLES = "/Decode", "/DecodeParms", "/SMaskInData", "/Alternates", "/Matte"


class Images:
    def __init__(self, pdf: pikepdf.Pdf, editor: Editor, clean: set[bytes]) -> None:
        self._pdf = pdf
        self._editor = editor
        self._clean = clean  # digests of pictures in which OCR found nothing to change
        self._checked: set[tuple[int, int]] = set()
        self.changed = False

    def rewrite(self, stream: Obj, place: str) -> None:
        """Any picture: one that no page draws, or a mask, has not been looked at yet."""
        if stream.objgen not in self._checked and not self._editor.passes("picture"):
            self._rewrite_stack([Picture(0, IDENTITY, stream)], [stream], None, place)
        self.changed |= self._rewrite_metadata(stream, place)

    def rewrite_drawn(self, content: Content) -> None:
        if self._editor.passes("picture"):
            return
        for stack in _stacks(content.pictures):
            if any(
                each.stream is None or each.stream.objgen not in self._checked for each in stack
            ):
                sources = [
                    content.instructions[each.at].iimage if each.stream is None else each.stream
                    for each in stack
                ]
                self._rewrite_stack(stack, sources, content, content.place)

    def _rewrite_stack(
        self, stack: Sequence[Picture], sources: Sequence[Obj], content: Content | None, place: str
    ) -> None:
        self._checked.update(each.stream.objgen for each in stack if each.stream is not None)
        objects = [source if is_stream(source) else source.obj for source in sources]
        new = self._new_strips(sources, [_size(obj) for obj in objects], place)
        for picture, obj, strip in zip(stack, objects, new, strict=False):
            if strip is None:
                continue
            stream = picture.stream
            if stream is None and content:
                stencil = get(obj, "/ImageMask") is True
                stream = self._pdf.make_stream(b"", Subtype=Name.Image, ImageMask=stencil)
                key = add_resource(content.resources, "/XObject", stream)
                content.replaced[picture.at] = f"{key} Do".encode()
            _store(stream, strip)
            self.changed = True

    def _new_strips(
        self, sources: Sequence[Obj], sizes: Sequence[tuple[int, int]], place: str
    ) -> list[Image.Image | None]:
        """What to put in the place of each strip of one picture, if anything."""
        tops = [0, *accumulate(height for _, height in sizes)]
        size = max(width for width, _ in sizes), tops[-1]
        if 0 < min(size) < pixels.MIN_SIDE:
            return []
        whole = None
        if pixels.readable(size):
            with suppress(Exception):  # each codec fails in its own way
                whole = _joined([_decode(source) for source in sources], size, tops)
        if whole is None:
            self._editor.withheld("picture", place)
            for stream in filter(is_stream, sources):
                for key in stream.keys() & {"/SMask", "/Mask"}:
                    del stream[key]
            placeholder = pixels.placeholder(size)
            return list(
                _cut_up(placeholder, [top * placeholder.height / (size[1] or 1) for top in tops])
            )
        described = repr((whole.size, whole.getpalette())).encode()
        digest = hashlib.sha256(described + whole.tobytes()).digest()
        if digest in self._clean or not (painted := pixels.paint_over(whole, self._editor, place)):
            self._clean.add(digest)
            return []
        painted = painted.convert("L") if whole.mode in ("1", "L") else painted
        if len(sources) == 1:
            return [painted]
        pairs = zip(_cut_up(painted, tops), _cut_up(whole.convert(painted.mode), tops), strict=True)
        return [None if new == old else new for new, old in pairs]

    def _rewrite_metadata(self, stream: Obj, place: str) -> bool:
        filters = [name(each) for each in items(get(stream, "/Filter"))]
        if filters[-1:] != ["/DCTDecode"]:
            return False
        data = stream.read_raw_bytes()
        if len(filters) > 1:
            outer = pikepdf.Array([Name(each) for each in filters[:-1]])
            data = self._pdf.make_stream(data, Filter=outer).read_bytes(
                pikepdf.StreamDecodeLevel.specialized
            )
        metadata = Metadata(self._editor, place)
        try:
            new = containers.jpeg(data, metadata)
        except ValueError:
            new = metadata.opaque(data)
        if new != data:
            settings = [None, *items(get(stream, "/DecodeParms"))][-1]
            stream.write(new, filter=Name.DCTDecode, decode_parms=settings)
        return bool(new != data)


def _stacks(pictures: Sequence[Picture]) -> Iterator[list[Picture]]:
    """Printer drivers cut a picture into strips, and through its writing. Each is from the top."""
    stack: list[Picture] = []
    for picture in pictures:
        if stack and _is_under(stack[0], picture):
            stack.insert(0, picture)
        elif stack and _is_under(picture, stack[-1]):
            stack.append(picture)
        else:
            yield from [stack] if stack else ()
            stack = [picture]
    yield from [stack] if stack else ()


def _is_under(lower: Picture, upper: Picture) -> bool:
    a, b, c, d, x, y = lower.matrix
    touching = math.dist((x + c, y + d), upper.matrix[4:]) < 0.5
    return touching and math.dist((a, b), upper.matrix[:2]) < 0.5


def _size(obj: Obj) -> tuple[int, int]:
    return max(0, int(number(get(obj, "/Width")))), max(0, int(number(get(obj, "/Height"))))


def _decode(source: Obj) -> Image.Image:
    picture = pikepdf.PdfImage(source) if is_stream(source) else source
    image: Image.Image = picture.as_pil_image(apply_mask=False)  # a mask is a picture of its own
    image.load()
    return image


def _joined(strips: list[Image.Image], size: tuple[int, int], tops: list[int]) -> Image.Image:
    if len(strips) == 1:
        return strips[0]
    whole = Image.new("RGB", size)
    for strip, (top, bottom) in zip(strips, pairwise(tops), strict=True):
        whole.paste(strip.resize((size[0], bottom - top)), (0, top))
    return whole


def _cut_up(image: Image.Image, tops: Sequence[float]) -> Iterator[Image.Image]:
    for top, bottom in pairwise(map(int, tops)):
        yield image.crop((0, top, image.width, max(bottom, top + 1)))


def _store(stream: Obj, image: Image.Image) -> None:
    lossy = any(
        name(each) in ("/DCTDecode", "/JPXDecode") for each in items(get(stream, "/Filter"))
    )
    grey = image.mode == "L" or name(get(stream, "/ColorSpace")) == "/DeviceGray"
    for key in (
        *_OF_THE_SAMPLES,
        *(["/Mask"] if isinstance(get(stream, "/Mask"), pikepdf.Array) else ()),
    ):
        if key in stream:
            del stream[key]
    if get(stream, "/ImageMask") is True:
        image = image.convert("1", dither=Image.Dither.NONE)
    else:
        image = image.convert("L" if grey else "RGB")
        stream["/ColorSpace"] = Name.DeviceGray if grey else Name.DeviceRGB
    stream["/Width"], stream["/Height"] = image.size
    stream["/BitsPerComponent"] = 1 if image.mode == "1" else 8
    if lossy and image.mode != "1":
        image.info = {}
        image.save(out := io.BytesIO(), "JPEG", quality=92)
        stream.write(out.getvalue(), filter=Name.DCTDecode)
    else:
        stream.write(zlib.compress(image.tobytes()), filter=Name.FlateDecode)
