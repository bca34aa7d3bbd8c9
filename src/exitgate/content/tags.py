"""What a schema says of its fields: dataclass metadata, `Annotated`, pydantic, TypedDict."""

import dataclasses
import inspect
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import suppress
from functools import lru_cache
from types import NoneType
from typing import Any, NamedTuple

from pydantic.fields import FieldInfo

from exitgate import tokens
from exitgate.content.hints import Keyed, Unread, marks
from exitgate.errors import ConfigError
from exitgate.labels import Sensitivity, Tag, stricter
from exitgate.policy.model import parse_tag

_PERSONAL = tokens.KINDS - {tokens.LITERAL} | {"PII"}


#: The `TypedDict`s that a type names. A dict anywhere in its value may be one of them.
type Shapes = tuple[type, ...]


class Declared(NamedTuple):
    """What a schema says of a record's fields."""

    tags: Mapping[str, Tag]
    shapes: Mapping[str, Shapes]


class Returns(NamedTuple):
    """What a function's annotation says of its result."""

    shapes: Shapes = ()
    tag: Tag | None = None


def of_record(shape: type, fields: Mapping[str, Any]) -> Declared:
    declared, unread = _declared(shape)
    for name, hint in unread:
        if not _is_its_class(hint, fields.get(name)):
            raise ConfigError(
                f"{shape.__name__}.{name}: its type `{hint.text}` may hold a tag, but cannot be "
                "read when the program runs. Define or import it in the module, outside "
                "TYPE_CHECKING."
            )
    return declared


def of_dict(shapes: Shapes, fields: Mapping[Any, Any]) -> Declared:
    """If its keys do not say which of the shapes it is, it gets each one's tags that tighten."""
    fitting = [shape for shape in shapes if _fits(shape, fields.keys())]
    tags: dict[str, Tag] = {}
    inner: dict[str, Shapes] = {}
    for shape in fitting or shapes:
        declared = of_record(shape, fields)
        for name, tag in declared.tags.items():
            if tag.kind or tag.sens.rank > Sensitivity.INTERNAL.rank or len(fitting) == 1:
                tags[name] = stricter(tag, tags.get(name))
        # As in `Page[Customer]`, or in `dict[str, Customer]` with a key that a customer has too.
        given = shapes if getattr(shape, "__parameters__", ()) or not fitting else ()
        for name in _keys(shape) & fields.keys():
            found = *inner.get(name, ()), *declared.shapes.get(name, ()), *given
            inner[name] = tuple(dict.fromkeys(found))
    return Declared(tags, inner)


def of_result(function: Callable[..., Any]) -> Returns:
    """A part of its annotation that cannot be read says nothing: it may be prose."""
    hint = inspect.signature(function, annotation_format=Format.FORWARDREF).return_annotation
    shapes: dict[type, None] = {}
    strictest = None
    with suppress(SyntaxError):
        for mark in marks(hint, inspect.unwrap(function), object):
            with suppress(ValueError):
                if isinstance(mark, Keyed):
                    shapes[mark.shape] = None
                elif (tag := _tag(mark)) and tag.kind:
                    strictest = stricter(tag, strictest)
    return Returns(tuple(shapes), strictest)


def _keys(shape: Any) -> frozenset[str]:
    return frozenset(shape.__required_keys__ | shape.__optional_keys__)


def _fits(shape: Any, keys: Set[Any]) -> bool:
    return bool(shape.__required_keys__ <= keys <= _keys(shape))


def _is_its_class(hint: Unread, value: Any) -> bool:
    """Whether all that cannot be read of a type are the value's classes, and so no tagged alias."""
    shapes = set(_classes(value)) - {NoneType}
    own = {cls.__name__ for shape in shapes for cls in shape.__mro__}
    return not shapes or hint.doubtful <= own


def _classes(value: Any, depth: int = 0) -> Iterator[type]:
    if type(value) in (list, tuple, set, frozenset) and depth <= 8:
        for item in value:
            yield from _classes(item, depth + 1)
    else:
        yield type(value)


@lru_cache(maxsize=1024)
def _declared(shape: type) -> tuple[Declared, list[tuple[str, Unread]]]:
    """With the types that could not be read of the fields that have no tag."""
    tags: dict[str, Tag] = {}
    shapes: dict[str, Shapes] = {}
    unread: list[tuple[str, Unread]] = []
    for name, mark in _field_marks(shape):
        parts = [*mark.metadata, mark.json_schema_extra] if isinstance(mark, FieldInfo) else [mark]
        if isinstance(mark, Unread):
            unread.append((name, mark))
        elif isinstance(mark, Keyed):
            shapes[name] = tuple(dict.fromkeys((*shapes.get(name, ()), mark.shape)))
        try:
            for tag in filter(None, map(_tag, parts)):
                tags[name] = stricter(tag, tags.get(name))
        except ValueError as error:
            raise ConfigError(f"{shape.__name__}.{name}: {error}.") from None
    return Declared(tags, shapes), [(name, hint) for name, hint in unread if name not in tags]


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
