"""From a check to a send: recheck, reserve and record in one transaction; later, settle."""

import time
from collections.abc import Callable
from typing import Any

from exitgate.check import Checked, Send, check
from exitgate.check.scope import Scope
from exitgate.dispatch import operations
from exitgate.dispatch.steps import AlreadySent, Cleared, Commit, TwinInFlight, first_outcome
from exitgate.ids import new_id
from exitgate.store.database import Transaction

__all__ = ["AlreadySent", "Cleared", "check", "commit", "finish", "first_outcome", "settle"]


def commit(
    scope: Scope,
    send: Send,
    *,
    operation_id: str | None = None,
    outcome: str = "",
    also: Callable[[Transaction, Checked], object] | None = None,
) -> Cleared:
    """Check a send and record it, or raise. Send nothing until this has returned.

    Give the `outcome` if returning is itself the send; otherwise call `settle` afterwards.
    `also` stores what belongs with a send that goes ahead, in the same transaction.
    """
    id = operation_id or new_id("op")

    def record(tx: Transaction, checked: Checked) -> Any:
        result = Commit(tx, scope, send, checked, id, bool(operation_id), outcome).run()
        if also and isinstance(result, Cleared):
            also(tx, checked)
        return result

    while True:
        result = scope.state.transact(lambda: check(scope, send, id), record)
        if isinstance(result, Cleared):
            return result
        if not isinstance(result, TwinInFlight):
            raise result  # only now, so that the refusal's own record is kept
        time.sleep(0.01)


def settle(tx: Transaction, scope: Scope, cleared: Cleared, outcome: str, **kept: Any) -> None:
    """Record how a send ended. `kept` is what a repeat or a reconcile hook will want."""
    ledger = scope.services.ledger
    if not cleared.tracked:
        ledger.settle(tx, cleared.entry, outcome)
        return
    row = operations.get(tx, cleared.id, scope.state.tenant)
    assert row
    sealed = scope.state.seal(kept, row.id) if kept else None
    if outcome in operations.NEXT[row.state]:
        operations.move(tx, ledger, row, outcome, sealed=sealed)
    elif outcome == row.state:
        operations.update(tx, row, sealed=sealed)


def finish(scope: Scope, cleared: Cleared, outcome: str, **kept: Any) -> None:
    """`settle`, in a transaction of its own."""
    with scope.state.lock, scope.services.vault.database.write() as tx:
        if kept:
            scope.state.refresh(tx)  # `forget` may have changed its keys
        settle(tx, scope, cleared, outcome, **kept)
