"""Text that outlives its run. A token means nothing outside its own run, so it is translated:
into the tenant's collection for a vector store, and from there or from an earlier run into a new
one. What the first run had been shown travels with the text, as its `Origin`."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypedDict

from exitgate import tokens
from exitgate.check import intake
from exitgate.check.masker import look_twice
from exitgate.check.reader import Reader
from exitgate.check.scope import FLAGS, LABELS, ORIGINALS_SEEN, SOURCES, Scope
from exitgate.content.editor import Edit, Spot, apply
from exitgate.labels import Label
from exitgate.policy.model import Source
from exitgate.rules import Rules
from exitgate.tokens import LITERAL, Mention, kind_of

_PRIVATE = Source(labels=frozenset({Label.TENANT_PRIVATE}))


class Origin(TypedDict):
    labels: list[str]
    sources: list[str]
    originals_seen: bool


def origin_of(scope: Scope) -> Origin:
    """Call it under the run's lock."""
    sources = sorted(scope.state.memory.notes(SOURCES))
    labels = sorted(map(str, scope.labels))
    return Origin(labels=labels, sources=sources, originals_seen=scope.originals_seen)


def prepare(scope: Scope, texts: Sequence[str]) -> Callable[[str], str]:
    """Issue the collection's tokens for all that these texts hold, durably.

    Returns a pure function for use inside `render`, which puts them into checked text.
    """
    masked = intake.keep(scope, lambda release: release.value(list(texts), "texts"))
    with scope.state.lock:
        values = scope.state.memory.values
        mentioned = dict.fromkeys(m.token for text in masked for m in tokens.mentions(text))
        wanted = {token: (kind_of(token), values[token]) for token in mentioned if token in values}
    # Left as it is, a made-up [PHONE-C1] would come back as a real person.
    wanted |= {token: (LITERAL, token) for token in mentioned if "-C" in token}
    collection = scope.services.vault.collection(scope.state.tenant)

    def issue() -> dict[str, str]:
        detector = scope.services.rules().detector
        return {token: collection.memory.issue(*pair, detector) for token, pair in wanted.items()}

    theirs: dict[str, str] = collection.transact(issue) if wanted else {}

    def swap(text: str) -> str:
        found = (m for m in tokens.mentions(text) if m.token in theirs)
        return apply(text, [Edit(m.start, m.end, theirs[m.token]) for m in found])

    return swap


def recall[T](
    scope: Scope,
    kept: T,
    origins: Sequence[Origin],
    values: Mapping[str, str],
    typed: frozenset[str] = frozenset(),
) -> T:
    """Bring kept text into this run. `values` are what its tokens stood for where it was kept,
    and `typed` those among them that this run's user typed."""

    def read() -> T:
        memory, rules = scope.state.memory, scope.services.rules()
        labels = {label for origin in origins for label in origin["labels"]}
        memory.note_all(LABELS, ((label, 1) for label in sorted(labels)))
        memory.note_all(SOURCES, ((name, 1) for origin in origins for name in origin["sources"]))
        if any(origin["originals_seen"] for origin in origins):
            memory.note(FLAGS, ORIGINALS_SEEN)
        return look_twice(
            lambda: _Recall(scope, rules, Label.TENANT_PRIVATE in labels, values, typed),
            lambda reader: reader.value(kept, "kept"),
        )[1]

    recalled: T = scope.state.transact(read)
    return recalled


class _Recall(Reader):
    def __init__(
        self,
        scope: Scope,
        rules: Rules,
        private: bool,
        values: Mapping[str, str],
        typed: frozenset[str],
    ) -> None:
        super().__init__(scope, rules, None)
        if private:  # so that budgets and the rule for URLs know its phrases again
            self._source = _PRIVATE
        self._values, self._typed = values, typed

    def no_guessing(self, text: str, spot: Spot) -> bool:
        return True  # names were guessed when it was kept, with tags that are gone now

    def on_token(self, text: str, mention: Mention, spot: Spot) -> str | None:
        value = self._values.get(mention.token)
        if value is None:
            return super().on_token(text, mention, spot)
        self.typed = mention.token in self._typed
        token = self.mask(mention.kind, value)
        self.typed = False
        return token
