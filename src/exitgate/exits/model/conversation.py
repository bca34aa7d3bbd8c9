"""Which run a request belongs to, when its client names none.

A turn is named by a digest of all that its request holds. Each reply leaves two links to its run:
one under the turn, and one under the last message and the reply, which still leads there after
the client has changed its system prompt or dropped old messages. A request follows the link of
its last reply. If the run has moved on since, the two histories have diverged, and the request
gets a new run with only the tokens of the values that it holds itself.

A wrong link cannot leak: whatever the run knows, a request resolves only what it carries.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from exitgate.check.history import History
from exitgate.check.scope import FLAGS, LABELS, SOURCES, Scope, Services
from exitgate.content.wire.walk import Piece
from exitgate.errors import EgressPolicyError, ExitgateError
from exitgate.ids import new_id
from exitgate.store.database import Transaction
from exitgate.tokens import LITERAL, SECRET, kind_of
from exitgate.users import User
from exitgate.vault import links
from exitgate.vault.state import RunState

LINK = "link"
_TURNS = "turns"
#: How many of a history's replies are tried, from its end.
_REPLIES_TRIED = 4


class Diverged(ExitgateError):
    """Another request has continued this conversation in another way."""


@dataclass
class Conversation:
    services: Services
    user: User
    history: History
    trace_id: str = ""
    #: The tokens that came with `previous_response_id`.
    inherited: frozenset[str] = frozenset()
    turn: str = ""
    _parent: str | None = None
    _last: str = ""  # the key of the last piece that the model did not write
    scope: Scope = field(init=False)

    def name(self, *parts: str | bytes) -> str:
        return self.services.vault.keyring.digest(LINK, self.user.tenant, self.user.name, *parts)

    def join(self, state: RunState) -> None:
        self.scope = Scope(self.services, state, self.user, self.trace_id)

    def find(self) -> None:
        found = None
        for turn, anchor in self._earlier_turns():
            by_reply = links.follow(self.services.vault, LINK, anchor)
            exact = by_reply if by_reply and by_reply[1] == turn else None
            if found := exact or links.follow(self.services.vault, LINK, turn) or by_reply:
                break
        state, self._parent = found or (self._new_run(), None)
        self.join(state)

    def continue_response(self, id: str, run: RunState | None) -> bool:
        """The vendor's key is shared, so only a response that this user was given may be named."""
        found = links.follow(self.services.vault, LINK, self.name("response", id))
        known = found is not None and (run is None or run.key == found[0].key)
        self.join(run or (found[0] if found else self._new_run()))
        self.inherited = frozenset(found[1] if found and known else ())
        return known

    def suspended(self) -> list[Any]:
        """What `resume` needs, for a reply that is held."""
        return [self.turn, self._last, sorted(self.inherited | self.history.carried)]

    def resume(self, kept: Sequence[Any]) -> None:
        self.turn, self._last, self.inherited = kept[0], kept[1], frozenset(kept[2])

    def require_unbroken(self) -> None:
        """Call it under the run's lock."""
        newest = next(reversed(self.scope.state.memory.notes(_TURNS)), None)
        if self._parent and newest not in (None, self._parent, self.turn):
            raise Diverged

    def advance(self) -> None:
        if self.turn:
            self.scope.state.memory.note(_TURNS, self.turn)

    def branch(self) -> None:
        """Move to a new run that knows what this request holds, and no more."""
        old, new = self.scope.state, self._new_run()
        detector = self.services.rules().detector
        with old.lock, new.lock:
            old.refresh()
            carried = self.history.copy(old.memory, new.memory)
            for token in carried:
                kind, value = kind_of(token), old.memory.values[token]
                if kind == SECRET:  # its digest means nothing under the new run's key
                    new.memory.burn(token)
                    continue
                identity = value if kind == LITERAL else detector.identity(kind, value)
                new.memory.adopt((token, value, "" if identity == value else identity, False))
            for topic in (LABELS, SOURCES, FLAGS):
                new.memory.note_all(topic, old.memory.notes(topic).items())
        self._parent = None
        self.join(new)

    def link_reply(self, tx: Transaction, shown: Sequence[Piece]) -> None:
        if self.turn:
            for id in (self.turn, self._anchor(self._last, shown)):
                links.claim(tx, self.scope.state, LINK, id, self.turn)

    def link_response(self, tx: Transaction, id: str, tokens: Iterable[str]) -> None:
        links.claim(tx, self.scope.state, LINK, self.name("response", id), sorted(tokens))

    def _new_run(self) -> RunState:
        return self.services.vault.run(self.user.tenant, self.user.name, new_id("run"))

    def _earlier_turns(self) -> Iterator[tuple[str, str]]:
        """Name this turn; then, newest first, the turns before it, each with its other link."""
        pieces, keys = self.history.pieces, self.history.keys
        by_model = [piece.at.role == "model" for piece in pieces]
        self.turn = self._turn(keys)
        self._last = next((keys[n] for n in reversed(range(len(keys))) if not by_model[n]), "")
        end, tried = len(keys), 0
        for n in range(len(keys) - 1, 0, -1):
            if not by_model[n]:
                end = n
            elif not by_model[n - 1]:
                yield self._turn(keys[:n]), self._anchor(keys[n - 1], pieces[n:end])
                if (tried := tried + 1) == _REPLIES_TRIED:
                    return

    def _turn(self, keys: Sequence[str]) -> str:
        return self.name("turn", hashlib.sha256("".join(keys).encode()).digest())

    def _anchor(self, question: str, reply: Sequence[Piece]) -> str:
        """Of a reply, only what every client keeps: its words, and which calls it made."""
        texts = (p.value for p in reply if p.at.kind == "text" and type(p.value) is str)
        calls = (p.at.ref or p.at.tool for p in reply if p.at.kind == "call")
        return self.name("reply", question, "".join("".join(texts).split()), *calls)


def unknown_response() -> EgressPolicyError:
    remedy = "It names no response that this user got here, in this run. Send the whole history."
    return EgressPolicyError("unknown_response", remedy, place="previous_response_id")
