"""Items that lead from a keyed digest to the run that last claimed it."""

import time
from typing import Any

import sqlalchemy as sa

from exitgate.store.database import Query, Transaction, having
from exitgate.store.schema import items
from exitgate.vault import Vault
from exitgate.vault.state import RunState

_CLAIM = Query(
    sa.text(
        "INSERT INTO items (kind, id, run, created, sealed) "
        "VALUES (:kind, :id, :run, :created, :sealed) ON CONFLICT (kind, id) "
        "DO UPDATE SET run = excluded.run, created = excluded.created, sealed = excluded.sealed"
    ).bindparams(kind="", id="", run="", created=0.0, sealed=b"")
)
_FIND = Query(sa.select(items.c.run, items.c.sealed).where(having(items, "kind", "id")))
_DROP = Query(items.delete().where(having(items, "kind", "id")))


def claim(tx: Transaction, state: RunState, kind: str, id: str, value: Any) -> None:
    """Like `state.put`, but it takes the id from any other run."""
    sealed = state.seal(value, f"{kind} {id}")
    tx.run(_CLAIM, kind=kind, id=id, run=state.key, created=time.time(), sealed=sealed)


def follow(vault: Vault, kind: str, id: str) -> tuple[RunState, Any] | None:
    with vault.database.read() as tx:
        row = tx.one(_FIND, kind=kind, id=id)
        state = row and vault.by_key(tx, row.run)
    if not state:
        return None
    with state.lock:
        state.refresh()
        return state, state.open(row.sealed, f"{kind} {id}")


def drop(tx: Transaction, kind: str, id: str) -> None:
    tx.run(_DROP, kind=kind, id=id)
