"""The record of every decision, as one chain.

Each link is a keyed digest of its entry and the link before it, so nobody without the key can
change, insert or remove an entry unseen. The outcome is learnt after the entry is durable; it
has a seal of its own, tied to the link.
"""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from exitgate.store.database import Database, Query, Transaction, having, updating
from exitgate.store.digests import Digests
from exitgate.store.schema import ledger

Entry = dict[str, Any]

#: The parts of an entry that have a column, so that they can be searched.
COLUMNS = ("time", "operation", "tenant", "user", "run", "sink", "target", "decision")
_PAGE = 2000

_HEAD = Query(sa.select(ledger.c.seq, ledger.c.link).order_by(ledger.c.seq.desc()).limit(1))
_AT = Query(sa.select(ledger).where(having(ledger, "seq")))
_LINK = Query(sa.select(ledger.c.link).where(having(ledger, "seq")))
_APPEND = Query(ledger.insert().inline())
_SETTLE = updating(ledger, "outcome", "outcome_seal", by=("seq",))


class Mark(NamedTuple):
    """One entry's place in the chain."""

    seq: int
    link: str


class Verdict(NamedTuple):
    entries: int
    problem: str | None


class Ledger:
    def __init__(self, database: Database, key: bytes) -> None:
        self.database = database
        self._digests = Digests(key)

    def append(self, tx: Transaction, entry: Mapping[str, Any], outcome: str = "") -> Mark:
        head = tx.one(_HEAD) or Mark(0, "")
        rest = dict(entry)
        columns = dict(zip(COLUMNS, map(rest.pop, COLUMNS), strict=True))
        body = orjson.dumps(rest).decode()
        seq = head.seq + 1
        link = self._digest(head.link, seq, *columns.values(), body)
        seal = self._digest(link, outcome)
        tx.run(
            _APPEND, seq=seq, body=body, link=link, outcome=outcome, outcome_seal=seal, **columns
        )
        return Mark(seq, link)

    def settle(self, tx: Transaction, seq: int, outcome: str) -> None:
        seal = self._digest(tx.one(_LINK, seq=seq).link, outcome)
        tx.run(_SETTLE, at_seq=seq, outcome=outcome, outcome_seal=seal)

    def entry(self, tx: Transaction, seq: int) -> Entry:
        return as_entry(tx.one(_AT, seq=seq))

    def entries(
        self, *conditions: sa.ColumnElement[bool], newest_first: bool = False, **equal: str
    ) -> Iterator[Entry]:
        """Entries in order, read a page at a time; `equal` filters by column."""
        wanted = (*conditions, *(ledger.c[name] == value for name, value in equal.items()))
        return map(as_entry, self._rows(wanted, newest_first))

    def head(self) -> Mark:
        with self.database.read() as tx:
            return Mark(*(tx.one(_HEAD) or (0, "")))

    def checkpoint(self) -> str:
        """A signed note of the newest entry. Kept elsewhere, it shows a removed tail."""
        seq, link = self.head()
        return f"exitgate-checkpoint-1:{seq}:{link}:{self._digest('checkpoint', seq, link)}"

    def verify(
        self, checkpoint: str | None = None, progress: Callable[[int], None] | None = None
    ) -> Verdict:
        last = Mark(0, "")
        for row in self._rows((), newest_first=False):
            if problem := self.fault(row, last):
                return Verdict(last.seq, problem)
            last = Mark(row.seq, row.link)
            if progress and row.seq % _PAGE == 0:
                progress(row.seq)
        return Verdict(last.seq, self._missing_tail(checkpoint) if checkpoint is not None else None)

    def fault(self, row: Any, before: Mark) -> str | None:
        """What is wrong with a row of the table, given the entry before it."""
        if row.seq != before.seq + 1:
            return f"entry {before.seq + 1} is missing"
        if row.link != self._digest(before.link, *row[: len(COLUMNS) + 2]):
            return f"entry {row.seq} was changed"
        if row.outcome_seal != self._digest(row.link, row.outcome):
            return f"the outcome of entry {row.seq} was changed"
        return None

    def _missing_tail(self, checkpoint: str) -> str | None:
        _, seq, link, signature = [*checkpoint.strip().split(":"), "", "", ""][:4]
        if not seq.isdecimal() or signature != self._digest("checkpoint", int(seq), link):
            return "the checkpoint was not made by this store"
        with self.database.read() as tx:
            row = tx.one(_AT, seq=int(seq))
        if (row.link if row else "") != link:
            return f"entry {seq}, which the checkpoint names, was removed or replaced"
        return None

    def _rows(
        self, wanted: tuple[sa.ColumnElement[bool], ...], newest_first: bool
    ) -> Iterator[Any]:
        seq, past = ledger.c.seq, sa.bindparam("past", type_=sa.BigInteger)
        onward, order = (seq < past, seq.desc()) if newest_first else (seq > past, seq.asc())
        size = sa.bindparam("size", type_=sa.Integer)
        page = Query(sa.select(ledger).where(onward, *wanted).order_by(order).limit(size))
        last, count = (2**62 if newest_first else -(2**62)), 64
        while True:
            with self.database.read() as tx:
                rows = tx.all(page, past=last, size=count)
            yield from rows
            if len(rows) < count:
                return
            last, count = rows[-1].seq, _PAGE

    def _digest(self, *parts: object) -> str:
        return self._digests.of(orjson.dumps(parts))


def as_entry(row: Any) -> Entry:
    entry = {"seq": row.seq, **{name: getattr(row, name) for name in COLUMNS}}
    entry["time"] = timestamp(row.time)
    return entry | dict(orjson.loads(row.body)) | {"outcome": row.outcome, "link": row.link}


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
