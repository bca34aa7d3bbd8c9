"""Reading rows of the ledger, and writing rows of the tables that follow it."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import sqlalchemy as sa

from exitgate.store.database import Query, Transaction
from exitgate.store.ledger import Entry, as_entry
from exitgate.store.schema import ledger

# A query is compiled once, so `IN (...)` has a fixed number of holes and a short list is padded.
_HOLES = [f"n{number}" for number in range(32)]

#: The rows from `first` to `last`, in order.
RANGE = Query(
    sa.select(ledger)
    .where(ledger.c.seq.between(sa.bindparam("first"), sa.bindparam("last")))
    .order_by(ledger.c.seq)
)
NEXT = Query(
    sa.select(ledger.c.seq).where(ledger.c.seq > sa.bindparam("after")).order_by("seq").limit(1)
)


def hole(name: str) -> sa.BindParameter[Any]:
    return sa.bindparam(name)


def among(column: sa.Column[Any]) -> sa.ColumnElement[bool]:
    return column.in_([sa.bindparam(hole, type_=sa.BigInteger) for hole in _HOLES])


def select(tx: Transaction, query: Query, numbers: Iterable[int], **values: Any) -> Iterator[Any]:
    """Run a query that uses `among`, for any number of values."""
    rest = iter(numbers)
    while some := list(islice(rest, len(_HOLES))):
        padded = some + some[:1] * (len(_HOLES) - len(some))
        yield from tx.all(query, **dict(zip(_HOLES, padded, strict=True)), **values)


def upsert(table: sa.Table) -> Query:
    """Insert a row or replace it. SQLite and PostgreSQL spell this alike; SQLAlchemy does not."""
    names = table.c.keys()
    key = table.primary_key.columns.keys()
    changes = ", ".join(f"{name} = excluded.{name}" for name in names if name not in key)
    statement = sa.text(
        f"INSERT INTO {table.name} ({', '.join(names)}) VALUES (:{', :'.join(names)}) "
        f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {changes}"
    )
    return Query(statement.bindparams(**dict.fromkeys(names)))


def entry_of(row: Any) -> Entry:
    """The entry of a row, even of one that someone has damaged: the chain reports that."""
    try:
        return as_entry(row)
    except ValueError, TypeError:
        return as_entry(row._replace(body="{}"))
