"""`exitgate mask` and `exitgate restore`, for the operator who holds the key."""

import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from exitgate.check import intake
from exitgate.check.scope import Scope
from exitgate.cli.common import (
    PolicyOption,
    counts,
    files_in,
    login,
    new_app,
    open_gate,
    visible,
    with_progress,
)
from exitgate.errors import ConfigError, EgressPolicyError, StoreUnavailable
from exitgate.exits.file import Export, export, mask_file
from exitgate.gate import Gate
from exitgate.users import Operator

app = new_app()

Source = Annotated[Path, typer.Argument(metavar="FILE", help="A file, or a folder of files.")]
Target = Annotated[Path, typer.Option("--output", "-o", help="The file or folder to write.")]
Whose = Annotated[str | None, typer.Option(help="Whose run, if several have this id.")]


@app.command()
def mask(
    source: Source,
    target: Target,
    run: Annotated[str | None, typer.Option(help="The run for the tokens. Default: new.")] = None,
    schema: Annotated[
        str | None, typer.Option("--source", help="The policy's source, for its `fields`.")
    ] = None,
    user: Whose = None,
    tenant: Whose = None,
    policy: PolicyOption = None,
) -> None:
    """Write a copy with tokens in place of personal values and secrets."""
    scope = _scope(open_gate(policy), run, user, tenant, must_exist=False)
    if schema and schema not in scope.services.rules().policy.sources:
        raise ConfigError("The policy has no such source.")

    def folders(path: str) -> str:
        return intake.read(scope, None, lambda reader: reader.name(path))

    done, refused = _each(source, target, folders, lambda a, b: mask_file(scope, a, b, schema))
    _summary(
        done, f"Masked {counts(sum((Counter(e.masked) for e in done), Counter())) or 'nothing'}"
    )
    if done:
        print(f"Run: {scope.state.id}")
    raise typer.Exit(2 if refused else 0)


@app.command()
def restore(
    source: Source,
    target: Target,
    run: Annotated[str, typer.Option(help="The run that holds the tokens.")],
    user: Whose = None,
    tenant: Whose = None,
    policy: PolicyOption = None,
) -> None:
    """Write a copy with the values back. Secrets stay tokens, since they are never stored."""
    scope = _scope(open_gate(policy), run, user, tenant, must_exist=True)
    root = target if source.is_dir() else None
    done, refused = _each(source, target, str, lambda a, b: export(scope, a, b, under=root))
    restored = sum((Counter(export.restored) for export in done), Counter())
    _summary(done, f"Restored {counts(restored) or 'nothing'}")
    if unknown := sum(export.invented for export in done):
        print(f"{unknown} tokens are not this run's, and stay as they are.")
    raise typer.Exit(2 if refused else 0)


def _scope(
    gate: Gate, run: str | None, user: str | None, tenant: str | None, *, must_exist: bool
) -> Scope:
    found = gate.services.vault.runs(id=run, user=user, tenant=tenant) if run else []
    if len(found) > 1:
        raise ConfigError("Several users have a run with this id. Give --user and --tenant.")
    if must_exist and not found:
        raise ConfigError("This store has no such run. `exitgate mask` prints the run's id.")
    tenant, user = found[0][:2] if found else (tenant or "default", user or "operator")
    scope = gate.run(Operator(user, tenant), run).scope
    return scope._replace(user=Operator(login(None), tenant))


def _each(
    source: Path, target: Path, folders: Callable[[str], str], one: Callable[[Path, Path], Export]
) -> tuple[list[Export], int]:
    if not source.is_dir():
        return [one(path, target) for path in with_progress([source], "Reading")], 0
    if target.resolve().is_relative_to(source.resolve()):
        raise ConfigError("The output folder is inside the input. Name another.")
    done, refused = [], 0
    for path in with_progress(files_in(source), "Files"):
        within = path.relative_to(source)
        try:
            done.append(one(path, target / folders(within.parent.as_posix()) / path.name))
        except StoreUnavailable:
            raise
        except EgressPolicyError as error:
            refused += 1
            print(f"exitgate: left out {visible(within)}: {error}", file=sys.stderr)
    return done, refused


def _summary(done: list[Export], what: str) -> None:
    where = visible(done[0].path) if len(done) == 1 else f"{len(done)} files"
    print(f"{what}. Wrote {where}.")
    if withheld := sum((Counter(export.withheld) for export in done), Counter()):
        print(f"Withheld, since they cannot be read: {counts(withheld)}.")
