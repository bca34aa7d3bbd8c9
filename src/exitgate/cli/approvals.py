"""`exitgate approvals`."""

import time
from typing import Annotated, Any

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
from exitgate.content.plain_data import as_data
from exitgate.content.preview import text_of
from exitgate.dispatch import approvals
from exitgate.store.ledger import timestamp

app = new_app()
commands = group(app, "approvals", "The calls that wait for a person.")

Reason = Annotated[str, typer.Option(help="A note for the ledger.")]


@commands.command("list")
def list_waiting(
    tenant: TenantOption = None, as_json: JsonOption = False, policy: PolicyOption = None
) -> None:
    """List them, oldest first, without their content."""
    waiting = open_gate(policy).approvals(tenant)
    if as_json:
        print_json(list(map(_summary, waiting)))
        return
    rows = [
        (a.id, a.tool, a.user, a.tenant, a.reason, f"{(a.expires - time.time()) / 60:.0f} min")
        for a in waiting
    ]
    print_table(("id", "tool", "user", "tenant", "why", "time left"), rows, "Nothing is waiting.")


@commands.command()
def show(
    id: str,
    by: ByOption = None,
    tenant: TenantOption = None,
    as_json: JsonOption = False,
    policy: PolicyOption = None,
) -> None:
    """Show exactly what would leave, originals included."""
    gate = open_gate(policy)
    held = gate.approval(id, by=operator(gate, by, id, tenant))
    files = [
        {"name": name, "bytes": len(data), "text": text_of(data, name)} for name, data in held.files
    ]
    if as_json:
        content = {"destinations": held.destinations, "arguments": as_data(held.arguments)}
        print_json(_summary(held) | content | {"files": files})
        return
    for name, value in _summary(held).items():
        print(f"{name:<12}{visible(value or '')}")
    print(f"{'goes to':<12}{visible(', '.join(held.destinations))}")
    for name, value in held.arguments.items():
        _block(name, value)
    for file in files:
        _block(f"file {file['name']} ({file['bytes']:,} bytes)", file["text"])


def _command(name: str, decision: str, help: str) -> None:
    @commands.command(name, help=help)
    def decide(
        id: str,
        by: ByOption = None,
        reason: Reason = "",
        tenant: TenantOption = None,
        policy: PolicyOption = None,
    ) -> None:
        gate = open_gate(policy)
        approvals.decide(gate.services, id, operator(gate, by, id, tenant), decision, reason)
        print(f"{visible(id)} is {decision}.")


_command("approve", "approved", "Let one held call be sent, once, when its run resumes it.")
_command("reject", "rejected", "Refuse a held call.")
_command("grant", "granted", "Raise the budget for one call that went over it.")


def _block(title: str, value: object) -> None:
    # Indented, so that content cannot pass for another argument.
    print(f"\n{visible(title)}:\n    " + visible(value).replace("\n", "\n    "))


def _summary(held: approvals.Approval) -> dict[str, Any]:
    names = "id", "state", "tool", "reason", "tenant", "user", "run", "decided_by"
    times = {"created": timestamp(held.created), "expires": timestamp(held.expires)}
    return {name: getattr(held, name) for name in names} | times
