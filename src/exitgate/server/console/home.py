"""What is new for the signed-in user. Every open page asks, so this stays cheap."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

import sqlalchemy as sa

from exitgate.dispatch.operations import WAITING
from exitgate.evidence.rows import hole
from exitgate.server.console import history
from exitgate.server.console.calls import Call, Data
from exitgate.store.database import Query, having
from exitgate.store.schema import operations
from exitgate.users import User

if TYPE_CHECKING:
    from exitgate.gate import Gate

_NOW = hole("now")


def _count(*states: str, when: sa.ColumnElement[bool]) -> sa.Select[int, float]:
    state = sa.or_(*(operations.c.state == name for name in states))
    newest = sa.func.max(operations.c.created).label("newest")
    return sa.select(sa.func.count().label("number"), newest).where(
        state, having(operations, "tenant"), when
    )


_NEEDS_A_PERSON = Query(
    sa.union_all(
        _count(*WAITING, when=operations.c.expires > _NOW),
        _count("committed", when=operations.c.expires <= _NOW),
        _count("unknown", when=sa.true()),
    )
)


def navigation(gate: Gate, user: User) -> Data:
    """`stamp` changes whenever the inbox does."""
    if "approve" not in user.can:
        return {"waiting": 0, "stamp": ""}
    with gate.ledger.database.read() as tx:
        rows = tx.all(_NEEDS_A_PERSON, tenant=user.tenant, now=time.time())
    stamp = " ".join(f"{row.number}@{row.newest}" for row in rows)
    return {"waiting": sum(row.number for row in rows), "stamp": stamp}


def me(call: Call) -> Data:
    user = call.user
    who = {"user": user.name, "tenant": user.tenant, "can": sorted(user.can)}
    return who | navigation(call.gate, user) | {"finished_jobs": history.finished_jobs(call)}
