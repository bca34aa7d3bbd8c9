"""Text in, spans out."""

from __future__ import annotations

import base64
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from exitgate.errors import ConfigError, EgressPolicyError

__all__ = ["Detector", "KnownValues", "Plugin", "Span", "detect"]


class Span(NamedTuple):
    start: int
    end: int
    kind: str


class Plugin(Protocol):
    def detect(self, text: str) -> Iterable[Span]: ...


_GIVEN = "Alice|Bob|Jane|John|Maria|Mina|Sarah|David|Emily|James|Michael|Anna|Robert|Mary|Daniel"
_SHAPES = {
    "SECRET": r"\b(?:sk-[\w-]{20,}|AKIA[A-Z0-9]{16}|gh[pousr]_\w{30,}|xox[bp]-[\w-]{10,}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)|(?<=password[:=] )[^\s\[]{6,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]+-----END [A-Z ]*PRIVATE KEY-----",
    "EMAIL": r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}",
    "CARD": r"\b[3-6]\d{3}(?:[ -]\d{4}){3}\b|\b4111111111111111\b",
    "IBAN": r"\b[A-Z]{2}\d\d[A-Z0-9]{14,28}\b",
    "NATIONAL_ID": r"\b\d{3}-\d\d-\d{4}\b|\b\d{6}-[1-8]\d{6}\b",
    "PHONE": r"\+\d[\d -]{8,16}\d|(?:\(\d{3}\) ?|\b\d{3}[-.])\d{3,4}[-. ]\d{4}\b",
    "IP": r"\b\d{1,3}(?:\.\d{1,3}){3}\b",
    "ADDRESS": r"\b\d{1,5} (?:[A-Z][a-z]+ ){1,3}(?:Street|St|Avenue|Ave|Road|Drive|Lane)\b",
    "PERSON": rf"\b(?:{_GIVEN}) [A-Z][a-z]+\b",
}
_CUES = {
    "PHONE": r"(?:phone|mobile)(?:.?number)?$|연락처",
    "PERSON": r"(?:first|last|full|customer).?name$",
    "SECRET": r"(?:password|api.?key|secret)$",
}


def _merged(spans: list[Span]) -> list[Span]:
    kept: list[Span] = []
    for span in sorted(spans, key=lambda s: (s.start, -s.end)):
        if not kept or span.start >= kept[-1].end:
            kept.append(span)
    return kept


class Detector:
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
        self._kinds = set(_SHAPES if kinds is None else kinds)
        shapes = [(k, p) for k, p in _SHAPES.items() if k in self._kinds]
        shapes += [(k, re.escape(w)) for k, ws in words.items() for w in ws]
        try:
            self._shapes = [(k, re.compile(p, re.A)) for k, p in [*shapes, *patterns.items()]]
        except re.error as error:
            raise ConfigError(f"bad pattern: {error}") from None
        self._plugins = plugins
        self._never = set(never)

    def add_secret(self, value: str) -> None:
        raw = value.encode()
        for form in (value, raw.hex(), base64.b64encode(raw).decode()):
            self._shapes = [*self._shapes, ("SECRET", re.compile(re.escape(form)))]

    def find(
        self, text: str, cue: str = "", *, guess: bool = True, known: KnownValues | None = None
    ) -> list[Span]:
        found = [Span(*m.span(), k) for k, p in self._shapes for m in p.finditer(text)]
        if cue and text and "[" not in text:
            found += [Span(0, len(text), k) for k, p in _CUES.items() if re.search(p, cue.lower())]
        if not guess:
            found = [s for s in found if s.kind not in ("PERSON", "ADDRESS")]
        if known is not None:
            found = known.find(text) + found
        try:
            found += [Span(*s) for p in self._plugins for s in p.detect(text)]
        except Exception:
            raise EgressPolicyError("detector_failed", "Fix the detector.") from None
        return _merged([s for s in found if text[s.start : s.end] not in self._never])

    def find_many(
        self,
        texts: Sequence[str],
        cues: Sequence[str],
        *,
        guess: bool = True,
        known: KnownValues | None = None,
    ) -> dict[int, list[Span]]:
        found = (self.find(t, c, guess=guess, known=known) for t, c in zip(texts, cues, strict=True))
        return {i: spans for i, spans in enumerate(found) if spans}

    def identity(self, kind: str, value: str) -> str:
        if kind == "SECRET":
            return value
        value = unicodedata.normalize("NFKC", value).casefold()
        if kind in ("PHONE", "CARD", "NATIONAL_ID", "IBAN", "ACCOUNT"):
            value = re.sub(r"\W", "", value) or value
        return value.removeprefix("1") if kind == "PHONE" and len(value) == 11 else value

    def unfinished_from(self, text: str, *, known: KnownValues | None = None) -> int:
        match = re.search(r"(?:[^\sa-z]\S*\s+)*\S*\Z", text[-200:])
        return len(text) - len(match[0]) if match else len(text)


class KnownValues:
    def __init__(self, detector: Detector) -> None:
        self._values: dict[str, str] = {}

    def add(self, kind: str, value: str) -> None:
        if len(value) > 2:
            self._values[value] = kind

    def add_many(self, pairs: Iterable[tuple[str, str]]) -> None:
        for kind, value in pairs:
            self.add(kind, value)

    def find(self, text: str) -> list[Span]:
        return _merged(
            [
                Span(*m.span(), kind)
                for value, kind in self._values.items()
                if value in text
                for m in re.finditer(re.escape(value), text)
            ]
        )


_DEFAULT = Detector()


def detect(text: str) -> list[Span]:
    return _DEFAULT.find(text)
