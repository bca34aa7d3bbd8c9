"""Masking a PDF, beside pdfminer's text extraction alone and qpdf's parsing and saving alone.

python -m benchmarks.pdf [--json]
"""

import io
import time
from pathlib import Path

import pikepdf
import reportlab
from pdfminer.high_level import extract_text
from reportlab.pdfbase import pdfmetrics, ttfonts
from reportlab.pdfgen.canvas import Canvas

from benchmarks.harness import best_seconds, report
from exitgate.content.embedded import Decoding
from exitgate.content.files import rewrite_bytes
from tests.content.editors import Masking

PAGES = 10, 100, 1000
LINES = 50


def build(pages):
    """A report in a subset font, with a phone number or an e-mail address on every fifth line."""
    font = Path(reportlab.__file__).parent / "fonts" / "Vera.ttf"
    pdfmetrics.registerFont(ttfonts.TTFont("Vera", font))
    canvas = Canvas(out := io.BytesIO(), invariant=True)
    for page in range(pages):
        canvas.setFont("Vera", 9)
        for line in range(LINES):
            n = page * LINES + line
            contact = {0: f"202-555-{n % 500:04}", 5: f"pat{n % 500}@example.com"}
            text = (
                f"Order {n} was shipped on 2024-03-05. Ask {contact.get(n % 10, 'the desk')} now."
            )
            canvas.drawString(50, 800 - 15 * line, text)
            canvas.drawRightString(550, 800 - 15 * line, f"{n * 1.25:,.2f}")
        canvas.showPage()
    canvas.save()
    return out.getvalue()


def mask(data):
    return rewrite_bytes(data, Decoding(Masking()), "report.pdf")


def parse_and_save(data):
    with pikepdf.open(io.BytesIO(data)) as pdf:
        for page in pdf.pages:
            instructions = pikepdf.parse_content_stream(page)
            page.Contents = pdf.make_stream(pikepdf.unparse_content_stream(instructions))
        pdf.save(io.BytesIO())


def measure(pages):
    data = build(pages)
    first_page = extract_text(io.BytesIO(mask(data)), maxpages=1)
    assert "[PHONE-1]" in first_page and "555" not in first_page and "@" not in first_page
    ours, pdfminer, floor = (
        best_seconds(work, repeat=3 if pages < 1000 else 1, clock=time.process_time)
        for work in (
            lambda: mask(data),
            lambda: extract_text(io.BytesIO(data)),
            lambda: parse_and_save(data),
        )
    )
    return {
        f"{pages}_pages_mask_seconds": ours,
        f"{pages}_pages_times_faster_than_pdfminer_extraction": pdfminer / ours,
        f"{pages}_pages_times_the_parse_and_save_floor": ours / floor,
    }


if __name__ == "__main__":
    report({name: figure for pages in PAGES for name, figure in measure(pages).items()})
