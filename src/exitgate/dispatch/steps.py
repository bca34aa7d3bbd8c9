"""The steps between a check and a send, which all run in one transaction."""

import time
from functools import cached_property
from typing import Any, NamedTuple

import orjson

from exitgate.check import Checked, Send
from exitgate.check.scope import Scope
from exitgate.content.plain_data import as_data
from exitgate.content.stored_values import freeze, thaw
from exitgate.dispatch import operations
from exitgate.dispatch.operations import OPEN, WAITING, Row
from exitgate.errors import (
    ApprovalRequired,
    EgressPolicyError,
    ExitgateError,
    NotSent,
    OutcomeUnknown,
    StillUnknown,
)
from exitgate.ids import new_id
from exitgate.policy.decide import over_budget
from exitgate.store import budgets
from exitgate.store.database import Transaction
from exitgate.store.ledger import Entry, timestamp
from exitgate.vault.state import Stale

#: How long a call waits for its twin, which another worker is sending right now.
TWIN_WAIT_SECONDS = 3
BUDGET_EXCEEDED = "budget_exceeded"

_DEAD = {
    "rejected": "A person rejected this call.",
    "expired": "The approval ran out. Make the call again to ask anew.",
    "void": "Its content, policy, permission or credential changed. Make the call again.",
}


class Cleared(NamedTuple):
    """A send whose record is durable."""

    id: str
    checked: Checked
    entry: int
    tracked: bool  # it has a row in `operations`
    approved: bool

    @property
    def content(self) -> Any:
        return self.checked.rendered.content


class AlreadySent(ExitgateError):
    """This operation id was sent before. The tool exit returns `result` and sends nothing."""

    def __init__(self, result: Any) -> None:
        super().__init__("This operation was sent already.")
        self.result = result


class TwinInFlight(NamedTuple):
    id: str


class Commit:
    """The steps that run under the store's lock, in order."""

    def __init__(
        self,
        tx: Transaction,
        scope: Scope,
        send: Send,
        checked: Checked,
        id: str,
        id_given: bool,
        outcome: str,
    ) -> None:
        self.tx, self.scope, self.send, self.checked = tx, scope, send, checked
        self.id, self.id_given, self.outcome = id, id_given, outcome
        self.ledger = scope.services.ledger
        self.now = time.time()
        tool = checked.tool
        self.has_effect = tool is not None and tool.has_effect and not tool.released
        self.row: Row = None

    def run(self) -> Cleared | ExitgateError | TwinInFlight:
        self._recheck()
        decision = self.checked.decision
        if self.id_given and (answered := self._earlier_use_of_id()):
            return answered
        if decision.verdict == "refused":
            return self._refuse(self._as_error())
        bills, overspent = self._cost()
        needs_person = decision.verdict == "held" or bool(overspent)
        if (self.has_effect or needs_person) and (answered := self._earlier_same_call()):
            return answered
        approved = self.row is not None and self.row.state == "approved"
        if overspent and not (approved and self.row.reason == BUDGET_EXCEEDED):
            return self._hold("over_budget", BUDGET_EXCEEDED, overspent)
        if decision.verdict == "held" and not approved:
            return self._hold("held", decision.reason)
        return self._reserve_and_record(bills)

    def _recheck(self) -> None:
        services = self.scope.services
        if services.policy_file.current() is not self.checked.policy:
            raise Stale
        if services.current(self.scope.user) != self.checked.user:
            raise Stale

    def _earlier_use_of_id(self) -> ExitgateError | TwinInFlight | None:
        row = operations.get(self.tx, self.id, self.scope.state.tenant)
        if row is None:
            return None
        row = operations.up_to_date(self.tx, self.ledger, row)
        same = row.call in (self._call_digest, "")  # `forget` takes the digest away
        if not (same or self.send.resumes):
            remedy = "This operation id was used for other content. Use a new id."
            return self._refuse(EgressPolicyError("operation_id_reused", remedy))
        if row.state in OPEN:
            refused = self.checked.decision.verdict == "refused"
            if same and not refused and self._still_stands(row):
                self.row = row
                return None
            row = operations.move(self.tx, self.ledger, row, "void")
        return self._in_flight(row) or first_outcome(self.scope, row)

    def _earlier_same_call(self) -> ExitgateError | TwinInFlight | None:
        rows = operations.same_call(self.tx, self._call_digest)
        rows = [operations.up_to_date(self.tx, self.ledger, row) for row in rows]
        for row in rows:
            if self.has_effect and row.state in ("committed", "unknown"):
                return self._in_flight(row) or self._refuse(StillUnknown(row.id))
        for row in (row for row in rows if row.run == self.scope.state.key and not self.id_given):
            if row.state == "rejected" and row.expires > self.now and self._still_stands(row):
                return self._refuse(EgressPolicyError("approval_rejected", _DEAD["rejected"]))
            if row.state in OPEN:
                if self._still_stands(row):
                    self.row, self.id = row, row.id
                else:
                    operations.move(self.tx, self.ledger, row, "void")
        return None

    def _in_flight(self, row: Row) -> TwinInFlight | None:
        started = row.expires - self.checked.policy.expiry.lease
        fresh = row.state == "committed" and 0 <= self.now - started < TWIN_WAIT_SECONDS
        return TwinInFlight(row.id) if fresh else None

    def _still_stands(self, row: Row) -> bool:
        return bool(row.run == self.scope.state.key and row.terms == self._terms())

    def _cost(self) -> tuple[dict[str, budgets.Bill], str]:
        """The bill of each budget that counts this send, and the first limit that it passes."""
        state, bills, overspent = self.scope.state, {}, ""
        for name, limits in self.checked.policy.budgets.counting(self.checked.sink).items():
            if name == "run":
                account = budgets.run_account(state.key, state.id, self.now)
            else:
                account = budgets.day_account(state.tenant, self.now)
            bill = bills[name] = budgets.Bill(self.tx, account, self.checked.charge)
            if not overspent and (unit := over_budget(limits, bill.after, bill.price)):
                overspent = f"{name}.{unit}"
        return bills, overspent

    def _hold(self, state: str, reason: str, place: str = "") -> ExitgateError:
        row = self.row or self._draft()
        if row.state in WAITING and row.state != state:  # it now waits for something else
            operations.move(self.tx, self.ledger, row, "void")
            self.id = new_id("op")
            row = self._draft()
        if row.state != state:
            decision = "held" if state == "held" else "refused"
            entry = self._record({"decision": decision, "reason": reason, "place": place}, state)
            expires = self.now + self.checked.policy.expiry.approval
            sealed = self.scope.state.seal(self._held_call(), self.id)
            changes = {"reason": reason, "entry": entry, "expires": expires, "sealed": sealed}
            operations.move(self.tx, self.ledger, row, state, **changes)
        if state == "held":
            return ApprovalRequired(self.id, reason)
        remedy = f"Send less, or have an approver run: exitgate approvals grant {self.id}"
        error = EgressPolicyError(reason, remedy, place=f"budgets.{place}")
        error.operation_id = self.id
        return error

    def _reserve_and_record(self, bills: dict[str, budgets.Bill]) -> Cleared:
        checked, row = self.checked, self.row
        details: Entry = {"decision": "allowed"}
        for name, bill in bills.items():
            bill.book()
            details.setdefault("budget", {})[name] = {"before": bill.before, "after": bill.after}
        if row and row.state == "approved":
            details |= {"approved_by": row.decided_by, "approved_at": timestamp(row.decided_at)}
            details["reason"] = "budget_granted" if row.reason == BUDGET_EXCEEDED else "approved"
        elif row:  # it was over budget, and a refund or a new day has made room
            operations.move(self.tx, self.ledger, row, "void")
            row, self.id = None, new_id("op")
        entry = self._record(details, self.outcome or "committed")
        tracked = bool(self.has_effect or row or self.id_given)
        if tracked:
            accounts = [bill.account for bill in bills.values()]
            operations.move(
                self.tx,
                self.ledger,
                row or self._draft(),
                "released" if self.outcome else "committed",
                entry=entry,
                expires=self.now + checked.policy.expiry.lease,
                charge=orjson.dumps([accounts, list(checked.charge)]).decode(),
                sealed=None,
            )
        return Cleared(self.id, checked, entry, tracked, approved=row is not None)

    def _refuse(self, error: EgressPolicyError) -> EgressPolicyError:
        self._record({"decision": "refused", "reason": error.reason}, "")
        error.operation_id = error.operation_id or self.id
        return error

    def _as_error(self) -> EgressPolicyError:
        _, reason, remedy, place = self.checked.decision
        failure = self.checked.rendered.content
        if isinstance(failure, EgressPolicyError) and failure.place == place:
            return failure
        return EgressPolicyError(reason, remedy, place=place)

    def _record(self, details: Entry, outcome: str) -> int:
        entry = self.checked.entry | {"time": self.now, "operation": self.id} | details
        return self.ledger.append(self.tx, entry, outcome).seq

    def _draft(self) -> Row:
        state, checked = self.scope.state, self.checked
        return operations.draft(
            id=self.id,
            tenant=state.tenant,
            run=state.key,
            tool=checked.entry["target"] or checked.entry["sink"],
            reason=checked.decision.reason,
            call=self._call_digest,
            terms=self._terms(),
        )

    @cached_property
    def _call_digest(self) -> str:
        """The same for the same tenant, tool and final arguments, in any run."""
        tool, rendered = self.checked.tool, self.checked.rendered
        names = (
            (tool.connector, tool.name) if tool else (str(self.checked.sink), self.send.provider)
        )
        contents = (payload.sha256 for payload in (rendered.payload, *rendered.parts))
        keyring = self.scope.services.vault.keyring
        return keyring.digest("call", self.scope.state.tenant, *names, *contents)

    def _terms(self) -> str:
        """What an approval depends on besides the content."""
        checked = self.checked
        credential = checked.tool.credential() if checked.tool and checked.tool.credential else ""
        keyring = self.scope.services.vault.keyring
        return keyring.digest(
            "terms", checked.policy.version, credential, *sorted(checked.user.can)
        )

    def _held_call(self) -> dict[str, Any]:
        checked, values = self.checked, self.scope.state.memory.values
        shown = checked.rendered.content if checked.tool else {}
        return {
            "arguments": freeze(self.send.arguments),
            "final": as_data(shown),
            "files": as_data([list(attachment) for attachment in checked.rendered.attachments]),
            "destinations": [str(target.destination) for target in checked.found.destinations],
            "restored": [values[token] for token in checked.found.private if token in values],
            "needs_permission": checked.found.needs_permission,
            "shows_originals": checked.found.needs_permission or bool(checked.found.restored),
            "sink": checked.entry["sink"],
            "tool": checked.tool and checked.tool.name,
            "instance": checked.tool and checked.tool.instance,
            "connector": checked.tool and checked.tool.connector,
        }


def first_outcome(scope: Scope, row: Row) -> ExitgateError:
    """What a caller gets for an operation that is over, or past recall."""
    if row.state in ("sent", "released"):
        own = row.sealed and row.run == scope.state.key  # another run's tokens mean nothing here
        result = scope.state.open(row.sealed, row.id).get("result") if own else None
        return AlreadySent(thaw(result, exact=False))
    if row.state == "failed":
        return NotSent(f"Operation {row.id} was not sent. Try again under a new id.")
    if row.state in _DEAD:
        error = EgressPolicyError(f"approval_{row.state}", _DEAD[row.state])
        error.operation_id = row.id
        return error
    return OutcomeUnknown(row.id)
