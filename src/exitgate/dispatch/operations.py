"""The life of an operation that has side effects or waits for a person.

An operation is *committed* in the transaction that charges its budget and writes its record, and
only then sent. So a crash can leave one committed that was never sent, but never the reverse.
Nobody can tell those two apart afterwards: the operation becomes *unknown*, stays charged, and
blocks the same call until a reconcile hook or a person says which it was. Only *failed*, which
means surely not sent, is refunded.

An approval is the operation's own id in the state *approved*. Committing uses it up.
"""

import time
from functools import cache
from typing import Any

import orjson
import sqlalchemy as sa

from exitgate.errors import EgressPolicyError
from exitgate.store import budgets
from exitgate.store.database import Query, Transaction, having, updating
from exitgate.store.ledger import Ledger
from exitgate.store.schema import operations

NEW = ""
NEXT: dict[str, tuple[str, ...]] = {
    NEW: ("held", "over_budget", "committed", "released"),
    "held": ("approved", "rejected", "expired", "void"),
    "over_budget": ("approved", "rejected", "expired", "void"),
    "approved": ("committed", "released", "over_budget", "rejected", "expired", "void"),
    "committed": ("sent", "failed", "unknown"),
    "unknown": ("sent", "failed"),
    "sent": (),
    "released": (),  # handed to a client of the gateway, which runs it
    "failed": (),
    "rejected": (),
    "expired": (),
    "void": (),  # its content, policy, permission or credential changed
}
WAITING = ("held", "over_budget")
OPEN = (*WAITING, "approved")
_WHEN_TIME_IS_UP = {**dict.fromkeys(OPEN, "expired"), "committed": "unknown"}
_BLOCKING = (*OPEN, "rejected", "committed", "unknown")

#: A row of `operations`.
Row = Any

_EMPTY = dict.fromkeys(operations.c.keys()) | {"state": NEW, "charge": ""}
_GET = Query(sa.select(operations).where(having(operations, "id", "tenant")))
_BY_ID = Query(sa.select(operations).where(having(operations, "id")))
_SAME_CALL = Query(
    sa.select(operations).where(
        having(operations, "call"), sa.or_(*(operations.c.state == state for state in _BLOCKING))
    )
)
_IN_STATE = Query(
    sa.select(operations).where(having(operations, "state")).order_by(operations.c.created)
)
_IN_TENANT = Query(
    sa.select(operations)
    .where(having(operations, "state", "tenant"))
    .order_by(operations.c.created)
)
_OF_RUN = Query(sa.select(operations).where(having(operations, "run")))
_INSERT = Query(operations.insert())


def draft(**columns: Any) -> Row:
    """An operation that is not stored until its first `move`."""
    return _GET.row((_EMPTY | {"created": time.time()} | columns).values())


def get(tx: Transaction, id: str, tenant: str | None) -> Row | None:
    rows = tx.all(_GET, id=id, tenant=tenant) if tenant else tx.all(_BY_ID, id=id)
    if len(rows) > 1:
        raise EgressPolicyError("ambiguous_operation", "Several tenants use this id. Name one.")
    return rows[0] if rows else None


def require(tx: Transaction, id: str, tenant: str | None) -> Row:
    if (row := get(tx, id, tenant)) is None:
        raise EgressPolicyError("not_found", "There is no such approval or operation.")
    return row


def same_call(tx: Transaction, call: str) -> list[Row]:
    return tx.all(_SAME_CALL, call=call)


def of_run(tx: Transaction, run: str) -> list[Row]:
    return tx.all(_OF_RUN, run=run)


def in_state(tx: Transaction, state: str, tenant: str | None) -> list[Row]:
    return tx.all(_IN_TENANT if tenant else _IN_STATE, state=state, tenant=tenant)


def state_now(row: Row) -> str:
    """The state, given that approvals and leases run out whether or not anyone looks."""
    return str(
        _WHEN_TIME_IS_UP.get(row.state, row.state) if row.expires <= time.time() else row.state
    )


def up_to_date(tx: Transaction, ledger: Ledger, row: Row) -> Row:
    state = state_now(row)
    return row if state == row.state else move(tx, ledger, row, state)


def catch_up(ledger: Ledger, rows: list[Row]) -> None:
    """Store the end of those of these rows whose time is up."""
    if late := [row for row in rows if state_now(row) != row.state]:
        with ledger.database.write() as tx:
            for row in late:
                up_to_date(tx, ledger, require(tx, row.id, row.tenant))


def move(tx: Transaction, ledger: Ledger, row: Row, state: str, **changes: Any) -> Row:
    """The only way that an operation changes state."""
    if state not in NEXT[row.state]:
        raise EgressPolicyError("already_decided", f"Operation {row.id} is {row.state}.")
    if state in ("rejected", "expired", "void"):
        changes["sealed"] = None  # its content will never be needed again
    if state == "failed":
        accounts, charge = orjson.loads(row.charge)
        for account in accounts:
            budgets.Bill(tx, account, budgets.Charge(*charge), refund=True).book()
    moved = row._replace(state=state, **changes)
    if "entry" not in changes:
        ledger.settle(tx, row.entry, state)
    if row.state == NEW:
        tx.run(_INSERT, **moved._asdict())
    else:
        update(tx, row, state=state, **changes)
    return moved


def update(tx: Transaction, row: Row, **changes: Any) -> None:
    tx.run(_setting(*changes), at_id=row.id, at_tenant=row.tenant, **changes)


@cache
def _setting(*columns: str) -> Query:
    """Only these columns, so that the indexes on the others are not written again."""
    return updating(operations, *columns, by=("id", "tenant"))
