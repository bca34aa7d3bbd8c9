"""`exitgate operations`."""

from dataclasses import asdict
from typing import Annotated

import typer

from exitgate.cli.common import (
    ByOption,
    JsonOption,
    PolicyOption,
    TenantOption,
    group,
    new_app,
    open_gate,
    operator,
    print_json,
    print_table,
    visible,
)
from exitgate.dispatch.operations import NEXT
from exitgate.errors import ConfigError
from exitgate.store.ledger import timestamp

app = new_app()
commands = group(app, "operations", "Sends that have side effects.")


@commands.command("list")
def list_operations(
    state: Annotated[str, typer.Option(help="Such as unknown, committed or sent.")] = "unknown",
    tenant: TenantOption = None,
    as_json: JsonOption = False,
    policy: PolicyOption = None,
) -> None:
    """List those whose outcome is unknown, with what the provider would know them by."""
    if state not in NEXT:
        raise ConfigError(f"The states are: {', '.join(filter(None, NEXT))}.")
    found = [
        asdict(operation) | {"created": timestamp(operation.created)}
        for operation in open_gate(policy).operations(state, tenant)
    ]
    if as_json:
        print_json(found)
        return
    columns = "id", "tool", "user", "tenant", "created", "idempotency_key", "request_id"
    print_table(columns, ([o[c] or "" for c in columns] for o in found), f"None is {state}.")


@commands.command()
def resolve(
    id: str,
    sent: Annotated[bool, typer.Option("--sent/--not-sent", help="What the receiver says.")],
    by: ByOption = None,
    tenant: TenantOption = None,
    policy: PolicyOption = None,
) -> None:
    """Say what became of an unknown operation. One that was not sent is refunded."""
    gate = open_gate(policy)
    gate.resolve(id, sent=sent, by=operator(gate, by, id, tenant))
    print(f"{visible(id)} is {'sent' if sent else 'failed, and refunded'}.")
