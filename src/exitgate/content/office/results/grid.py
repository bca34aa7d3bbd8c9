"""Which results say more than the masked workbook does, and the tokens that replace them."""

import re
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from itertools import islice
from typing import NamedTuple

from exitgate import tokens
from exitgate.content.editor import Edit, Editor, Spot, apply
from exitgate.content.limits import Where
from exitgate.content.office.numbers import IS_NUMBER
from exitgate.content.office.results.sources import ANY_SHEET, Area, Place, Sources, Use
from exitgate.labels import Sensitivity, Tag

#: A larger area is compared by its whole columns, whose words are gathered once.
_SMALL = 64
_MOST_SWEEPS = 100
_TIME_OF_DAY = re.compile(r"(?<=\A\d{4}-\d\d-\d\d)T.*")
_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+")
#: A literal's token makes no known value, so hiding "4399" here hides it nowhere else.
_AS_LITERAL = Tag(Sensitivity.PII, tokens.LITERAL)
_STAND_IN = tokens.spell(tokens.LITERAL, 1)
#: Nobody calculates with these, so one in a column of amounts takes no part in a sum.
_NO_QUANTITY = tokens.KINDS - {"DATE_OF_BIRTH", tokens.LITERAL}

#: By sheet and column.
type _Columns[T] = defaultdict[str, dict[int, T]]


class Content(NamedTuple):
    text: str
    number: str = ""  # as it is stored, if the text shows a number or a date

    @property
    def is_blank(self) -> bool:
        """0 is what an empty cell gives, and what writers that do not calculate put everywhere."""
        return self.number == "0" or not self.text

    @property
    def key(self) -> str:
        """What it has in common with a copy in a pivot table, which knows dates as dates."""
        if not self.number:
            return self.text
        return _rounded(self.text) if IS_NUMBER(self.text) else _TIME_OF_DAY.sub("", self.text)


#: What each hidden result held, and its new text.
type Hidden = Mapping[Place, tuple[Content, str]]


class Grid:
    """The results of a masked workbook, and the cells that they are made from."""

    def __init__(self, results: Mapping[Place, Sources], kinds: Collection[str]) -> None:
        """Only `kinds` make tokens: `[SKU-12]` is text."""
        self._results = {place: sources for place, sources in results.items() if sources.areas}
        self._kinds = kinds
        self._spans: dict[str, set[tuple[int, int]]] = defaultdict(set)
        for place, sources in self._results.items():
            self._spans[place.sheet].add((place.column, place.column))
            for area in sources.areas:
                self._spans[area.sheet].add((area.left, area.right))
        self.wants = cache(self._wants)
        self._cells: _Columns[dict[int, Content]] = defaultdict(dict)
        #: The rows that hold a token; of those, the secrets, and what may have been a number.
        self._masked: _Columns[list[int]] = defaultdict(dict)
        self._secrets: _Columns[list[int]] = defaultdict(dict)
        self._quantities: _Columns[list[int]] = defaultdict(dict)
        self._gathered: dict[Area, set[str]] = {}
        #: What each hidden result held, and the stretches of it that have to go.
        self._hidden: dict[Place, tuple[Content, list[Edit]]] = {}

    def reads(self, sheet: str) -> bool:
        return sheet in self._spans or ANY_SHEET in self._spans

    def _wants(self, sheet: str, column: int) -> bool:
        spans = self._spans.get(sheet, ())
        return ANY_SHEET in self._spans or any(left <= column <= right for left, right in spans)

    def put(self, place: Place, content: Content) -> None:
        self._cells[place.sheet].setdefault(place.column, {})[place.row] = content
        if not (found := self._tokens(content.text)):
            return
        indexes = [self._masked]
        if any(token.kind == tokens.SECRET for token in found):
            indexes.append(self._secrets)
        if found[0].kind not in _NO_QUANTITY and found[0].token == content.text.strip():
            indexes.append(self._quantities)
        for index in indexes:
            insort(index[place.sheet].setdefault(place.column, []), place.row)

    def hide(self, editor: Editor, where: Where) -> Hidden:
        self._settle(where)
        stretches = [
            (place, index, old.text[edit.start : edit.end])
            for place, (old, edits) in sorted(self._hidden.items())
            for index, edit in enumerate(edits)
            if edit.text == _STAND_IN
        ]
        texts = [text for _, _, text in stretches]
        spots = [Spot(where.at("formula result"), tag=_AS_LITERAL)] * len(texts)
        found = editor.edit(texts, spots) if texts else {}
        for number, (place, index, text) in enumerate(stretches):
            edits = self._hidden[place][1]
            edits[index] = edits[index]._replace(text=apply(text, found.get(number, ())))
        return {
            place: (old, new)
            for place, (old, edits) in self._hidden.items()
            if (new := apply(old.text, edits)) != old.text
        }

    def _settle(self, where: Where) -> None:
        """A hidden result is a masked cell to the formulas that read it, above or below.

        Those that name the cell are tried again at once, and those that read a range in a sweep.
        """
        readers: dict[tuple[str, int, int], list[Place]] = defaultdict(list)
        for place, sources in self._results.items():
            for area in (area for area in sources.areas if area.size == 1):
                readers[area[:3]].append(place)
        sweep = list(self._results)
        for _ in range(_MOST_SWEEPS):
            self._gathered.clear()
            waiting, before = sweep[::-1], len(self._hidden)
            while waiting:
                if (place := waiting.pop()) not in self._hidden and self._hides(place):
                    waiting += readers.get(place, ())
            if len(self._hidden) == before:
                return
            sweep = [at for at in sweep[::-1] if any(a.size > 1 for a in self._results[at].areas)]
        raise where.too_deep("Formulas refer back and forth too many times")

    def _hides(self, place: Place) -> bool:
        content, sources = self._content(place), self._results[place]
        if content.is_blank:
            return False
        masked = [area for area in sources.areas if self._feeds(area, content, sources)]
        if not masked:
            return False
        found = self._tokens(content.text)
        whole = bool(found) and self._holds_whole(found, masked)
        if whole and all(area.use < Use.CUT for area in masked):
            return False
        # What is left of a cut name, as in "[PERSON-2] Whit", has no digits.
        of_names = whole and all(token.kind == "PERSON" for token in found)
        known = [self._words(Content(sources.literals)), *map(self._words_in, sources.areas)]
        ends = [0, *(at for token in found for at in token[:2]), len(content.text)]
        edits = [
            Edit(start, end, self._secret_in(masked) or _STAND_IN)
            for start, end in zip(ends[::2], ends[1::2], strict=True)
            if not all(
                any(word in words for words in known) or (of_names and word[0].isdigit())
                for word in self._words(content._replace(text=content.text[start:end]))
            )
        ]
        if edits:
            self._hidden[place] = content, edits
            self.put(place, Content(apply(content.text, edits)))
        return bool(edits)

    def _feeds(self, area: Area, result: Content, sources: Sources) -> bool:
        """Whether the result may be made from a masked cell of this area."""
        if result.number and area.size > 1 and area.use < Use.CUT:
            if area.use is Use.AS_DATE or (sources.calculates and area.left == area.right):
                return any(_within(self._quantities, area))
            if sources.calculates:  # on a column that a formula chooses: taken to be amounts
                return False
        return any(_within(self._masked, area))

    def _holds_whole(self, found: list[tokens.Mention], masked: list[Area]) -> bool:
        """As in `="Dear "&A2&", pay "&TEXT(F2,"0.00")`, where the name has its token already."""
        kinds = Counter(token.kind for token in found)
        for area in masked:
            one = area.use is Use.PICKED and area.left == area.right
            for place in islice(_within(self._masked, area), 1 if one else None):
                kinds.subtract(token.kind for token in self._tokens(self._content(place).text))
                if min(kinds.values()) < 0:
                    return False
        return True

    def _secret_in(self, areas: list[Area]) -> str:
        """A part of a secret is not stored, and never comes back: it gets the secret's token."""
        places = (place for area in areas for place in _within(self._secrets, area))
        found = (token for place in places for token in self._tokens(self._content(place).text))
        return next((token.token for token in found if token.kind == tokens.SECRET), "")

    def _words_in(self, area: Area) -> set[str]:
        if area.size <= _SMALL:
            rows = range(area.top, area.bottom + 1)
            columns = (cells for _, _, cells in _columns(self._cells, area))
            return {
                w for cells in columns for r in rows if r in cells for w in self._words(cells[r])
            }
        whole = Area(area.sheet, area.left, right=area.right, use=area.use)
        if whole not in self._gathered:
            self._gathered[whole] = {
                word
                for sheet, column, cells in _columns(self._cells, area)
                for row, content in cells.items()
                if self._vouches(Place(sheet, column, row), area)
                for word in self._words(content)
            }
        return self._gathered[whole]

    def _vouches(self, place: Place, area: Area) -> bool:
        """With INDIRECT, a result and its copies are among its own sources."""
        if not (own := self._results.get(place)):
            return True
        is_chart = place.sheet.startswith(":")
        return area.use <= Use.PICKED and not (is_chart or any(a.holds(place) for a in own.areas))

    def _content(self, place: Place) -> Content:
        return self._cells[place.sheet].get(place.column, {}).get(place.row) or Content("")

    def _words(self, content: Content) -> set[str]:
        if content.number:
            return set(_WORD.findall(_rounded(content.number)))
        gaps = [Edit(token.start, token.end, " ") for token in self._tokens(content.text)]
        return set(_WORD.findall(apply(content.text, gaps).casefold()))

    def _tokens(self, text: str) -> list[tokens.Mention]:
        mentions = tokens.mentions(text) if "-" in text else ()
        return [found for found in mentions if found.token and found.kind in self._kinds]


def hidden_in(hidden: Hidden, area: Area | None) -> dict[int, dict[str, str]]:
    """For each column of an area, from 0, what its hidden results held and what they hold now."""
    columns: dict[int, dict[str, str]] = {}
    for place, (old, new) in hidden.items():
        if area and area.holds(place):
            columns.setdefault(place.column - area.left, {})[old.key] = new
    return columns


def _columns[T](index: _Columns[T], area: Area) -> Iterator[tuple[str, int, T]]:
    for sheet in index if area.sheet == ANY_SHEET else [area.sheet]:
        columns = index.get(sheet, {})
        for column in [area.left] if area.left == area.right else columns:
            if column in columns and area.left <= column <= area.right:
                yield sheet, column, columns[column]


def _within(index: _Columns[list[int]], area: Area) -> Iterator[Place]:
    for sheet, column, rows in _columns(index, area):
        for at in range(bisect_left(rows, area.top), bisect_left(rows, area.bottom + 1)):
            yield Place(sheet, column, rows[at])


def _rounded(number: str) -> str:
    """Programs differ in the digits that they write past the fifteenth."""
    return f"{float(number):.15g}"
