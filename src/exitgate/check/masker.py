"""What the way in and the way out share: find every value and token in a batch of text."""

import io
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from functools import cached_property, partial
from itertools import compress, count, groupby
from operator import attrgetter
from typing import Any, BinaryIO

from exitgate import tokens
from exitgate.check.passed import Passed
from exitgate.check.scope import NOT_PERSONAL, SCHEMA, SECRET_HINTS, Scope
from exitgate.content.editor import Edit, Editor, Edits, Opaque, Spot, apply, rewrite_text
from exitgate.content.embedded import Decoding
from exitgate.content.files import rewrite_file
from exitgate.content.names import rewrite_name
from exitgate.content.values import rewrite_value
from exitgate.detection import Span
from exitgate.errors import EgressPolicyError, ExitgateError
from exitgate.labels import Sensitivity
from exitgate.policy.model import field_key
from exitgate.rules import Rules
from exitgate.tokens import SECRET, Mention
from exitgate.vault.memory import Typed

#: While a tool runs, the tokens that the run gives it. It may return those as they are.
HANDED_OUT: ContextVar[set[str] | None] = ContextVar("exitgate_handed_out", default=None)

#: A value, with the index of its text in the batch.
type Find = tuple[int, Span]

_TAG, _CUE = attrgetter("tag"), attrgetter("cue")
_GUESSED = ("PERSON", "ADDRESS")
_EXEMPT = (Sensitivity.PUBLIC, Sensitivity.INTERNAL)
_WORD_START = re.compile(r"(?<![A-Za-z0-9])\S|[^A-Za-z0-9\s]")
_edit = partial(tuple.__new__, Edit)  # twice as quick as Edit()


def look_twice[T, M: Masker](make: Callable[[], M], work: Callable[[M], T]) -> tuple[M, T]:
    """Do the work, and again if it learnt a value that it had already let pass further up."""
    try:
        masker = make()
        done = work(masker)
        if masker.missed_something():
            masker = make()
            done = work(masker)
    except ExitgateError, OSError:
        raise
    except Exception as error:
        # Its message may quote the content.
        remedy = f"The check itself failed ({type(error).__name__}). Please report this."
        raise EgressPolicyError("check_failed", remedy) from None
    return masker, done


class Masker:
    """An editor over one run. A subclass says what becomes of each value and each token."""

    def __init__(self, scope: Scope, rules: Rules) -> None:
        self.scope, self.rules = scope, rules
        self.memory = scope.state.memory
        self.typed: Typed = False  # whether this text is the user's own
        self.tenant_fields: frozenset[str] = frozenset()
        self.withheld_parts: defaultdict[str, int] = defaultdict(int)
        self.personal_keys: set[str] = set()
        self._values_at_first_look: int | None = None
        self._passed = Passed()

    @cached_property
    def editor(self) -> Editor:
        return Decoding(self)

    def text(self, text: str, place: str) -> str:
        return rewrite_text(text, self.editor, Spot(place))

    def value[T](self, value: T, place: str, cue: str = "") -> T:
        rewritten: T = rewrite_value(value, self.editor, Spot(place, cue))
        return rewritten

    def file(self, source: BinaryIO, target: BinaryIO, name: str) -> None:
        """`name` is only a hint at the format."""
        source.seek(0)
        target.seek(0)
        target.truncate()
        rewrite_file(source, target, self.editor, name)

    def file_bytes(self, source: BinaryIO, name: str) -> bytes:
        target = io.BytesIO()
        self.file(source, target, name)
        return target.getvalue()

    def name(self, name: str) -> str:
        return rewrite_name(name, self.editor)

    def on_values(
        self, texts: Sequence[str], spots: Sequence[Spot], finds: Sequence[Find]
    ) -> Iterable[str | None]:
        """The replacement of each personal value or secret, or None to leave it."""
        raise NotImplementedError

    def on_token(self, text: str, mention: Mention, spot: Spot) -> str | None:
        raise NotImplementedError

    def on_batch(self, texts: Sequence[str], spots: Sequence[Spot], edits: Edits) -> None:
        raise NotImplementedError

    def takes_whole(self, value: str) -> bool:
        """Whether a field with a kind becomes a token, given that it holds this."""
        return True

    def passes(self, what: Opaque) -> bool:
        return what == "picture" and self.rules.policy.files.pictures == "pass"

    def withheld(self, what: Opaque, place: str) -> None:
        self.withheld_parts[what] += 1

    def edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        self._check_tenant(texts, spots)
        edits: dict[int, list[Edit]] = {}
        # Fields with a kind come first, so that their values are known in the text beside them.
        if whole := dict(self._whole_fields(texts, spots)):
            self._replace(texts, spots, list(whole.items()), edits)
        rest = _without(texts, whole)
        holds_tokens = tokens.may_hold_token("".join(rest))
        lone = self._lone_tokens(rest) if holds_tokens else {}
        rest = _without(rest, lone)
        found = self._find(rest, spots)
        self.personal_keys.update([texts[i] for i in found if spots[i].role == "key" and found[i]])
        if holds_tokens and (not lone or tokens.may_hold_token("".join(rest))):
            for index in compress(count(), map(tokens.may_hold_token, rest)):
                found[index] = _merged(found.get(index, ()), tokens.mentions(rest[index]))
        self._keep_for_second_look(rest, found)
        found |= lone
        finds = [(index, item) for index in sorted(found) for item in found[index]]
        for _, alike in groupby(finds, _shape) if holds_tokens else [(Span, finds)]:
            self._replace(texts, spots, list(alike), edits)
        self.on_batch(texts, spots, edits)
        if (handed_out := HANDED_OUT.get()) is not None:
            shown = (apply(texts[i], edits.get(i, ())) for i in {*found, *whole})
            handed_out.update(mention.token for text in shown for mention in tokens.mentions(text))
        return edits

    def mask(self, kind: str, value: str) -> str:
        """The token of a value, issued if need be."""
        if kind == SECRET:
            digest = self.scope.state.digest("secret", value)
            self.memory.remember_secret(digest, value)
            self.memory.note(SECRET_HINTS, f"{_hint(value)} {len(value)}")
            return self.memory.issue(kind, digest, self.rules.detector)
        return self.memory.issue(kind, value, self.rules.detector, self.typed)

    def is_kind(self, kind: str) -> bool:
        return kind in self.rules.kinds or kind in self.memory.counters

    def is_schema_name(self, text: str) -> bool:
        return text in self.rules.catalog or text in self.memory.notes(SCHEMA)

    def missed_something(self) -> bool:
        try:
            if self._values_at_first_look in (None, len(self.memory.values)):
                return False
            return any(map(self.memory.known(self.rules.detector).find, self._passed))
        finally:
            self._passed.close()

    def _replace(
        self,
        texts: Sequence[str],
        spots: Sequence[Spot],
        finds: Sequence[tuple[int, Any]],
        edits: dict[int, list[Edit]],
    ) -> None:
        """`finds` are all values, or all tokens."""
        if finds and _shape(finds[0]) is Mention:
            news: Iterable[str | None] = [self.on_token(texts[i], m, spots[i]) for i, m in finds]
        else:
            news = self.on_values(texts, spots, finds)
        for (index, item), new in zip(finds, news, strict=True):
            if new is not None:
                edits.setdefault(index, []).append(_edit((item[0], item[1], new)))

    def _whole_fields(self, texts: Sequence[str], spots: Sequence[Spot]) -> Iterator[Find]:
        for index in compress(count(), map(_TAG, spots)):
            spot, text = spots[index], texts[index]
            kind, value = spot.tag and spot.tag.kind, text.strip()
            if kind and value and spot.role != "key" and self.takes_whole(value):
                start = text.index(value)
                yield index, Span(start, start + len(value), kind)

    def _lone_tokens(self, texts: Sequence[str]) -> dict[int, list[Mention]]:
        """Pieces that are just one of the run's tokens, like the cells of a masked table."""
        lone = compress(enumerate(texts), map(self.memory.values.__contains__, texts))
        return {index: [tokens.as_mention(token)] for index, token in lone}

    def _find(self, texts: Sequence[str], spots: Sequence[Spot]) -> dict[int, list[Any]]:
        detector = self.rules.detector
        known = self.memory.known(detector)
        if self._values_at_first_look is None:
            self._values_at_first_look = len(self.memory.values)
        found = detector.find_many(texts, list(map(_CUE, spots)), known=known)
        names = self.rules.catalog or self.memory.notes(SCHEMA)
        guessed = {i for i, spans in found.items() for span in spans if span[2] in _GUESSED}
        for index in found if names else sorted(guessed):
            text, spot, spans = texts[index], spots[index], found[index]
            if index in guessed and self.no_guessing(text, spot):
                found[index] = detector.find(text, spot.cue, guess=False, known=known)
                if spot.tag:
                    guesses = (text[s.start : s.end] for s in spans if s not in found[index])
                    self.memory.note_all(NOT_PERSONAL, ((guess, 1) for guess in guesses))
            if names:
                found[index] = [
                    span
                    for span in found[index]
                    if span.kind == SECRET or not self.is_schema_name(text[span.start : span.end])
                ]
        if len(self.memory.secrets) < self.memory.counters.get(SECRET, 0) and self._recall(texts):
            return self._find(texts, spots)
        return found

    def no_guessing(self, text: str, spot: Spot) -> bool:
        if spot.role == "key" and text.isascii() and text.isidentifier():
            return True
        return spot.tag is not None and spot.tag.sens in _EXEMPT

    def _recall(self, texts: Sequence[str]) -> bool:
        """Secrets are not stored, so those that another process saw are recognised by digest."""
        lengths: dict[int, list[int]] = {}
        for note in self.memory.notes(SECRET_HINTS):
            hint, length = map(int, note.split())
            lengths.setdefault(hint, []).append(length)
        before = len(self.memory.secrets)
        text = "\0".join(texts)
        starts = [match.start() for match in _WORD_START.finditer(text)]
        hints = {pair: _hint(pair) for pair in {text[at : at + 2] for at in starts}}
        for candidate in {
            text[at : at + length]
            for at in starts
            for length in lengths.get(hints[text[at : at + 2]], ())
        }:
            digest = self.scope.state.digest("secret", candidate)
            if self.memory.token(SECRET, digest):
                self.memory.remember_secret(digest, candidate)
        return len(self.memory.secrets) > before

    def _keep_for_second_look(self, texts: Sequence[str], found: dict[int, list[Any]]) -> None:
        passed = list(texts)
        for index, items in found.items():
            if len(items) == 1 and items[0][1] - items[0][0] == len(texts[index]):
                passed[index] = ""
            else:
                passed[index] = apply(texts[index], [_edit((i[0], i[1], "\0")) for i in items])
        self._passed.add("\0".join(dict.fromkeys(passed)))

    def _check_tenant(self, texts: Sequence[str], spots: Sequence[Spot]) -> None:
        if not self.tenant_fields:
            return
        cues = {
            cue
            for cue in {s.cue for s in spots}
            if field_key(cue.replace(".", "")) in self.tenant_fields
        }
        tenant = self.scope.state.tenant.casefold()
        for text, spot in zip(texts, spots, strict=True) if cues else ():
            if (
                spot.cue in cues
                and spot.role != "key"
                and text.strip().casefold() not in (tenant, "")
            ):
                remedy = (
                    "This record belongs to another tenant. If this field means something else, "
                    "set the source's `tenant_field` in the policy."
                )
                raise EgressPolicyError("other_tenant", remedy, place=spot.cue)


def _without(texts: Sequence[str], indexes: Collection[int]) -> Sequence[str]:
    if not indexes:
        return texts
    rest = list(texts)
    for index in indexes:
        rest[index] = ""
    return rest


def _shape(find: tuple[int, object]) -> type:
    return type(find[1])


def _hint(secret: str) -> int:
    """Six bits about how a secret starts, so that few stretches of a text need a digest."""
    return zlib.crc32(secret[:2].encode(errors="surrogatepass")) % 64


def _merged(spans: Sequence[Span], mentions: Iterable[Mention]) -> list[Span | Mention]:
    """In order. Where the two overlap the value wins, since it must not stay."""
    if not spans:
        return list(mentions)
    kept: list[Span | Mention] = []
    both: list[Span | Mention] = [*spans, *mentions]
    for item in sorted(both, key=lambda item: item.start):
        if kept and item.start < kept[-1].end:
            if isinstance(item, Mention):
                continue
            kept.pop()
        kept.append(item)
    return kept
