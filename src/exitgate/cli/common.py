"""What commands share: their options, opening the gate, and printing users' text as text."""

from __future__ import annotations

import getpass
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from exitgate.errors import ConfigError

if TYPE_CHECKING:
    from exitgate.gate import Gate
    from exitgate.users import User


PolicyOption = Annotated[
    Path | None, typer.Option("--policy", help="Default: EXITGATE_POLICY, else ./exitgate.yaml.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
TenantOption = Annotated[str | None, typer.Option(help="Only this tenant.")]
ByOption = Annotated[
    str | None, typer.Option(help="Your name for the ledger. Default: your login.")
]


def new_app(help: str | None = None) -> typer.Typer:
    # Typer's own tracebacks would print local variables, and so values.
    app = typer.Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, help=help
    )
    app.callback()(lambda: None)  # keeps a lone command's name
    return app


def group(app: typer.Typer, name: str, help: str) -> typer.Typer:
    app.add_typer(commands := new_app(help), name=name, help=help)
    return commands


def open_gate(policy: Path | None, *, existing: bool = False) -> Gate:
    """With `existing`, a mistyped store is an error, and not a new one that verifies."""
    from exitgate.gate import Gate, store_address

    address = store_address().removeprefix("sqlite:///")
    if existing and "://" not in address and not Path(address).expanduser().exists():
        raise ConfigError(f"There is no store at {address}.")
    return Gate(policy)


def operator(gate: Gate, name: str | None, id: str, tenant: str | None) -> User:
    """The person at the keyboard, in the tenant of the operation that they name."""
    from exitgate.dispatch import operations
    from exitgate.users import Operator

    with gate.services.vault.database.read() as tx:
        return Operator(login(name), operations.require(tx, id, tenant).tenant)


def login(name: str | None) -> str:
    try:
        return name or getpass.getuser()
    except OSError, KeyError:  # a container's user may have no name
        return "operator"


def visible(text: object) -> str:
    """Control and invisible characters spelt out, so that text cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(text))


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, default=str))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    """Plain and never wrapped, so that an id can be copied or piped."""
    lines = [[visible(cell).replace("\n", "\\n") for cell in row] for row in rows]
    if not lines:
        print(empty)
        return
    lines.insert(0, [name.upper() for name in columns])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())


def counts(by_kind: dict[str, int] | None) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in sorted((by_kind or {}).items()))


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(found for found in path.rglob("*") if found.is_file())


def with_progress[T](items: Sequence[T], description: str) -> Iterator[T]:
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), *Progress.get_default_columns()[:3], TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        yield from progress.track(items, description=description)
