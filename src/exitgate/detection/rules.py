"""The built-in rules, put together for a set of regions."""

import functools

from exitgate.detection import (
    addresses,
    german,
    korean,
    labelled,
    lower_case_names,
    names,
    nearby,
    network,
    secrets,
    tables,
)
from exitgate.detection.folding import has_hangul
from exitgate.detection.national_ids import NationalIds
from exitgate.detection.numbers import Numbers
from exitgate.detection.spans import Found, Rule
from exitgate.detection.triggers import Triggers, WordTriggers


class Rules:
    def __init__(self, regions: tuple[str, ...], guess: bool) -> None:
        self._guess = guess
        triggers = Numbers(regions).triggers() + network.TRIGGERS + secrets.TRIGGERS
        words: list[tuple[str, Rule]] = []
        for module in (nearby, labelled, tables):
            triggers = module.TRIGGERS + triggers
            words += module.KOREAN_TRIGGERS
        if guess:
            triggers += labelled.GUESSING_TRIGGERS + addresses.TRIGGERS + lower_case_names.TRIGGERS
            triggers += german.TRIGGERS
            words += labelled.KOREAN_GUESSING_TRIGGERS
        self._cue_triggers = triggers
        self._triggers = Triggers(
            triggers + lower_case_names.name_triggers() if guess else triggers
        )
        self._korean = WordTriggers(words)
        self._national_ids = NationalIds(regions) or None

    def scan(self, text: str, hangul: bool) -> list[Found]:
        found: list[Found] = []
        if self._national_ids:
            self._national_ids.scan(text, found)
        self._triggers.scan(text, found)
        if ":" in text:
            network.scan(text, found)
        if hangul:
            self._korean.scan(text, found)
            if self._guess:
                korean.scan(text, found)
        kinds = {span[2] for span in found} if found else ()
        if tables.HEADER in kinds:
            found = tables.read(text, found, guess=self._guess)
        if self._guess:
            by_rule = len(found)
            names.scan(text, found)
            if german.MARK in kinds:
                return german.without_nouns(text, found, by_rule)
        return found

    @functools.cached_property
    def _cues(self) -> Triggers:
        """Without the names, after which a stream has nothing to wait for."""
        return Triggers(self._cue_triggers)

    def first_cue(self, text: str) -> int:
        """Where the first cue in `text` begins; its length if there is none."""
        return min(self._cues.first(text), self._korean.first(text))

    def open_table(self, text: str) -> int:
        found: list[Found] = []
        self._cues.scan(text, found)
        if has_hangul(text):
            self._korean.scan(text, found)
        return tables.open_from(text, found)


rules_for = functools.cache(Rules)
