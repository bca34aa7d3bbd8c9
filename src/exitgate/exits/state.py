"""The state exit: checkpoints and caches, with tokens only, under the keys of the run that wrote
them. So forgetting a run destroys what it saved."""

import os
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from exitgate import dispatch, tokens
from exitgate.check import Checked, Send, collection, intake
from exitgate.check.collection import Origin
from exitgate.check.payload import Payload, Rendered
from exitgate.check.release import Release
from exitgate.check.scope import Scope
from exitgate.content.editor import Edit, apply
from exitgate.content.json_bytes import dumps, loads
from exitgate.content.plain_data import as_data, from_data
from exitgate.errors import ConfigError, EgressPolicyError
from exitgate.labels import Sink
from exitgate.store.database import Query, Transaction, having
from exitgate.store.schema import items
from exitgate.vault.keys import Cipher
from exitgate.vault.state import RunState

STATE = "state"

_HELD = Query(sa.select(items.c.run).where(having(items, "kind", "id")))
_DROP = Query(items.delete().where(having(items, "kind", "id")))


def save(scope: Scope, key: str, value: Any, *, shared: bool) -> None:
    id = _id(scope, key, shared)

    def store(tx: Transaction, checked: Checked) -> None:
        tx.run(_DROP, kind=STATE, id=id)  # another run may hold the earlier value
        scope.state.put(tx, STATE, id, checked.rendered.content)

    clear(scope, lambda release: as_data(release.value(value, STATE)), store)


def load(scope: Scope, key: str, default: Any, *, shared: bool) -> Any:
    id = _id(scope, key, shared)
    while writer := scope.services.vault.holding(STATE, id):
        if stored := writer.get(STATE, id):  # else another run has just replaced it
            data, origin = stored
            return take_over(scope, writer, from_data(data), origin)
    return default


def delete(scope: Scope, key: str, *, shared: bool) -> bool:
    id = _id(scope, key, shared)
    with scope.services.vault.database.write() as tx:
        return bool(tx.run(_DROP, kind=STATE, id=id))


def clear(
    scope: Scope,
    mask: Callable[[Release], Any],
    also: Callable[[Transaction, Checked], None] | None = None,
) -> tuple[Any, Origin]:
    """Put JSON data through the check, as state."""

    def render(release: Release) -> Rendered:
        data = mask(release)
        return Rendered((data, collection.origin_of(scope)), Payload.of(dumps(data)))

    data, origin = dispatch.commit(
        scope, Send(Sink.STATE, render), outcome="sent", also=also
    ).content
    return data, origin


def take_over(scope: Scope, writer: RunState, data: Any, origin: Origin) -> Any:
    """What a run of this tenant saved, with this run's tokens."""
    if writer.key == scope.state.key:
        return data
    with writer.lock:
        values = dict(writer.memory.values)
        typed = frozenset(writer.memory.typed if writer.user == scope.state.user else ())
    return collection.recall(scope, data, [origin], values, typed)


def seal(scope: Scope, data: bytes, origin: Origin) -> bytes:
    """Encrypt checked state for a store of the user's. Its key is an item of the run, which
    outlives the forgetting of a value, and not that of the run."""
    state = scope.state

    def add_key(tx: Transaction, _: None) -> None:
        if not tx.one(_HELD, kind=STATE, id=state.key):
            state.put(tx, STATE, state.key, list(os.urandom(32)))

    while (key := state.get(STATE, state.key)) is None:
        state.transact(lambda: None, add_key)
    sealed = Cipher(bytes(key)).seal(dumps(origin) + b"\n" + data, STATE)
    return state.key.encode() + b":" + sealed


def unseal(scope: Scope, blob: bytes) -> tuple[RunState, bytes, Origin]:
    """The run that sealed it, and what `seal` was given."""
    head, _, sealed = blob.partition(b":")
    writer = scope.services.vault.holding(STATE, head.decode()) if head.isalnum() else None
    key = writer.get(STATE, writer.key) if writer else None
    opened = Cipher(bytes(key)).open(sealed, STATE) if key else None
    if writer is None or opened is None:
        remedy = "This state was changed, is from another store, or its run was forgotten."
        error = EgressPolicyError("state_unreadable", remedy)
    elif writer.tenant != scope.state.tenant:
        error = EgressPolicyError("other_tenant", "This state belongs to another tenant.")
    else:
        origin, _, data = opened.partition(b"\n")
        return writer, data, loads(origin)
    intake.record_refused_read(scope, STATE, error)
    raise error


def _id(scope: Scope, key: str, shared: bool) -> str:
    """A digest, since a cache's key is often a question or an address."""
    if not (isinstance(key, str) and key):
        raise ConfigError("The key of saved state is text, and not empty.")
    state = scope.state
    owner = "" if shared else state.user
    return scope.services.vault.keyring.digest(STATE, state.tenant, owner, *_meaning(state, key))


def _meaning(state: RunState, key: str) -> list[str]:
    """In another run `orders of [PERSON-1]` is about someone else, so its values name an entry.

    What a user typed is marked, or a hit would confirm a guess.
    """
    found = [mention for mention in tokens.mentions(key) if mention.token]
    if not found:
        return [key]
    with state.lock:
        state.refresh()
        values, typed = state.memory.values, state.memory.typed
        meant = [f"{m.token in typed} {values.get(m.token, m.token)}" for m in found]
    return [apply(key, [Edit(m.start, m.end, m.kind) for m in found]), *meant]
