"""Masking Office files with `exitgate mask`, beside the usual library's load, regex and save.

    python -m benchmarks.workbook [--json] [--rows N]

Each side is a fresh process, timed from start to exit, so exitgate's figures include its imports,
a new store and every vault write. The peers only swap two patterns and keep no vault. The two
take turns, and each one's best counts.
"""

import os
import random
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from benchmarks.harness import ROOT, report

ROWS = 100_000
TURNS = 3
PARAGRAPHS = (200, 2_000, 20_000)
SLIDES = (10, 100, 1_000)
HEADER = "Order Date Product Quantity Price Total Status Phone Email Reference"
PRODUCTS = [
    f"{size} {thing}" for size in ("Small", "Large") for thing in ("valve", "hinge", "bolt")
]
AREAS = (202, 212, 213, 303, 305, 312, 404, 415, 503, 512, 617, 702)
VALUE = re.compile(r"\b\d{3}-\d{3}-\d{4}\b|[\w.+-]+@[\w-]+\.[\w.]+")


def phone(number):
    return f"{AREAS[number % 12]}-{230 + number // 12 // 10_000}-{number // 12 % 10_000:04d}"


def email(number):
    return f"buyer{number}@example.com"


def sentence(number):
    return f"Order {number} left the warehouse on time, and the carrier confirmed it. Questions: "


def make_xlsx(path, rows, strings):
    import xlsxwriter

    draw = random.Random(5)
    with xlsxwriter.Workbook(path, {"constant_memory": strings == "inline"}) as book:
        sheet, day = book.add_worksheet("Orders"), book.add_format({"num_format": "yyyy-mm-dd"})
        sheet.write_row(0, 0, HEADER.split())
        for row in range(1, int(rows) + 1):
            count, price = draw.randint(1, 40), draw.randint(100, 99_999) / 100
            status = draw.choice(("open", "paid", "sent"))
            sheet.write_number(row, 0, row)
            sheet.write_number(row, 1, 45_000 + draw.randrange(700), day)
            amounts = draw.choice(PRODUCTS), count, price, round(count * price, 2), status
            sheet.write_row(row, 2, (*amounts, phone(row), email(row), f"REF-{row:06d}"))


def make_docx(path, paragraphs):
    import docx

    document = docx.Document()
    last = document.add_paragraph()
    for number in range(int(paragraphs)):
        paragraph = last.insert_paragraph_before(sentence(number))
        paragraph.add_run(phone(number) if number % 10 == 0 else "the help desk").bold = True
    document.save(path)


def make_pptx(path, slides):
    import pptx

    deck = pptx.Presentation()
    for number in range(int(slides)):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text = f"Week {number}"
        lines = [sentence(number) + end for end in (phone(number), email(number), "the help desk")]
        slide.placeholders[1].text = "\n".join(lines)
    deck.save(path)


def peer_xlsx(source, target):
    import openpyxl

    book = openpyxl.load_workbook(source)
    for row in book.active.iter_rows():
        for cell in row:
            if isinstance(cell.value, str):
                cell.value = VALUE.sub("[MASKED]", cell.value)
    book.save(target)


def peer_docx(source, target):
    import docx

    document = docx.Document(source)
    _swap_in_runs(document.paragraphs)
    document.save(target)


def peer_pptx(source, target):
    import pptx

    deck = pptx.Presentation(source)
    for slide in deck.slides:
        for shape in slide.shapes:
            _swap_in_runs(shape.text_frame.paragraphs)
    deck.save(target)


def _swap_in_runs(paragraphs):
    for run in (run for paragraph in paragraphs for run in paragraph.runs):
        if VALUE.search(run.text):
            run.text = VALUE.sub("[MASKED]", run.text)


def check_masked(path, tokens):
    with zipfile.ZipFile(path) as archive:
        text = b"".join(map(archive.read, archive.namelist())).decode(errors="replace")
    found = len(set(re.findall(r"\[(?:PHONE|EMAIL)-\d+\]", text)))
    assert found == int(tokens), f"{found} tokens where {tokens} values were"
    assert "@example.com" not in text and phone(10) not in text


def measure(*command, folder=ROOT):
    """Seconds, CPU seconds and peak megabytes of a process."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("EXITGATE_")}
    environment["EXITGATE_HOME"] = str(Path(folder, "home"))
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # installed packages are compiled
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, command)], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    per_mb = 1 << (20 if sys.platform == "darwin" else 10)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / per_mb


def step(function, *arguments):
    """In a process of its own: a child's peak memory starts from its parent's."""
    return measure("-m", "benchmarks.workbook", "--step", function.__name__, *arguments)


def compare(label, make, peer, size, tokens):
    with tempfile.TemporaryDirectory() as folder:
        kind = label.partition("_")[0]
        source, ours, theirs = (Path(folder, f"{name}.{kind}") for name in ("in", "ours", "theirs"))
        step(make, source, *size)
        cli = "-c", "from exitgate.cli import main; main()"
        turns = []
        for _ in range(TURNS):
            with tempfile.TemporaryDirectory() as new_store:
                own = measure(*cli, "mask", source, "-o", ours, "--run", "r", folder=new_store)
            turns.append((own, step(peer, source, theirs)))
        (seconds, cpu, mb), (peer_seconds, peer_cpu, peer_mb) = map(min, zip(*turns, strict=True))
        step(check_masked, ours, tokens)
    figures = {"s": seconds, "cpu_s": cpu, "mb": mb, "peer_s": peer_seconds, "peer_mb": peer_mb}
    figures |= {"speedup": peer_seconds / seconds, "cpu_speedup": peer_cpu / cpu}
    return {f"{label}_{name}": value for name, value in figures.items()}


def main():
    rows = int(sys.argv[sys.argv.index("--rows") + 1]) if "--rows" in sys.argv else ROWS
    compare("xlsx_warm_up", make_xlsx, peer_xlsx, (10, "shared"), 20)
    figures = {}
    for strings in "shared", "inline":
        figures |= compare(f"xlsx_{strings}", make_xlsx, peer_xlsx, (rows, strings), 2 * rows)
    for size in PARAGRAPHS:
        figures |= compare(f"docx_{size}", make_docx, peer_docx, (size,), size // 10)
    for size in SLIDES:
        figures |= compare(f"pptx_{size}", make_pptx, peer_pptx, (size,), 2 * size)
    report(figures)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--step"]:
        globals()[sys.argv[2]](*sys.argv[3:])
    else:
        main()
