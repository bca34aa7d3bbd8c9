"""Pieces of one marked-up text, shown without their markup and written back around it."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from exitgate.content.editor import Edit, Editor, Spot
from exitgate.content.escapes import Escaping, locate

Span = tuple[int, int]
_BATCH = 8192


class Syntax(NamedTuple):
    """How text is read at one kind of spot, and how new text is written there."""

    escaping: Escaping
    write: Callable[[str], str]


class Pieces:
    def __init__(self, raw: str, editor: Editor) -> None:
        self.raw = raw
        self.editor = editor
        self._edits: list[Edit] = []
        self._texts: list[str] = []
        self._spots: list[Spot] = []
        self._sources: list[tuple[Sequence[Span], Syntax]] = []

    def add(self, spans: Sequence[Span], spot: Spot, syntax: Syntax) -> str:
        """One piece, joined from spans that have markup between them. Returns its text."""
        raw, decode = self.raw, syntax.escaping.decode
        if len(spans) == 1:
            text = decode(raw[spans[0][0] : spans[0][1]])
        else:
            text = "".join([decode(raw[start:end]) for start, end in spans])
        if text and not text.isspace():
            self._texts.append(text)
            self._spots.append(spot)
            self._sources.append((spans, syntax))
            if len(self._texts) >= _BATCH:
                self._flush()
        return text

    def add_edits(self, span: Span, syntax: Syntax, edits: Sequence[Edit]) -> None:
        """Edits of a span's decoded text that were found elsewhere."""
        self._edits += self._located([span], syntax, edits)

    def edits(self) -> list[Edit]:
        while self._texts:
            self._flush()
        return sorted(self._edits)

    def _flush(self) -> None:
        texts, spots, sources = self._texts, self._spots, self._sources
        self._texts, self._spots, self._sources = [], [], []
        found = self.editor.edit(texts, spots)
        for index, (spans, syntax) in enumerate(sources):
            edits = self._located(spans, syntax, found[index]) if index in found else []
            self._edits += edits
            if len(spans) > 1:
                for span in self._glued(spans, edits):
                    self.add([span], spots[index], syntax)

    def _located(self, spans: Sequence[Span], syntax: Syntax, edits: Sequence[Edit]) -> list[Edit]:
        """The new text goes where the old began; the markup inside the old stays."""
        start, end = spans[0]
        if len(spans) == 1 and self.raw.find(syntax.escaping.sign, start, end) < 0:
            return [Edit(start + a, start + b, syntax.write(text)) for a, b, text in edits]
        escapes: list[Edit] = []
        done = 0
        for start, end in spans:
            escapes += Edit(done, start, ""), *syntax.escaping.find(self.raw, start, end)
            done = end
        located, ends = [], [end for _, end in spans]
        for start, end, text in locate(escapes, edits):
            text = syntax.write(text)
            for index in range(bisect_right(ends, start), len(spans)):
                if spans[index][0] >= end:
                    break
                located.append(Edit(max(start, spans[index][0]), min(end, ends[index]), text))
                text = ""
        return located

    def _glued(self, spans: Sequence[Span], edits: list[Edit]) -> Iterator[Span]:
        """What to look at again alone: joined, `<b>202-555-0143</b><b>7</b>` hides a number."""
        raw, ends = self.raw, [edit.end for edit in edits]
        glued = {
            span
            for left, right in pairwise(spans)
            if raw[left[1] - 1].isalnum() and raw[right[0]].isalnum()
            for span in (left, right)
        }
        for start, end in sorted(glued):
            for index in range(bisect_right(ends, start), len(edits)):
                if edits[index].start >= end:
                    break
                yield start, max(start, edits[index].start)
                start = ends[index]
            yield start, end
