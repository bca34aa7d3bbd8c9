"""History is frozen: text that a provider has had is sent to it the same way again, unread.

So prompt caches and thinking signatures survive, and a long conversation costs only its new
messages. The run keeps, under a hash of each text, the edits that were made to it; for a reply,
the edits that lead back to the model's own bytes. A secret learnt since then thaws a text.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, NamedTuple

import orjson

from exitgate.check.masker import look_twice
from exitgate.check.pieces import Change, as_text, edit_pieces, mentioned
from exitgate.check.reader import Reader
from exitgate.check.release import Release
from exitgate.check.scope import FROZEN, Scope
from exitgate.content.editor import Edit, Spot, apply
from exitgate.content.json_bytes import dumps
from exitgate.content.wire.walk import Piece, too_deep
from exitgate.labels import Sensitivity, highest
from exitgate.policy.model import Policy
from exitgate.tokens import LITERAL, SECRET, kind_of
from exitgate.vault.memory import Memory

_AGAIN = "+"  # after a key, for the record that replaced a thawed one


class Record(NamedTuple):
    secrets: str  # which secrets were known when it was made
    edits: Sequence[Any] | None
    whole: Any  # what to send instead, if there are no `edits`
    carried: Sequence[str]  # the tokens of the values that the client's text holds
    named: Sequence[str]  # the tokens that it holds as tokens


class Origin(NamedTuple):
    """The source that a piece comes from, and the run's tokens that may stay tokens in it."""

    source: str
    echoes: Container[str] = ()


class History:
    def __init__(self, provider: str, pieces: Sequence[Piece]) -> None:
        self.provider, self.pieces = provider, pieces
        self.keys = list(map(key_of, pieces))
        #: The tokens of the values that this request itself holds.
        self.carried: set[str] = set()
        #: Whether to read frozen text once more, for what the run learns from it.
        self.relearn = False
        self._new: dict[str, Record] = {}

    def render(self, release: Release, origin: Callable[[Piece], Origin | None]) -> list[Any]:
        """Each piece as it may be sent."""
        # A try that lost a race drew numbers that may now stand for another worker's values.
        self._new, self.carried = {}, set()
        frozen = {} if release.receiver.originals else self.frozen(release.memory)
        values = [piece.value for piece in self.pieces]
        for n, (_, record) in frozen.items():
            if record.edits is None:
                values[n] = record.whole
            elif record.edits:
                values[n] = apply(values[n], record.edits)
        fresh = {n: self._name(n) for n in range(len(values)) if n not in frozen}
        self._send_fresh(release, origin, fresh, values)
        if self.relearn:
            again = [self.pieces[n] for n in frozen if self.pieces[n].at.role != "model"]
            again = [piece for piece in again if piece.at.kind != "file"]
            _read(release, origin, again)
            edit_pieces(Release(release.scope, release.rules, release.receiver), again)
        thawed = {n: frozen.pop(n)[0] + _AGAIN for n in self._thawed(release, frozen, values)}
        self._send_fresh(release, origin, thawed, values)
        self._count(release, frozen, values)
        return values

    def freeze(self, scope: Scope, policy: Policy) -> None:
        """Once the send is allowed."""
        now = _known_secrets(scope, policy)
        records = ((name, [now, *record[1:]]) for name, record in self._new.items())
        scope.state.memory.note_all(FROZEN, records)

    def frozen(self, memory: Memory) -> dict[int, tuple[str, Record]]:
        """By piece: the name of its record, and the record."""
        notes, found = memory.notes(FROZEN), {}
        for n, piece in enumerate(self.pieces if notes else ()):
            name = self._name(n)
            if name not in notes and piece.at.kind == "call" and type(piece.value) is str:
                name = f"{self.provider} {_loose_key(piece)}"
            while name + _AGAIN in notes:
                name += _AGAIN
            if name in notes:
                found[n] = name, Record._make(notes[name])
        return found

    def copy(self, old: Memory, new: Memory) -> list[str]:
        """Give a new run the records of these pieces. Returns the tokens that it has to adopt."""
        records = self.frozen(old).values()
        carried = {token: 1 for _, r in records for token in r.carried if token in old.values}
        for name, record in records:
            new.note(FROZEN, name.rstrip(_AGAIN), list(record))
            for token in set(record.named).difference(carried):
                new.burn(token)
        self.relearn = True
        return list(carried)

    def _name(self, n: int) -> str:
        return f"{self.provider} {self.keys[n]}"

    def _send_fresh(
        self,
        release: Release,
        origin: Callable[[Piece], Origin | None],
        names: dict[int, str],
        values: list[Any],
    ) -> None:
        if not names:
            return
        pieces, memory = [self.pieces[n] for n in names], release.memory
        named = [[] if p.at.kind == "file" else mentioned(p.value) for p in pieces]
        for piece, found in zip(pieces, named, strict=True):
            # A token from an earlier conversation must not come to stand for someone in this one.
            for token in found if piece.at.role != "tool" else ():
                if token not in memory.values:
                    memory.burn(token)
        read = _read(release, origin, pieces)
        for at, change in read.items():
            self.carried.update(change.put)
            pieces[at] = pieces[at]._replace(value=change.value)
        changes = edit_pieces(release, pieces)
        for at, (n, name) in enumerate(names.items()):
            change, first = changes[at], read.get(at)
            if first and first.edits != ():
                edits = None if change.edits != () else first.edits
                change = Change(change.value, edits, [*first.put, *change.put])
            values[n] = change.value
            carried = [token for token in change.put if token in memory.values]
            self.carried.update(carried)
            if not release.receiver.originals:
                self._new[name] = _record(change.edits, change.value, carried, named[at])

    def _thawed(
        self, release: Release, frozen: dict[int, tuple[str, Record]], values: list[Any]
    ) -> list[int]:
        if not frozen:
            return []
        now, detector = _known_secrets(release.scope, release.rules.policy), release.rules.detector
        swept: set[str] = release.memory.indexes.setdefault(FROZEN, {}).setdefault(now, set())
        doubtful = [
            n
            for n, (name, record) in frozen.items()
            if record.secrets != now and name not in swept and self.pieces[n].at.kind != "file"
        ]
        if not doubtful:
            return []
        texts, known = [as_text(values[n]) for n in doubtful], release.memory.known(detector)
        found = detector.find_many(texts, [""] * len(texts), guess=False, known=known)
        thawed = {doubtful[i] for i, spans in found.items() if any(s.kind == SECRET for s in spans)}
        swept.update(frozen[n][0] for n in doubtful if n not in thawed)
        release.memory.indexes[FROZEN] = {now: swept}
        return sorted(thawed)

    def _count(
        self, release: Release, frozen: dict[int, tuple[str, Record]], values: list[Any]
    ) -> None:
        """Frozen text is sent again, so the decision and the ledger have to know of it."""
        if not frozen:
            return
        by_place: dict[str, list[str]] = {}
        known, pieces = release.memory.values, self.pieces
        for n, (_, record) in frozen.items():
            found = by_place.setdefault(pieces[n].at.place, [])
            found += record.carried
            self.carried.update(record.carried)
            if record.named:
                found += (token for token in record.named if token in known)
        spots = {place: Spot(place) for place in by_place}
        texts = ["" if pieces[n].at.kind == "file" else as_text(values[n]) for n in frozen]
        release.on_batch(texts, [spots[pieces[n].at.place] for n in frozen], {})
        fields = release.found.fields
        for place, found in by_place.items():
            for kind, count in (kinds := Counter(map(kind_of, found))).items():
                release.found.masked[kind] += count
            if not {SECRET, LITERAL}.issuperset(kinds):
                fields[place] = highest(fields[place], Sensitivity.PII_TOKENIZED)


def _read(
    release: Release, origin: Callable[[Piece], Origin | None], pieces: Sequence[Piece]
) -> dict[int, Change]:
    """The pieces that come from a source, labelled and masked as that source says."""
    groups: dict[str, tuple[Origin, list[int]]] = {}
    for at, piece in enumerate(pieces):
        if found := origin(piece):
            groups.setdefault(found.source, (found, []))[1].append(at)
    changes: dict[int, Change] = {}
    for found, members in groups.values():
        changes |= zip(
            members, _read_one(release, found, [pieces[at] for at in members]), strict=True
        )
    return changes


def _read_one(release: Release, origin: Origin, pieces: Sequence[Piece]) -> list[Change]:
    source, echoes = origin
    return look_twice(
        lambda: Reader(release.scope, release.rules, source, echoes, release.typed),
        lambda reader: edit_pieces(reader, pieces, source),
    )[1]


def freeze_reply(
    scope: Scope, policy: Policy, provider: str, said: Iterable[tuple[Piece, Change]]
) -> None:
    """Note the way back from what the client was shown to what the model wrote."""
    memory, now = scope.state.memory, _known_secrets(scope, policy)
    for piece, (value, edits, _) in said:
        shown = piece._replace(value=value)
        named = mentioned(piece.value)
        left = set(mentioned(value))
        if SECRET in map(kind_of, left.difference(named)):
            continue  # the way back would store that secret, and send it
        carried = [token for token in named if token not in left and token in memory.values]
        back = None if edits is None else _reversed(piece.value, edits)
        if piece.at.kind == "call" and type(value) is str and back != []:
            key, back = _loose_key(shown), None
        else:
            key = key_of(shown)
        record = _record(back, piece.value, carried, [token for token in named if token in left])
        memory.note(FROZEN, f"{provider} {key}", [now, *record[1:]])


def key_of(piece: Piece) -> str:
    at, value = piece.at, piece.value
    # A model's text is known by itself: clients move it between fields, and streams have no cue.
    label = "model" if at.role == "model" else f"{at.role} {at.tool or at.ref} {piece.cue}"
    try:
        data = b"s" + value.encode() if type(value) is str else _sorted_json(value)
    except UnicodeEncodeError:
        data = dumps(value)
    digest = hashlib.sha256(f"{label} {at.kind == 'file'}\0".encode(errors="replace"))
    digest.update(data)
    return digest.hexdigest()[:32]


def _sorted_json(value: Any) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except TypeError as error:
        if "Recursion" in str(error):
            raise too_deep() from None
        return dumps(value, sort=True)


def _loose_key(call: Piece) -> str:
    """Clients parse a call's arguments and write them out again in their own style."""
    try:
        return key_of(call._replace(value=[json.loads(call.value)]))
    except ValueError, RecursionError:
        return key_of(call)


def _record(
    edits: Sequence[Edit] | None, whole: Any, carried: Sequence[str], named: Sequence[str]
) -> Record:
    if edits is None:
        return Record("", None, whole, carried, named)
    return Record("", list(map(list, edits)), None, carried, named)


def _reversed(text: str, edits: Sequence[Edit]) -> list[Edit]:
    back, shift = [], 0
    for start, end, new in edits:
        back.append(Edit(start + shift, start + shift + len(new), text[start:end]))
        shift += len(new) - (end - start)
    return back


def _known_secrets(scope: Scope, policy: Policy) -> str:
    in_run = scope.state.memory.counters.get(SECRET, 0)
    return f"{policy.version[:8]} {len(scope.services._secrets)} {in_run}"
