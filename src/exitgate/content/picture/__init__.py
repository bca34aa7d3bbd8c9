"""Pictures. Metadata is checked for every receiver; pixels for one who may not have them unread."""

import io
from typing import BinaryIO

from PIL import Image, ImageSequence, UnidentifiedImageError

from exitgate.content.editor import Editor
from exitgate.content.limits import Where
from exitgate.content.picture import containers, metafile, pixels
from exitgate.content.picture.metadata import Metadata
from exitgate.errors import UnreadableContent

#: Other plug-ins of Pillow stay unused: some start outside programs.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "DIB", "TIFF", "WEBP", "AVIF", "JPEG2000", "ICO")
#: An animation or a fax with more frames than this is withheld, not read.
MAX_FRAMES = 100
_QUALITY = {"JPEG": {"quality": 92}, "WEBP": {"quality": 92}, "TIFF": {"compression": "tiff_lzw"}}


def rewrite(source: BinaryIO, target: BinaryIO, editor: Editor, where: Where) -> bool:
    data = source.read()
    new = rewrite_picture(data, editor, where.place or "picture")
    if new == data:
        return False
    target.write(new)
    return True


def rewrite_picture(data: bytes, editor: Editor, place: str) -> bytes:
    metadata = Metadata(editor, place)
    if metafile.recognise(data):
        if editor.passes("picture") and not metadata.strings_change(data):
            return data
        editor.withheld("picture", place)  # nothing here can draw it for OCR
        return metafile.placeholder(data)

    image = _open(data, place)
    kind = "JPEG" if image.format == "MPO" else str(image.format)
    frames = 1 if kind == "JPEG" else getattr(image, "n_frames", 1)
    if not editor.passes("picture"):
        if not pixels.readable(image.size, frames) or frames > MAX_FRAMES:
            editor.withheld("picture", place)
            return _encode([pixels.placeholder(image.size)], kind, {})
        painted = _paint_frames(image, frames, editor, place)
        if painted:
            return _encode(painted, kind, _display_settings(image))
        if len(image.info.get("sizes", ())) > 1:  # only an icon's largest picture was read
            return _encode([image.copy()], kind, {})

    if kind in containers.REWRITERS:
        new = containers.REWRITERS[kind](data, metadata)
        if new != data:
            _open(new, place)  # in a damaged file, the pixels may have passed for an unknown block
        return new
    if (settings := containers.edited_settings(image, metadata)) is None:
        return data
    copies = [frame.copy() for frame in ImageSequence.Iterator(image)]
    return _encode(copies, kind, _display_settings(image) | settings)


def _open(data: bytes, place: str) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError:
        reason, remedy = "too_large", "The picture has too many pixels. Scale it down."
    except UnidentifiedImageError:
        reason, remedy = "corrupt_file", "The picture cannot be opened. Save it as PNG or JPEG."
    raise UnreadableContent(reason, remedy, place=place)


def _paint_frames(image: Image.Image, count: int, editor: Editor, place: str) -> list[Image.Image]:
    """Every frame, if any had to be painted over."""
    frames, changed = [], False
    for number in range(count):
        image.seek(number)
        frame = image.copy()
        painted = pixels.paint_over(frame, editor, place)
        changed |= painted is not None
        frames.append(painted or frame)
    return frames if changed else []


def _display_settings(image: Image.Image) -> dict[str, object]:
    """All that a newly encoded picture keeps of the old one's metadata."""
    kept = ("dpi", "duration", "loop")
    settings: dict[str, object] = {key: image.info[key] for key in kept if key in image.info}
    if orientation := image.getexif().get(containers.ORIENTATION):
        settings["exif"] = exif = Image.Exif()
        exif[containers.ORIENTATION] = orientation
    return settings


def _encode(frames: list[Image.Image], kind: str, settings: dict[str, object]) -> bytes:
    for frame in frames:  # Pillow would copy comments and XMP from here
        frame.info = {key: frame.info[key] for key in ("transparency",) if key in frame.info}
    if len(frames) > 1:
        settings = settings | {"save_all": True, "append_images": frames[1:]}
    out = io.BytesIO()
    frames[0].save(out, kind, **_QUALITY.get(kind, {}), **settings)  # type: ignore[arg-type]
    return out.getvalue()
