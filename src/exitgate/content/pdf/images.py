"""Pictures in a PDF: painted over where OCR finds a value, and withheld if they cannot be read."""

from __future__ import annotations

import hashlib
import io
import zlib
from contextlib import suppress

import pikepdf
from pikepdf import Name
from PIL import Image

from exitgate.content.editor import Editor
from exitgate.content.pdf.access import Obj, add_resource, get, items, name, number
from exitgate.content.pdf.reader import Content
from exitgate.content.picture import containers, pixels
from exitgate.content.picture.metadata import Metadata

#: What says how the old samples were to be read.
_OF_THE_SAMPLES = "/Decode", "/DecodeParms", "/SMaskInData", "/Alternates", "/Matte"


class Images:
    def __init__(self, pdf: pikepdf.Pdf, editor: Editor, clean: set[bytes]) -> None:
        self._pdf = pdf
        self._editor = editor
        self._clean = clean  # digests of pictures in which OCR found nothing to change

    def rewrite(self, stream: Obj, place: str) -> bool:
        if (new := self._checked(stream, None, place)) is not None:
            _store(stream, new)
            return True
        return self._rewrite_metadata(stream, place)

    def rewrite_inline(self, content: Content) -> None:
        for index in content.pictures:
            inline = content.instructions[index].iimage
            if (new := self._checked(inline.obj, inline, content.place)) is not None:
                stream = self._pdf.make_stream(b"", Subtype=Name.Image)
                stream["/ImageMask"] = get(inline.obj, "/ImageMask") is True
                _store(stream, new)
                key = add_resource(content.resources, "/XObject", stream)
                content.replaced[index] = f"{key} Do".encode()

    def _checked(self, obj: Obj, inline: Obj, place: str) -> Image.Image | None:
        """What to put in the picture's place, if anything."""
        size = int(number(get(obj, "/Width"))), int(number(get(obj, "/Height")))
        if self._editor.passes("picture") or 0 < min(size) < pixels.MIN_SIDE:
            return None
        image = None
        if pixels.readable(size):
            with suppress(Exception):  # each codec fails in its own way
                image = _decode(pikepdf.PdfImage(obj) if inline is None else inline)
        if image is None:
            self._editor.withheld("picture", place)
            for key in "/SMask", "/Mask":
                if key in obj:
                    del obj[key]
            return pixels.placeholder(size)
        digest = hashlib.sha256(
            repr((size, image.getpalette())).encode() + image.tobytes()
        ).digest()
        if digest in self._clean:
            return None
        painted = pixels.paint_over(image, self._editor, place)
        if painted is None:
            self._clean.add(digest)
        return painted.convert("L") if painted and image.mode in ("1", "L") else painted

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
        new = containers.jpeg(data, Metadata(self._editor, place))
        if new != data:
            settings = [None, *items(get(stream, "/DecodeParms"))][-1]
            stream.write(new, filter=Name.DCTDecode, decode_parms=settings)
        return bool(new != data)


def _decode(picture: Obj) -> Image.Image:
    image: Image.Image = picture.as_pil_image(apply_mask=False)  # a mask is a picture of its own
    image.load()
    return image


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
