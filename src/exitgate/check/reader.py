"""The way in: label what a source brings, and replace its personal values with tokens."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence

from exitgate.check import words
from exitgate.check.masker import Find, Masker
from exitgate.check.scope import (
    LABELS,
    NAMED,
    PRIVATE,
    PUBLIC_TEXT,
    SAID,
    SCHEMA,
    SOURCES,
    Scope,
)
from exitgate.check.tables import values_in_tables
from exitgate.content.editor import Edit, Edits, Spot, apply, records
from exitgate.labels import Label, Sensitivity, Tag, stricter
from exitgate.policy.model import Source, field_key
from exitgate.rules import Rules
from exitgate.tokens import LITERAL, SECRET, Mention, kind_of
from exitgate.vault.memory import Typed

_UNLABELLED = Source(labels=frozenset())
_ALL_SECRET = Tag(Sensitivity.SECRET, SECRET)
_IDENTIFIER = re.compile(r"[^\W\d]\w*")
_NOT_A_NAME = re.compile(r"sample|example|default|value|comment|desc|row|type", re.IGNORECASE)
#: The keys of a look-up's own result, such as `table_name` or `is_nullable`.
_ABOUT_NAMES = re.compile(
    rf"(?:(?:{_NOT_A_NAME.pattern}|description|table|tbl|column|name|schema|data|is|nullable"
    r"|notnull|dflt|pk|cid|sql|ordinal|position)s?_?)+",
    re.IGNORECASE,
)
_DEFINITION = re.compile(r"\bcreate\s+(?:\w+\s+){0,3}(?:table|view)\b", re.IGNORECASE)
_SQL_TEXT = re.compile(r"'[^']*'|--.*|/\*(?s:.*?)(?:\*/|\Z)|\[[A-Z_]+-[\d.]+\]")
_SQL_WORDS = frozenset(
    "and as autoincrement bigint blob bool boolean cascade char check constraint create date "  # noqa: SIM905
    "datetime decimal default delete double exists float foreign from if in index int integer "
    "json key not null numeric on or primary real references select serial smallint table text "
    "time timestamp unique update uuid varchar view where tables column columns name schema".split()
)


class Reader(Masker):
    """With no `source`, text is masked and adds no label. `echoes` are tokens that the caller
    itself sent to this source, which may come back as they are."""

    def __init__(
        self,
        scope: Scope,
        rules: Rules,
        source: str | None,
        echoes: Container[str] = (),
        typed: Typed = False,
    ) -> None:
        super().__init__(scope, rules)
        self._source = rules.policy.source(source) if source else _UNLABELLED
        self._echoes = echoes
        self._trusted = frozenset(map(field_key, self._source.trusted))
        self._fields: dict[tuple[str, str], tuple[Tag | None, bool]] = {}
        self.typed = source == "user" or typed
        #: Off for a file that is only being copied: no later check will meet its text.
        self.takes_notes = True
        self.masked: Counter[str] = Counter()
        labels = self._source.labels
        if Label.TENANT_PRIVATE in labels and scope.state.tenant != "default":
            self.tenant_fields = frozenset(map(field_key, self._source.tenant_field))
        self.memory.note_all(LABELS, ((label.value, 1) for label in sorted(labels)))
        if source:
            self.memory.note(SOURCES, source)

    def edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        if Label.SECRET in self._source.labels:
            spots = [spot._replace(tag=_ALL_SECRET) for spot in spots]
        elif self._source.tags:
            spots = list(map(self._tagged, spots))
        for kind, value in values_in_tables(texts, self.rules.detector):
            self.mask(kind, value)  # now it is known, and so found in the text as it stands
        return super().edit(texts, spots)

    def takes_whole(self, value: str) -> bool:
        return value not in self._echoes

    def no_guessing(self, text: str, spot: Spot) -> bool:
        return super().no_guessing(text, spot) or self._names_a_column(text, spot)

    def on_values(
        self, texts: Sequence[str], spots: Sequence[Spot], finds: Sequence[Find]
    ) -> Iterable[str]:
        kinds = [span[2] for _, span in finds]
        values = [texts[index][span[0] : span[1]] for index, span in finds]
        self.masked.update(kinds)
        if SECRET in kinds:
            return list(map(self.mask, kinds, values, strict=True))
        return self.memory.issue_all(kinds, values, self.rules.detector, self.typed)

    def on_token(self, text: str, mention: Mention, spot: Spot) -> str | None:
        token = mention.token
        if not token or token in self._echoes:
            return None
        if self._source.collection and "-C" in token and (own := self._translated(token)):
            return own
        if not self.is_kind(mention.kind):
            self.memory.burn(token)  # such as [JIRA-12], in case JIRA becomes a kind later
            return None
        # Left as it is, it would stand for someone else's value at the exit.
        return self.mask(LITERAL, text[mention.start : mention.end])

    def on_batch(self, texts: Sequence[str], spots: Sequence[Spot], edits: Edits) -> None:
        """Note what a later check will want to know of this text."""
        labels, note_all = self._source.labels, self.memory.note_all
        if self._source is _UNLABELLED or not self.takes_notes:
            return
        pieces = [(text, spots[i], edits.get(i, ())) for i, text in enumerate(texts)]
        if Label.TENANT_PRIVATE in labels:
            note_all(PRIVATE, self._private(pieces))
        elif Label.PUBLIC in labels:
            note_all(PUBLIC_TEXT, ((words.fingerprint(apply(t, e)), 1) for t, _, e in pieces))
        for text, spot, found in pieces if self.typed is True or self._trusted else ():
            text = apply(text, [edit for edit in found if kind_of(edit.text) == SECRET])
            if self.typed is True:
                note_all(SAID, ((name, 1) for name in sorted(words.names_in(text))))
            elif spot.role != "key" and self._field(spot)[1]:
                note_all(NAMED, ((name, 1) for name in words.named_by_field(text)))
        for text, spot, found in pieces if self._source.schema_lookup else ():
            note_all(SCHEMA, ((name, 1) for name in self._schema_names(apply(text, found), spot)))

    def _tagged(self, spot: Spot) -> Spot:
        tag = self._field(spot)[0]
        return spot._replace(tag=stricter(tag, spot.tag)) if tag else spot

    def _field(self, spot: Spot) -> tuple[Tag | None, bool]:
        """What the policy says of a field, or of one around it: its tag, and if it is trusted."""
        if spot[:2] not in self._fields:
            path = [field_key(part) for part in spot.place.split(".")[1:]]
            names = [".".join(path[a:b]) for b in range(len(path) + 1) for a in range(b)]
            names.append(field_key(spot.cue))
            tag = None
            for found in filter(None, map(self._source.tags.get, names)):
                tag = stricter(found, tag) if tag and tag.kind else found
            self._fields[spot[:2]] = tag, not self._trusted.isdisjoint([*names, "*"])
        return self._fields[spot[:2]]

    def _private(
        self, pieces: Sequence[tuple[str, Spot, Sequence[Edit]]]
    ) -> Iterator[tuple[str, int]]:
        seen, first = set(), len(self.memory.notes(PRIVATE)) << 24
        numbers = records(spot for _, spot, _ in pieces)
        for (text, spot, found), number in zip(pieces, numbers, strict=True):
            if text in seen or spot.role == "key" or (spot.tag and spot.tag.sens == "PUBLIC"):
                continue
            seen.add(text)
            record = first + number
            yield from ((edit.text, record) for edit in found)
            if found:
                between = apply(text, [edit._replace(text="\0") for edit in found])
                text = max(between.split("\0"), key=len)
            if key := words.phrase(text):
                yield key, record

    def _names_a_column(self, text: str, spot: Spot) -> bool:
        if not self._source.schema_lookup or _NOT_A_NAME.search(
            f"{spot.place.partition('.')[2]} {spot.cue}"
        ):
            return False
        return all(map(_IDENTIFIER.fullmatch, text.split(".")))

    def _schema_names(self, masked: str, spot: Spot) -> list[str]:
        if not (self._names_a_column(masked, spot) or _DEFINITION.search(masked)):
            return []
        if spot.role == "key" and _ABOUT_NAMES.fullmatch(masked):
            return []
        names = _IDENTIFIER.findall(_SQL_TEXT.sub(" ", masked))
        return [name for name in names if name.casefold() not in _SQL_WORDS]

    def _translated(self, token: str) -> str | None:
        """The run's own token for one of the tenant's collection, which the caller refreshed."""
        collection = self.scope.services.vault.collection(self.scope.state.tenant)
        value = collection.memory.values.get(token)
        return None if value is None else self.mask(kind_of(token), value)
