"""`exitgate ledger`."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from exitgate.cli.common import (
    JsonOption,
    PolicyOption,
    TenantOption,
    counts,
    group,
    new_app,
    open_gate,
    print_json,
    print_table,
)
from exitgate.errors import ConfigError
from exitgate.evidence.export import FORMATS
from exitgate.evidence.filters import Filter, scan
from exitgate.store.ledger import Entry, Ledger

app = new_app()
commands = group(app, "ledger", "The record of every decision.")

Since = Annotated[str | None, typer.Option(help="From a date, a time (UTC), or `7d` ago.")]
Until = Annotated[str | None, typer.Option(help="Up to a time, or to the end of a date.")]
Only = Annotated[str | None, typer.Option()]
#: A table is for reading, so it shows the newest entries; an export has them all.
TABLE_ROWS = 200
_LOG_SECONDS = 5


@commands.command("list")
def list_entries(
    tenant: TenantOption = None,
    user: Only = None,
    run: Only = None,
    sink: Only = None,
    tool: Only = None,
    vendor: Annotated[str | None, typer.Option(help="A provider, connector or host.")] = None,
    field: Annotated[str | None, typer.Option(help="`ticket.body`, or just `body`.")] = None,
    decision: Only = None,
    reason: Only = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the newest so many.")] = None,
    format: Annotated[str | None, typer.Option(help="table, csv, jsonl or json.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .csv, .jsonl or .json file.")
    ] = None,
    as_json: JsonOption = False,
    policy: PolicyOption = None,
) -> None:
    """List the entries that match every filter, oldest first."""
    format = format or ("json" if as_json else output.suffix[1:] if output else "table")
    if (format := format.lower()) not in FORMATS and (output or format != "table"):
        raise ConfigError(f"An export's format is one of: {', '.join(FORMATS)}.")
    names = {"tenant": tenant, "user": user, "run": run, "sink": sink, "tool": tool}
    names |= {"vendor": vendor, "field": field, "decision": decision, "reason": reason}
    wanted, ledger = Filter.of(since=since, until=until, **names), open_gate(policy).ledger
    most = limit or (TABLE_ROWS if format == "table" else 0)
    entries: Iterable[Entry] = scan(ledger, wanted, newest_first=bool(most))
    if most:
        newest = list(islice(entries, most + 1))
        entries = reversed(newest[:most])
        if len(newest) > most and not limit:
            print(f"The newest {most}. For more, use --limit or --format.", file=sys.stderr)
    if format == "table":
        _print(entries, False, "No entry matches." if ledger.head().seq else "The ledger is empty.")
        return
    with writing(output) if output else nullcontext(sys.stdout.buffer) as file:
        file.writelines(FORMATS[format](entries))
        file.flush()


@commands.command()
def verify(
    checkpoint: Annotated[Path | None, typer.Option(help="A file from `checkpoint`.")] = None,
    policy: PolicyOption = None,
) -> None:
    """Check that no entry was changed, added or removed. Exit status 1 if one was."""
    try:
        signed = checkpoint.read_text("utf-8-sig", "replace") if checkpoint else None
    except OSError as error:
        raise ConfigError(f"Cannot read the checkpoint: {error.strerror}.") from None
    ledger = open_gate(policy, existing=True).ledger
    with progress(ledger, "Verifying") as reached:
        entries, problem = ledger.verify(signed, reached)
    print(f"The ledger is broken: {problem}." if problem else f"All {entries} entries verify.")
    raise typer.Exit(1 if problem else 0)


@commands.command("checkpoint")
def print_checkpoint(policy: PolicyOption = None) -> None:
    """Print a signed note of the newest entry. Keep it elsewhere, to detect a removed tail."""
    print(open_gate(policy, existing=True).ledger.checkpoint())


@commands.command()
def prove(file: Path, as_json: JsonOption = False, policy: PolicyOption = None) -> None:
    """List the sends of exactly this payload. Exit status 1 if there was none."""
    entries = open_gate(policy, existing=True).prove(file)
    _print(entries, as_json, "No entry matches these bytes.")
    raise typer.Exit(0 if entries else 1)


@contextmanager
def progress(ledger: Ledger, doing: str) -> Iterator[Callable[[int], None]]:
    """Takes the entry reached. A terminal gets a bar; a log gets a line every few seconds."""
    total, shown = ledger.head().seq, time.monotonic()

    def log(seq: int) -> None:
        nonlocal shown
        if time.monotonic() - shown >= _LOG_SECONDS:
            shown = time.monotonic()
            print(f"{doing}: {seq:,} of {total:,} entries", file=sys.stderr)

    if not sys.stderr.isatty():
        yield log
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(f"{doing} {total:,} entries", total=total)
        yield lambda seq: bar.update(task, completed=seq)


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """The file appears whole or not at all: half an export would pass for all of it."""
    draft = path.parent / f".{os.getpid()}.part"
    try:
        try:
            with draft.open("wb") as file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None


def _print(entries: Iterable[Entry], as_json: bool, empty: str) -> None:
    if as_json:
        print_json(list(entries))
        return
    plain = "seq", "time", "user", "sink", "target", "decision", "reason", "outcome"
    rows = (
        [*(e.get(name, "") for name in plain), counts(e.get("masked")), counts(e.get("restored"))]
        for e in entries
    )
    print_table((*plain, "masked", "restored"), rows, empty)
