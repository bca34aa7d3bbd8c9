"""Small JSON facts that belong to no run. They are not encrypted, so they hold no values."""

from typing import Any

import orjson
import sqlalchemy as sa

from exitgate.store.database import Query, Transaction, having
from exitgate.store.schema import documents

_ONE = having(documents, "kind", "id")
_GET = Query(sa.select(documents.c.body).where(_ONE))
_ALL = Query(sa.select(documents).where(having(documents, "kind")).order_by(documents.c.id))
_DELETE = Query(documents.delete().where(_ONE))
_INSERT = Query(documents.insert())


def get(tx: Transaction, kind: str, id: str) -> Any:
    row = tx.one(_GET, kind=kind, id=id)
    return orjson.loads(row.body) if row else None


def every(tx: Transaction, kind: str) -> dict[str, Any]:
    return {row.id: orjson.loads(row.body) for row in tx.all(_ALL, kind=kind)}


def put(tx: Transaction, kind: str, id: str, body: Any) -> None:
    delete(tx, kind, id)
    tx.run(_INSERT, kind=kind, id=id, body=orjson.dumps(body).decode())


def delete(tx: Transaction, kind: str, id: str) -> bool:
    return bool(tx.run(_DELETE, kind=kind, id=id))
