import socket
import struct

import pytest
from PIL import Image, ImageDraw

from exitgate.content.files import rewrite_bytes
from exitgate.content.picture import metafile, ocr, pixels
from exitgate.errors import UnreadableContent
from tests.content.editors import Masking
from tests.content.picture.pictures import PHONE, legible, opened, saved, writing

KINDS = ["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "JPEG2000", "ICO"]


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_value_is_painted_over_and_the_words_beside_it_stay(kind):
    editor = Masking()
    image = opened(rewrite_bytes(saved(writing(), kind), editor, "picture"))
    text = legible(image)
    assert (image.format, image.size) == (kind, (340, 48))
    assert "Call" in text and "today" in text and "PHONE-1" in text
    assert not any(part in text for part in PHONE.split("-"))
    assert editor.dropped == []


def test_a_picture_with_nothing_to_change_keeps_its_bytes_and_needs_no_network(monkeypatch):
    ocr._model.cache_clear()
    monkeypatch.setattr(socket, "socket", None)
    data, editor = saved(writing("Sales rose 12% in May")), Masking()
    assert rewrite_bytes(data, editor, "a.png") is data
    assert any("Sales rose" in text for text, _ in editor.seen)


@pytest.mark.parametrize(
    "image",
    [
        writing().rotate(90, expand=True),
        writing().rotate(180),
        writing(mode="RGBA", paper=(0, 0, 0, 0)),
        writing(mode="I;16", ink=30_000, paper=60_000),
    ],
    ids=["upright", "upside down", "in the alpha channel", "16 bit"],
)
def test_writing_is_found_however_it_is_stored(image):
    data, editor = saved(image), Masking()
    assert rewrite_bytes(data, editor, "a.png") != data
    assert list(editor.tokens) == [PHONE]


def test_every_frame_is_read():
    blank = Image.new("RGB", (340, 48), "white")
    data = saved(blank, "TIFF", save_all=True, append_images=[writing()])
    image = opened(rewrite_bytes(data, Masking(), "fax.tif"))
    image.seek(1)
    assert "today" in (text := legible(image)) and "0143" not in text


def test_writing_that_ocr_cannot_read_is_painted_over_and_reported():
    image = writing("Name:")
    draw = ImageDraw.Draw(image)
    for x in range(90, 190, 25):  # strokes in the manner of Hangul, which the model lacks
        draw.ellipse((x, 13, x + 10, 23), outline="black", width=2)
        draw.line([(x + 16, 11), (x + 16, 27)], "black", 2)
        draw.line([(x + 16, 18), (x + 21, 18)], "black", 2)
        draw.line([(x + 4, 28), (x + 4, 35), (x + 19, 35)], "black", 2)
    editor = Masking()
    result = opened(rewrite_bytes(saved(image), editor, "a.png"))
    assert result.convert("L").crop((92, 13, 184, 35)).getextrema() == (0, 0)
    assert editor.dropped == [("picture", "picture")]


@pytest.mark.parametrize("kind", KINDS)
def test_without_ocr_a_placeholder_of_the_same_format_goes_out(kind, monkeypatch):
    monkeypatch.setattr(pixels, "has_ocr", lambda: False)
    editor, red = Masking(), Image.new("RGB", (64, 64), "red")
    image = opened(rewrite_bytes(saved(red, kind), editor, "picture"))
    assert (image.format, image.size) == (kind, (64, 64))
    assert image.convert("RGB").getchannel("G").getpixel((2, 2)) > 200
    assert editor.dropped == [("picture", "picture")]


@pytest.mark.parametrize("kind", KINDS)
def test_a_policy_can_let_pictures_pass(kind):
    data = saved(writing().resize((64, 64)), kind)
    assert rewrite_bytes(data, Masking(passing=["picture"]), "picture") is data


@pytest.mark.parametrize("start", [b"\1\0\0\0" + bytes(36) + b" EMF", b"\xd7\xcd\xc6\x9a"])
def test_a_metafile_is_withheld_unless_it_may_pass_and_shows_no_value(start):
    clean = start + bytes(60)
    marked = clean + PHONE.encode("utf-16-le")
    assert rewrite_bytes(clean, Masking(passing=["picture"]), "a") is clean
    for data, editor in (clean, Masking()), (marked, Masking(passing=["picture"])):
        result = rewrite_bytes(data, editor, "a")
        assert b"withheld" in result.replace(b"\0", b"") and metafile.recognise(result)
        assert min(opened(result).size) > 0 and result[:4] == start[:4]
        assert editor.dropped == [("picture", "picture")]


def test_a_picture_that_is_cut_short_is_refused():
    with pytest.raises(UnreadableContent, match="corrupt_file"):
        rewrite_bytes(saved(writing())[:200], Masking(), "a.png")


@pytest.mark.parametrize("stray", [b"\xff\xfa\xfa\xfa", b"\xff\xd9"], ids=["endless", "early end"])
def test_a_jpeg_with_a_damaged_header_is_refused_and_not_cut_off(stray):
    data = saved(writing(), "JPEG").replace(b"\xff\xdb", stray + b"\xff\xdb", 1)
    with pytest.raises(UnreadableContent, match="corrupt_file"):
        rewrite_bytes(data, Masking(passing=["picture"]), "a.jpg")


def test_a_picture_with_too_many_pixels_is_refused_undecoded():
    data = bytearray(saved(writing(), "BMP"))
    struct.pack_into("<ii", data, 18, 60_000, 60_000)
    with pytest.raises(UnreadableContent, match="too_large"):
        rewrite_bytes(bytes(data), Masking(), "a.bmp")


def test_a_lone_sign_is_not_taken_for_writing():
    image = Image.new("L", (84, 113), "white")
    ImageDraw.Draw(image).ellipse((20, 35, 64, 79), "black")
    data = saved(image)
    assert rewrite_bytes(data, Masking(), "bullet.png") is data


def test_a_number_with_one_character_unread_is_painted_over_whole():
    line = f"Call 202 555 01{pixels.UNREAD}3 today"
    assert [line[start:end] for start, end in pixels._unread(line)] == [line[5:-6]]


def test_a_false_space_does_not_hide_an_address():
    editor = Masking()
    rewrite_bytes(saved(writing("To pat1 @example.com")), editor, "a.png")
    assert list(editor.tokens) == ["pat1@example.com"]


def test_a_gif_with_stray_bytes_before_its_pixels_is_refused_and_not_cut_off():
    data = saved(writing(), "GIF", comment="x").replace(b"!\xfe", b"??!\xfe", 1)
    with pytest.raises(UnreadableContent, match="corrupt_file"):
        rewrite_bytes(data, Masking(passing=["picture"]), "a.gif")
