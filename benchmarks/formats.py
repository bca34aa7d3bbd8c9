"""Masking each text format at three sizes, beside a floor and beside the usual way to do it.

    python -m benchmarks.formats [--json] [FORMAT...]

All three use one regular expression for a detector, so the figures compare only the formats' work.
`floor` runs it over the file's text with no parsing. `usual` loads the file with the common
library, replaces in each value and saves: it keeps no spelling, gives no cues and opens no encoded
text. Times are CPU seconds; each large file is also masked in a fresh process for its peak memory.
"""

import csv
import email
import email.policy
import io
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from email.message import EmailMessage
from pathlib import Path

from benchmarks.harness import ROOT, best_seconds, report
from exitgate.content.editor import Edit, Spot
from exitgate.content.embedded import Decoding
from exitgate.content.files import rewrite_file

SIZES = {"small": 100, "usual": 10_000, "large": 100_000}
FIELDS = ("id", "day", "status", "total", "phone", "note")
PHONE = re.compile(r"202-555-\d{4}")
TOKEN = "[PHONE-1]"


class Idle:
    def edit(self, texts, spots):
        return {}

    def passes(self, what):
        return False

    def withheld(self, what, place):
        raise AssertionError(f"these files hold only text, yet {place} was withheld")


class Masking(Idle):
    def edit(self, texts, spots):
        return {
            index: [Edit(*match.span(), TOKEN) for match in PHONE.finditer(text)]
            for index, text in enumerate(texts)
            if "-555-" in text
        }


def masked(text):
    return PHONE.sub(TOKEN, text) if text and "-555-" in text else text


def rows(count):
    for n in range(count):
        phone, note = f"202-555-{n % 10_000:04}", f"Order {n} shipped late, see the ticket"
        yield str(n), f"2024-03-{n % 28 + 1:02}", "open", f"{n % 997}.50", phone, note


def write_csv(count):
    out = io.StringIO()
    csv.writer(out).writerows([FIELDS, *rows(count)])
    return out.getvalue().encode()


def write_jsonl(count):
    return "".join(
        json.dumps(dict(zip(FIELDS, r, strict=True))) + "\n" for r in rows(count)
    ).encode()


def write_txt(count):
    return "".join(" ".join(row) + "\n" for row in rows(count)).encode()


def write_md(count):
    lines = [FIELDS, ["---"] * len(FIELDS), *rows(count)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines).encode()


def write_html(count):
    head = "".join(f"<th>{name}</th>" for name in FIELDS)
    body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>\n" for row in rows(count))
    return f"<html><body><table><tr>{head}</tr>{body}</table></body></html>".encode()


def write_xml(count):
    row = "<row>" + "".join(f"<{name}>{{}}</{name}>" for name in FIELDS) + "</row>\n"
    return f"<rows>{''.join(row.format(*cells) for cells in rows(count))}</rows>".encode()


def write_eml(count):
    mail = EmailMessage()
    mail["Subject"] = "Orders"
    mail.set_content("The orders are attached.")
    mail.add_attachment(write_txt(count).decode(), filename="orders.log", cte="base64")
    return mail.as_bytes()


def write_parquet(count):
    import pandas

    return pandas.DataFrame(rows(count), columns=FIELDS).to_parquet()


def usual_csv(data):
    lines = csv.reader(io.StringIO(data.decode(), newline=""))
    csv.writer(io.StringIO()).writerows(map(masked, line) for line in lines)


def usual_jsonl(data):
    records = map(json.loads, data.splitlines())
    return [json.dumps({masked(k): masked(v) for k, v in record.items()}) for record in records]


def usual_md(data):
    from markdown_it import MarkdownIt

    return [masked(token.content) for token in MarkdownIt().enable("table").parse(data.decode())]


def usual_tree(data, parser):
    from lxml import etree

    root = etree.fromstring(data, getattr(etree, parser)())
    for node in root.iter():
        node.text, node.tail = masked(node.text), masked(node.tail)
    return etree.tostring(root)


def usual_eml(data):
    mail = email.message_from_bytes(data, policy=email.policy.default)
    for part in mail.iter_parts():
        part.set_content(masked(part.get_content()), cte="base64")
    return mail.as_bytes()


def usual_parquet(data):
    import pandas

    return pandas.read_parquet(io.BytesIO(data)).map(masked).to_parquet()


def floor_text(data):
    return masked(data.decode()).encode()


def floor_parquet(data):
    from pyarrow import parquet

    parquet.write_table(parquet.read_table(io.BytesIO(data)), io.BytesIO())


FORMATS = {
    "txt": (write_txt, floor_text, None),
    "csv": (write_csv, floor_text, usual_csv),
    "jsonl": (write_jsonl, floor_text, usual_jsonl),
    "md": (write_md, floor_text, usual_md),
    "html": (write_html, floor_text, lambda data: usual_tree(data, "HTMLParser")),
    "xml": (write_xml, floor_text, lambda data: usual_tree(data, "XMLParser")),
    "eml": (write_eml, email.message_from_bytes, usual_eml),
    "parquet": (write_parquet, floor_parquet, usual_parquet),
}


def cpu(work, *arguments, repeat=3):
    return best_seconds(lambda: work(*arguments), repeat=repeat, clock=time.process_time)


def mask(path):
    with open(path, "rb") as source, tempfile.TemporaryFile() as target:
        assert rewrite_file(source, target, Decoding(Masking()), str(path))


def peak_mb(path):
    command = [sys.executable, "-m", "benchmarks.formats", "--peak", path]
    return float(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)


def own_peak_mb():
    """On Linux `ru_maxrss` starts at the parent's size, so the process's own figure comes first."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure(name, folder):
    write, floor, usual = FORMATS[name]
    figures, seconds = {}, {}
    for size, count in SIZES.items():
        data, path = write(count), Path(folder, f"{size}.{name}")
        path.write_bytes(data)
        repeat = 1 if size == "large" else 3
        figures[f"{size}_seconds"] = seconds[size] = cpu(mask, path, repeat=max(2, repeat))
        figures[f"{size}_times_floor"] = seconds[size] / cpu(floor, data)
        if usual and (name, size) != ("md", "large"):  # that parser would take a minute
            figures[f"{size}_speedup"] = cpu(usual, data, repeat=repeat) / seconds[size]
        if size != "small":
            figures[f"{size}_peak_mb"] = peak_mb(path)
    figures["large_mb_per_second"] = len(data) / 1e6 / seconds["large"]
    figures["growth_at_10x"] = seconds["large"] / seconds["usual"]
    return {f"{name}_{key}": value for key, value in figures.items()}


def decoding():
    """What looking for encoded text costs a batch that holds none."""
    batches = {
        "cells": [cell for row in rows(10_000) for cell in row],
        "prose": ["Ask [PERSON-1] why the order is late. It was due on Monday, I think. " * 30]
        * 99,
        "call": ["Where is order 48213?", "open", "user"],
    }
    figures = {}
    for name, texts in batches.items():
        spots, calls = [Spot()] * len(texts), range(1000 if name == "call" else 1)
        work = lambda: [Decoding(Idle()).edit(texts, spots) for _ in calls]  # noqa: B023, E731
        seconds = cpu(work) / len(calls)
        if name == "call":
            figures["decoding_call_microseconds"] = seconds * 1e6
        else:
            figures[f"decoding_{name}_mb_per_second"] = sum(map(len, texts)) / 1e6 / seconds
    return figures


def main():
    if "--peak" in sys.argv:
        mask(sys.argv[-1])
        print(own_peak_mb())
        return
    figures = decoding()
    with tempfile.TemporaryDirectory() as folder:
        for name in [name for name in FORMATS if name in sys.argv] or FORMATS:
            figures |= measure(name, folder)
    report(figures)


if __name__ == "__main__":
    main()
