import zlib

import pikepdf
import pytest
from fontTools.pens.basePen import BasePen
from fontTools.ttLib import TTFont
from pikepdf import Dictionary, Name
from PIL import Image

from exitgate.content.picture import pixels
from tests.content.editors import Masking
from tests.content.pdf.documents import (
    EMAIL,
    FONTS,
    PHONE,
    document,
    extracted,
    opened,
    rendered,
    rewrite,
)
from tests.content.picture.pictures import legible, saved, writing

PLACED = "q 340 0 0 48 20 50 cm {} Q"
GREY = writing().convert("L")
BITS = GREY.convert("1", dither=Image.Dither.NONE)


def image(pdf, data, **entries):
    usual = {"Width": 340, "Height": 48, "BitsPerComponent": 8, "ColorSpace": Name.DeviceGray}
    return pdf.make_stream(data, Subtype=Name.Image, **usual | entries)


def scan(make):
    def change(pdf, page):
        page.Resources.XObject = Dictionary(I=make(pdf))

    return document(PLACED.format("/I Do"), change)


def stencil(pdf):
    stream = image(pdf, BITS.tobytes(), ImageMask=True, BitsPerComponent=1)
    del stream.ColorSpace
    return stream


def strips(pdf, page):
    rows = [GREY.crop((0, y, 340, y + 2)).tobytes() for y in range(0, 48, 2)]
    page.Resources.XObject = Dictionary(
        {f"/I{at}": image(pdf, row, Height=2) for at, row in enumerate(rows)}
    )
    drawing = (f"q 340 0 0 2 20 {96 - 2 * at} cm /I{at} Do Q " for at in range(24))
    page.Contents.write("".join(drawing).encode())


INLINE = f"BI /W 340 /H 48 /BPC 8 /CS /G /F [/AHx /Fl] ID {zlib.compress(GREY.tobytes()).hex()}> EI"
SCANS = {
    "grey": scan(lambda pdf: image(pdf, GREY.tobytes())),
    "JPEG": scan(
        lambda pdf: image(
            pdf, saved(writing(), "JPEG"), Filter=Name.DCTDecode, ColorSpace=Name.DeviceRGB
        )
    ),
    "stencil": scan(stencil),
    "in the mask": scan(
        lambda pdf: image(pdf, bytes(340 * 48), SMask=image(pdf, GREY.tobytes(), Decode=[1, 0]))
    ),
    "in strips": document("", strips),
    "inline": document(PLACED.format(INLINE)),
}


@pytest.mark.parametrize("kind", SCANS)
def test_a_value_in_a_scan_is_painted_over(kind):
    seen = legible(rendered(rewrite(SCANS[kind])))
    assert "Call" in seen and "today" in seen and "PHONE-1" in seen and "0143" not in seen


@pytest.mark.parametrize("kind", SCANS)
def test_without_ocr_a_scan_is_withheld_unless_pictures_pass(kind, monkeypatch):
    monkeypatch.setattr(pixels, "has_ocr", lambda: False)
    editor = Masking()
    assert legible(rendered(rewrite(SCANS[kind], editor))) == "withheld"
    assert {what for what, _ in editor.dropped} == {"picture"}
    assert rewrite(SCANS[kind], Masking(passing=["picture"])) is SCANS[kind]


def test_a_picture_that_cannot_be_decoded_is_withheld():
    data = scan(lambda pdf: image(pdf, b"not a picture", Filter=Name.JPXDecode))
    assert legible(rendered(rewrite(data))) == "withheld"


def test_a_photos_own_metadata_is_masked():
    photo = saved(GREY, "JPEG", comment=EMAIL)
    data = scan(lambda pdf: image(pdf, photo, Filter=Name.DCTDecode))
    with opened(rewrite(data, Masking(passing=["picture"]))) as pdf:
        picture = pikepdf.PdfImage(pdf.pages[0].Resources.XObject.I)
        assert b"[EMAIL-1]" in picture.obj.read_raw_bytes() and picture.as_pil_image().width == 340


def test_a_thumbnail_is_withheld():
    data = document(change=lambda pdf, page: page.__setitem__("/Thumb", image(pdf, GREY.tobytes())))
    with opened(rewrite(data, editor := Masking())) as pdf:
        assert "/Thumb" not in pdf.pages[0] and editor.dropped == [("thumbnail", "pages")]


def outlined(line):
    class Pen(BasePen):
        def _moveTo(self, point):
            path.append("{} {} m".format(*point))

        def _lineTo(self, point):
            path.append("{} {} l".format(*point))

        def _curveToOne(self, *points):
            path.append(" ".join(f"{value:.1f}" for point in points for value in point) + " c")

    font = TTFont(FONTS / "Vera.ttf")
    glyphs, path = font.getGlyphSet(), ["0.008 0 0 0.008 20 80 cm"]
    for char in line:
        glyph = glyphs[font.getBestCmap()[ord(char)]]
        glyph.draw(Pen(glyphs))
        path.append(f"f 1 0 0 1 {glyph.width} 0 cm")
    return document("\n".join(path))


def test_a_value_in_outlined_text_is_taken_out():
    masked = rewrite(outlined(f"Call {PHONE} today"))
    assert legible(rendered(masked)).replace(" ", "") == "Call[PHONE-1]today"
    assert extracted(masked) == "[PHONE-1]"
    clean = outlined("Sales rose in May")
    assert rewrite(clean) is clean


def test_without_ocr_outlined_text_is_withheld_and_a_charts_dots_are_not(monkeypatch):
    monkeypatch.setattr(pixels, "has_ocr", lambda: False)
    assert legible(rendered(rewrite(outlined(f"Call {PHONE} today")))) == "withheld"
    dots = document("1 0 0 1 9 0 cm 0 50 m 0 54 6 54 6 50 c 6 46 0 46 0 50 c f " * 20)
    assert rewrite(dots) is dots
