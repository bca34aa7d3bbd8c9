"""The detector: every rule, in the order in which a text meets them."""

from __future__ import annotations

import functools
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, compress, count

from exitgate import tokens
from exitgate.detection import cues, labelled, phones, streams
from exitgate.detection.custom import Patterns, Plugin, run_plugins
from exitgate.detection.folding import WALL, fold, unescape
from exitgate.detection.known import KnownValues, Phrases
from exitgate.detection.literals import Secrets
from exitgate.detection.numbers import is_reference
from exitgate.detection.rules import rules_for
from exitgate.detection.spans import GUESSED, Found, Span, outside, resolve
from exitgate.detection.token_spans import token_spans, without_tokens
from exitgate.errors import ConfigError

BUILT_IN = tokens.KINDS - {tokens.LITERAL}
_CODES = frozenset({"CARD", "IBAN", "ACCOUNT", "NATIONAL_ID"})
_SEPARATORS = re.compile(r"^[A-Z]*[가-힣]+|[\W_]+")  # and the bank before a Korean account
_BATCH = 4096  # texts read in one pass
_span = functools.partial(tuple.__new__, Span)


class Detector:
    """Finds personal values and secrets. One detector serves any number of threads."""

    def __init__(
        self,
        *,
        regions: Sequence[str] = ("US", "KR"),
        kinds: Iterable[str] | None = None,
        patterns: Mapping[str, str] = {},
        words: Mapping[str, Sequence[str]] = {},
        plugins: Sequence[Plugin] = (),
        never: Iterable[str] = (),
    ) -> None:
        self.regions = tuple(region.upper() for region in regions)
        phones.check_regions(self.regions)
        self._kinds = BUILT_IN if kinds is None else frozenset(kinds)
        self._token_kinds = tokens.KINDS | {*patterns, *words}
        if unknown := self._kinds - self._token_kinds:
            raise ConfigError(
                f"Unknown kind {min(unknown)}; built in: {', '.join(sorted(BUILT_IN))}."
            )
        self._guesses = bool(self._kinds & GUESSED)
        self._patterns = Patterns(patterns) if patterns else None
        self._words = Phrases()
        for kind, values in words.items():
            for value in values:
                self._words.add(kind, value)
        self._plugins = tuple(plugins)
        never = list(never)
        self._never = {(kind, self.identity(kind, v)) for v in never for kind in self._token_kinds}
        self._secrets = Secrets()

    def add_secret(self, value: str) -> None:
        """Find this exact value from now on, also base64-, hex- or percent-encoded."""
        self._secrets.add([value])

    def find(
        self, text: str, cue: str = "", *, guess: bool = True, known: KnownValues | None = None
    ) -> list[Span]:
        """Sorted spans that do not overlap. `cue` is the key or header above the text."""
        if cue:
            return self.find_many((text,), (cue,), guess=guess, known=known).get(0, [])
        found = self._scan(text, guess, known)
        if self._patterns or self._plugins:
            found = self._with_own(text, found)
        return self._finish(text, found) if found else []

    def find_many(
        self,
        texts: Sequence[str],
        cues: Sequence[str],
        *,
        guess: bool = True,
        known: KnownValues | None = None,
    ) -> dict[int, list[Span]]:
        """`find` for each text, by index, leaving out those with nothing. Much faster on cells."""
        if len(texts) != len(cues):
            raise ValueError("Every text needs a cue, if only an empty one.")
        meanings = {cue: self._meaning(cue, guess) for cue in set(cues)}
        unread = list(texts)
        results, cells = self._read_cells(unread, list(map(meanings.__getitem__, cues)), known)
        found = self._scan_each(list(dict.fromkeys(unread)), guess, known)
        for index in {*compress(count(), map(found.__contains__, unread)), *cells}:
            text, spans = texts[index], found.get(unread[index], [])
            if index in cells:
                spans = _with_cell(spans, cells[index])
            elif spans[0][2] == "CARD" and text.isdigit() and is_reference(cues[index]):
                continue  # an id that passes the check digit by chance
            if finished := self._finish(text, spans):
                results[index] = finished
        return dict(sorted(results.items())) if len(results) > 1 and (found or cells) else results

    def find_known(self, text: str, known: KnownValues) -> list[Span]:
        return self._finish(text, self._scan(text, False, known, rules=False))

    def identity(self, kind: str, value: str) -> str:
        """A form that is the same for every spelling of one value."""
        if kind == tokens.SECRET:
            return value
        if not value.isascii():
            value = unicodedata.normalize("NFKC", fold(value)[0])
        if kind == "PHONE":
            number = phones.canonical(value, self.regions)
            if len(number) > 6 and not re.search("[A-Za-z]{4}", value.replace("extension", "")):
                return number
        if kind in _CODES:
            return _SEPARATORS.sub("", value).casefold() or value
        return " ".join(value.casefold().split())

    def unfinished_from(self, text: str, *, known: KnownValues | None = None) -> int:
        """Where a stream must hold back: the text before it is masked as the whole would be."""
        limit = min(
            self._secrets.unfinished_from(text),
            self._words.unfinished_from(text) if self._words.lengths else len(text),
            known.unfinished_from(text) if known else len(text),
            # Nothing is known about what users' own detectors look at.
            len(text) - streams.REACH if self._patterns or self._plugins else len(text),
        )
        find = functools.partial(self.find, known=known)
        return streams.safe_cut(text, limit, find, rules_for(self.regions, self._guesses).first_cue)

    def _meaning(self, cue: str, guess: bool) -> str:
        meaning = cues.meaning(cue)
        kind = labelled.kind_of(meaning)
        return meaning if kind in self._kinds and (guess or kind not in GUESSED) else ""

    def _read_cells(
        self, unread: list[str], meanings: list[str], known: KnownValues | None
    ) -> tuple[dict[int, list[Span]], dict[int, list[Found]]]:
        """Cells that are settled, and blanked in `unread`; and what cues say about the others."""
        settled: dict[int, list[Span]] = {}
        cells: dict[int, list[Found]] = {}
        cued = list(compress(count(), meanings))
        exact = labelled.EXACT if cued and self._may_settle(unread, cued, known) else {}
        for index in cued:
            text, meaning = unread[index], meanings[index]
            if meaning in exact and exact[meaning](text):
                settled[index] = [_span((0, len(text), meaning))]
                unread[index] = ""
            elif text and (spans := self._under_cue(text, meaning)):
                cells[index] = spans
        return settled, cells

    def _may_settle(self, texts: list[str], cued: list[int], known: KnownValues | None) -> bool:
        if self._never or self._patterns or self._plugins:
            return False
        found: list[Found] = []
        self._scan_secrets(WALL.join(map(texts.__getitem__, cued)), known, found)
        return not found

    def _under_cue(self, text: str, meaning: str) -> list[Found]:
        plain, offsets = fold(without_tokens(text, self._token_kinds))
        found = labelled.under_cue(plain, meaning)
        return [offsets.restore(span) for span in found] if offsets else found

    def _scan_each(
        self, texts: list[str], guess: bool, known: KnownValues | None
    ) -> dict[str, list[Found]]:
        found: dict[str, list[Found]] = {}
        for first in range(0, len(texts), _BATCH):
            batch = texts[first : first + _BATCH]
            spans = self._scan(WALL.join(batch), guess, known)
            starts = list(accumulate((len(text) + 1 for text in batch), initial=0)) if spans else []
            for start, end, kind in spans:
                index = bisect_right(starts, start) - 1
                text, base = batch[index], starts[index]
                if start - base < len(text):
                    span = (start - base, min(end - base, len(text)), kind)
                    found.setdefault(text, []).append(span)
        if self._patterns or self._plugins:
            own = ((text, self._with_own(text, found.get(text, []))) for text in texts if text)
            return {text: spans for text, spans in own if spans}
        return found

    def _scan(
        self, text: str, guess: bool, known: KnownValues | None, *, rules: bool = True
    ) -> list[Found]:
        """Everything but users' patterns and plugins. Of equal spans, the earlier one counts."""
        found: list[Found] = []
        plain = without_tokens(text, self._token_kinds) if tokens.may_hold_token(text) else text
        plain, offsets = (plain, None) if plain.isascii() else fold(plain)
        if plain is not text:
            self._scan_secrets(plain, known, found)
        if "\\" in plain:
            plain = unescape(plain)
        if known:
            known.file()
            known.scan(plain, found)
        if rules:
            if self._words.lengths:
                found += self._words.matches(plain)
            by_rules = rules_for(self.regions, guess and self._guesses).scan(plain)
            everything = self._kinds is BUILT_IN
            found += by_rules if everything else [s for s in by_rules if s[2] in self._kinds]
        if offsets:
            found = [offsets.restore(span) for span in found]
        if known or self._secrets.any:
            self._scan_secrets(text, known, found)
        return found

    def _scan_secrets(self, text: str, known: KnownValues | None, found: list[Found]) -> None:
        if self._secrets.any:
            self._secrets.scan(text, found)
        if known:
            known.file()
            if known.secrets.any:
                known.secrets.scan(text, found)

    def _with_own(self, text: str, found: list[Found]) -> list[Found]:
        own: list[Found] = []
        if self._patterns:
            plain, offsets = fold(text)
            self._patterns.scan(plain, own)
            own = [offsets.restore(span) for span in own] if offsets else own
            if plain is not text:  # the pattern may spell out what folding replaces
                self._patterns.scan(text, own)
        return own + found + run_plugins(self._plugins, text)

    def _finish(self, text: str, found: list[Found]) -> list[Span]:
        if self._never:
            spared = [
                s for s in found if (s[2], self.identity(s[2], text[s[0] : s[1]])) in self._never
            ]
            found = _without(found, spared)
        found = resolve(text, found)
        if tokens.may_hold_token(text) and (holes := token_spans(text, self._token_kinds)):
            found = outside(text, found, holes)
        return list(map(_span, found))


def _with_cell(found: list[Found], by_cue: list[Found]) -> list[Found]:
    """A cue names the kind, unless it is a guess and the cell is plainly something else."""
    return (
        [*found, *by_cue]
        if by_cue[0][2] in GUESSED and all(s[2] not in GUESSED for s in found)
        else [*by_cue, *found]
    )


def _without(found: list[Found], spared: list[Found]) -> list[Found]:
    """Leave out the spared values, and whatever was found inside them."""
    spared = sorted(spared)
    starts = [span[0] for span in spared]
    ends = list(accumulate((span[1] for span in spared), max))
    return [s for s in found if (i := bisect_right(starts, s[0])) == 0 or ends[i - 1] < s[1]]
