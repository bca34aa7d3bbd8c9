"""A Python value as JSON that remembers its types, so that a held call resumes as it was made.

Objects are rebuilt without their constructors: a validator would reject a token for an address.
A class is only ever looked up among those that the process has loaded; nothing is imported.
"""

import base64
import dataclasses
import datetime
import enum
import sys
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import reduce
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import Any

import pydantic

from exitgate.content.plain_data import as_data
from exitgate.content.rows import Row, row_names
from exitgate.labels import Public

_FROM_TEXT: dict[type, Callable[[str], Any]] = {
    datetime.datetime: datetime.datetime.fromisoformat,
    datetime.date: datetime.date.fromisoformat,
    datetime.time: datetime.time.fromisoformat,
    Decimal: Decimal,
    float: float,  # JSON has no NaN
    uuid.UUID: uuid.UUID,
    PurePath: Path,
    pydantic.AnyUrl: pydantic.AnyUrl,
    Public: Public,
}
_FROM_ITEMS = (tuple, set, frozenset, deque)
_BY_NAME: dict[str, Callable[[Any], Any]] = {
    **{shape.__name__: parse for shape, parse in _FROM_TEXT.items()},
    **{shape.__name__: shape for shape in (*_FROM_ITEMS, dict)},
    "bytes": base64.b64decode,
    "timedelta": lambda parts: datetime.timedelta(*parts),
    "Row": lambda parts: Row(*parts),
    "DataFrame": lambda parts: sys.modules["pandas"].DataFrame.from_dict(parts, "tight"),
}
_SEEN: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()


def freeze(value: Any) -> Any:
    """Text, integers and lists stand for themselves; all else is `{"type": ..., "parts": ...}`."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, list):
        return list(map(freeze, value))
    name, parts = _taken_apart(value)
    return {"type": name, "parts": freeze(parts)}


def thaw(stored: Any, *, exact: bool) -> Any:
    """Where a type is not at hand, give its parts, or with `exact` raise `LookupError`."""
    if isinstance(stored, list):
        return [thaw(item, exact=exact) for item in stored]
    if not isinstance(stored, dict):
        return stored
    name, parts = stored["type"], thaw(stored["parts"], exact=exact)
    with suppress(LookupError, AttributeError, TypeError, ValueError):
        return _BY_NAME[name](parts) if name in _BY_NAME else _rebuilt(_class(name), parts)
    if exact:
        raise LookupError(name.partition(":")[2] or name)
    return parts


def _taken_apart(value: Any) -> tuple[str, Any]:
    shape = type(value)
    if isinstance(value, Mapping):
        return "dict", [list(pair) for pair in value.items()]
    if isinstance(value, enum.Enum):
        return _name(shape), value.value
    if names := row_names(value):
        named = hasattr(shape, "_make")
        return (_name(shape), list(value)) if named else ("Row", [names, list(value)])
    if base := next((b for b in (*_FROM_TEXT, *_FROM_ITEMS) if isinstance(value, b)), None):
        return base.__name__, str(value) if base in _FROM_TEXT else list(value)
    if isinstance(value, bytes | bytearray):
        return "bytes", base64.b64encode(value).decode()
    if isinstance(value, datetime.timedelta):
        return "timedelta", [value.days, value.seconds, value.microseconds]
    if dataclasses.is_dataclass(shape):
        return _name(shape), {f.name: getattr(value, f.name) for f in dataclasses.fields(shape)}
    if isinstance(value, pydantic.BaseModel):
        return _name(shape), [dict(value), value.model_fields_set]
    if isinstance(value, SimpleNamespace):
        return _name(shape), vars(value)
    if shape.__name__ == "DataFrame":
        return "DataFrame", value.to_dict("tight")
    return f"?:{shape.__name__}", as_data(value)


def _rebuilt(shape: Any, parts: Any) -> Any:
    if issubclass(shape, enum.Enum):
        return shape(parts)
    if issubclass(shape, tuple):
        return shape._make(parts)
    if issubclass(shape, pydantic.BaseModel):
        return shape.model_construct(_fields_set=parts[1], **parts[0])
    value = shape.__new__(shape)
    for name, item in parts.items():
        object.__setattr__(value, name, item)
    return value


def _name(shape: type) -> str:
    name = f"{shape.__module__}:{shape.__qualname__}"
    _SEEN[name] = shape  # one defined inside a function cannot be found by its name
    return name


def _class(name: str) -> Any:
    module, _, path = name.partition(":")
    return _SEEN.get(name) or reduce(getattr, path.split("."), sys.modules[module])
