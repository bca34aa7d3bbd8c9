"""Python values: the same shape back, with every piece of text shown to the editor.

The value is copied on the way, so what was checked cannot be changed behind the check's back.
A type that is not known here could hide text anywhere, so it is refused.
"""

import copy
import dataclasses
import datetime
import enum
import numbers
import sys
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView
from decimal import Decimal
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

import pydantic

from exitgate.content.editor import Editor, Spot, apply
from exitgate.content.files import rewrite_bytes
from exitgate.content.rows import Row, row_names
from exitgate.content.tags import Declared, Returns, Shapes, of_dict, of_record
from exitgate.errors import UnreadableContent
from exitgate.labels import Public, Sensitivity, Tag, stricter

MAX_NESTING = 100

_NO_TEXT = (bool, datetime.time, datetime.timedelta, range)
_SECRET = Tag(Sensitivity.SECRET, "SECRET")
_PUBLIC = Tag(Sensitivity.PUBLIC)
#: Keys that say little without the key above them.
_GENERIC = frozenset({"name", "number", "no", "id", "value", "first", "last", "full", "key"})
_KEEP = object()
_UNDECLARED = Declared({}, {})

Holder = Any  # a list or dict of our own, in which a slot is overwritten


@dataclasses.dataclass(frozen=True, slots=True)
class Hinted:
    """A value, with the `TypedDict`s that its type names. Only the value comes back."""

    value: Any
    shapes: Shapes
    tag: Tag | None = None


def as_returned(value: Any, returns: Returns) -> Hinted:
    """In a tuple or a dict, the annotation's tag may be meant for only one of the parts."""
    items = value if isinstance(value, list | set | frozenset) else [value]
    alike = returns.tag and not any(isinstance(item, Mapping | tuple) for item in items)
    return Hinted(value, returns.shapes, returns.tag if alike else None)


def rewrite_value(value: Any, editor: Editor, spot: Spot) -> Any:
    return rewrite_values([value], editor, [spot])[0]


def rewrite_values(values: Iterable[Any], editor: Editor, spots: Iterable[Spot]) -> list[Any]:
    """Several in one batch, since each batch has a fixed cost."""
    walk, top = _Walk(editor), list(values)
    for index, spot in enumerate(spots):
        walk.visit(top, index, spot, 0)
    walk.finish()
    return top


def snapshot(value: Any) -> Any:
    """Read a cursor or a generator to its end now: a check may have to look at it twice."""
    if isinstance(value, Iterator) or hasattr(type(value), "fetchall"):
        names = [column[0] for column in getattr(value, "description", None) or ()]
        # A cursor's plain tuples get their column names, which are cues.
        return [Row(names, row) if names and type(row) is tuple else row for row in value]
    return value


class _Walk:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._texts: list[str] = []
        self._spots: list[Spot] = []
        self._slots: list[tuple[Holder, Any]] = []
        self._keys: dict[Any, Any] = {}
        self._records = 0
        self._by_column = False  # a table as a dict of lists
        self._shapes: Shapes = ()  # what a dict may be, at this point of the walk
        self._below: dict[tuple[str, str, Any], tuple[str, str]] = {}
        #: Inner values first: (holder, slot, how to build it from its edited parts).
        self._builds: list[tuple[Holder, Any, Callable[[], Any]]] = []

    def finish(self) -> None:
        edits = self._editor.edit(self._texts, self._spots) if self._texts else {}
        for index, found in edits.items():
            holder, slot = self._slots[index]
            holder[slot] = apply(self._texts[index], found)
        self._keys = {old: new for old, new in self._keys.items() if old != new}
        for holder, slot, build in self._builds:
            holder[slot] = build()

    def visit(self, holder: Holder, slot: Any, spot: Spot, depth: int) -> None:
        value = holder[slot]
        shape = type(value)
        if shape is str:
            self._piece(holder, slot, value, spot)
        elif value is None:
            return
        elif isinstance(value, enum.Enum | uuid.UUID):
            self._piece(holder, slot, str(getattr(value, "value", value)), spot)
        elif isinstance(value, _NO_TEXT):
            # Nothing to find in it, but the field still has a sensitivity, and may be one token.
            self._piece(holder, slot, str(value) if spot.tag and spot.tag.kind else " ", spot)
        elif shape is int or isinstance(value, numbers.Real | Decimal):
            self._number(holder, slot, value, spot)
        elif depth > MAX_NESTING:
            remedy = f"It is nested more than {MAX_NESTING} deep, or contains itself."
            raise UnreadableContent("too_deep", remedy, place=spot.place.partition(".")[0])
        elif shape is list:
            holder[slot] = self._items(value, spot, depth)
        elif build := self._other(holder, slot, value, spot, depth):
            self._builds.append((holder, slot, build))

    def _piece(self, holder: Holder, slot: Any, text: str, spot: Spot) -> None:
        if text:
            self._texts.append(text)
            self._spots.append(spot)
            self._slots.append((holder, slot))

    def _number(self, holder: Holder, slot: Any, value: Any, spot: Spot) -> None:
        if value == value:  # NaN is an empty cell
            # A column of phone numbers with a gap in it becomes floats.
            text = str(value).removesuffix(".0")
            self._piece(holder, slot, text, Spot(*spot[:2], "number", *spot[3:]))

    def _items(self, values: Any, spot: Spot, depth: int) -> list[Any]:
        items = list(values)
        for index, item in enumerate(items):
            if depth == 0 and not isinstance(item, dict):  # each is a record of its own
                self._records += 1
                spot = spot._replace(record=self._records)
            elif depth == 1 and self._by_column:
                spot = spot._replace(record=index + 1)
            self.visit(items, index, spot, depth + 1)
        return items

    def _fields(
        self, fields: dict[Any, Any], spot: Spot, depth: int, declared: Declared = _UNDECLARED
    ) -> dict[Any, Any]:
        self._records += 1
        record, (tags, shapes) = self._records, declared
        for key in shapes and shapes.keys() & fields.keys():
            if type(fields[key]) is not str:
                fields[key] = Hinted(fields[key], shapes[key])
        for key in fields:
            place, cue = self._below.get((*spot[:2], key)) or self._enter(spot, key)
            tag = spot.tag
            if key in tags:
                tag = stricter(tags[key], tag) if tag and tag.kind else tags[key]
            self.visit(fields, key, Spot(place, cue, "text", tag, record), depth + 1)
        return fields

    def _enter(self, spot: Spot, key: Any) -> tuple[str, str]:
        name = str(key)
        generic = spot.cue and name.lower() in _GENERIC
        below = f"{spot.place}.{name}".lstrip("."), f"{spot.cue}.{name}" if generic else name
        self._below[*spot[:2], key] = below
        return below

    def _mapping(self, value: Mapping[Any, Any], spot: Spot, depth: int) -> Callable[[], Any]:
        fields = dict(value)
        if depth == 0:
            self._by_column = all(type(item) is list for item in fields.values())
        for key in fields:
            if key not in self._keys:
                self._keys[key] = key
                self.visit(self._keys, key, Spot(spot.place, role="key"), depth + 1)
        declared = of_dict(self._shapes, fields) if self._shapes else _UNDECLARED
        self._fields(fields, spot, depth, declared)
        return lambda: self._renamed(fields)

    def _renamed(self, fields: dict[Any, Any]) -> dict[Any, Any]:
        if not self._keys:
            return fields
        renamed = {self._keys.get(key, key): item for key, item in fields.items()}
        if len(renamed) < len(fields):
            raise UnreadableContent("duplicate_key", "Two keys of a dict stand for the same value.")
        return renamed

    def _other(
        self, holder: Holder, slot: Any, value: Any, spot: Spot, depth: int
    ) -> Callable[[], Any] | None:
        shape = type(value)
        if isinstance(value, Mapping):
            return self._mapping(value, spot, depth)
        if shape is Hinted:
            holder[slot], outer, self._shapes = value.value, self._shapes, value.shapes
            self.visit(holder, slot, spot._replace(tag=value.tag) if value.tag else spot, depth)
            self._shapes = outer
        elif isinstance(value, pydantic.SecretStr | pydantic.SecretBytes):
            holder[slot] = value.get_secret_value()
            self.visit(holder, slot, spot._replace(tag=_SECRET), depth)
        elif isinstance(value, Public):
            self._piece(holder, slot, value, spot._replace(tag=spot.tag or _PUBLIC))
        elif isinstance(value, str | datetime.date | PurePath | pydantic.AnyUrl | Exception):
            self._piece(holder, slot, str(value), spot)
        elif isinstance(value, bytes | bytearray | memoryview):
            self._bytes(holder, slot, bytes(value), spot)
        elif names := row_names(value):
            cells = [{name: cell} for name, cell in zip(names, value, strict=True)]
            return self._row(shape, names, cells, spot, depth)
        elif isinstance(value, list | tuple | set | frozenset | deque):
            items = self._items(value, spot, depth)
            base = next(b for b in (list, tuple, set, frozenset, deque) if isinstance(value, b))
            return lambda: base(items)
        elif dataclasses.is_dataclass(shape) or isinstance(
            value, pydantic.BaseModel | SimpleNamespace
        ):
            return self._object(value, spot, depth)
        elif shape.__module__.partition(".")[0] in ("pandas", "numpy"):
            return self._frame(value, spot, depth)
        elif isinstance(value, MappingView):
            holder[slot] = self._items(value, spot, depth)
        else:
            raise _unknown(value, spot)
        return None

    def _bytes(self, holder: Holder, slot: Any, data: bytes, spot: Spot) -> None:
        if spot.tag and spot.tag.kind:
            self._piece(holder, slot, data.decode(errors="surrogateescape"), spot)
        else:
            holder[slot] = rewrite_bytes(data, self._editor, "")

    def _row(
        self, shape: Any, names: list[str], cells: list[dict[str, Any]], spot: Spot, depth: int
    ) -> Callable[[], Any]:
        """Cell by cell, since a join can give two columns one name."""
        record = self._records
        for cell in cells:
            self._records = record
            self._fields(cell, spot, depth, of_record(shape, cell))
        make = getattr(shape, "_make", lambda values: Row(names, values))
        return lambda: make([value for cell in cells for value in cell.values()])

    def _object(self, value: Any, spot: Spot, depth: int) -> Callable[[], Any]:
        names = [field.name for field in getattr(value, "__dataclass_fields__", {}).values()]
        own = {name: getattr(value, name) for name in names if hasattr(type(value), "__slots__")}
        own |= getattr(value, "__dict__", {})
        fields = self._fields(own, spot, depth, of_record(value.__class__, own))
        hidden = {
            name: self._mapping(part, spot, depth)
            for name in ("__pydantic_extra__", "__pydantic_private__")
            if (part := getattr(value, name, None))
        }

        def build() -> Any:
            # Not through its constructor: a validator would reject a token for an address.
            new = copy.copy(value)
            for name, item in (fields | {name: part() for name, part in hidden.items()}).items():
                if getattr(new, name, _KEEP) is not item:
                    object.__setattr__(new, name, item)
            return new

        return build

    def _frame(self, value: Any, spot: Spot, depth: int) -> Callable[[], Any] | None:
        pandas = sys.modules.get("pandas")
        if pandas and isinstance(value, pandas.Series):
            return self._series(pandas, value, spot, depth)
        if pandas and isinstance(value, pandas.DataFrame):
            return self._table(pandas, value, spot, depth)
        if pandas and value is pandas.NA:
            return None
        if not hasattr(value, "tolist"):
            raise _unknown(value, spot)
        before, after = _listed(value), [_listed(value)]
        self.visit(after, 0, spot, depth + 1)
        return lambda: value if after[0] == before else after[0]

    def _series(self, pandas: Any, series: Any, spot: Spot, depth: int) -> Callable[[], Any]:
        """It is a column or a row, so both its name and its labels may name fields."""
        if isinstance(series.name, str):
            place, cue = self._enter(spot, series.name)
            spot = spot._replace(place=place, cue=cue)
        labels = self._items(series.index, Spot(spot.place, role="key"), depth + 1)
        cells = series.tolist()
        for index, label in enumerate(series.index):
            cell = spot
            if isinstance(label, str):
                place, cue = self._enter(spot, label)
                is_data = isinstance(series.name, str) and not label.isidentifier()
                cell = spot._replace(place=place, cue=spot.cue if is_data else cue)
            else:
                self._records += 1
                cell = spot._replace(record=self._records)
            self.visit(cells, index, cell, depth + 1)

        def build() -> Any:
            index = series.index if labels == list(series.index) else labels
            same = list(map(repr, cells)) == list(map(repr, series.tolist()))
            return pandas.Series(cells, index, series.dtype if same else object, series.name)

        return build

    def _table(self, pandas: Any, frame: Any, spot: Spot, depth: int) -> Callable[[], Any]:
        first, self._records = self._records, self._records + len(frame)
        levels = [frame.index.get_level_values(n) for n in range(frame.index.nlevels)]
        before = [*levels, *(column for _, column in frame.items())]
        headers = self._items(frame.columns, Spot(spot.place, role="key"), depth + 1)
        after = [column.tolist() for column in before]
        for column, cells in zip(before, after, strict=True):
            if isinstance(column, pandas.RangeIndex):
                continue
            levels_of_name = column.name if isinstance(column.name, tuple) else [column.name]
            place = ".".join([spot.place, *(str(name or "index") for name in levels_of_name)])
            cue = self._enter(spot, levels_of_name[0] or "index")[1]
            for index, empty in enumerate(column.isna().tolist()):
                if not empty:
                    cell = Spot(place, cue, "text", spot.tag, first + index + 1)
                    self.visit(cells, index, cell, depth + 1)

        def changed(n: int) -> bool:
            old = before[n].tolist()
            return any(
                a is not b and repr(a) != repr(b) for a, b in zip(after[n], old, strict=True)
            )

        def build() -> Any:
            new = frame.copy()
            for n in filter(changed, range(len(levels), len(before))):
                new.isetitem(n - len(levels), pandas.Series(after[n], dtype=object).to_numpy())
            if any(map(changed, range(len(levels)))):
                index = pandas.MultiIndex.from_arrays(after[: len(levels)], names=frame.index.names)
                new.index = index if len(levels) > 1 else index.get_level_values(0)
            if headers != list(frame.columns):
                new.columns = headers
            return new

        return build


def _listed(array: Any) -> Any:
    """A numpy value as Python's; a structured array's records keep their field names."""
    names, plain = getattr(getattr(array, "dtype", None), "names", None), array.tolist()
    if not names:
        return plain
    return [Row(names, row) for row in plain] if isinstance(plain, list) else Row(names, plain)


def _unknown(value: Any, spot: Spot) -> UnreadableContent:
    remedy = f"A {type(value).__name__} cannot be checked. Use a list, dict, dataclass or model."
    return UnreadableContent("unknown_type", remedy, place=spot.place.partition(".")[0])
