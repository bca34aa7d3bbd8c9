"""Which results say more than the masked workbook does, and the tokens that replace them."""

import re
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from exitgate import tokens
from exitgate.content.editor import Edit, Editor, Spot, apply
from exitgate.content.limits import Where
from exitgate.content.office.numbers import IS_NUMBER
from exitgate.content.office.results.sources import Area, Place, Sources
from exitgate.labels import Sensitivity, Tag

#: A larger area is compared by its whole columns, whose words are gathered once.
_SMALL = 64
_MOST_SWEEPS = 100
_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+")
#: A literal's token makes no known value, so hiding "4399" here hides it nowhere else.
_AS_LITERAL = Tag(Sensitivity.PII, tokens.LITERAL)
_STAND_IN = tokens.spell(tokens.LITERAL, 1)


class Content(NamedTuple):
    text: str
    number: str = ""  # as it is stored, if the text shows a number or a date

    @property
    def key(self) -> str:
        """What it has in common with a copy in a pivot table, which knows dates as dates."""
        return _rounded(self.text) if self.number and IS_NUMBER(self.text) else self.text

    @property
    def words(self) -> set[str]:
        if self.number:
            return set(_WORD.findall(_rounded(self.number)))
        gaps = [Edit(token.start, token.end, " ") for token in _tokens(self.text)]
        return set(_WORD.findall(apply(self.text, gaps).casefold()))


class Grid:
    """The results of a masked workbook, and the cells that they are made from."""

    def __init__(self, results: Mapping[Place, Sources]) -> None:
        self._results = {place: sources for place, sources in results.items() if sources.areas}
        spans = {(a.sheet, a.left, a.right) for s in self._results.values() for a in s.areas}
        self._wanted: dict[str, set[int]] = defaultdict(set)
        for sheet, left, right in {*spans, *((at[0], at[1], at[1]) for at in self._results)}:
            self._wanted[sheet].update(range(left, right + 1))
        self._cells: dict[tuple[str, int], dict[int, Content]] = defaultdict(dict)
        #: By sheet and column, the rows that hold a token.
        self._masked: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        self._secrets: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        self._words: dict[tuple[str, int], set[str]] = {}
        #: What each hidden result held, and the stretches of it that have to go.
        self._hidden: dict[Place, tuple[Content, list[Edit]]] = {}

    def columns(self, sheet: str) -> set[int]:
        """Those whose cells it needs."""
        return self._wanted.get(sheet, set())

    def put(self, place: Place, content: Content) -> None:
        self._cells[place[:2]][place.row] = content
        if found := _tokens(content.text):
            insort(self._masked[place.sheet][place.column], place.row)
            if any(token.kind == tokens.SECRET for token in found):
                insort(self._secrets[place.sheet][place.column], place.row)

    def hide(self, editor: Editor, where: Where) -> dict[Place, tuple[Content, str]]:
        """The results that change: what each held, and its new text."""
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
        """A hidden result is a masked cell to the formulas that read it, above or below."""
        left = list(self._results)
        for _ in range(_MOST_SWEEPS):
            self._words.clear()
            staying = [place for place in left if not self._hides(place)]
            if len(staying) == len(left):
                return
            left = staying[::-1]
        raise where.too_deep("Formulas refer back and forth too many times")

    def _hides(self, place: Place) -> bool:
        content, sources = self._cells[place[:2]].get(place.row), self._results[place]
        if content is None:
            return False
        areas = list(sources.areas)
        if content.number and sources.calculates:
            # A sum on a column that is chosen by a formula is taken to be on amounts.
            areas = [area for area in areas if area.left == area.right]
        masked = [area for area in areas if any(_within(self._masked, area))]
        if not masked or self._holds_whole(content, masked):
            return False
        known = [Content(sources.literals).words, *self._words_in(sources.areas)]
        edits = [
            Edit(start, end, self._secret_in(masked) or _STAND_IN)
            for start, end in _between_tokens(content.text)
            for part in [content._replace(text=content.text[start:end])]
            if not all(any(word in words for words in known) for word in part.words)
        ]
        if edits:
            self._hidden[place] = content, edits
            self.put(place, Content(apply(content.text, edits)))
        return bool(edits)

    def _holds_whole(self, content: Content, masked: list[Area]) -> bool:
        """As in `="Dear "&A2&", pay "&TEXT(F2,"0.00")`, where the name has its token already."""
        kinds = Counter(token.kind for token in _tokens(content.text))
        for area in masked:
            for place in _within(self._masked, area):
                kinds.subtract(token.kind for token in _tokens(self._text(place)))
                if min(kinds.values(), default=0) < 0:
                    return False
        return True

    def _secret_in(self, areas: list[Area]) -> str:
        """A part of a secret is not stored, and never comes back: it gets the secret's token."""
        places = (place for area in areas for place in _within(self._secrets, area))
        found = (token for place in places for token in _tokens(self._text(place)))
        return next((token.token for token in found if token.kind == tokens.SECRET), "")

    def _words_in(self, areas: tuple[Area, ...]) -> Iterator[set[str]]:
        for area in areas:
            for sheet, column in self._cells:
                if sheet != area.sheet or not area.left <= column <= area.right:
                    continue
                if area.size > _SMALL:
                    yield self._column_words(sheet, column)
                    continue
                cells = map(self._cells[sheet, column].get, range(area.top, area.bottom + 1))
                yield from (cell.words for cell in cells if cell)

    def _column_words(self, sheet: str, column: int) -> set[str]:
        if (sheet, column) not in self._words:
            words = self._words[sheet, column] = set()
            for row, content in self._cells[sheet, column].items():
                own = self._results.get(place := Place(sheet, column, row))
                # With INDIRECT a result is among its own sources, and would vouch for itself.
                if not (own and any(area.holds(place) for area in own.areas)):
                    words |= content.words
        return self._words[sheet, column]

    def _text(self, place: Place) -> str:
        return self._cells[place[:2]][place.row].text


def _within(rows_by_sheet: Mapping[str, Mapping[int, list[int]]], area: Area) -> Iterator[Place]:
    for column, rows in rows_by_sheet.get(area.sheet, {}).items():
        if area.left <= column <= area.right:
            for index in range(bisect_left(rows, area.top), bisect_left(rows, area.bottom + 1)):
                yield Place(area.sheet, column, rows[index])


def _rounded(number: str) -> str:
    """Programs differ in the digits that they write past the fifteenth."""
    return f"{float(number):.15g}"


def _tokens(text: str) -> list[tokens.Mention]:
    return [found for found in tokens.mentions(text) if found.token] if "-" in text else []


def _between_tokens(text: str) -> Iterator[tuple[int, int]]:
    ends = [0, *(at for token in _tokens(text) for at in token[:2]), len(text)]
    return zip(ends[::2], ends[1::2], strict=True)
