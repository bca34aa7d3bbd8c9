"""Database rows. A driver's own row type cannot be built with new values, so `Row` stands in."""

from collections.abc import Iterable, Sequence
from typing import Any, Self


class Row(tuple[Any, ...]):
    """Read it by position, by name or by attribute, as you would the driver's."""

    _fields: Sequence[str]

    def __new__(cls, names: Sequence[str], values: Iterable[Any]) -> Self:
        row = super().__new__(cls, values)
        row._fields = names
        return row

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self._fields, tuple(self)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and key not in self._fields:
            raise KeyError(key)
        return super().__getitem__(self._fields.index(key) if isinstance(key, str) else key)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_fields", ()):
            raise AttributeError(name)
        return self[name]

    def keys(self) -> list[str]:
        return list(self._fields)

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    _mapping = property(_asdict)


def row_names(value: Any) -> list[str]:
    """The column names of a named tuple or a driver's row; empty for anything else."""
    if isinstance(value, tuple) or type(value).__name__ in ("Row", "Record"):
        return list(getattr(value, "_fields", None) or getattr(value, "keys", list)())
    return []
