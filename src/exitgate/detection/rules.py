"""The built-in rules, put together for a set of regions."""

from __future__ import annotations

import functools

from exitgate.detection import addresses, korean, labelled, names, nearby, network, secrets
from exitgate.detection.folding import has_hangul
from exitgate.detection.national_ids import NationalIds
from exitgate.detection.numbers import Numbers
from exitgate.detection.spans import Found
from exitgate.detection.triggers import Triggers, WordTriggers


class Rules:
    def __init__(self, regions: tuple[str, ...], guess: bool) -> None:
        self._guess = guess
        self._cues = nearby.TRIGGERS + labelled.TRIGGERS
        self._korean_cues = nearby.KOREAN_TRIGGERS + labelled.KOREAN_TRIGGERS
        if guess:
            self._cues += labelled.GUESSING_TRIGGERS + addresses.TRIGGERS
            self._korean_cues += labelled.KOREAN_GUESSING_TRIGGERS
        shapes = Numbers(regions).triggers() + network.TRIGGERS + secrets.TRIGGERS
        self._triggers = Triggers(self._cues + shapes)
        self._korean = WordTriggers(self._korean_cues)
        self._national_ids = NationalIds(regions) or None

    def scan(self, text: str) -> list[Found]:
        found: list[Found] = []
        if self._national_ids:
            self._national_ids.scan(text, found)
        self._triggers.scan(text, found)
        if ":" in text:
            network.scan(text, found)
        if not text.isascii() and has_hangul(text):
            self._korean.scan(text, found)
            if self._guess:
                korean.scan(text, found)
        if self._guess:
            names.scan(text, found)
        return found

    def first_cue(self, text: str) -> int:
        """Where the first cue in `text` begins; its length if there is none."""
        return min(self._triggers.first(text), self._korean.first(text))


rules_for = functools.cache(Rules)
