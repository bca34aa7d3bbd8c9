"""An HTML table inside a string, as a fetched page is. Only its shape knows each cell's header."""

import re
from collections.abc import Iterator, Sequence

from exitgate.content.editor import Edits, Opaque, Spot
from exitgate.content.files import rewrite_bytes
from exitgate.detection import Detector

_TABLE = re.compile(r"<t(?:able|r)[\s>]", re.IGNORECASE)


def values_in_tables(texts: Sequence[str], detector: Detector) -> Iterator[tuple[str, str]]:
    """Kinds and values that a header gives away, such as bare digits under `Phone`."""
    joined = "".join(texts)
    for text in texts if "<" in joined and ("</t" in joined or "</T" in joined) else ():
        if start := _TABLE.search(text):
            cells = _Cells(detector)
            page = "<!doctype html>" + text[start.start() :]
            rewrite_bytes(page.encode("ascii", "xmlcharrefreplace"), cells, "page.html")
            yield from cells.found


class _Cells:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self.found: list[tuple[str, str]] = []

    def edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        under = [(text, spot.cue) for text, spot in zip(texts, spots, strict=True) if spot.cue]
        cells = [text for text, _ in under]
        for index, spans in self._detector.find_many(cells, [cue for _, cue in under]).items():
            self.found += [(span.kind, cells[index][span.start : span.end]) for span in spans]
        return {}

    def passes(self, what: Opaque) -> bool:
        return True  # the text itself is checked afterwards

    def withheld(self, what: Opaque, place: str) -> None:
        pass
