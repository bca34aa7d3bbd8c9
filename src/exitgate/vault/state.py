"""A run in the store: its keys, its journal, and the transaction that every step goes through."""

import os
import threading
import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from exitgate.content.json_bytes import dumps, loads
from exitgate.errors import EgressPolicyError
from exitgate.store.database import Database, Query, Transaction, having, updating
from exitgate.store.digests import Digests
from exitgate.store.schema import items, journal, runs
from exitgate.vault.keyring import Keyring
from exitgate.vault.keys import Cipher
from exitgate.vault.memory import Memory, Page

_HOPEFUL_TRIES = 3
_NOT_STORED = (-1, 0)

_ROW = Query(sa.select(runs.c.epoch, runs.c.version, runs.c.sealed).where(having(runs, "key")))
_CREATE = Query(runs.insert())
_ADVANCE = updating(runs, "version", "updated", by=("key",))
_TOUCH = updating(runs, "updated", by=("key",))
_REKEY = updating(runs, "epoch", "version", "sealed", by=("key",))
_PAGES = Query(
    sa.select(journal.c.version, journal.c.sealed)
    .where(having(journal, "run"), journal.c.version > sa.bindparam("after"))
    .order_by(journal.c.version)
)
_APPEND = Query(journal.insert())
_DROP_PAGES = Query(journal.delete().where(having(journal, "run")))
_ITEM = Query(sa.select(items.c.sealed).where(having(items, "kind", "id", "run")))
_DROP_ITEM = Query(items.delete().where(having(items, "kind", "id", "run")))
_ITEMS = Query(sa.select(items).where(having(items, "run")))
_DROP_ITEMS = Query(items.delete().where(having(items, "run")))
_ADD_ITEM = Query(items.insert())


class Stale(Exception):
    """Raised in `commit` when something that `work` relied on has changed: do it again."""


class RunState:
    def __init__(
        self, database: Database, keyring: Keyring, tenant: str, user: str, id: str
    ) -> None:
        self._database, self._keyring = database, keyring
        self.tenant, self.user, self.id = tenant, user, id
        self.key = run_key(keyring, tenant, user, id)
        #: Held while the memory is read or changed.
        self.lock = threading.RLock()
        self._reset(os.urandom(64), _NOT_STORED)

    def transact[T, R](
        self, work: Callable[[], T], commit: Callable[[Transaction, T], R] | None = None
    ) -> Any:
        """Run `work` on the memory, then save what it learnt and `commit`, in one transaction.

        Work runs outside the store's lock, and again if another worker changed the run meanwhile.
        Returns what `commit` does, or without one, what `work` does.
        """
        with self.lock:
            for tries in range(_HOPEFUL_TRIES + 2):
                hopeful = tries < _HOPEFUL_TRIES
                if hopeful:
                    self.refresh()
                    done = work()
                    if commit is None and not self.memory.has_draft:
                        return done
                try:
                    with self._database.write() as tx:
                        if self.refresh(tx) and hopeful:
                            raise Stale
                        if not hopeful:
                            done = work()
                        stamp = self._save(tx)
                        result = commit(tx, done) if commit else done
                except Stale:
                    continue
                self._stamp = stamp
                self.memory.mark_saved()
                return result
        raise EgressPolicyError("keeps_changing", "The policy or a permission keeps changing.")

    def refresh(self, tx: Transaction | None = None) -> bool:
        """Catch up with other workers, and say whether there was anything to catch up with."""
        if tx is None:
            with self.lock, self._database.read() as tx:
                return self.refresh(tx)
        row = tx.one(_ROW, key=self.key)
        if (row[:2] if row else _NOT_STORED) == self._stamp:
            return False
        if row is None:
            self._reset(os.urandom(64), _NOT_STORED)
            return True
        if row.epoch != self._stamp[0] or row.version < self._stamp[1]:
            self._reset(self._keyring.unwrap(tx, row.sealed, self.key), (row.epoch, 0))
        self.memory.undo()
        for version, page in self.pages(tx, self._stamp[1]):
            self.memory.load(page)
            self._stamp = row.epoch, version
        return True

    def pages(self, tx: Transaction, after: int = 0) -> list[tuple[int, Page]]:
        rows = tx.all(_PAGES, run=self.key, after=after)
        return [(version, self.open(sealed, f"page {version}")) for version, sealed in rows]

    def rekey(self, tx: Transaction, page: Page) -> None:
        """New keys, and one page in place of the journal. The caller reseals what it keeps."""
        epoch = self._stamp[0] + 1
        self._reset(os.urandom(64), _NOT_STORED)  # so that the next use loads what was committed
        wrapped = self._keyring.wrap(tx, self._keys, self.key)
        tx.run(_REKEY, at_key=self.key, epoch=epoch, version=1, sealed=wrapped)
        tx.run(_DROP_PAGES, run=self.key)
        tx.run(_APPEND, run=self.key, version=1, sealed=self.seal(page, "page 1"))

    def digest(self, *parts: str | bytes) -> str:
        """Keyed by this run alone, so that forgetting the run makes it meaningless."""
        return self._digests.name(*parts)

    def seal(self, value: Any, context: str) -> bytes:
        return self._cipher.seal(dumps(value), context)

    def open(self, sealed: bytes, context: str) -> Any:
        if (data := self._cipher.open(sealed, context)) is None:
            raise EgressPolicyError("store_damaged", "A stored record does not match its key.")
        return loads(data)

    def put(self, tx: Transaction, kind: str, id: str, value: Any, created: float = 0) -> None:
        """Keep a JSON value, encrypted, inside `transact`. Ids are unique in the whole store."""
        where = {"kind": kind, "id": id, "run": self.key}
        tx.run(_DROP_ITEM, **where)
        sealed = self.seal(value, f"{kind} {id}")
        tx.run(_ADD_ITEM, **where, created=created or time.time(), sealed=sealed)
        if not created:
            tx.run(_TOUCH, at_key=self.key, updated=time.time())

    def take_items(self, tx: Transaction) -> list[tuple[str, str, Any, float]]:
        """Remove all that the run keeps, and return it as `put` takes it."""
        rows = tx.all(_ITEMS, run=self.key)
        tx.run(_DROP_ITEMS, run=self.key)
        return [(r.kind, r.id, self.open(r.sealed, f"{r.kind} {r.id}"), r.created) for r in rows]

    def get(self, kind: str, id: str) -> Any:
        with self.lock, self._database.read() as tx:
            self.refresh(tx)
            row = tx.one(_ITEM, kind=kind, id=id, run=self.key)
            return self.open(row.sealed, f"{kind} {id}") if row else None

    def _reset(self, keys: bytes, stamp: tuple[int, int]) -> None:
        self._keys, self._cipher, self._stamp = keys, Cipher(keys[:32]), stamp
        self._digests = Digests(keys[32:])
        self.memory: Memory = Memory(series="" if self.user else "C")

    def _save(self, tx: Transaction) -> tuple[int, int]:
        epoch, version = self._stamp
        now = time.time()
        for page in self.memory.draft():
            version += 1
            sealed = self.seal(page, f"page {version}")
            tx.run(_APPEND, run=self.key, version=version, sealed=sealed)
        if self._stamp == _NOT_STORED:
            names = {"key": self.key, "tenant": self.tenant, "user": self.user, "id": self.id}
            sealed = self._keyring.wrap(tx, self._keys, self.key)
            tx.run(
                _CREATE, **names, created=now, updated=now, epoch=0, version=version, sealed=sealed
            )
        elif self.memory.has_draft:
            tx.run(_ADVANCE, at_key=self.key, version=version, updated=now)
        return max(epoch, 0), version


def run_key(keyring: Keyring, tenant: str, user: str, id: str) -> str:
    return keyring.digest("run", tenant, user, id)
