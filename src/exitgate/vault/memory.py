"""What a run knows: its tokens, and notes such as its labels. No I/O.

Whatever is new stays a draft until the journal has it, and is undone if another worker got
there first. Tokens and notes are written once and never change, which keeps that simple.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from exitgate.detection import Detector, KnownValues
from exitgate.tokens import LITERAL, SECRET, kind_of

#: True: the user typed it. "client": a gateway's client sent it, so the user may have typed it.
#: Both are numbered apart from the sources' values, so that a guess reveals nothing.
Typed = bool | Literal["client"]
#: [token, value, identity ("" if it is the value), typed]
Issued = tuple[str, str, str, Typed]
Page = dict[str, Any]

_BURNED = "burned"
_PAGE_TOKENS = 10_000
_OPAQUE = frozenset({LITERAL, SECRET})  # these have one spelling, and are no known values


class Memory:
    def __init__(self, series: str = "") -> None:
        self._series = series  # "C" for a tenant's collection
        #: By token. For a secret this is a keyed digest: secrets are never stored.
        self.values: dict[str, str] = {}
        self.typed: set[str] = set()
        self.counters: dict[str, int] = {}
        #: Indexes that a check builds from the notes; they are dropped with them.
        self.indexes: dict[str, Any] = {}
        self._tokens: defaultdict[tuple[str, Typed], dict[str, str]] = defaultdict(dict)
        self._firsts: defaultdict[tuple[str, Typed], dict[str, str]] = defaultdict(dict)
        self._spellings: dict[str, int] = {}
        self._notes: dict[str, dict[str, Any]] = {}
        self._draft: list[Issued] = []
        self._draft_notes: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        self._saved_counters: dict[str, int] = {}
        self._known: tuple[Detector, KnownValues] | None = None
        self._unindexed: list[tuple[str, str]] = []
        #: The secrets that this process has seen in the run, by digest.
        self.secrets: dict[str, str] = {}

    def token(self, kind: str, value: str, typed: Typed = False) -> str | None:
        return self._tokens[kind, typed].get(value)

    def issue(self, kind: str, value: str, detector: Detector, typed: Typed = False) -> str:
        """The value's token."""
        return self.token(kind, value, typed) or self.issue_all([kind], [value], detector, typed)[0]

    def issue_all(
        self, kinds: Sequence[str], values: Sequence[str], detector: Detector, typed: Typed
    ) -> list[str]:
        issued, last = [], ""
        for kind, value in zip(kinds, values, strict=True):
            if kind != last:
                last, tokens, firsts = kind, self._tokens[kind, typed], self._firsts[kind, typed]
            if not (token := tokens.get(value)):
                identity = value if kind in _OPAQUE else detector.identity(kind, value)
                first = firsts.get(identity)
                token = self._next_spelling(first) if first else self._next_number(kind)
                identity = "" if identity == value else identity
                self._add(kind, token, value, identity, typed)
                self._draft.append((token, value, identity, typed))
            issued.append(token)
        return issued

    def adopt(self, issued: Issued) -> None:
        """Take over another run's token under its own number, for a conversation that branches."""
        kind = kind_of(issued[0])
        self._add(kind, *issued)
        self._draft.append(issued)
        number = int(issued[0][len(kind) + 2 : -1].partition(".")[0])
        self.counters[kind] = max(self.counters.get(kind, 0), number)

    def spellings(self, value: str, detector: Detector) -> set[str]:
        """The tokens of every spelling of a value."""
        found = (
            tokens.get(value) or self._firsts[kind, typed].get(detector.identity(kind, value))
            for (kind, typed), tokens in self._tokens.items()
        )
        numbers = {token[:-1].partition(".")[0] for token in found if token}
        return {token for token in self.values if token[:-1].partition(".")[0] in numbers}

    def burn(self, token: str) -> None:
        """Never issue a token that was seen before it existed."""
        self.note(_BURNED, token)

    def remember_secret(self, digest: str, value: str) -> None:
        if digest not in self.secrets:
            self.secrets[digest] = value
            self._unindexed.append((SECRET, value))

    def known(self, detector: Detector) -> KnownValues:
        if self._known is None or self._known[0] is not detector:
            self._known = detector, KnownValues(detector)
            pairs = ((kind_of(token), value) for token, value in self.values.items())
            self._unindexed = [pair for pair in pairs if pair[0] not in _OPAQUE]
            self._unindexed += [(SECRET, value) for value in self.secrets.values()]
        if self._unindexed:
            self._known[1].add_many(self._unindexed)
            self._unindexed = []
        return self._known[1]

    def notes(self, topic: str) -> dict[str, Any]:
        """To read; write with `note`."""
        return self._notes.get(topic) or {}

    def every_note(self) -> Iterable[str]:
        return (f"{key}\n{value}" for notes in self._notes.values() for key, value in notes.items())

    def note(self, topic: str, key: str, value: Any = 1) -> None:
        self.note_all(topic, ((key, value),))

    def note_all(self, topic: str, pairs: Iterable[tuple[str, Any]]) -> None:
        """Keep JSON values by key. The first value of a key stands."""
        notes = self._notes.setdefault(topic, {})
        for key, value in pairs:
            if key not in notes:
                notes[key] = self._draft_notes[topic][key] = value

    @property
    def has_draft(self) -> bool:
        return bool(self._draft or self._draft_notes)

    def draft(self) -> Iterator[Page]:
        """Several pages if it is large, so that a big file's tokens are never copied at once."""
        for start in range(0, len(self._draft) or self.has_draft, _PAGE_TOKENS):
            tokens = self._draft[start : start + _PAGE_TOKENS]
            notes = {} if start else self._draft_notes
            yield {"tokens": tokens, "notes": notes, "counters": self.counters}

    def mark_saved(self) -> None:
        self._draft, self._draft_notes = [], defaultdict(dict)
        self._saved_counters = dict(self.counters)

    def undo(self) -> None:
        for token, value, identity, typed in self._draft:
            del self.values[token], self._tokens[kind_of(token), typed][value]
            self.typed.discard(token)
            if "." not in token:
                del self._firsts[kind_of(token), typed][identity or value]
        for topic, keys in self._draft_notes.items():
            for key in keys:
                del self._notes[topic][key]
        if self.has_draft:
            self._spellings.clear()
            self.indexes.clear()
        self.counters = dict(self._saved_counters)
        self.mark_saved()

    def load(self, page: Page) -> None:
        for token, value, identity, typed in page["tokens"]:
            self._add(kind_of(token), token, value, identity, typed)
        for topic, notes in page["notes"].items():
            self._notes.setdefault(topic, {}).update(notes)
        self.counters.update(page["counters"])
        self.mark_saved()

    def _add(self, kind: str, token: str, value: str, identity: str, typed: Typed) -> None:
        self.values[token] = value
        self._tokens[kind, typed][value] = token
        if "." not in token:
            self._firsts[kind, typed][identity or value] = token
        if typed is True:
            self.typed.add(token)
        if self._known and kind not in _OPAQUE:
            self._unindexed.append((kind, value))

    def _next_number(self, kind: str) -> str:
        burned = self._notes.get(_BURNED, ())
        while True:
            number = self.counters[kind] = self.counters.get(kind, 0) + 1
            if (token := f"[{kind}-{self._series}{number}]") not in burned:
                return token

    def _next_spelling(self, first: str) -> str:
        while True:
            spelling = self._spellings[first] = self._spellings.get(first, 1) + 1
            token = f"{first[:-1]}.{spelling}]"
            if token not in self.values and token not in self.notes(_BURNED):
                return token
