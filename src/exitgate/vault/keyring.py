"""The store's own keys, and each run's, all sealed under the master key."""

import os

import sqlalchemy as sa

from exitgate.errors import ConfigError
from exitgate.store.database import Database, Query, Transaction, updating
from exitgate.store.digests import Digests
from exitgate.store.schema import keyring, ledger, runs
from exitgate.vault.keys import MasterKey, master_cipher, new_secret

_GET = Query(sa.select(keyring.c.sealed))
_INSERT = Query(keyring.insert())
_UPDATE = updating(keyring, "sealed", by=("id",))
_ANY_ENTRY = Query(sa.select(ledger.c.seq).limit(1))
_RUN_KEYS = Query(sa.select(runs.c.key, runs.c.sealed))
_REWRAP = updating(runs, "sealed", by=("key",))


class Keyring:
    def __init__(self, database: Database, master: MasterKey) -> None:
        self._database = database
        self._master = master
        with database.read() as tx:
            row = tx.one(_GET)
        self._unlock(row.sealed if row else self._create())
        self.ledger_key = self._keys[:32]
        #: A name for something, which cannot be reversed without the master key.
        self.digest = Digests(self._keys[32:]).name

    def wrap(self, tx: Transaction, keys: bytes, run: str) -> bytes:
        self._follow_rotation(tx)  # else a stale worker would seal under a key that is gone
        return self._cipher.seal(keys, run)

    def unwrap(self, tx: Transaction, sealed: bytes, run: str) -> bytes:
        if (keys := self._cipher.open(sealed, run)) is None:
            self._follow_rotation(tx)
            keys = self._cipher.open(sealed, run)
        if keys is None:
            raise ConfigError("A run's keys in the store are damaged. Restore it from a backup.")
        return keys

    def rotate(self, secret: str | None = None) -> int:
        """Seal every key under a new master key, all or none. Returns the number of runs."""
        in_file = not self._master.from_environment
        if not (secret or in_file):
            raise ConfigError("The key is in EXITGATE_KEY, so put the new one in EXITGATE_NEW_KEY.")
        secret = secret or new_secret()
        cipher = master_cipher(secret)
        with self._database.write() as tx:
            self._follow_rotation(tx)
            if in_file:  # with both, the store opens whether or not the commit happens
                self._master.save([secret, self._secret], replace=True)
            rows = tx.all(_RUN_KEYS)
            for run, sealed in rows:
                tx.run(_REWRAP, at_key=run, sealed=cipher.seal(self.unwrap(tx, sealed, run), run))
            tx.run(_UPDATE, at_id=1, sealed=cipher.seal(self._keys, "keyring"))
        if not in_file:
            self._master.from_environment = secret
        with self._database.write() as tx:
            self._follow_rotation(tx)
            if in_file:
                self._master.save([self._secret], replace=True)
        self._database.purge()
        return len(rows)

    def _follow_rotation(self, tx: Transaction) -> None:
        if (sealed := tx.one(_GET).sealed) != self._sealed:
            self._unlock(sealed)

    def _unlock(self, sealed: bytes) -> None:
        secrets = self._master.secrets()
        for secret in secrets:
            cipher = master_cipher(secret)
            if keys := cipher.open(sealed, "keyring"):
                self._secret, self._cipher, self._keys = secret, cipher, keys
                self._sealed: bytes = sealed
                return
        problem = "is not this store's key" if secrets else "is missing, and this store has a key"
        raise ConfigError(
            f"The master key ({self._master}) {problem}. "
            "Set EXITGATE_KEY to the store's key, or put its key file back."
        )

    def _create(self) -> bytes:
        with self._database.write() as tx:
            if row := tx.one(_GET):
                return bytes(row.sealed)
            if tx.one(_ANY_ENTRY):
                raise ConfigError("The store has lost its keyring. Restore it from a backup.")
            if not self._master.secrets():
                self._master.save([new_secret()], replace=False)
            secret = next(iter(self._master.secrets()), "")
            sealed = master_cipher(secret).seal(os.urandom(64), "keyring")
            tx.run(_INSERT, id=1, sealed=sealed)
        return sealed
