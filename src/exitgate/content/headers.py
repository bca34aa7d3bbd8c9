"""Which row of a table is its header, and so which cue each cell has."""

import re
from collections import Counter
from collections.abc import Sequence

from exitgate.content.editor import Role, Spot
from exitgate.content.limits import Where

Row = Sequence[str]

_SEARCHED = 60
_DATA = re.compile(r"@|\d{3}|\A[\W\d]+\Z|.{61}|\[[A-Z_]+-\d")


def header_index(rows: Sequence[Row]) -> int:
    """The first row that is not a title, a note or empty."""
    filled = [(index, row) for index, row in enumerate(rows[:1000]) if _filled(row)][:_SEARCHED]
    counts = Counter(_filled(row) for _, row in filled)
    width = max(counts, key=lambda count: (counts[count] * (count > 1), count), default=0)
    for (index, row), (_, below) in zip(filled, [*filled[1:], (0, ())], strict=False):
        if _filled(row) >= width or not _is_title(row, below, width):
            return index
    return 0


def is_labels(row: Row) -> bool:
    return any(row) and not any(map(_DATA.search, row))


def _filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def _is_title(row: Row, below: Row, width: int) -> bool:
    first = row[0].strip()
    if 2 * _filled(row) <= width and (row[0] or len(row) != 2):
        return True
    if first.startswith(("#", "sep=")) or first.endswith(":"):
        return True
    return not is_labels(row) or (
        _filled(below) > _filled(row) and is_labels(below) and bool(first)
    )


class Columns:
    """Gives the cells of a table their spots, block after block."""

    def __init__(self, where: Where) -> None:
        self._where = where
        self._spots: list[Spot] | None = None

    def spots(self, rows: Sequence[Row]) -> list[Spot]:
        spots: list[Spot] = []
        if self._spots is None:
            if not rows:
                return spots
            at = header_index(rows)
            for row in rows[:at]:
                spots += self._under(["", *row[:-1]])
            role: Role = "key" if is_labels(rows[at]) else "text"
            spots += [Spot(self._where.at("header"), role=role)] * len(rows[at])
            self._spots = self._under(rows[at])
            rows = rows[at + 1 :]
        known = self._spots
        for row in rows:
            if len(row) == len(known):
                spots += known
            else:
                spots += (known + [Spot(self._where.at("row"))] * len(row))[: len(row)]
        return spots

    def even_spots(self, width: int, cells: int) -> list[Spot] | None:
        """The same at once, for rows past the header that are all as wide as it is."""
        known = self._spots
        return known * (cells // width) if known and width == len(known) else None

    def _under(self, header: Row) -> list[Spot]:
        return [
            Spot(self._where.at(f"column {number}"), cue.strip())
            for number, cue in enumerate(header, 1)
        ]
