"""PDF files and pictures: python -m fuzz.pdf

The first byte says what the rest is: a whole file, or the content stream, character map or object
of a sound one. Inside a sound file nothing may crash, and the value on its first
line must be gone.
"""

import io

from fuzz.common import checked, instrumented, run

with instrumented():
    from exitgate.content.pdf import file, programs  # noqa: F401
    from exitgate.content.picture import pixels

import pikepdf

from exitgate.content.files import is_binary_file
from exitgate.content.limits import Where
from exitgate.errors import UnreadableContent
from tests.content.editors import Masking, Recording
from tests.content.pdf.documents import NAME, PHONE, document, text
from tests.content.pdf.test_objects import SPOTS
from tests.content.pdf.test_page_text import PAGES
from tests.content.picture import test_metadata

pixels.has_ocr = lambda: False  # a model is too slow to fuzz through
FIRST_LINE = text(f"(Call {PHONE} now) Tj", y=140)
WITH_SECOND_FONT = FIRST_LINE + "BT /F2 9 Tf (Mira Holt 202-555-0188) Tj <00010002> Tj ET"
COMPOSITE = (
    b"<</Subtype/Type0 /Encoding/Identity-V /BaseFont/ABCDEF+A /DescendantFonts[<</DW 5 "
    b"/W[1[5 6]3 9 7] /W2[1[1 2 3]] /CIDSystemInfo<</Ordering(Korea1)>>>>]>>"
)
SIMPLE = (
    b"<</Subtype/Type3 /FontMatrix[1 0 0 1 0 0] /FirstChar 48 /Widths[1 2] /CharProcs<</a 1>> "
    b"/Encoding<</BaseEncoding/WinAnsiEncoding /Differences[48/zero/uni0031]>>>>"
)
ANNOTATION = b"<</Subtype/Widget /T(a) /V(Mira Holt) /AS/Mira#20Holt /AP<</N<</Mira#20Holt 1>>>>>>"
MAP = (
    b"1 begincodespacerange <00> <80> endcodespacerange 1 beginbfchar <01> <0032> endbfchar "
    b"2 beginbfrange <20> <7e> <0020> <02> <03> [<41> <42>] endbfrange "
    b"1 begincidrange <20> <7e> 1 endcidrange /90ms-RKSJ-H usecmap"
)


def as_content(data):
    return document(FIRST_LINE + data.decode("latin-1"))


def as_map(data):
    def change(pdf, page):
        page.Resources.Font.F2 = font = pdf.make_indirect(pikepdf.Object.parse(COMPOSITE))
        font.Encoding = font.ToUnicode = pdf.make_stream(data)

    return document(WITH_SECOND_FONT, change)


def as_object(data):
    def change(pdf, page):
        page.Resources.Font.F2 = pdf.Root.Names = pdf.make_indirect(pikepdf.Object.parse(data))

    try:
        return document(WITH_SECOND_FONT, change)
    except pikepdf.PikepdfError, RuntimeError, TypeError, ValueError:
        return document(FIRST_LINE)


def test_one(data):
    kind, body = data[0] % 5 if data else 0, data[1:]
    if kind < 2:
        if not is_binary_file(body):
            return  # text has its own target
        masked = checked(body, "a", Masking([NAME], passing=["picture"] * kind))
        assert masked is None or checked(masked, "a", Recording(["picture"])) is not None
        return
    editor = Masking([NAME])
    sound = (as_content, as_map, as_object)[kind - 2](body)
    masked = io.BytesIO()
    try:  # not through files.py, which would turn a crash into a refusal
        assert file.rewrite(sound, masked, editor, Where())
    except UnreadableContent:
        return
    checked(masked.getvalue(), "a.pdf", again := Recording(), may_be_corrupt=False)
    assert again.seen[0][0].startswith("Call [PHONE-")
    checked(masked.getvalue(), "a.pdf", editor.restoring(), may_be_corrupt=False)


def seeds():
    for change in SPOTS.values():
        yield b"\0" + document(FIRST_LINE, change, compress_streams=False)
    for picture in test_metadata.SPOTS.values():
        yield b"\1" + picture
    for data in PAGES.values():
        with pikepdf.open(io.BytesIO(data)) as pdf:
            yield b"\2" + pikepdf.unparse_content_stream(pikepdf.parse_content_stream(pdf.pages[0]))
    yield b"\2q 9 0 0 9 0 0 cm BI /W 9 /H 9 /IM true ID 123456789012345678 EI Q"
    yield b"\2/P <</ActualText (Mira Holt)>> BDC 0 0 m 1 1 2 2 3 0 c 0 0 9 9 re f EMC"
    yield b"\3" + MAP
    yield from (b"\4" + obj for obj in (COMPOSITE, SIMPLE, ANNOTATION))


if __name__ == "__main__":
    words = (
        b"Tj TJ Tf Tz Tc Tw Td Tm cm Do BDC gs /Kids /Names /JS /RC /Thumb /ByteRange null".split()
    )
    run(test_one, seeds(), words=[*words, PHONE.encode(), b" 0 ", b" -1 ", b"99999999999"])
