"""A part that holds cells or copies of them, in any format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping

from exitgate.content.office.blocks import Element, Part, attributes, local
from exitgate.content.office.results.grid import Content
from exitgate.content.office.results.sources import Area, Formula, Place


class Holder(ABC):
    #: Its sheet, if it has just one. A chart's points get a sheet that no formula can name.
    sheet = ""

    def __init__(self, part: Callable[[], Part]) -> None:
        self._part = part

    def visit(self, change: Callable[[Place, Element], object]) -> None:
        """Show it each cell that is not empty. If it returns true, the part is written anew."""
        self._part().rewrite(lambda root: sum(bool(change(*cell)) for cell in self.cells(root)))

    def formulas(self) -> dict[Place, Formula]:
        found: dict[Place, Formula] = {}
        filling: dict[Area, Formula] = {}  # only the first cell of an array holds its formula

        def note(place: Place, cell: Element) -> None:
            if formula := self.formula(place, cell):
                found[place] = formula
                if formula.fills and formula.fills.size > 1:
                    filling[formula.fills] = formula
                return
            for area in list(filling):
                if area.holds(place):
                    found[place] = filling[area]
                elif area.bottom < place.row:
                    del filling[area]

        self.visit(note)
        return found

    @abstractmethod
    def cells(self, root: Element) -> Iterator[tuple[Place, Element]]:
        """Those of one block."""

    @abstractmethod
    def formula(self, place: Place, cell: Element) -> Formula | None: ...

    @abstractmethod
    def read(self, cell: Element) -> Content: ...

    @abstractmethod
    def write(self, cell: Element, text: str) -> None: ...


def said(element: Element) -> dict[str, str]:
    """Its attributes by their local names."""
    return {local(key): value for key, value in attributes(element)}


def count_in(told: Mapping[str, str], name: str, least: int = 1) -> int:
    value = told.get(name, "")
    return max(least, int(value)) if value.isdecimal() else least
