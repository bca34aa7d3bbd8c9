"""Signing in. The cookie is a random secret; the store has only its digest, and the key's id."""

from __future__ import annotations

import secrets
import time
from typing import TYPE_CHECKING

from exitgate.server import keys
from exitgate.store import documents
from exitgate.users import User

if TYPE_CHECKING:
    from exitgate.gate import Gate

COOKIE = "exitgate_session"
LIFETIME = 12 * 3600
_KIND = "session"


def begin(gate: Gate, key: keys.Key) -> str:
    cookie, now = secrets.token_urlsafe(32), time.time()
    with gate.ledger.database.write() as tx:
        for id, session in documents.every(tx, _KIND).items():
            if session["expires"] <= now:
                documents.delete(tx, _KIND, id)
        documents.put(tx, _KIND, _id(gate, cookie), {"key": key.id, "expires": now + LIFETIME})
    return cookie


def user_of(gate: Gate, cookie: str) -> User | None:
    """The key is looked up each time, so revoking it ends its sessions."""
    with gate.ledger.database.read() as tx:
        session = documents.get(tx, _KIND, _id(gate, cookie))
    key = keys.find(gate, session["key"]) if session and session["expires"] > time.time() else None
    return key.user if key else None


def end(gate: Gate, cookie: str) -> None:
    with gate.ledger.database.write() as tx:
        documents.delete(tx, _KIND, _id(gate, cookie))


def csrf_token(gate: Gate, cookie: str) -> str:
    return gate.services.vault.keyring.digest("csrf", cookie)


def _id(gate: Gate, cookie: str) -> str:
    return gate.services.vault.keyring.digest(_KIND, cookie)
