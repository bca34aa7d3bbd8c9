"""`exitgate forget` and `exitgate key`."""

import os
import sys
from datetime import datetime
from typing import Annotated

import typer

from exitgate.cli.common import (
    ByOption,
    PolicyOption,
    TenantOption,
    group,
    login,
    new_app,
    open_gate,
)
from exitgate.vault.keys import new_secret

app = new_app()
commands = group(app, "key", "The master key.")


@app.command()
def forget(
    run: Annotated[str | None, typer.Option(help="All the originals of this run.")] = None,
    value: Annotated[str | None, typer.Option(help="One value; `-` reads it from stdin.")] = None,
    before: Annotated[datetime | None, typer.Option(help="Runs last changed before.")] = None,
    user: Annotated[str | None, typer.Option(help="Only this user's runs.")] = None,
    tenant: TenantOption = None,
    by: ByOption = None,
    policy: PolicyOption = None,
) -> None:
    """Destroy originals, and the keys of their digests. The ledger still verifies."""
    value = sys.stdin.read().strip() if value == "-" else value
    changed = open_gate(policy, existing=True).forget(
        run=run, value=value, before=before, tenant=tenant, user=user, by=login(by)
    )
    print(f"Forgotten in {changed} run(s)." if changed else "No run matches; nothing changed.")
    raise typer.Exit(0 if changed or before else 1)


@commands.command()
def new() -> None:
    """Print a random key for EXITGATE_KEY."""
    print(new_secret())


@commands.command()
def rotate(policy: PolicyOption = None) -> None:
    """Seal the store under a new key: EXITGATE_NEW_KEY, or a random one for the key file."""
    runs = open_gate(policy, existing=True).rotate_key(
        os.environ.get("EXITGATE_NEW_KEY", "").strip() or None
    )
    after = "Set EXITGATE_KEY to the new key" if "EXITGATE_KEY" in os.environ else "Back up the key"
    print(f"The store and its {runs} run(s) are under the new key. {after}.")
