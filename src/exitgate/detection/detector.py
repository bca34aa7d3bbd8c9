"""The detector: every rule, in the order in which a text meets them."""

import functools
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, compress, count

from exitgate import tokens
from exitgate.detection import labelled, phones, sections, streams
from exitgate.detection.columns import names_among_names
from exitgate.detection.cues import NAME, THING, meaning
from exitgate.detection.custom import Patterns, Plugin, run_plugins
from exitgate.detection.folding import WALL, beyond_ascii, fold, has_hangul, unescape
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
_LETTERS = re.compile("(?<![a-z])(?!ext)[a-z]{3}", re.I)  # 1-800-555-HELP
_BETWEEN = WALL * 4  # wider than any gap inside a number, so that neighbours fire no trigger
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
        by_cell = list(map(meanings.__getitem__, cues))
        results, cells = self._read_cells(unread, by_cell, known)
        if NAME in meanings.values() and len(texts) > 1:
            doubtful = list(compress(count(), map(NAME.__eq__, by_cell)))
            for index in names_among_names(texts, cues, doubtful, cells):
                cells[index] = self._under_cue(texts[index], "PERSON")
        found = self._scan_each(list(dict.fromkeys(unread)), guess, known)
        for index in {*compress(count(), map(found.__contains__, unread)), *cells}:
            text, spans = texts[index], found.get(unread[index], [])
            if index in cells:
                spans = _with_cell(spans, cells[index])
            elif spans[0][2] == "CARD" and text.isdigit() and is_reference(cues[index]):
                continue  # an id that passes the check digit by chance
            elif cues[index] and meaning(cues[index]) == THING:
                spans = self._under_thing(text, spans, known)
            if finished := self._finish(text, spans):
                results[index] = finished
        return dict(sorted(results.items())) if len(results) > 1 and (found or cells) else results

    def find_known(self, text: str, known: KnownValues) -> list[Span]:
        return self._finish(text, self._read(text, False, known, rules=False))

    def identity(self, kind: str, value: str) -> str:
        """A form that is the same for every spelling of one value."""
        if kind == tokens.SECRET:
            return value
        if not value.isascii():
            value = unicodedata.normalize("NFKC", fold(value)[0])
        if kind == "PHONE":
            number = phones.canonical(value, self.regions)
            if len(number) > 6 and (value.lower() == value.upper() or not _LETTERS.search(value)):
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
        rules = rules_for(self.regions, self._guesses)
        if "\n" in text:
            limit = min(limit, rules.open_table(without_tokens(text, self._token_kinds)))
        return streams.safe_cut(
            text, limit, functools.partial(self.find, known=known), rules.first_cue
        )

    def _meaning(self, cue: str, guess: bool) -> str:
        kind = labelled.kind_of(meaning(cue))
        return meaning(cue) if kind in self._kinds and (guess or kind not in GUESSED) else ""

    def _under_thing(self, text: str, found: list[Found], known: KnownValues | None) -> list[Found]:
        """Under "city" or "brand", only a known full name is a person."""
        people = known.find(text) if known and " " in text else []
        full = {span for span in people if not text[span.start : span.end].isalpha()}
        return [span for span in found if span[2] != "PERSON" or span in full]

    def _read_cells(
        self, unread: list[str], meanings: list[str], known: KnownValues | None
    ) -> tuple[dict[int, list[Span]], dict[int, list[Found]]]:
        """Cells that are settled, and blanked in `unread`; and what cues say about the others."""
        settled: dict[int, list[Span]] = {}
        cells: dict[int, list[Found]] = {}
        cued = list(compress(count(), meanings))
        exact = labelled.EXACT if cued and self._may_settle(unread, cued, known) else {}
        for index in cued:
            text, kind = unread[index], meanings[index]
            if (
                kind in exact
                and exact[kind](text)
                and not (self._never and self._is_spared(kind, text))
            ):
                settled[index] = [_span((0, len(text), kind))]
                unread[index] = ""
            elif text and (spans := self._under_cue(text, kind)):
                cells[index] = spans
        return settled, cells

    def _may_settle(self, texts: list[str], cued: list[int], known: KnownValues | None) -> bool:
        if self._patterns or self._plugins:
            return False
        found: list[Found] = []
        self._scan_secrets(WALL.join(map(texts.__getitem__, cued)), known, found)
        return not found

    def _under_cue(self, text: str, kind: str) -> list[Found]:
        plain = without_tokens(text, self._token_kinds) if tokens.may_hold_token(text) else text
        plain, offsets = fold(plain)
        found = labelled.under_cue(plain, kind)
        return [offsets.restore(span) for span in found] if offsets else found

    def _scan_each(
        self, texts: list[str], guess: bool, known: KnownValues | None
    ) -> dict[str, list[Found]]:
        found: dict[str, list[Found]] = {}
        for first in range(0, len(texts), _BATCH):
            batch = texts[first : first + _BATCH]
            spans = self._scan(_BETWEEN.join(batch), guess, known)
            starts = (
                list(accumulate((len(text) + len(_BETWEEN) for text in batch), initial=0))
                if spans
                else []
            )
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

    def _scan(self, text: str, guess: bool, known: KnownValues | None) -> list[Found]:
        """Everything but users' patterns and plugins. Of equal spans, the earlier one counts."""
        if len(text) < 8 * sections.SIZE:
            return self._read(text, guess, known)
        # A known value or a registered secret can be of any length, so these see the whole.
        found = self._read(text, False, known, rules=False) if known or self._secrets.any else []
        read = functools.partial(self._read, guess=guess, known=None)
        return found + sections.scan(text, read, self._words.longest)

    def _read(
        self, text: str, guess: bool, known: KnownValues | None, *, rules: bool = True
    ) -> list[Found]:
        found: list[Found] = []
        plain = without_tokens(text, self._token_kinds) if tokens.may_hold_token(text) else text
        offsets, hangul = None, False
        if not plain.isascii():
            unusual = beyond_ascii(plain)
            (plain, offsets), hangul = fold(plain, unusual), bool(has_hangul(unusual))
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
            by_rules = rules_for(self.regions, guess and self._guesses).scan(plain, hangul)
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

    def _is_spared(self, kind: str, value: str) -> bool:
        return (kind, self.identity(kind, value)) in self._never or (
            kind not in self._token_kinds and self._is_spared(tokens.LITERAL, value)
        )

    def _finish(self, text: str, found: list[Found]) -> list[Span]:
        if self._never:
            spared = [span for span in found if self._is_spared(span[2], text[span[0] : span[1]])]
            found = _without(found, spared)
        found = resolve(text, found)
        if tokens.may_hold_token(text) and (holes := token_spans(text, self._token_kinds)):
            found = outside(text, found, holes)
        return list(map(_span, found))


def _with_cell(found: list[Found], by_cue: list[Found]) -> list[Found]:
    """A cue names the kind, unless it is a guess and the cell is plainly something else."""
    if by_cue and by_cue[0][2] in GUESSED and all(span[2] not in GUESSED for span in found):
        return [*found, *by_cue]
    return [*by_cue, *found]


def _without(found: list[Found], spared: list[Found]) -> list[Found]:
    """Leave out the spared values, and whatever was found inside them."""
    spared = sorted(spared)
    starts = [span[0] for span in spared]
    ends = list(accumulate((span[1] for span in spared), max))
    return [s for s in found if (i := bisect_right(starts, s[0])) == 0 or ends[i - 1] < s[1]]
