"""Sheet names and identifiers, which change in the same way wherever they are referred to."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from exitgate.content.editor import Edit, Editor
from exitgate.content.names import rewrite_identifiers, rewrite_names

_LONGEST = 31
_TOKEN = re.compile(r"(\([A-Z][A-Z0-9_]*-C?\d+(?:\.\d+)?\))")
_BUILT_IN = re.compile(r"_(?:Toc|Ref|Hl[kt])\d+|_xl\w+\.[A-Za-z_.]+\d{0,3}|[A-Z]{1,3}|TRUE|FALSE")
_PATH_STEP = re.compile(r"[^\[\]:\\/]+")


class Names:
    def __init__(self, editor: Editor, place: str, parts: Iterable[str]) -> None:
        self._editor, self._place = editor, place
        self._identifiers: dict[str, str] = {}
        self._sheets: dict[str, str] = {}
        self._taken: set[str] = set()
        self._numbers: dict[str, int] = {}
        self._steps = {step for part in parts for step in _steps(part)} | {"", ".", ".."}
        self.fonts: set[str] = set()

    def declare_sheets(self, names: Sequence[str]) -> None:
        self._taken.update(name.casefold() for name in names)
        for old, new in zip(names, rewrite_names(names, self._editor, self._place), strict=True):
            self._sheets[old.casefold()] = old if new == old else self._legal(new)

    def declare_identifiers(self, names: Iterable[str]) -> None:
        """Many in one call of the editor."""
        fresh = {name: name for name in names if name not in self._identifiers}
        if shown := [name for name in fresh if not _BUILT_IN.fullmatch(name)]:
            new = rewrite_identifiers(shown, self._editor, self._place)
            fresh.update(zip(shown, new, strict=True))
        self._identifiers |= fresh

    def is_part(self, link: str) -> bool:
        """Whether a link says no more than the names in the package, which are checked there."""
        return self._steps.issuperset(_steps(link))

    def is_sheet(self, name: str) -> bool:
        return name.casefold() in self._sheets

    def sheet_name(self, name: str) -> str:
        if not self.is_sheet(name):  # of another workbook
            self.declare_sheets([name])
        new = self._sheets[name.casefold()]
        return name if new.casefold() == name.casefold() else new

    def sheet_path(self, path: str) -> str:
        """What stands before the `!`: a sheet, a range of sheets, or `[1]Sheet`."""
        return _PATH_STEP.sub(lambda step: self.sheet_name(step[0]), path)

    def sheet(self, raw: str) -> list[Edit]:
        new = self.sheet_path(raw)
        return [] if new == raw else [Edit(0, len(raw), new)]

    def identifier(self, raw: str, start: int = 0) -> list[Edit]:
        """A defined name, a table's name or a bookmark."""
        if raw not in self._identifiers:
            self.declare_identifiers([raw])
        new = self._identifiers[raw]
        return [] if new == raw else [Edit(start, start + len(raw), new)]

    def _legal(self, name: str) -> str:
        new = first = _shortened(name, _LONGEST)
        while new.casefold() in self._taken:
            number = self._numbers[first] = self._numbers.get(first, 1) + 1
            new = f"{_shortened(name, _LONGEST - 1 - len(str(number)))} {number}"
        self._taken.add(new.casefold())
        return new


def _steps(path: str) -> list[str]:
    return unquote(path).lower().split("/")


def _shortened(name: str, length: int) -> str:
    """Words give way before tokens do, since half a token cannot be restored."""
    parts = _TOKEN.split(name)
    for index in reversed(range(0, len(parts), 2)):
        excess = max(0, sum(map(len, parts)) - length)
        parts[index] = parts[index][: max(0, len(parts[index]) - excess)]
    return "".join(parts)[:length].strip("'") or "_"
