"""Tokens and encryption: the runs of one store, under one master key."""

import os
import threading
import weakref
from collections import OrderedDict

import sqlalchemy as sa

from exitgate.store.database import Database, Query, Transaction, having
from exitgate.store.schema import items, runs
from exitgate.vault.keyring import Keyring
from exitgate.vault.keys import MasterKey
from exitgate.vault.state import RunState

#: Runs kept in memory after their last use.
CACHED_RUNS = 256

_NAMES = Query(sa.select(runs.c.tenant, runs.c.user, runs.c.id).where(having(runs, "key")))
_HOLDER = Query(sa.select(items.c.run).where(having(items, "kind", "id")))


class Vault:
    def __init__(self, database: Database, master: MasterKey) -> None:
        self.database = database
        self.keyring = Keyring(database, master)
        self._forget_cache()
        _OPEN.add(self)

    def run(self, tenant: str, user: str, id: str) -> RunState:
        """One object for each run in use, so that this process's threads take turns on it."""
        names = tenant, user, id
        with self._lock:
            state = self._in_use.get(names) or RunState(self.database, self.keyring, *names)
            self._in_use[names] = self._recent[names] = state
            self._recent.move_to_end(names)
            if len(self._recent) > CACHED_RUNS:
                self._recent.popitem(last=False)
        return state

    def in_memory(self) -> list[RunState]:
        """Takes no lock, so that a log handler can call it from anywhere."""
        return list(self._recent.copy().values())

    def by_key(self, tx: Transaction, key: str) -> RunState:
        return self.run(*tx.one(_NAMES, key=key))

    def holding(self, kind: str, id: str) -> RunState | None:
        """The run that keeps an item."""
        with self.database.read() as tx:
            row = tx.one(_HOLDER, kind=kind, id=id)
            return self.by_key(tx, row.run) if row else None

    def runs(
        self, *, before: float | None = None, **equal: str | None
    ) -> list[tuple[str, str, str]]:
        """The tenant, user and id of the stored runs, filtered by those and by last change."""
        wanted = [runs.c[name] == value for name, value in equal.items() if value is not None]
        wanted += [] if before is None else [runs.c.updated < before]
        with self.database.read() as tx:
            return tx.all(Query(sa.select(runs.c.tenant, runs.c.user, runs.c.id).where(*wanted)))

    def collection(self, tenant: str) -> RunState:
        """The tenant-wide tokens of text that is kept for later runs. No user has an empty name."""
        return self.run(tenant, "", "collection")

    def _forget_cache(self) -> None:
        self._lock = threading.Lock()
        self._recent: OrderedDict[tuple[str, str, str], RunState] = OrderedDict()
        self._in_use: weakref.WeakValueDictionary[tuple[str, str, str], RunState]
        self._in_use = weakref.WeakValueDictionary()


_OPEN: weakref.WeakSet[Vault] = weakref.WeakSet()


def _leave_locks_to_parent() -> None:
    for vault in _OPEN:
        vault._forget_cache()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_locks_to_parent)
