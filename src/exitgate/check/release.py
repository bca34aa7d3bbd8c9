"""The way out: look again, mask or restore for one receiver, and gather the facts."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from exitgate.check import links, words
from exitgate.check.masker import Find, Masker
from exitgate.check.scope import NOT_PERSONAL, PUBLIC_TEXT, SAID, SCHEMA, SOURCES, Scope
from exitgate.content.editor import Edit, Edits, Opaque, Spot, apply
from exitgate.detection import Span
from exitgate.labels import Sensitivity, highest
from exitgate.policy.decide import Target
from exitgate.policy.destinations import Destination, matches
from exitgate.policy.model import field_key
from exitgate.rules import Rules
from exitgate.tokens import LITERAL, SECRET, Mention, mentions

#: Nothing is delivered to these, so as a destination one could only be on its way out.
_NO_ADDRESS = frozenset({SECRET, "CARD", "NATIONAL_ID", "DATE_OF_BIRTH"})
_WORD = re.compile(r"\w+")
_PLACE_AND_TAG = attrgetter("place", "tag")
_counts: Callable[[], dict[str, int]] = partial(defaultdict, int)


class Receiver(NamedTuple):
    """Which values one receiver gets. The check works this out; no adapter does."""

    originals: bool = False
    typed: bool = False  # what the run's user typed themselves
    hosts: Sequence[str] = ()  # the links in which a token may be restored
    only: Container[str] | None = None  # of all the run's tokens, the ones that resolve
    delivered: Sequence[str] = ()  # the whole addresses in a destination argument


@dataclass(slots=True)
class Findings:
    """What one send holds. A field ending in `_at` is the first place where that was seen."""

    masked: dict[str, int] = field(default_factory=_counts)  # left as a token, by kind
    caught: dict[str, int] = field(default_factory=_counts)  # of those, masked only at this exit
    restored: dict[str, int] = field(default_factory=_counts)  # left as an original
    invented: int = 0
    tokens_out: set[str] = field(default_factory=set)  # the tokens that left as they are
    fields: dict[str, Sensitivity] = field(default_factory=dict)
    private: set[str] = field(default_factory=set)  # tokens of originals, and private phrases
    schema_names: set[str] = field(default_factory=set)
    destinations: list[Target] = field(default_factory=list)
    links: dict[Destination, Target] = field(default_factory=dict)
    needs_permission: bool = False  # it shows a value that the run's user did not type
    secret_at: str = ""
    personal_at: str = ""
    token_at: str = ""
    private_at: str = ""


class Release(Masker):
    def __init__(self, scope: Scope, rules: Rules, receiver: Receiver) -> None:
        super().__init__(scope, rules)
        self.receiver = receiver
        self.found = Findings()
        #: The sensitivity of text that has no tag.
        self.untagged = Sensitivity.INTERNAL
        #: Whether to look for links and for text from private records.
        self.to_third_party = False

    def check_tenant(self) -> None:
        """For records that may not have come through a source, such as a model's inputs."""
        if self.scope.state.tenant != "default":
            sources = (self.rules.policy.source(name) for name in ("", *self.memory.notes(SOURCES)))
            fields = (frozenset(map(field_key, source.tenant_field)) for source in sources)
            self.tenant_fields = frozenset.intersection(*fields)

    def passes(self, what: Opaque) -> bool:
        if self.receiver.originals and self.receiver.only is None:
            self.found.needs_permission = True
            return True
        return super().passes(what)

    def takes_whole(self, value: str) -> bool:
        return value not in self.memory.values  # it was masked on the way in

    def on_values(
        self, texts: Sequence[str], spots: Sequence[Spot], finds: Sequence[Find]
    ) -> Iterable[str | None]:
        return [self.on_value(texts[index], span, spots[index]) for index, span in finds]

    def on_value(self, text: str, span: Span, spot: Spot) -> str | None:
        value, kind, found = text[span.start : span.end], span.kind, self.found
        token = self.memory.token(kind, value, True) or self.memory.token(kind, value, self.typed)
        if not token and not spot.tag and value in self.memory.notes(NOT_PERSONAL):
            return None
        delivered = self.receiver.delivered
        if delivered and kind != SECRET and any(value in address for address in delivered):
            found.needs_permission |= bool(token) and token not in self.memory.typed
            return None
        token = token or self.mask(kind, value)
        if kind != SECRET and self._gets(token, written_out=True):
            self._original(token, kind, spot)
            return None
        found.caught[kind] += 1
        self._stays_token(token, kind, spot)
        return token

    def on_token(self, text: str, mention: Mention, spot: Spot) -> str | None:
        token, kind, receiver = mention.token, mention.kind, self.receiver
        value = self.memory.values.get(token)
        if value is None or (receiver.only is not None and token not in receiver.only):
            if token:
                self.memory.burn(token)
            if self.is_kind(kind) and (token or kind != LITERAL):  # [Text] is only a word
                self.found.invented += 1
                if token:
                    self._stays_token(token, kind, spot, counted=False)
            return None
        if kind not in _NO_ADDRESS and text[mention.start : mention.end] in receiver.delivered:
            self.found.needs_permission |= token not in self.memory.typed
            return value
        if kind != SECRET and self._gets(token) and self._link_allows(text, mention, spot):
            self._original(token, kind, spot)
            return value
        self._stays_token(token, kind, spot)
        return None

    def on_batch(self, texts: Sequence[str], spots: Sequence[Spot], edits: Edits) -> None:
        self._rate_fields(texts, spots)
        if self.rules.catalog or self.memory.notes(SCHEMA):
            seen = filter(self.is_schema_name, set(_WORD.findall("\n".join(texts))))
            said = self.memory.notes(SAID)
            self.found.schema_names.update(name for name in seen if name.casefold() not in said)
        if self.to_third_party:
            by_place: dict[str, list[str]] = {}
            for index, (text, spot) in enumerate(zip(texts, spots, strict=True)):
                if index in edits and spot.role != "url":
                    text = apply(text, [Edit(e.start, e.end, " ") for e in edits[index]])
                by_place.setdefault(spot.place, []).append(text)
            for place, pieces in by_place.items():
                self._look_outward("\n".join(pieces), place)

    def _gets(self, token: str, *, written_out: bool = False) -> bool:
        receiver = self.receiver
        if receiver.only is not None and token not in receiver.only and not written_out:
            return False
        return receiver.originals or (receiver.typed and token in self.memory.typed)

    def _original(self, token: str, kind: str, spot: Spot) -> None:
        # Any other literal is a formula's result, which was made from a personal value.
        if kind == LITERAL and any(mentions(self.memory.values[token])):
            return
        found = self.found
        found.restored[kind] += 1
        found.private.add(token)
        found.needs_permission |= token not in self.memory.typed
        found.personal_at = found.personal_at or spot.place
        found.private_at = found.private_at or spot.place
        found.fields[spot.place] = Sensitivity.PII

    def _stays_token(self, token: str, kind: str, spot: Spot, *, counted: bool = True) -> None:
        found = self.found
        found.token_at = found.token_at or spot.place
        found.personal_at = found.personal_at or spot.place
        if kind == SECRET:
            found.secret_at = found.secret_at or spot.place
        if counted:
            found.masked[kind] += 1
            found.tokens_out.add(token)
            if kind not in (SECRET, LITERAL):
                self._rate(spot.place, Sensitivity.PII_TOKENIZED)

    def _link_allows(self, text: str, mention: Mention, spot: Spot) -> bool:
        """A restored value in a link goes to that link's host as soon as a reader shows it."""
        if spot.role != "url" or "*" in self.receiver.hosts:
            return True
        if links.stays_with_reader(text, mention.start, mention.end):
            return True
        return matches(self.receiver.hosts, links.host_of(text))

    def _rate_fields(self, texts: Sequence[str], spots: Sequence[Spot]) -> None:
        if public := self.memory.notes(PUBLIC_TEXT):
            declared = [words.fingerprint(text) in public for text in texts]
            for spot in (s for s, known in zip(spots, declared, strict=True) if known):
                self._rate(spot.place, Sensitivity.PUBLIC)
            spots = [s for s, known in zip(spots, declared, strict=True) if s.tag or not known]
        for place, tag in dict.fromkeys(map(_PLACE_AND_TAG, spots)):
            level = tag.sens if tag else self.untagged
            if level is Sensitivity.PII and not self.receiver.originals:
                level = Sensitivity.PII_TOKENIZED
            if level is not Sensitivity.SECRET:  # it was taken out
                self._rate(place, level)

    def _rate(self, place: str, level: Sensitivity) -> None:
        fields = self.found.fields
        if fields.setdefault(place, level) is not level:
            fields[place] = highest(level, fields[place])

    def _look_outward(self, text: str, place: str) -> None:
        if not self.receiver.delivered:
            self._note_links(text, place)
        for address in self.receiver.delivered:
            text = text.replace(address, " ", 1)
        if private := set(words.private_phrases(self.memory, text)):
            self.found.private |= private
            self.found.private_at = self.found.private_at or place

    def _note_links(self, text: str, place: str) -> None:
        for host in links.hosts_in(text):
            if host not in self.found.links:
                self.found.links[host] = Target(host, place, words.is_named(self.memory, host))
