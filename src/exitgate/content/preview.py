"""All the text of a file, hidden spots too, for the person who approves sending it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from exitgate.content.editor import Edits, Opaque, Spot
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
        pieces = (piece for piece in zip(texts, spots, strict=True) if piece[0].strip())
        for record, row in groupby(pieces, key=lambda piece: piece[1].record):
            cells = [text for text, _ in row]
            self.lines += cells if record < 0 else [" | ".join(cells)]
        return {}

    def passes(self, what: Opaque) -> bool:
        self.lines.append(f"({what}: not shown as text)")
        return True

    def withheld(self, what: Opaque, place: str) -> None:
        pass
