"""Entries as CSV, JSON Lines or JSON, a line at a time."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import orjson

from exitgate.store.ledger import Entry

COLUMNS = (
    "seq", "time", "operation", "tenant", "user", "run", "task", "trace_id", "sink", "target",
    "connector", "provider", "model", "model_policy", "destinations", "policy_version", "decision",
    "reason", "place", "outcome", "sources", "labels", "sensitivity", "fields", "masked", "caught",
    "restored", "schema_names", "private_fields", "records", "bytes", "by", "note", "approved_by",
    "approved_at", "digest", "link",
)  # fmt: skip


def json_lines(entries: Iterable[Entry]) -> Iterator[bytes]:
    return (orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE) for entry in entries)


def csv_lines(entries: Iterable[Entry]) -> Iterator[bytes]:
    yield "\ufeff".encode()  # without it, Excel does not read UTF-8
    line = io.StringIO()
    writer = csv.writer(line)
    for row in chain([COLUMNS], ([_cell(e.get(name, "")) for name in COLUMNS] for e in entries)):
        line.seek(0)
        line.truncate()
        writer.writerow(row)
        yield line.getvalue().encode()


def json_array(entries: Iterable[Entry]) -> Iterator[bytes]:
    yield b"["
    for number, entry in enumerate(entries):
        yield (b",\n" if number else b"\n") + orjson.dumps(entry)
    yield b"\n]\n"


FORMATS = {"csv": csv_lines, "jsonl": json_lines, "json": json_array}


def _cell(value: Any) -> Any:
    if isinstance(value, dict):
        value = [f"{name}={item}" for name, item in value.items()]
    if isinstance(value, list):
        value = " | ".join(value)
    # A tool's or a run's name is someone's text, and a spreadsheet would run it as a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
