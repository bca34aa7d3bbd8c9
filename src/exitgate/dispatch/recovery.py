"""Operations whose outcome is unknown, and settling them."""

from collections.abc import Iterable
from dataclasses import dataclass

from exitgate.check.scope import Services
from exitgate.dispatch import operations
from exitgate.dispatch.approvals import entry_about
from exitgate.errors import EgressPolicyError


@dataclass(frozen=True)
class Operation:
    id: str
    state: str
    tool: str
    tenant: str
    user: str
    run: str
    created: float
    idempotency_key: str
    request_id: str | None  # the provider's, if the tool reported one


def idempotency_key(services: Services, tenant: str, id: str) -> str:
    """Callers choose operation ids within a tenant; a provider needs one that is unique."""
    return services.vault.keyring.digest("idempotency", tenant, id)


def listed(
    services: Services, states: Iterable[str] = ("unknown",), tenant: str | None = None
) -> list[Operation]:
    vault = services.vault
    with vault.database.read() as tx:
        sending = operations.in_state(tx, "committed", tenant)
    operations.catch_up(services.ledger, sending)
    with vault.database.read() as tx:
        rows = [row for state in states for row in operations.in_state(tx, state, tenant)]
        runs = [vault.by_key(tx, row.run) for row in rows]
    found = []
    for row, run in zip(rows, runs, strict=True):
        request_id = None
        if row.sealed and row.state not in operations.OPEN:
            run.refresh()
            request_id = run.open(row.sealed, row.id).get("request_id")
        key = idempotency_key(services, row.tenant, row.id)
        names = row.tool, row.tenant, run.user, run.id
        found.append(Operation(row.id, row.state, *names, row.created, key, request_id))
    return found


def resolve(services: Services, id: str, tenant: str | None, *, sent: bool, by: str) -> None:
    with services.vault.database.write() as tx:
        row = operations.up_to_date(tx, services.ledger, operations.require(tx, id, tenant))
        if row.state != "unknown":
            remedy = f"Operation {id} is {row.state}; only an unknown one can be resolved."
            raise EgressPolicyError("not_unknown", remedy)
        outcome = "sent" if sent else "failed"
        entry = entry_about(tx, services, row, "resolved", by=by, reason=outcome)
        services.ledger.append(tx, entry)
        operations.move(tx, services.ledger, row, outcome)
