"""What a class's schema says of its fields: dataclass metadata, `Annotated`, pydantic."""

import dataclasses
import sys
import typing
from annotationlib import Format, ForwardRef, call_evaluate_function, get_annotations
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
        for name, hint in get_annotations(base, format=Format.FORWARDREF).items():
            holder = type("Holder", (), {"__annotations__": {name: hint}})
            hints = typing.get_type_hints(holder, module, module, True, format=Format.FORWARDREF)
            yield from hints.items()


def _marks(hint: Any, aliases: tuple[Any, ...] = ()) -> Iterator[Any]:
    """The `Annotated` marks of a type, also inside `list[...]`, `... | None` or a `type` alias."""
    if isinstance(hint, ForwardRef) and "Annotated" in hint.__forward_arg__:
        yield hint
    if hasattr(hint, "evaluate_value") and hint not in aliases:  # an alias may name itself
        value = call_evaluate_function(hint.evaluate_value, Format.FORWARDREF, owner=hint)
        yield from _marks(value, (*aliases, hint))
    yield from getattr(hint, "__metadata__", ())
    for inner in typing.get_args(hint):
        yield from _marks(inner, aliases)


def _tag(mark: Any) -> Tag | None:
    parts = mark.values() if isinstance(mark, Mapping) else mark if isinstance(mark, Tag) else ()
    if any(isinstance(part, ForwardRef) for part in (mark, *parts)):
        raise ValueError("its tag uses a name that is not defined when the program runs")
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
