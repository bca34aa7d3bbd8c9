"""All the text of a file, hidden spots too, for the person who approves sending it."""

import io
from collections.abc import Sequence
from itertools import groupby

from exitgate.content.editor import Edits, Opaque, Spot, records
from exitgate.content.embedded import Decoding
from exitgate.content.files import rewrite_at
from exitgate.content.limits import Where
from exitgate.content.links import UNKNOWN_HOST


def text_of(data: bytes, name: str) -> str:
    """One line for each row or paragraph."""
    collector = _Collector()
    rewrite_at(io.BytesIO(data), io.BytesIO(), _Rows(collector), Where(name, previewed=True))
    return "\n".join(collector.lines)


class _Collector:
    def __init__(self) -> None:
        self.lines: list[str] = []

    def edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        texts = [text.removeprefix(UNKNOWN_HOST) for text in texts]
        pieces = zip(records(spots), (spot.role == "key" for spot in spots), texts, strict=True)
        rows = (row for _, row in groupby(pieces, key=lambda piece: piece[:2]))
        self.lines += filter(None, (" | ".join(p[2] for p in row if p[2].strip()) for row in rows))
        return {}

    def passes(self, what: Opaque) -> bool:
        self.lines.append(f"({what}: not shown as text)")
        return True

    def withheld(self, what: Opaque, place: str) -> None:
        pass


class _Rows:
    """A sheet's cells stay in their rows and columns. What they encode follows the row."""

    def __init__(self, collector: _Collector) -> None:
        self._lines, self._decoded = collector.lines, _Collector()
        self._decoding, self._cells = Decoding(collector), Decoding(self._decoded)
        self.passes, self.withheld = collector.passes, collector.withheld

    def edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        if not spots or spots[0].record < 0:
            return self._decoding.edit(texts, list(spots))
        for _, row in groupby(zip(texts, spots, strict=True), key=lambda cell: cell[1].record):
            cells = [text for text, _ in row]
            self._lines.append(line := " | ".join(cells))
            self._cells.edit(cells, [Spot()] * len(cells))
            decoded = (part for found in self._decoded.lines for part in found.split(" | "))
            known = set(cells)
            self._lines += [f"(decoded: {p})" for p in decoded if p not in known and p not in line]
            self._decoded.lines.clear()
        return {}
