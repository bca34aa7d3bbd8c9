"""The kinds of metadata block that picture formats share. An empty result drops the block."""

import re
import struct
from collections.abc import MutableMapping
from typing import Any

from PIL import ExifTags, Image

from exitgate.content.editor import Editor, Opaque, Spot, apply, rewrite_text
from exitgate.content.picture.xmp import rewrite_xmp

_JPEG_START = b"\xff\xd8\xff"
_NARROW = re.compile(rb"(?:[ -~]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}){6,}")
_WIDE = re.compile(rb"(?:[ -~]\0){5,}[ -~]?")
_DATE = re.compile(r"\d{4}:\d\d:\d\d[ \d:]*")
_Tag = ExifTags.Base
_WINDOWS_TAGS = range(_Tag.XPTitle, _Tag.XPSubject + 1)
_CUES = {_Tag.Artist: "author", _Tag.XPAuthor: "author", _Tag.CameraOwnerName: "owner name"}


class Metadata:
    def __init__(self, editor: Editor, place: str) -> None:
        self.editor = editor
        self.place = f"{place} metadata"

    def text(self, text: str, cue: str = "") -> str:
        return rewrite_text(text, self.editor, Spot(self.place, cue))

    def comment(self, block: bytes) -> bytes:
        if b"\0" in block.rstrip(b"\0"):
            return self.binary(block)
        text = self.text(decode(block), "comment")
        return block if text == decode(block) else text.encode()

    def xmp(self, block: bytes) -> bytes:
        return rewrite_xmp(block, self.editor, self.place) or self.opaque(block)

    def strings_change(self, block: bytes) -> bool:
        """Whether the editor would change any text that shows among these bytes."""
        texts = [found.decode("utf-8", "replace") for found in _NARROW.findall(block)]
        texts += [found.replace(b"\0", b"").decode() for found in _WIDE.findall(block)]
        return bool(texts and self.editor.edit(texts, [Spot(self.place)] * len(texts)))

    def binary(self, block: bytes) -> bytes:
        """A block whose text shows but cannot be edited in place: IPTC, a colour profile."""
        if _JPEG_START + b"\xe0" in block or _JPEG_START + b"\xdb" in block:
            return self.opaque(block, "thumbnail")
        return self._drop("object") if self.strings_change(block) else block

    def opaque(self, block: bytes, what: Opaque = "object") -> bytes:
        if not block.strip(b"\0\xff \r\n"):
            return block  # padding
        if self.editor.passes(what) and not self.strings_change(block):
            return block
        return self._drop(what)

    def exif(self, block: bytes) -> bytes:
        """EXIF, from its TIFF header on. Written anew, it has no thumbnail."""
        exif = Image.Exif()
        try:
            exif.load(block)
            changed = self.tags(exif) | self.tags(exif.get_ifd(ExifTags.IFD.Exif))
            changed |= self.drop_location(exif)
            if not changed and self.binary(block):
                return block
            exif.get_ifd(ExifTags.IFD.Exif).pop(_Tag.MakerNote, None)  # its offsets go stale
            return exif.tobytes().removeprefix(b"Exif\0\0")
        except SyntaxError, ValueError, TypeError, OSError, struct.error:
            return self.opaque(block)

    def drop_location(self, exif: Image.Exif) -> bool:
        """Where a photo was taken is an address that no detector reads."""
        location = exif.get_ifd(ExifTags.IFD.GPSInfo)
        if ExifTags.GPS.GPSLatitude not in location or self.editor.passes("picture"):
            return self.tags(location)
        location.clear()
        self._drop("object")
        return True

    def tags(self, tags: MutableMapping[int, Any]) -> bool:
        """Edit the TIFF or EXIF tags that hold text; whether any changed."""
        changed = False
        texts: dict[int, str] = {}
        for tag, value in list(tags.items()):
            if (text := _tag_text(tag, value)) is not None:
                if not _DATE.fullmatch(text):
                    texts[tag] = text
            elif isinstance(value, bytes) and len(value) > 8:
                block = self.xmp(value) if tag == _Tag.XMLPacket else self.binary(value)
                changed |= block != value
                tags[tag] = block
                if not block:
                    del tags[tag]
        order = list(texts)
        spots = [Spot(self.place, _CUES.get(tag, "")) for tag in order]  # type: ignore[call-overload]
        for index, edits in self.editor.edit(list(texts.values()), spots).items():
            tag = order[index]
            tags[tag] = _tag_value(tag, apply(texts[tag], edits))
            changed = True
        return changed

    def _drop(self, what: Opaque) -> bytes:
        self.editor.withheld(what, self.place)
        return b""


def decode(text: bytes) -> str:
    """These fields are Latin-1 by their standards and UTF-8 by custom."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")


def _tag_text(tag: int, value: object) -> str | None:
    if isinstance(value, str):
        return decode(value.encode("latin-1", "replace"))
    if tag in _WINDOWS_TAGS and isinstance(value, bytes | tuple):
        return bytes(value).decode("utf-16-le", "replace").rstrip("\0")
    if tag == _Tag.UserComment and isinstance(value, bytes):
        code, text = value[:8], value[8:]
        if code != b"UNICODE\0":
            return decode(text).rstrip("\0")
        big_endian = text[::2].count(0) > text[1::2].count(0)
        return text.decode("utf-16-be" if big_endian else "utf-16-le", "replace").rstrip("\0")
    return None


def _tag_value(tag: int, text: str) -> bytes:
    if tag in _WINDOWS_TAGS:
        return f"{text}\0".encode("utf-16-le")
    if tag == _Tag.UserComment:
        return (b"ASCII\0\0\0" if text.isascii() else bytes(8)) + text.encode()
    return text.encode()
