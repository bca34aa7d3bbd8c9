"""What a class's schema says of its fields: dataclass metadata, `Annotated`, pydantic."""

from __future__ import annotations

import dataclasses
import sys
import typing
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from exitgate import tokens
from exitgate.errors import ConfigError
from exitgate.labels import Sensitivity, Tag, stricter
from exitgate.policy.model import parse_tag

_PERSONAL = tokens.KINDS - {tokens.LITERAL} | {"PII"}


@lru_cache(maxsize=1024)
def tags_of(shape: type) -> dict[str, Tag]:
    declared: list[tuple[str, Any]] = []
    if fields := getattr(shape, "model_fields", None):
        for name, info in fields.items():
            marks = [*info.metadata, info.json_schema_extra, *_marks(info.annotation)]
            declared += [(name, mark) for mark in marks]
    else:
        declared += [(name, mark) for name, hint in _hints(shape) for mark in _marks(hint)]
    if dataclasses.is_dataclass(shape):
        declared += [(field.name, field.metadata) for field in dataclasses.fields(shape)]
    tags: dict[str, Tag] = {}
    for name, mark in declared:
        try:
            if tag := _tag(mark):
                tags[name] = stricter(tag, tags.get(name))
        except ValueError as error:
            raise ConfigError(f"{shape.__name__}.{name}: {error}.") from None
    return tags


def _hints(shape: type) -> Iterator[tuple[str, Any]]:
    """Field by field, so that one name that cannot be resolved does not lose the other tags."""
    for base in reversed(shape.__mro__):
        module = vars(sys.modules.get(base.__module__, typing))
        for name, hint in getattr(base, "__annotations__", {}).items():
            holder = type("Holder", (), {"__annotations__": {name: hint}})
            try:
                yield from typing.get_type_hints(holder, module, module, True).items()
            except NameError as error:
                if "Annotated" in str(hint):
                    raise ConfigError(
                        f"Cannot read the tag of {shape.__name__}.{name}: {error}."
                    ) from None


def _marks(hint: Any) -> Iterator[Any]:
    """The `Annotated` marks of a type, also inside `list[...]` or `... | None`."""
    hint = getattr(hint, "__value__", hint)  # a `type` alias
    yield from getattr(hint, "__metadata__", ())
    for inner in typing.get_args(hint):
        if typing.get_origin(inner):
            yield from _marks(inner)


def _tag(mark: Any) -> Tag | None:
    if isinstance(mark, Tag):
        return parse_tag(*mark)
    if isinstance(mark, Mapping) and (mark.get("sens") or _is_kind(mark.get("kind"))):
        return parse_tag(mark.get("sens"), mark.get("kind"))
    # A bare word may be meant as a description, so in lower case it can only tighten.
    if isinstance(mark, str) and (mark in Sensitivity.__members__ or mark.upper() in _PERSONAL):
        return parse_tag(mark)
    return None


def _is_kind(kind: Any) -> bool:
    """Other libraries use the key `kind` too, with words of their own in lower case."""
    return isinstance(kind, str) and bool(
        tokens.KIND_NAME.fullmatch(kind) or kind.upper() in _PERSONAL
    )
