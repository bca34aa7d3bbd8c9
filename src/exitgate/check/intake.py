"""Reading a source into a run, and keeping text inside it. Neither is an exit."""

from collections.abc import Callable, Container
from typing import Any

from exitgate.check import evidence
from exitgate.check.masker import look_twice
from exitgate.check.reader import Reader
from exitgate.check.release import Receiver, Release
from exitgate.check.scope import Scope
from exitgate.errors import EgressPolicyError, StoreUnavailable
from exitgate.ids import new_id
from exitgate.store.database import Transaction

type Also[T] = Callable[[Transaction, T], object]


def read[T](
    scope: Scope,
    source: str | None,
    work: Callable[[Reader], T],
    *,
    echoes: Container[str] = (),
    also: Also[T] | None = None,
) -> T:
    """Mask what `work` shows to the reader. Its tokens are durable before this returns.

    `work` may run more than once. `also` writes to the store in the same transaction.
    """

    def mask() -> T:
        rules = scope.services.rules()
        if source and rules.policy.source(source).collection:
            scope.services.vault.collection(scope.state.tenant).refresh()
        return look_twice(lambda: Reader(scope, rules, source, echoes), work)[1]

    try:
        return _transact(scope, mask, also)
    except EgressPolicyError as error:
        if not isinstance(error, StoreUnavailable):
            record_refused_read(scope, source or "", error)
        raise


def keep[T](scope: Scope, work: Callable[[Release], T], also: Also[T] | None = None) -> T:
    """Mask text that the run itself wrote, leaving its tokens as they are."""

    def mask() -> T:
        rules = scope.services.rules()
        return look_twice(lambda: Release(scope, rules, Receiver()), work)[1]

    return _transact(scope, mask, also)


def record_refused_read(scope: Scope, source: str, error: EgressPolicyError) -> None:
    error.operation_id = new_id("op")
    with scope.state.lock:
        entry = evidence.new_entry(scope, error.operation_id, "", source, "refused")
    with scope.services.vault.database.write() as tx:
        scope.services.ledger.append(tx, entry | {"reason": error.reason})


def _transact[T](scope: Scope, work: Callable[[], T], also: Also[T] | None) -> T:
    def commit(tx: Transaction, done: T) -> T:
        assert also
        also(tx, done)
        return done

    done: Any = scope.state.transact(work, commit if also else None)
    return done  # type: ignore[no-any-return]
