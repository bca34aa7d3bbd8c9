import struct

import pytest
from PIL import ExifTags, Image, PngImagePlugin

from exitgate.content.files import rewrite_bytes
from tests.content.editors import Masking, Restoring
from tests.content.picture.pictures import EMAIL, opened, saved

Tag = ExifTags.Base
BLANK = Image.new("RGB", (16, 16), "white")


def xmp(text):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:dc="http://purl.org/dc/elements/1.1/">'
        f"<dc:rights>{text}</dc:rights></x:xmpmeta>"
    ).encode()


def exif(tag, value, directory=None):
    block = Image.Exif()
    block[Tag.Orientation] = 6
    (block.get_ifd(directory) if directory else block)[tag] = value
    return block


def png_text(method, key, text, **options):
    chunks = PngImagePlugin.PngInfo()
    getattr(chunks, method)(key, text, **options)
    return saved(BLANK, pnginfo=chunks)


def metadata(data):
    image = opened(data)
    image.load()
    tags = image.getexif()
    return repr((image.info, dict(tags), tags.get_ifd(ExifTags.IFD.Exif))).replace("\\x00", "")


SPOTS = {
    "PNG text": png_text("add_text", "Author", EMAIL),
    "PNG packed text": png_text("add_text", "Author", EMAIL, zip=True),
    "PNG international text": png_text("add_itxt", "Title", f"é {EMAIL}", zip=True),
    "PNG XMP": png_text("add_itxt", "XML:com.adobe.xmp", xmp(EMAIL).decode()),
    "JPEG comment": saved(BLANK, "JPEG", comment=EMAIL),
    "GIF comment": saved(BLANK, "GIF", comment=EMAIL),
    "Windows tag": saved(BLANK, "JPEG", exif=exif(Tag.XPComment, EMAIL.encode("utf-16-le"))),
    "user comment": saved(
        BLANK, "JPEG", exif=exif(Tag.UserComment, b"ASCII\0\0\0" + EMAIL.encode(), Tag.ExifOffset)
    ),
    **{f"{kind} XMP": saved(BLANK, kind, xmp=xmp(EMAIL)) for kind in ("JPEG", "WEBP")},
    **{
        f"{kind} EXIF": saved(BLANK, kind, exif=exif(Tag.Artist, EMAIL))
        for kind in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF")
    },
}


@pytest.mark.parametrize("passing", [(), ("picture",)])
@pytest.mark.parametrize("spot", SPOTS)
def test_metadata_is_masked_and_restored(spot, passing):
    editor = Masking(passing=passing)
    masked = rewrite_bytes(SPOTS[spot], editor, "picture")
    assert "[EMAIL-1]" in metadata(masked)
    assert EMAIL not in metadata(masked) and EMAIL.encode() not in masked.replace(b"\0", b"")
    assert EMAIL in metadata(rewrite_bytes(masked, editor.restoring(), "picture"))


def test_editing_metadata_keeps_the_pixels_and_which_way_is_up():
    data = saved(Image.effect_mandelbrot((32, 32), (-2, -1, 1, 1), 50), "JPEG")
    tagged = saved(opened(data), "JPEG", exif=exif(Tag.Artist, EMAIL))
    image = opened(rewrite_bytes(tagged, Masking(passing=["picture"]), "a.jpg"))
    assert image.tobytes() == opened(tagged).tobytes()
    assert image.getexif()[Tag.Orientation] == 6


def test_a_restored_value_stays_text_in_xmp():
    data = saved(BLANK, "JPEG", xmp=xmp("[PERSON-1]"))
    restored = rewrite_bytes(data, Restoring({"[PERSON-1]": "<Åsa> & 김"}), "a.jpg")
    assert "&lt;Åsa&gt; &amp; 김".encode() in opened(restored).info["xmp"]


def test_where_a_photo_was_taken_is_withheld():
    place = exif(ExifTags.GPS.GPSLatitude, (37.0, 33.0, 59.0), ExifTags.IFD.GPSInfo)
    editor = Masking()
    image = opened(rewrite_bytes(saved(BLANK, "JPEG", exif=place), editor, "a.jpg"))
    assert not image.getexif().get_ifd(ExifTags.IFD.GPSInfo)
    assert editor.dropped == [("object", "picture metadata")]


def test_a_thumbnail_is_withheld():
    thumbnail = saved(Image.new("RGB", (8, 8), "red"), "JPEG")
    directory = struct.pack("<HHHIIHHIII", 2, 0x201, 4, 1, 44, 0x202, 4, 1, len(thumbnail), 0)
    block = b"Exif\0\0II*\0" + struct.pack("<IHI", 8, 0, 14) + directory + thumbnail
    editor = Masking()
    result = rewrite_bytes(saved(BLANK, "JPEG", exif=block), editor, "a.jpg")
    assert result.count(b"\xff\xd8\xff") == 1 and opened(result).size == (16, 16)
    assert editor.dropped == [("thumbnail", "picture metadata")]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP", "BMP"])
def test_bytes_after_the_end_are_withheld(kind):
    data, editor = saved(BLANK, kind), Masking()
    assert rewrite_bytes(data + EMAIL.encode(), editor, "picture") == data
    assert editor.dropped == [("object", "picture metadata")]


def test_bytes_between_a_jpegs_segments_are_withheld():
    data = saved(BLANK, "JPEG")
    padded = data.replace(b"\xff\xdb", EMAIL.encode() + b"\xff\xdb", 1)
    assert rewrite_bytes(padded, Masking(), "a.jpg") == data
