"""An answer as the console shows it: with its tokens, each of which is expanded on its own."""

from collections.abc import Callable

from exitgate import dispatch, tokens
from exitgate.check import Send
from exitgate.check.payload import Payload, Rendered
from exitgate.check.release import Receiver, Release
from exitgate.errors import EgressPolicyError
from exitgate.exits.answer import ANSWER, Answer
from exitgate.labels import Sink
from exitgate.server.console.calls import Call, Data, not_found
from exitgate.users import User


class TokenAnswer(Answer):
    """Both ways of reading go through the answer exit, so each is checked and recorded."""

    @classmethod
    def find(cls, call: Call, id: str) -> TokenAnswer:
        state = call.gate.services.vault.holding(ANSWER, id)
        answer = cls(call.gate.services, state, id) if state else None
        if answer is None or not answer._may_read(call.user):
            raise not_found("answer, or it was not shared with you")
        return answer

    def describe(self, user: User) -> Data:
        def as_tokens(release: Release, text: str) -> str:
            release.receiver = Receiver()
            return release.text(text, ANSWER)

        about = {"id": self.id, "owner": self._state.user, "run": self._state.id}
        try:
            text = self._send(user, as_tokens, "view")
        except EgressPolicyError as error:
            return about | {"text": "", "tokens": [], "withheld": error.remedy}
        return about | {"text": text, "tokens": self._tokens(user, text), "withheld": ""}

    def expand(self, user: User, token: str) -> str:
        def one_token(release: Release, text: str) -> str:
            # Sharing an answer shares its own tokens, not the rest of the run's.
            if not token or all(token != mention.token for mention in tokens.mentions(text)):
                raise not_found("token in this answer")
            return release.text(token, ANSWER)

        if (value := self._send(user, one_token, "expand")) == token:
            raise EgressPolicyError("not_permitted", "You may not see what this token stands for.")
        return value

    def _send(self, user: User, show: Callable[[Release, str], str], task: str) -> str:
        if (stored := self._state.get(ANSWER, self.id)) is None:
            raise not_found("answer")

        def render(release: Release) -> Rendered:
            text = show(release, stored["text"])
            return Rendered(text, Payload.of(text))

        stranger = not self._may_read(user)
        send = Send(Sink.ANSWER, render, derived=stored["derived"], stranger=stranger, task=task)
        return str(dispatch.commit(self._scope(user), send, outcome="sent").content)

    def _tokens(self, user: User, text: str) -> list[Data]:
        """`expands` is only a hint for drawing a button; the check decides."""
        memory, own = self._state.memory, user.name == self._state.user
        with self._state.lock:
            return [
                {"start": start, "end": end, "token": token}
                | {"expands": kind != tokens.SECRET and (user.sees_originals or typed)}
                for start, end, kind, token in tokens.mentions(text)
                if token in memory.values
                for typed in [own and token in memory.typed]
            ]
