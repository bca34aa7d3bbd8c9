"""`exitgate ledger`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from exitgate.cli.common import (
    JsonOption,
    PolicyOption,
    counts,
    group,
    new_app,
    open_gate,
    print_json,
    print_table,
)
from exitgate.errors import ConfigError
from exitgate.store.ledger import Entry

app = new_app()
commands = group(app, "ledger", "The record of every decision.")


@commands.command("list")
def list_entries(as_json: JsonOption = False, policy: PolicyOption = None) -> None:
    """List the entries, oldest first."""
    _print(open_gate(policy).ledger.entries(), as_json, "The ledger is empty.")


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
    entries, problem = open_gate(policy).ledger.verify(signed)
    print(f"The ledger is broken: {problem}." if problem else f"All {entries} entries verify.")
    raise typer.Exit(1 if problem else 0)


@commands.command("checkpoint")
def print_checkpoint(policy: PolicyOption = None) -> None:
    """Print a signed note of the newest entry. Keep it elsewhere, to detect a removed tail."""
    print(open_gate(policy).ledger.checkpoint())


@commands.command()
def prove(file: Path, as_json: JsonOption = False, policy: PolicyOption = None) -> None:
    """List the sends of exactly this payload. Exit status 1 if there was none."""
    entries = open_gate(policy).prove(file)
    _print(entries, as_json, "No entry matches these bytes.")
    raise typer.Exit(0 if entries else 1)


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
