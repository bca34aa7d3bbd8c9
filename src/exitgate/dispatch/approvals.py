"""What a person sees of a held call, and their decision."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

from exitgate.check import evidence
from exitgate.check.payload import Attachment
from exitgate.check.scope import Scope, Services
from exitgate.content.plain_data import from_data
from exitgate.dispatch import operations
from exitgate.dispatch.operations import OPEN, WAITING, Row
from exitgate.errors import EgressPolicyError
from exitgate.store.database import Transaction
from exitgate.store.ledger import Entry
from exitgate.users import User
from exitgate.vault.state import RunState

_WHO = ("operation", "tenant", "user", "run", "sink", "target", "trace_id", "tool", "destinations")


@dataclass(frozen=True)
class Approval:
    """A held call. The fields after `decided_by` are filled only by `gate.approval`."""

    id: str
    state: str
    tool: str
    reason: str
    tenant: str
    user: str
    run: str
    created: float
    expires: float
    decided_by: str | None
    destinations: tuple[str, ...] = field(default=(), repr=False)
    #: The final arguments, after restoring: exactly what the tool will get.
    arguments: dict[str, Any] = field(default_factory=dict, repr=False)
    #: The checked copy of each file argument, as (name, content).
    files: tuple[tuple[str, bytes], ...] = field(default=(), repr=False)
    #: The personal values in it, for highlighting.
    restored: tuple[str, ...] = field(default=(), repr=False)


def waiting(services: Services, tenant: str | None) -> list[Approval]:
    with services.vault.database.read() as tx:
        rows = [row for state in WAITING for row in operations.in_state(tx, state, tenant)]
        found = [_summary(row, services.vault.by_key(tx, row.run)) for row in rows]
    operations.catch_up(services.ledger, rows)
    return sorted((a for a in found if a.state in WAITING), key=lambda a: a.created)


def state_of(services: Services, id: str, tenant: str | None) -> str:
    with services.vault.database.read() as tx:
        return operations.state_now(operations.require(tx, id, tenant))


def wait(services: Services, id: str, tenant: str | None, seconds: float) -> str:
    """The state, as soon as a person has decided or the time is up."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while (state := state_of(services, id, tenant)) in WAITING and time.monotonic() < deadline:
        time.sleep(max(0, min(pause, deadline - time.monotonic())))
        pause = min(pause * 1.5, 0.5)
    return state


def show(services: Services, id: str, by: User) -> Approval:
    """The final content, for someone who may approve it. Showing it is recorded."""
    by = services.current(by)
    state = _run_of(services, id, by)
    with state.lock, services.vault.database.write() as tx:
        row = operations.require(tx, id, by.tenant)
        if operations.state_now(row) not in OPEN:
            return _summary(row, state)
        held = _open(tx, state, row, by)
        services.ledger.append(tx, entry_about(tx, services, row, "shown", by=by.name))
    files = (Attachment(*item) for item in from_data(held["files"]))
    return replace(
        _summary(row, state),
        destinations=tuple(held["destinations"]),
        arguments=from_data(held["final"]),
        files=tuple((file.name, file.content) for file in files),
        restored=tuple(held["restored"]),
    )


def decide(services: Services, id: str, by: User, decision: str, note: str = "") -> None:
    """`decision` is approved, rejected, or granted: a budget increase for this one operation."""
    by = services.current(by)
    state = _run_of(services, id, by)
    with state.lock, services.vault.database.write() as tx:
        row = operations.require(tx, id, by.tenant)
        now = operations.state_now(row)
        if now not in (OPEN if decision == "rejected" else WAITING):
            raise EgressPolicyError("already_decided", f"Approval {id} is {now}.")
        if decision != "rejected":
            _open(tx, state, row, by)
            if (decision == "granted") != (now == "over_budget"):
                remedy = "A call over budget is granted; any other held call is approved."
                raise EgressPolicyError("wrong_decision", remedy)
        details: Entry = {"by": by.name, "reason": row.reason}
        if note:
            state.refresh(tx)
            scope = Scope(services, state, by)
            details["note"] = evidence.scrubbed(scope, services.rules(), [note])[note]
        services.ledger.append(tx, entry_about(tx, services, row, decision, **details))
        new = "rejected" if decision == "rejected" else "approved"
        operations.move(tx, services.ledger, row, new, decided_by=by.name, decided_at=time.time())


def entry_about(
    tx: Transaction, services: Services, row: Row, decision: str, **details: Any
) -> Entry:
    """A ledger entry for something that a person did to an operation."""
    first = services.ledger.entry(tx, row.entry)
    who = {name: first[name] for name in _WHO if name in first}
    return who | {"time": time.time(), "decision": decision} | details


def require_approver(by: User) -> None:
    if "approve" not in by.can:
        raise EgressPolicyError("not_permitted", "This needs the `approve` permission.")


def _run_of(services: Services, id: str, by: User) -> RunState:
    require_approver(by)
    with services.vault.database.read() as tx:
        return services.vault.by_key(tx, operations.require(tx, id, by.tenant).run)


def _open(tx: Transaction, state: RunState, row: Row, by: User) -> dict[str, Any]:
    state.refresh(tx)
    held: dict[str, Any] = state.open(row.sealed, row.id)
    personal = held["needs_permission" if by.name == state.user else "shows_originals"]
    if personal and not by.sees_originals:
        remedy = "It holds originals, so only someone with `view_originals` can see or approve it."
        raise EgressPolicyError("not_permitted", remedy)
    return held


def _summary(row: Row, run: RunState) -> Approval:
    return Approval(
        id=row.id,
        state=operations.state_now(row),
        tool=row.tool,
        reason=row.reason,
        tenant=row.tenant,
        user=run.user,
        run=run.id,
        created=row.created,
        expires=row.expires,
        decided_by=row.decided_by,
    )
