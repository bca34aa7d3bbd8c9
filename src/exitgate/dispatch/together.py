"""Several sends in one transaction: a model's answer, and the tool calls that come with it."""

from collections.abc import Callable, Sequence
from typing import Any

from exitgate import dispatch
from exitgate.check import Checked, Send
from exitgate.check.scope import Scope
from exitgate.dispatch.steps import Cleared, Commit
from exitgate.errors import ApprovalRequired, ExitgateError
from exitgate.ids import new_id
from exitgate.store.database import Transaction

Result = Cleared | ExitgateError
_TRIES = 4


class _Again(Exception):
    """Undo the transaction, and make it again with these sends."""

    def __init__(self, chosen: list[int]) -> None:
        self.chosen = chosen


def commit_all(
    scope: Scope,
    sends: Sequence[tuple[Send, str]],
    learn: Callable[[dict[int, Checked]], object],
    also: Callable[[Transaction, dict[int, Result]], object],
    gone: int = 0,
) -> dict[int, Result]:
    """Check and record sends, each with its outcome. Results are by position.

    A refused tool call leaves the others standing. A call that waits for a person, or a refused
    answer, stops them all, so that none is charged or uses up its approval without leaving;
    those are then absent from the results. The first `gone` sends have left already.
    `learn` may add to the run's memory, and `also` writes in the same transaction.
    """
    everything = chosen = list(range(len(sends)))
    ids = [new_id("op") for _ in sends]

    def work() -> dict[int, Checked]:
        checked = {n: dispatch.check(scope, sends[n][0], ids[n]) for n in chosen}
        learn(checked)
        return checked

    def record(tx: Transaction, checked: dict[int, Checked]) -> dict[int, Result]:
        results: dict[int, Any] = {
            n: Commit(tx, scope, sends[n][0], one, ids[n], False, sends[n][1]).run()
            for n, one in checked.items()
        }
        stopping = [n for n, result in results.items() if _stops(sends[n][0], result)]
        leaving = [n for n, result in results.items() if n >= gone and isinstance(result, Cleared)]
        if tries < _TRIES and stopping and leaving:
            raise _Again(sorted({*range(gone), *stopping}))
        if not stopping and chosen != everything:  # it was approved in the meantime
            raise _Again(everything)
        also(tx, results)
        return results

    tries = 0
    while True:
        try:
            results: dict[int, Result] = scope.state.transact(work, record)
            return results
        except _Again as again:
            tries += 1
            chosen = again.chosen if tries < _TRIES else everything


def _stops(send: Send, result: Result) -> bool:
    return isinstance(result, ApprovalRequired if send.tool else ExitgateError)
