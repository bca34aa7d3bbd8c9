import io
import math

import pikepdf
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.ttLib import TTFont
from pdfminer.high_level import extract_text
from pikepdf import Dictionary, Name
from reportlab.pdfbase import cidfonts, pdfmetrics

from exitgate.content.pdf import cmaps, lettering, programs
from exitgate.errors import EgressPolicyError
from tests.content.editors import Masking, Recording, Restoring
from tests.content.pdf.documents import (
    EMAIL,
    FONTS,
    HELVETICA,
    NAME,
    PHONE,
    changed_area,
    document,
    drawn,
    everything,
    extracted,
    form,
    opened,
    rendered,
    resources,
    rewrite,
    text,
)
from tests.content.picture.pictures import legible

SHOWN = f"(Call {PHONE} today) Tj"


def one_by_one(value, pitch):
    return text(" ".join(f"({char}) Tj {pitch} 0 Td" for char in value))


def in_a_form(pdf, page):
    page.Resources.XObject = Dictionary(X=form(pdf, text(SHOWN)))


def in_a_form_with_the_pages_font(pdf, page):
    page.Resources.XObject = Dictionary(X=form(pdf, f"BT 20 100 Td {SHOWN} ET"))
    del page.Resources.XObject.X.Resources


def font_from_a_graphics_state(pdf, page):
    font = pdf.make_indirect(Dictionary(HELVETICA))
    page.Resources.ExtGState = Dictionary(G=Dictionary(Font=[font, 12]))


def font_named_in_gbk(pdf, page):
    page.Resources.Font[pikepdf.Object.parse(b"/#cb#ce")] = page.Resources.Font.F1


def across_streams(pdf, page):
    parts = b"BT /F1 12 Tf 20 100 Td (Call 202-5) Tj", b"(55-0143 today) Tj ET"
    page.Contents = pikepdf.Array([pdf.make_stream(part) for part in parts])


PAGES = {
    "plain": document(text(SHOWN)),
    "kerned": document(text("[(Call 2) 20 (02-55) -15.5 (5-01) 8 (43 today)] TJ")),
    "gaps for spaces": document(text("[(Call) -280 (202) -280 (555) -280 (0143) -280 (x)] TJ")),
    "several operators": document(text("(Call 202-) Tj 1 0 0 rg (555-01) Tj (43 today) Tj")),
    "among nonsense": document(text("\xfe [(Call 202-555) null (-0143)] TJ ( today) Tj")),
    "in boxes": document(one_by_one("2025550143", 18)),
    "out of order": document(text("(0143 today) Tj", 68.03) + text("(202-555-) Tj")),
    "drawn twice": document(text(SHOWN) + text(SHOWN, 20.3)),
    "wrapped": document(text("(Call 202-555-) Tj 0 -14 Td (0143 today) Tj")),
    "wrapped at a space": document(text("14 TL (Call 202 555) Tj (0143 today) '")),
    "spaced": document(text(f'14 TL 3 1 (Call {PHONE} today) "')),
    "rotated": document(f"BT /F1 12 Tf 0 1 -1 0 50 5 Tm {SHOWN} ET"),
    "invisible": document(text(f"3 Tr {SHOWN}")),
    "covered": document(text(SHOWN) + "0 90 400 30 re f"),
    "off the page": document(text(SHOWN, 900)),
    "form": document("/X Do", in_a_form),
    "inherited font": document("/F1 12 Tf /X Do", in_a_form_with_the_pages_font),
    "graphics state": document(f"/G gs BT 20 100 Td {SHOWN} ET", font_from_a_graphics_state),
    "font named in GBK": document(f"BT /#cb#ce 12 Tf 20 100 Td {SHOWN} ET", font_named_in_gbk),
    "long string": document(text(f"({'.' * 250}{PHONE}) Tj", -800)),
    "across streams": document("", across_streams),
    "subset font": drawn(lambda canvas: canvas.drawString(20, 100, f"Call {PHONE} today")),
}


@pytest.mark.parametrize("spot", PAGES)
def test_a_value_is_taken_off_the_page_and_comes_back(spot):
    editor = Masking()
    masked = rewrite(PAGES[spot], editor)
    assert "[PHONE-1]" in extracted(masked)
    assert not any(part in extracted(masked) for part in ("202", "555", "0143"))
    assert "0143" not in everything(masked)
    assert next(iter(editor.tokens)) in extracted(rewrite(masked, editor.restoring()))


@pytest.mark.parametrize("spot", ["plain", "kerned", "several operators", "form", "subset font"])
def test_a_token_can_be_read_and_nothing_around_it_moves(spot):
    masked = rewrite(PAGES[spot])
    left, bottom, right, top = changed_area(PAGES[spot], masked)
    assert left > 42 and right < (132 if spot == "subset font" else 119)
    assert bottom > 96 and top < 111
    assert legible(rendered(masked)).replace(" ", "") == "Call[PHONE-1]today"


@pytest.mark.parametrize(
    "lines",
    [("Ask Mira", "Holt now"), ("Ask Mi-", "ra Holt now"), ("To pat.lee@", "example.com now")],
)
def test_a_value_is_found_across_a_line_break(lines):
    masked = rewrite(document(text(f"({lines[0]}) Tj 0 -14 Td ({lines[1]}) Tj")))
    assert extracted(masked).split()[1:] in (["[PERSON-1]", "now"], ["[EMAIL-1]", "now"])


@pytest.mark.parametrize("move", ["60 0 Td", "0 -14 Td"], ids=["row", "column"])
def test_numbers_in_a_table_are_not_joined_into_a_value(move):
    data = document(text(f"(202) Tj {move} (555) Tj {move} (0143) Tj"))
    assert rewrite(data) is data


def test_a_cell_has_the_header_above_it_as_its_cue():
    rows = [("Order", "Customer", "Total"), ("48213", "Jo Berg", "9.50"), ("7", "Al Wu", "1")]
    cells = (
        text(f"({cell}) Tj", 20 + 100 * x, 120 - 16 * y)
        for y, row in enumerate(rows)
        for x, cell in enumerate(row)
    )
    rewrite(document("".join(cells)), editor := Recording())
    assert [editor.spot_of(cell).cue for cell in ("Jo Berg", "Al Wu")] == ["Customer"] * 2
    assert editor.spot_of("9.50")[:2] == ("page 1", "Total")


def test_the_places_of_single_glyphs_go_with_them():
    masked = rewrite(document(one_by_one(f"{PHONE} ok", 7)))
    assert everything(masked).count("Td") <= 6


def test_a_long_value_moves_the_words_after_it_but_not_the_next_column():
    data = document(text("(To [EMAIL-1] now) Tj") + text("(Total) Tj", 300))
    restored = rewrite(data, Restoring({"[EMAIL-1]": EMAIL}))
    assert legible(rendered(restored)).replace(" ", "") == f"To{EMAIL}nowTotal"
    assert 170 < changed_area(data, restored)[2] < 185


@pytest.mark.parametrize("limit", [text("(Total) Tj", 110), "0 0 110 150 re W n "])
def test_a_long_value_is_squeezed_where_there_is_no_room(limit):
    data = document(limit + text("([EMAIL-1]) Tj"))
    restored = rewrite(data, Restoring({"[EMAIL-1]": EMAIL}))
    assert EMAIL in legible(rendered(restored)) and changed_area(data, restored)[2] < 109


def test_a_restored_value_never_becomes_a_drawing_command():
    value = r"a) Tj (b\ <c> %d"
    restored = rewrite(document(text("([PERSON-1]) Tj")), Restoring({"[PERSON-1]": value}))
    assert extracted(restored) == value


def test_a_value_outside_latin_1_is_drawn_with_an_installed_font(monkeypatch):
    monkeypatch.setattr(lettering, "FONT_FOLDERS", (str(FONTS),))
    value = "Łukasz Bačić"
    restored = rewrite(document(text("(To [PERSON-1] now) Tj")), Restoring({"[PERSON-1]": value}))
    assert extracted(restored) == f"To {value} now"
    assert "ukasz" in legible(rendered(restored))
    masked = rewrite(restored, Masking([value]))
    assert extracted(masked) == "To [PERSON-1] now" and "BI /IM" not in everything(masked)


@pytest.mark.parametrize("value", ["김민수", "山田 さくら", "张伟", "Иванов"])
def test_with_no_font_installed_the_viewers_own_are_used(value, monkeypatch):
    monkeypatch.setattr(lettering, "FONT_FOLDERS", ())
    restored = rewrite(document(text("([PERSON-1]) Tj")), Restoring({"[PERSON-1]": value}))
    assert extracted(restored) == value


def test_a_value_that_no_font_can_draw_is_refused(monkeypatch):
    monkeypatch.setattr(lettering, "FONT_FOLDERS", ())
    with pytest.raises(EgressPolicyError, match=r"missing_font.*Noto"):
        rewrite(document(text("([PERSON-1]) Tj")), Restoring({"[PERSON-1]": "สมชาย"}))


@pytest.mark.parametrize("vertical", [False, True])
def test_text_in_a_predefined_east_asian_encoding_is_masked(vertical):
    def draw(canvas):
        pdfmetrics.registerFont(font := cidfonts.UnicodeCIDFont("HeiseiMin-W3", vertical))
        canvas.setFont(font.fontName, 12)
        canvas.drawString(20, 130, "担当は山田太郎です")

    masked = rewrite(drawn(draw), Masking(["山田太郎"]))
    # PDFium skips vertical text for which the machine has no font.
    assert "".join(extract_text(io.BytesIO(masked)).split()) == "担当は[PERSON-1]です"


def with_texts(characters):
    """A composite font whose codes count up from 1, and a string that shows each in turn."""

    def change(pdf, page):
        texts = {code.to_bytes(2): char for code, char in enumerate(characters, 1) if char}
        descendant = Dictionary(
            Type=Name.Font, Subtype=Name.CIDFontType2, BaseFont=Name.Any, DW=500
        )
        page.Resources.Font.F1 = Dictionary(
            Type=Name.Font,
            Subtype=Name.Type0,
            BaseFont=Name("/ABCDEF+Any"),
            Encoding=Name("/Identity-H"),
            DescendantFonts=[descendant],
            ToUnicode=pdf.make_stream(cmaps.write_texts(texts)),
        )

    codes = "".join(f"{code + 1:04x}" for code in range(len(characters)))
    return document(text(f"<{codes}> Tj"), change)


@pytest.mark.parametrize(
    ("characters", "value"),
    [
        (["S", "o", "ﬁ", "a"], "Sofia"),
        ("דוד כהן"[::-1], "דוד כהן"),
        ("0143-555-202 " + "هاتف"[::-1], PHONE),
    ],
    ids=["ligature", "right to left", "number among Arabic"],
)
def test_glyphs_are_read_as_a_person_reads_them(characters, value):
    rewrite(with_texts(characters), editor := Masking(["Sofia", "דוד כהן"]))
    assert list(editor.tokens) == [value]


def test_writing_in_a_font_with_no_meanings_is_withheld():
    data, editor = with_texts([*"To ", "", "", ""]), Masking()
    assert extracted(rewrite(data, editor)) == "To withheld"
    assert editor.dropped == [("picture", "page 1")]
    assert rewrite(data, Masking(passing=["picture"])) is data


def test_a_single_sign_with_no_meaning_stays():
    data = with_texts(["", *" Item"])
    assert rewrite(data) is data


def test_a_subset_font_no_longer_spells_what_was_cut():
    with opened(rewrite(PAGES["subset font"])) as pdf:
        font = next(font for font in pdf.pages[0].Resources.Font.values() if "/ToUnicode" in font)
        assert set(cmaps.read_texts(font.ToUnicode.read_bytes()).values()) == set("Call today")
        glyphs = TTFont(io.BytesIO(font.FontDescriptor.FontFile2.read_bytes()))["glyf"]
        outlined = [name for name in glyphs.glyphOrder[1:] if glyphs[name].numberOfContours]
        assert len(outlined) == len(set("Calltoday"))


def test_a_type_1_font_loses_the_glyphs_too():
    packed, parts = (FONTS / "_a______.pfb").read_bytes(), []
    while packed[1] != 3:
        length = int.from_bytes(packed[2:6], "little")
        parts.append(packed[6 : 6 + length])
        packed = packed[6 + length :]

    def embed(pdf, page):
        lengths = {f"Length{n}": len(part) for n, part in enumerate(parts, 1)}
        program = pdf.make_stream(b"".join(parts), **lengths)
        font = page.Resources.Font.F1
        font.BaseFont, font.Encoding = Name("/ABCDEF+Any"), Name.WinAnsiEncoding
        font.FontDescriptor = Dictionary(FontName=font.BaseFont, Flags=32, FontFile=program)

    masked = rewrite(document(text(SHOWN), embed))
    with opened(masked) as pdf:
        program = pdf.pages[0].Resources.Font.F1.FontDescriptor.FontFile
        private = program.read_bytes()[program.Length1 :]
    names = programs.eexec.decrypt(private, 55665)[0]
    assert b"/four " not in names and b"/nine " in names
    assert legible(rendered(masked)).replace(" ", "") == "Call[PHONE-1]today"


def test_a_compact_font_with_its_own_encoding_is_read_and_loses_the_glyphs():
    source = TTFont(FONTS / "Vera.ttf")
    shapes, line = source.getGlyphSet(), f"Call {PHONE} today"
    names = [source.getBestCmap()[ord(char)] for char in line]
    order, drawings = [".notdef", *dict.fromkeys(names)], {}
    for name in order:
        shapes[name].draw(pen := T2CharStringPen(shapes[name].width, shapes))
        drawings[name] = pen.getCharString()
    builder = FontBuilder(2048, isTTF=False)
    builder.setupGlyphOrder(order)
    builder.setupCFF("Any", {}, drawings, {})
    builder.font["CFF "].cff[0].Encoding = order + [".notdef"] * (256 - len(order))

    def embed(pdf, page):
        program = pdf.make_stream(builder.font["CFF "].compile(builder.font), Subtype=Name.Type1C)
        font = page.Resources.Font.F1
        font.BaseFont, font.FirstChar = Name("/ABCDEF+Any"), 0
        font.Widths = [shapes[name].width * 1000 // 2048 for name in order]
        font.FontDescriptor = Dictionary(FontName=font.BaseFont, Flags=4, FontFile3=program)

    data = document(text(f"<{bytes(map(order.index, names)).hex()}> Tj"), embed)
    masked = rewrite(data)
    assert legible(rendered(masked)).replace(" ", "") == "Call[PHONE-1]today"
    with opened(masked) as pdf:
        left = programs.Program(
            pdf.pages[0].Resources.Font.F1.FontDescriptor.FontFile3.read_bytes()
        )
    assert "four" not in left.order and "y" in left.order


def in_a_pattern(pdf, page):
    steps = {"PatternType": 1, "PaintType": 1, "TilingType": 1, "XStep": 400, "YStep": 150}
    page.Resources.Pattern = Dictionary(P=form(pdf, text(SHOWN), Subtype=Name.X, **steps))


def in_a_glyph(pdf, page):
    glyph = pdf.make_stream(f"1 0 d0 {text(SHOWN)}".encode())
    page.Resources.Font.T = Dictionary(
        Subtype=Name.Type3, CharProcs=Dictionary(a=glyph), Resources=resources()
    )


def on_a_deleted_page(pdf, page):
    deleted = Dictionary(Type=Name.Page, Contents=form(pdf, text(SHOWN)), Resources=resources())
    pdf.Root.OpenAction = [pdf.make_indirect(deleted), Name.Fit]


@pytest.mark.parametrize("change", [in_a_form, in_a_pattern, in_a_glyph, on_a_deleted_page])
def test_text_that_no_page_shows_is_masked_too(change):
    masked = everything(rewrite(document(change=change)))
    assert "[PHONE-1]" in masked and "0143" not in masked


@pytest.mark.parametrize(
    "content",
    [
        f"/Span <</ActualText ({PHONE})>> BDC {text('(Desk) Tj')} EMC",
        f"/Figure <</Alt ({PHONE})>> BDC EMC",
        text("(202-555-) Tj /Span <</ActualText (0143)>> BDC (0143) Tj EMC"),
        f"% {PHONE}\n",
        f"({PHONE}) nonsense",
        f"({PHONE}) (a) Tj",
        f"q Q ({PHONE})",
        f"BT 99999999999 9 Tf ({PHONE}) Tj ET",
        f"BI /W 1 /H tru/e ID {PHONE} EI",
        ") " * 30 + text(SHOWN),
    ],
)
@pytest.mark.filterwarnings("ignore:Unexpected end of stream")
def test_text_in_a_content_stream_that_is_not_drawn_is_gone(content):
    masked = rewrite(document(text("(Order) Tj", y=20) + content))
    assert "0143" not in everything(masked) and "Order" in extracted(masked)


def test_one_value_has_one_token_on_every_page():
    def draw(canvas):
        for line in NAME, PHONE, NAME:
            canvas.rotate(math.pi)
            canvas.drawString(20, 100, line)
            canvas.showPage()

    assert extracted(rewrite(drawn(draw))) == "[PERSON-1] [PHONE-1] [PERSON-1]"
