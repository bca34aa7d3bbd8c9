"""Building PDF files, and looking at them with other software than the product's."""

import io
import re
from pathlib import Path

import pikepdf
import pypdfium2
import reportlab
from pikepdf import Dictionary, Name
from PIL import ImageChops
from reportlab.pdfbase import pdfmetrics, ttfonts
from reportlab.pdfgen.canvas import Canvas

from exitgate.content.embedded import Decoding
from exitgate.content.files import rewrite_bytes
from tests.content.editors import Masking

PHONE, EMAIL, NAME = "202-555-0143", "pat.lee@example.com", "Mira Holt"
FONTS = Path(reportlab.__file__).parent / "fonts"
HELVETICA = {"/Type": Name.Font, "/Subtype": Name.Type1, "/BaseFont": Name.Helvetica}


def text(shown, x=20, y=100):
    return f"BT /F1 12 Tf {x} {y} Td {shown} ET "


def resources(**more):
    return Dictionary(Font=Dictionary(F1=Dictionary(HELVETICA)), **more)


def document(content=text("(Order 48213) Tj"), change=None, **options):  # noqa: B008
    """One page, 400 by 150. `change(pdf, page)` adds to it."""
    pdf = pikepdf.new()
    page = pdf.add_blank_page(page_size=(400, 150)).obj
    page.Contents, page.Resources = pdf.make_stream(content.encode("latin-1")), resources()
    if change:
        change(pdf, page)
    pdf.save(out := io.BytesIO(), fix_metadata_version=False, **options)
    return out.getvalue()


def form(pdf, content, **entries):
    entries = {"Subtype": Name.Form, "BBox": [0, 0, 400, 150], "Resources": resources()} | entries
    return pdf.make_stream(content.encode(), **entries)


def drawn(draw):
    """A page made by reportlab, in a subset of a TrueType font."""
    pdfmetrics.registerFont(ttfonts.TTFont("Vera", FONTS / "Vera.ttf", asciiReadable=False))
    canvas = Canvas(out := io.BytesIO(), (400, 150), invariant=True)
    canvas.setFont("Vera", 12)
    draw(canvas)
    canvas.save()
    return out.getvalue()


def rewrite(data, editor=None):
    return rewrite_bytes(data, Decoding(editor or Masking([NAME])), "a.pdf")


def opened(data):
    return pikepdf.open(io.BytesIO(data))


def extracted(data):
    pages = pypdfium2.PdfDocument(data)
    return " ".join(" ".join(page.get_textpage().get_text_range() for page in pages).split())


def rendered(data):
    return pypdfium2.PdfDocument(data)[0].render(scale=2).to_pil().convert("RGB")


def changed_area(before, after):
    """Left, bottom, right and top, in points, of what looks different."""
    difference = ImageChops.difference(rendered(before), rendered(after)).convert("L")
    left, top, right, bottom = difference.point(lambda value: value > 96).getbbox()
    return left / 2, 150 - bottom / 2, right / 2, 150 - top / 2


def everything(data):
    """The file's bytes, its strings and its unpacked streams, as one text."""
    parts = [data]
    with opened(data) as pdf:
        for obj in pdf.objects:
            if isinstance(obj, pikepdf.Stream) and obj.get("/Subtype") != "/Image":
                parts.append(obj.read_bytes())
            elif isinstance(obj, pikepdf.Object):
                parts.append(obj.unparse(resolved=True))
    whole = b"\n".join(parts)
    whole = re.sub(rb"<((?:[0-9a-f]{2})+)>", lambda found: bytes.fromhex(found[1].decode()), whole)
    whole = re.sub(rb"#([0-9a-f]{2})", lambda found: bytes.fromhex(found[1].decode()), whole)
    return whole.replace(b"\0", b"").decode("latin-1")
