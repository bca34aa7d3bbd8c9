"""A workbook's shared strings. Each is shown from the cells that use it, under their headers."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from xml.sax.saxutils import escape

from exitgate.content.editor import Edit, Editor, Spot, apply
from exitgate.content.office.blocks import Element, Part
from exitgate.content.office.dialects import cell_text, from_units, to_units
from exitgate.content.office.pieces import merged
from exitgate.content.office.slots import TEXT, Slot
from exitgate.content.office.walk import Walk

PRESERVE = ' xml:space="preserve"'
_BATCH = 20_000
_REFERENCE = re.compile(r"&(?:#x([0-9A-Fa-f]+)|#([0-9]+)|(\w+));")
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_IS_ITSELF = re.compile(r"[^\x00-\x1f&<>_\ud800-\udfff\ufffe\uffff]*").fullmatch


def unescaped(raw: str) -> str:
    """Character data, as a parser would give it."""
    return _REFERENCE.sub(
        lambda m: _ENTITIES[m[3]] if m[3] else chr(int(m[1], 16) if m[1] else int(m[2])), raw
    )


def escaped(text: str) -> str:
    return text if _IS_ITSELF(text) else escape(to_units(text))


def are_bare(texts: Iterable[str]) -> bool:
    """Whether all can be written as they are, as tokens can. One test is faster than many."""
    joined = "".join(texts)
    return joined.isascii() and " " not in joined and bool(_IS_ITSELF(joined))


def whole_text(text: str, edits: Sequence[Edit]) -> str:
    """The new text if it replaces all of the old, as it does in most cells; else empty."""
    start, end, new = edits[0]
    return new if end - start == len(text) and len(edits) == 1 else ""


def runs(item: Element) -> list[Slot]:
    """The text of an `si` or `is`, without its phonetic readings."""
    found = [*item.iterfind("{*}t"), *item.iterfind("{*}r/{*}t")]
    return [Slot(run, TEXT, run.text) for run in found if run.text]


def text_of(line: Sequence[Slot]) -> str:
    return from_units("".join([slot.text for slot in line]))


def edit_runs(walk: Walk, line: Sequence[Slot], edits: Sequence[Edit]) -> None:
    walk.done.update(slot.element for slot in line)
    if edits:
        (whole,) = cell_text("".join(slot.text for slot in line))
        walk.changes.spread(line, whole.back(edits))


class Strings:
    def __init__(self) -> None:
        self._texts: list[str] = []
        self._shown = bytearray()
        self._edits: dict[int, Sequence[Edit] | str] = {}  # a string takes less memory
        self._written = 0

    def load(self, part: Part) -> None:
        part.read(self._load_tree, self._load_plain)
        self._shown = bytearray(len(self._texts))

    def show(self, value: str) -> str:
        if not value or value.isspace():
            return ""
        index = int(value)
        self._shown[index] = 1
        return self._texts[index]

    def change(
        self, values: Sequence[str], found: Iterable[tuple[int, str, Sequence[Edit]]]
    ) -> None:
        """`found` holds the position in `values` of each edited cell, its text and its edits."""
        note, size = self._edits.setdefault, len(self._texts)
        for at, text, edits in found:
            index, new = int(values[at]) % size, whole_text(text, edits) or edits
            if note(index, new) != new:  # under another header
                self._edits[index] = merged([*self._edits_of(index), *edits])

    def _edits_of(self, index: int) -> Sequence[Edit]:
        edits = self._edits.get(index, ())
        return [Edit(0, len(self._texts[index]), edits)] if isinstance(edits, str) else edits

    def save(self, part: Part, walk: Walk, editor: Editor, spot: Spot) -> None:
        unused = [index for index, shown in enumerate(self._shown) if not shown]
        for at in range(0, len(unused), _BATCH):
            indexes = unused[at : at + _BATCH]
            found = editor.edit([self._texts[index] for index in indexes], [spot] * len(indexes))
            self._edits.update((indexes[index], edits) for index, edits in found.items())
        part.rewrite(lambda root: self._save_tree(root, walk), self._save_plain)

    def _load_tree(self, root: Element) -> None:
        self._texts += [text_of(runs(item)) for item in root.iterfind("{*}si")]

    def _load_plain(self, block: str, inside: str) -> str | None:
        if (parts := _split(block, inside)) is None:
            return None
        texts = parts[2::3]
        if "&" in block or "_x" in block:
            texts = [from_units(unescaped(text) if "&" in text else text) for text in texts]
        self._texts += texts
        return block

    def _save_tree(self, root: Element, walk: Walk) -> bool:
        for item in root.iterfind("{*}si"):
            edit_runs(walk, runs(item), self._edits_of(self._written))
            self._written += 1
        return walk.edit(root)

    def _save_plain(self, block: str, inside: str) -> str | None:
        if (parts := _split(block, inside)) is None:
            return None
        first, spaces, raw = self._written, parts[1::3], parts[2::3]
        self._written += len(raw)
        indexes = list(filter(self._edits.__contains__, range(first, self._written)))
        if not indexes:
            return block
        texts = [
            new if isinstance(new := self._edits[index], str) else apply(self._texts[index], new)
            for index in indexes
        ]
        bare = are_bare(texts)
        for index, text in zip(indexes, texts, strict=True):
            raw[index - first] = text if bare else escaped(text)
            if not bare and text != text.strip():
                spaces[index - first] = PRESERVE
        p = inside.removesuffix("sst")
        start, end = f"<{p}si><{p}t", f"</{p}t></{p}si>"
        return "".join([f"{start}{s}>{text}{end}" for s, text in zip(spaces, raw, strict=True)])


@lru_cache(8)
def _item(prefix: str) -> re.Pattern[str]:
    p = re.escape(prefix)
    return re.compile(rf"<{p}si>\s*+<{p}t({PRESERVE}|)>([^<]*+)</{p}t>\s*+</{p}si>")


def _split(block: str, inside: str) -> list[str] | None:
    """By threes: what stands between, `xml:space`, text. None unless every string is plain."""
    if inside.rpartition(":")[2] != "sst":
        return None
    parts = _item(inside.removesuffix("sst")).split(block)
    return None if "".join(parts[::3]).strip() else parts
