"""All the text of a file, hidden spots too, for the person who approves sending it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from exitgate.content.editor import Edits, Opaque, Spot, records
from exitgate.content.embedded import Decoding
from exitgate.content.files import rewrite_bytes


def text_of(data: bytes, name: str) -> str:
    """One line for each row or paragraph."""
    collector = _Collector()
    rewrite_bytes(data, Decoding(collector), name)
    return "\n".join(collector.lines)


class _Collector:
    def __init__(self) -> None:
        self.lines: list[str] = []

    def edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        pieces = zip(records(spots), (spot.role == "key" for spot in spots), texts, strict=True)
        rows = (row for _, row in groupby(pieces, key=lambda piece: piece[:2]))
        self.lines += filter(None, (" | ".join(p[2] for p in row if p[2].strip()) for row in rows))
        return {}

    def passes(self, what: Opaque) -> bool:
        self.lines.append(f"({what}: not shown as text)")
        return True

    def withheld(self, what: Opaque, place: str) -> None:
        pass
