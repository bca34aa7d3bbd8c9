"""What a class's schema says of its fields: dataclass metadata, `Annotated`, pydantic."""

import dataclasses
import re
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from pydantic.fields import FieldInfo

from exitgate import tokens
from exitgate.content.hints import Unread, marks
from exitgate.errors import ConfigError
from exitgate.labels import Sensitivity, Tag, stricter
from exitgate.policy.model import parse_tag

_PERSONAL = tokens.KINDS - {tokens.LITERAL} | {"PII"}


def tags_of(shape: type, fields: Mapping[str, Any]) -> dict[str, Tag]:
    tags, unread = _declared(shape)
    for name, hint in unread:
        if not _is_its_class(hint, fields.get(name)):
            raise ConfigError(
                f"{shape.__name__}.{name}: its type `{hint}` may hold a tag, but cannot be read "
                "when the program runs. Define or import it in the module, outside TYPE_CHECKING."
            )
    return tags


def _is_its_class(hint: str, value: Any, depth: int = 0) -> bool:
    """Whether a type that cannot be read names the value's class, and so is no alias with a tag."""
    if type(value) in (list, tuple, set, frozenset):
        return depth <= 8 and all(_is_its_class(hint, item, depth + 1) for item in value)
    names = re.findall(r"\w+", hint)
    classes = (cls.__name__ for cls in type(value).__mro__ if cls.__module__ != "builtins")
    return value is None or ("Annotated" not in names and any(name in names for name in classes))


@lru_cache(maxsize=1024)
def _declared(shape: type) -> tuple[dict[str, Tag], list[tuple[str, str]]]:
    """The tags, and the types that could not be read of the fields that have none."""
    tags: dict[str, Tag] = {}
    unread: list[tuple[str, str]] = []
    for name, mark in _field_marks(shape):
        parts = [*mark.metadata, mark.json_schema_extra] if isinstance(mark, FieldInfo) else [mark]
        if isinstance(mark, Unread):
            unread.append((name, mark.name))
        try:
            for tag in filter(None, map(_tag, parts)):
                tags[name] = stricter(tag, tags.get(name))
        except ValueError as error:
            raise ConfigError(f"{shape.__name__}.{name}: {error}.") from None
    return tags, [(name, hint) for name, hint in unread if name not in tags]


def _field_marks(shape: type) -> Iterator[tuple[str, Any]]:
    if fields := getattr(shape, "__pydantic_fields__", None):
        yield from fields.items()
        hints = [(name, info.annotation, shape) for name, info in fields.items()]
    else:
        hints = [
            (name, hint, base)
            for base in reversed(shape.__mro__)
            for name, hint in get_annotations(base, format=Format.FORWARDREF).items()
        ]
    for name, hint, owner in hints:
        yield from ((name, mark) for mark in marks(hint, owner, shape))
    if dataclasses.is_dataclass(shape):
        yield from ((field.name, field.metadata) for field in dataclasses.fields(shape))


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
