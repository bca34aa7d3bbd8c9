"""The one content interface.

A shape (text, JSON, a workbook...) shows every piece of its text to an `Editor`, decoded and
with its context, and writes the edits back, escaped for the spot where they land. A shape never
learns whether it is masking, restoring or only scanning.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from exitgate.labels import Tag

#: text: anything a person reads. key: a JSON key or column header. number: a numeric cell or
#: JSON number. url: a whole link or image target, which a reader's software may fetch.
Role = Literal["text", "key", "number", "url"]

#: What a shape cannot read as text.
Opaque = Literal["picture", "thumbnail", "object"]


class Spot(NamedTuple):
    """Where a piece of text sits. Pieces of one column share one spot."""

    place: str = ""  # reaches errors and the ledger, so it is built from structure, not content
    cue: str = ""  # the key or header above the text
    role: Role = "text"
    tag: Tag | None = None
    record: int = -1  # which row or object it belongs to, where the shape knows


class Edit(NamedTuple):
    """Replace `piece[start:end]` (code points) with `text`."""

    start: int
    end: int
    text: str


#: By the piece's index in its batch; sorted, not overlapping; unchanged pieces are absent.
Edits = Mapping[int, Sequence[Edit]]


class Editor(Protocol):
    def edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        """Edit a batch of pieces. A call has a fixed cost, so send thousands at a time."""

    def passes(self, what: Opaque) -> bool:
        """Whether this receiver may have such a part unread."""

    def withheld(self, what: Opaque, place: str) -> None:
        """Note that a part was dropped or replaced because it could not be read."""


def records(spots: Iterable[Spot]) -> Iterator[int]:
    """Each piece's record. Where a shape does not say, one ends when a column comes round again."""
    number = 0
    columns: set[tuple[str, str]] = set()
    for spot in spots:
        if spot.record < 0 and spot.role != "key":
            if spot[:2] in columns:
                number, columns = number + 1, set()
            columns.add(spot[:2])
        yield number if spot.record < 0 else spot.record


def apply(text: str, edits: Sequence[Edit]) -> str:
    if not edits:
        return text
    parts: list[str] = []
    done = 0
    for start, end, replacement in edits:
        parts += text[done:start], replacement
        done = end
    parts.append(text[done:])
    return "".join(parts)


def rewrite_text(text: str, editor: Editor, spot: Spot = Spot()) -> str:  # noqa: B008
    return apply(text, editor.edit([text], [spot]).get(0, ()))
