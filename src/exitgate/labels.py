"""The vocabulary: where a value came from, how far it may go, and the kinds of exit."""

from enum import StrEnum
from typing import NamedTuple


class Label(StrEnum):
    PUBLIC = "PUBLIC"
    USER_INPUT = "USER_INPUT"
    UNTRUSTED_EXTERNAL = "UNTRUSTED_EXTERNAL"
    TENANT_PRIVATE = "TENANT_PRIVATE"
    SECRET = "SECRET"
    DERIVED = "DERIVED"


class Sensitivity(StrEnum):
    """In rising order; compare by `rank`."""

    PUBLIC = "PUBLIC"
    INTERNAL = "INTERNAL"
    PII_TOKENIZED = "PII_TOKENIZED"
    PII = "PII"
    SECRET = "SECRET"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {level: rank for rank, level in enumerate(Sensitivity)}


def highest(*levels: Sensitivity) -> Sensitivity:
    return max(levels, key=_RANKS.__getitem__, default=Sensitivity.PUBLIC)


class Sink(StrEnum):
    MODEL = "model"
    ANSWER = "answer"
    FILE = "file"
    API = "api"
    NOTIFY = "notify"
    UPLOAD = "upload"
    NAVIGATE = "navigate"
    FORM = "form"
    STATE = "state"
    TELEMETRY = "telemetry"


#: The sinks that reach a third party at a destination.
OUTWARD = frozenset({Sink.API, Sink.NOTIFY, Sink.UPLOAD, Sink.NAVIGATE, Sink.FORM})


class Tag(NamedTuple):
    """What a schema says of one field. With a `kind`, the whole field is one token."""

    sens: Sensitivity = Sensitivity.PII
    kind: str | None = None


class Public(str):
    """Text declared `PUBLIC`. Anything built from it is plain text again, and so `INTERNAL`."""

    __slots__ = ()


def stricter(tag: Tag, other: Tag | None) -> Tag:
    """Of two things said about one field, the one that lets less through."""
    if other is None:
        return tag
    return max(tag, other, key=lambda t: (t.sens is Sensitivity.SECRET, bool(t.kind), t.sens.rank))
