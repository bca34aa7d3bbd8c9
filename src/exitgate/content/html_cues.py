"""Which header or term a piece of an HTML page stands under."""

import re


class HtmlCues:
    """Follows the tags of tables and definition lists; `cue` is for the text that comes next."""

    def __init__(self) -> None:
        self.cue = ""
        self._columns: dict[int, str] = {}
        self._outer: list[tuple[dict[int, str], int]] = []
        self._column = self._span = 0
        self._label = ""
        self._labels: dict[int, str] | None = None  # of this row, while it holds only headers
        self._in_label = False

    def tag(self, name: str, attributes: str, *, closes: bool) -> None:
        if name in ("td", "th", "dt", "dd", "tr", "table", "dl"):
            self.cue, self._in_label = "", name in ("th", "dt") and not closes
        if closes:
            if name == "table" and self._outer:
                self._columns, self._column = self._outer.pop()
        elif name in ("td", "th"):
            self._cell(name, attributes)
        elif name == "dd":
            self.cue = self._label
        elif name == "tr":
            self._columns.update(self._labels or {})
            self._labels, self._label, self._column, self._span = {}, "", 0, 0
        elif name == "table":
            self._outer.append((self._columns, self._column))
            self._columns, self._labels = {}, None

    def saw(self, text: str) -> None:
        if self._in_label and (label := text.strip()):
            self._label = label
            if self._labels is not None:
                self._labels[self._column] = label

    def _cell(self, name: str, attributes: str) -> None:
        self._column += self._span
        span = attributes and re.search(r"colspan\W{1,3}(\d{1,4})", attributes, re.IGNORECASE)
        self._span = int(span[1]) if span else 1
        self.cue = self._columns.get(self._column, "")
        if name == "td":
            self._labels = None
            self.cue = self.cue or self._label
