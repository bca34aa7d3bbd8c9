"""The answer exit: stored with tokens, and expanded for each reader each time that they look."""

import orjson

from exitgate import dispatch
from exitgate.check import Send, evidence, intake
from exitgate.check.payload import Payload, Rendered
from exitgate.check.release import Release
from exitgate.check.scope import Scope, Services
from exitgate.errors import ConfigError, EgressPolicyError, hides_values
from exitgate.ids import new_id
from exitgate.labels import Sink
from exitgate.store import documents
from exitgate.store.database import Transaction
from exitgate.users import User
from exitgate.vault.state import RunState

ANSWER = "answer"


def shares_of(user: User) -> str:
    """The kind of the documents that list what was shared with a user."""
    return orjson.dumps(["share", user.tenant, user.name]).decode()


def store_answer(scope: Scope, text: str) -> Answer:
    if not isinstance(text, str):
        raise ConfigError(f"An answer is text, not {type(text).__name__}.")
    id = new_id("ans")

    def keep(tx: Transaction, masked: str) -> None:
        scope.state.put(tx, ANSWER, id, {"text": masked, "derived": scope.originals_seen})

    intake.keep(scope, lambda release: release.text(text, ANSWER), keep)
    return Answer(scope.services, scope.state, id, scope.trace_id)


def find_answer(services: Services, id: str) -> Answer:
    if (state := services.vault.holding(ANSWER, id)) is None:
        raise _not_found()
    return Answer(services, state, id)


class Answer:
    def __init__(self, services: Services, state: RunState, id: str, trace_id: str = "") -> None:
        self._services, self._state, self._trace_id = services, state, trace_id
        self.id = id

    def __repr__(self) -> str:
        return f"Answer({self.id!r})"

    @hides_values
    def view(self, user: User) -> str:
        """The text as this user may see it now."""
        stored = self._state.get(ANSWER, self.id)
        if stored is None:
            raise _not_found()

        def render(release: Release) -> Rendered:
            text = release.text(stored["text"], ANSWER)
            return Rendered(text, Payload.of(text))

        stranger = not self._may_read(user)
        send = Send(Sink.ANSWER, render, derived=stored["derived"], stranger=stranger)
        text: str = dispatch.commit(self._scope(user), send, outcome="sent").content
        return text

    @hides_values
    def share(self, user: User, *, by: User | None = None) -> None:
        """Let another user of the tenant read it, with their own permission."""
        if user.tenant != self._state.tenant:
            raise EgressPolicyError("other_tenant", "An answer is shared only within its tenant.")
        owner = User(self._state.user, self._state.tenant)
        if by and (by.name, by.tenant) != (owner.name, owner.tenant):
            raise EgressPolicyError("not_permitted", "Only its owner can share an answer.")
        with self._state.lock, self._services.vault.database.write() as tx:
            documents.put(tx, shares_of(user), self.id, {"by": owner.name})
            entry = evidence.new_entry(self._scope(owner), new_id("op"), ANSWER, "", "shared")
            self._services.ledger.append(tx, entry | {"answer": self.id, "with": user.name})

    def _may_read(self, user: User) -> bool:
        if user.tenant != self._state.tenant:
            return False
        if user.name == self._state.user:
            return True
        with self._services.vault.database.read() as tx:
            return documents.get(tx, shares_of(user), self.id) is not None

    def _scope(self, user: User) -> Scope:
        return Scope(self._services, self._state, user, self._trace_id)


def _not_found() -> EgressPolicyError:
    return EgressPolicyError("not_found", "There is no such answer, or it was forgotten.")
