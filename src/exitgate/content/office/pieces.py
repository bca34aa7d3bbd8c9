"""From the strings in a part to pieces for the editor, and from its edits back."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from exitgate.content.editor import Edit, Editor, Role, Spot, apply
from exitgate.content.escapes import Escaping, locate

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Piece(NamedTuple):
    """Decoded text. `back` turns its edits into edits of the string that it came from."""

    text: str
    back: Callable[[Sequence[Edit]], Sequence[Edit]]
    role: Role | None = None


#: How a string is read: as a formula, a footer, a field code... A name that has to change comes
#: as a finished edit.
Dialect = Callable[[str], Iterable[Piece | Edit]]
Take = Callable[[Sequence[Edit]], object]


def piece(
    raw: str,
    start: int = 0,
    escaping: Escaping | None = None,
    write: Callable[[str], str] = str,
    role: Role | None = None,
) -> Piece:
    """`raw`, which begins at `start` in its string, read through its escapes."""
    escapes = escaping.find(raw) if escaping else []

    def back(edits: Sequence[Edit]) -> list[Edit]:
        return [Edit(start + a, start + b, write(text)) for a, b, text in locate(escapes, edits)]

    return Piece(apply(raw, escapes) if escapes else raw, back, role)


def merged(edits: Iterable[Edit]) -> list[Edit]:
    """The edits of several readings of one string. What any of them removes is removed."""
    kept: list[Edit] = []
    for edit in sorted(set(edits), key=lambda edit: (edit.start, -edit.end, edit.text)):
        if not kept or edit.start >= kept[-1].end:
            kept.append(edit)
        elif edit.end <= kept[-1].end:
            kept[-1] = kept[-1]._replace(text=kept[-1].text or edit.text)
        else:
            kept[-1] = Edit(kept[-1].start, edit.end, kept[-1].text + edit.text)
    return kept


def applied(raw: str, edits: Iterable[Edit]) -> str:
    """The new string, which XML can hold whatever the edits say."""
    return _NOT_IN_XML.sub("\ufffd", apply(raw, merged(edits)))


class Batch:
    """Collects strings for one call of the editor. Without `repeats`, each is shown once."""

    def __init__(self, editor: Editor, *, repeats: bool = False) -> None:
        self._editor, self._repeats = editor, repeats
        self._wanted: dict[tuple[str, Spot, int], list[tuple[Piece | None, Take]]] = {}

    def add(self, raw: str, dialect: Dialect | None, spot: Spot, take: Take) -> None:
        if dialect is None:
            self._takers(raw, spot).append((None, take))
            return
        for found in dialect(raw):
            if isinstance(found, Edit):
                take([found])
            elif found.text:
                at = spot._replace(role=found.role) if found.role else spot
                self._takers(found.text, at).append((found, take))

    def _takers(self, text: str, spot: Spot) -> list[tuple[Piece | None, Take]]:
        return self._wanted.setdefault((text, spot, len(self._wanted) * self._repeats), [])

    def flush(self) -> None:
        wanted, self._wanted = self._wanted, {}
        if not wanted:
            return
        takers = list(wanted.values())
        texts, spots, _ = zip(*wanted, strict=True)
        for index, edits in self._editor.edit(texts, spots).items():
            for found, take in takers[index]:
                take(found.back(edits) if found else edits)
