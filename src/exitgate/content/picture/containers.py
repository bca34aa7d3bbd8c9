"""Metadata edited block by block inside a picture file, so that the pixels keep their bytes.

One rule for each format: a block is known structure, or known metadata, or opaque.
"""

import re
import struct
import zlib
from collections.abc import Callable

from PIL import ExifTags, Image, ImageSequence

from exitgate.content.picture.metadata import Metadata, decode

ORIENTATION = ExifTags.Base.Orientation
_MAX_TEXT = 16 << 20  # one inflated PNG text chunk

_PNG_STRUCTURE = frozenset(
    b"IHDR PLTE IDAT IEND tRNS cHRM gAMA sBIT sRGB cICP mDCV cLLI bKGD hIST pHYs tIME acTL fcTL"
    b" fdAT oFFs iDOT vpAg orNT caNv".split()
)
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")
_JPEG_EXIF = b"Exif\0\0"
_JPEG_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_JPEG_READABLE = (b"JFIF\0", b"ICC_PROFILE\0", b"Photoshop 3.0\0", b"Adobe", b"Ducky", b"AROT")
_JPEG_MAX_SEGMENT = 0xFFFF - 2
_WEBP_STRUCTURE = (b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF")


def png(data: bytes, metadata: Metadata) -> bytes:
    parts, at, kind = [data[:8]], 8, b""
    while kind != b"IEND" and at + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        chunk, at = data[at : at + length + 12], at + length + 12
        if kind in _PNG_STRUCTURE:
            parts.append(chunk)
            continue
        new = _png_chunk(kind, chunk[8:-4], metadata)
        if new == chunk[4:-4]:
            parts.append(chunk)
        elif new[4:]:
            parts += struct.pack(">I", len(new) - 4), new, struct.pack(">I", zlib.crc32(new))
    return b"".join(parts) + metadata.opaque(data[at:])


def _png_chunk(kind: bytes, body: bytes, metadata: Metadata) -> bytes:
    """The chunk's type and body, edited."""
    if kind == b"eXIf":
        return kind + metadata.exif(body)
    if kind not in (b"tEXt", b"zTXt", b"iTXt", b"iCCP"):
        return kind + metadata.opaque(body)
    key, _, value = body.partition(b"\0")
    labels, packed = b"", kind != b"tEXt"
    if kind == b"iTXt":
        packed, (language, _, rest) = value[:1] == b"\1", value[2:].partition(b"\0")
        translated, _, value = rest.partition(b"\0")
        labels = language + b"\0" + translated
    elif packed:
        value = value[1:]
    if packed:
        inflater = zlib.decompressobj()
        value = inflater.decompress(value, _MAX_TEXT)
        if not inflater.eof:
            return kind + metadata.opaque(body)
    if not metadata.binary(key + b"\0" + labels):
        return kind
    if kind == b"iCCP":
        return kind + body if metadata.binary(value) else kind
    if key.startswith(b"Raw profile type"):  # EXIF or IPTC, in hexadecimal
        return kind + metadata.opaque(body)
    if key == b"XML:com.adobe.xmp":
        new = metadata.xmp(value)
    else:
        text = metadata.text(decode(value), decode(key))
        new = value if text == decode(value) else text.encode()
    return kind + body if new == value else b"iTXt" + key + bytes(5) + new


def jpeg(data: bytes, metadata: Metadata) -> bytes:
    parts, done, at, in_pixels = [], 0, 2, False
    while (found := _JPEG_MARKER.search(data, at)) and found[0] != b"\xff\xd9":
        start, marker = found.start(), found[0]
        if not in_pixels and data[at:start] != metadata.opaque(data[at:start]):
            parts.append(data[done:at])  # decoders skip what lies between segments
            done = start
        in_pixels = marker == b"\xff\xda"
        at = start + 2 + max(2, int.from_bytes(data[start + 2 : start + 4]))
        if at > len(data):
            raise ValueError("a segment runs past the end")
        if marker[1] < 0xE0:
            continue
        body = data[start + 4 : at]
        new = _jpeg_segment(marker, body, metadata)[:_JPEG_MAX_SEGMENT]
        if new != body:
            parts.append(data[done:start])
            parts.append(marker + struct.pack(">H", len(new) + 2) + new if new else b"")
            done = at
    if b"\xff\xda" not in data[:at]:
        raise ValueError("the end comes before any pixels")
    # Phones put depth maps, second pictures and video after the end.
    end = found.end() if found else len(data)
    return b"".join(parts) + data[done:end] + metadata.opaque(data[end:])


def _jpeg_segment(marker: bytes, body: bytes, metadata: Metadata) -> bytes:
    if marker == b"\xff\xfe":
        return metadata.comment(body)
    for prefix, rewrite in (_JPEG_EXIF, metadata.exif), (_JPEG_XMP, metadata.xmp):
        if body.startswith(prefix):
            new = rewrite(body[len(prefix) :])
            return new and prefix + new
    if body.startswith(b"JFIF\0") and any(body[12:14]):
        return metadata.opaque(body, "thumbnail") or body[:12] + bytes(2)
    return metadata.binary(body) if body.startswith(_JPEG_READABLE) else metadata.opaque(body)


def gif(data: bytes, metadata: Metadata) -> bytes:
    at = 13 + _gif_palette_size(data[10])
    parts = [data[:at]]
    while (introducer := data[at : at + 1]) in (b"!", b","):
        head = 2 if introducer == b"!" else 11 + _gif_palette_size(data[at + 9])
        body, end = _gif_blocks(data, at + head)
        whole, label, at = data[at:end], data[at : at + 2], end
        if introducer == b"," or label == b"!\xf9" or body.startswith(b"NETSCAPE2.0"):
            parts.append(whole)
        elif label != b"!\xfe":
            parts.append(metadata.opaque(whole))
        elif (new := metadata.comment(body)) == body:
            parts.append(whole)
        else:
            pieces = [new[start : start + 255] for start in range(0, len(new), 255)]
            parts += label, *(bytes([len(piece)]) + piece for piece in pieces), b"\0"
    return b"".join(parts) + data[at : at + 1] + metadata.opaque(data[at + 1 :])


def _gif_palette_size(flags: int) -> int:
    return 3 << ((flags & 7) + 1) if flags & 0x80 else 0


def _gif_blocks(data: bytes, at: int) -> tuple[bytes, int]:
    pieces = []
    while at < len(data) and (length := data[at]):
        pieces.append(data[at + 1 : at + 1 + length])
        at += 1 + length
    return b"".join(pieces), at + 1


def webp(data: bytes, metadata: Metadata) -> bytes:
    rewriters = {b"EXIF": metadata.exif, b"XMP ": metadata.xmp, b"ICCP": metadata.binary}
    end = min(len(data), 8 + int.from_bytes(data[4:8], "little"))
    body, at = bytearray(b"WEBP"), 12
    while at + 8 <= end:
        kind, length = struct.unpack_from("<4sI", data, at)
        chunk, at = data[at + 8 : at + 8 + length], at + 8 + length + length % 2
        if kind not in _WEBP_STRUCTURE:
            chunk = rewriters.get(kind, metadata.opaque)(chunk)
        if chunk:
            body += struct.pack("<4sI", kind, len(chunk)) + chunk + bytes(len(chunk) % 2)
    return b"RIFF" + struct.pack("<I", len(body)) + body + metadata.opaque(data[end:])


def bmp(data: bytes, metadata: Metadata) -> bytes:
    end = int.from_bytes(data[2:6], "little") or len(data)
    return data[:end] + metadata.opaque(data[end:])


REWRITERS: dict[str, Callable[[bytes, Metadata], bytes]] = {
    "PNG": png,
    "JPEG": jpeg,
    "GIF": gif,
    "WEBP": webp,
    "BMP": bmp,
}


def edited_settings(image: Image.Image, metadata: Metadata) -> dict[str, object] | None:
    """For formats that have to be encoded again: the metadata to save, or None if none changed."""
    changed = False
    kept = Image.Exif()
    for frame in ImageSequence.Iterator(image):
        exif = frame.getexif()
        text_tags = [tag for tag, value in exif.items() if isinstance(value, str)]
        tags = dict(exif)
        changed |= metadata.tags(tags) | metadata.drop_location(exif)
        changed |= metadata.tags(dict(exif.get_ifd(ExifTags.IFD.Exif)))
        kept.update({tag: tags[tag] for tag in (*text_tags, ORIENTATION) if tag in tags})
        for key, rewrite in ("xmp", metadata.xmp), ("comment", metadata.comment):
            block = frame.info.get(key)
            if image.format != "TIFF" and isinstance(block, bytes):
                changed |= rewrite(block) != block
    image.seek(0)
    return {"exif": kept} if changed else None
