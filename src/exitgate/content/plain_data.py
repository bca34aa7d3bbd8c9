"""A checked Python value as JSON data, for a prompt, a preview, a digest or the store."""

import base64
import dataclasses
import datetime
import enum
from collections import deque
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import pydantic

from exitgate.content.rows import row_names

_BYTES = "$bytes"


def as_data(value: Any) -> Any:
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        return {str(as_data(key)): as_data(item) for key, item in value.items()}
    if isinstance(value, enum.Enum):
        return as_data(value.value)
    if names := row_names(value):
        return as_data(dict(zip(names, value, strict=True)))
    if isinstance(value, list | tuple | deque):
        return [as_data(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(as_data, value), key=repr)
    if isinstance(value, bytes | bytearray | memoryview):
        return {_BYTES: base64.b64encode(value).decode()}
    if isinstance(value, pydantic.BaseModel):
        return as_data(value.root if isinstance(value, pydantic.RootModel) else dict(value))
    if dataclasses.is_dataclass(value):
        return {f.name: as_data(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, SimpleNamespace):
        return as_data(vars(value))
    if hasattr(value, "to_dict") and hasattr(value, "columns"):
        return as_data(
            (value.reset_index() if any(value.index.names) else value).to_dict("records")
        )
    if hasattr(value, "to_dict") and type(value.index).__name__ != "RangeIndex":
        return [as_data([*pair]) for pair in value.items()]  # labels can repeat
    if hasattr(value, "tolist"):
        return as_data(value.tolist())
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def from_data(data: Any) -> Any:
    """Bytes come back as bytes; other types need the annotation that `as_data` did not have."""
    if isinstance(data, list):
        return [from_data(item) for item in data]
    if not isinstance(data, dict):
        return data
    if data.keys() == {_BYTES}:
        return base64.b64decode(data[_BYTES])
    return {key: from_data(item) for key, item in data.items()}
