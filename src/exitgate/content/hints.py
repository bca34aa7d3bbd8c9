"""The marks in a field's type, wherever an alias, a union or a quoted name has put them."""

import builtins
import collections.abc
import re
import sys
import typing
from annotationlib import Format, ForwardRef, call_evaluate_function
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, NewType, TypeAliasType, TypeVar

from exitgate.content.checker_imports import loaded_names

_NAME = re.compile(r"\b[^\W\d]\w*(?:\.[^\W\d]\w*)*")
_LITERAL = re.compile(r"[\w.]*\bLiteral\[[^\]]*\]")
_OF_KEYS = "Required", "NotRequired", "ReadOnly"
#: Names that are often imported for type checkers alone.
_USUAL = {name: getattr(collections.abc, name) for name in collections.abc.__all__} | {
    name: getattr(typing, name)
    for name in ("Annotated", "Any", "Literal", "Optional", "Union", *_OF_KEYS)
}


class Unread(NamedTuple):
    """A part of a type that is not defined when the program runs, and so may hide a mark."""

    text: str
    doubtful: frozenset[str]  # the names in it that could be aliases


class Keyed(NamedTuple):
    """A `TypedDict`. Its values are plain dicts, so only a hint says that they have its tags."""

    shape: type


def marks(hint: Any, owner: Any, shape: type, seen: tuple[Any, ...] = ()) -> Iterator[Any]:
    """`owner` is what the hint is written in; `shape` is the record's class."""
    hint = ForwardRef(hint) if isinstance(hint, str) else hint
    origin = typing.get_origin(hint)
    if origin is Literal or hint in seen:  # an alias may name itself
        return
    inner: list[Any] = [origin, *typing.get_args(hint)] if origin else []
    if origin is Annotated:
        yield from hint.__metadata__
        inner = [hint.__origin__]
    elif isinstance(hint, ForwardRef):
        written_in = hint.__forward_module__ or getattr(owner, "__module__", "")
        module = sys.modules.get(written_in, typing)
        names = _USUAL | loaded_names(module) | vars(module)
        inner = [hint.evaluate(globals=names, owner=owner, format=Format.FORWARDREF)]
        if isinstance(inner[0], ForwardRef):
            yield _unread(hint, names)
            return
    elif _is_typed_dict(hint):
        yield Keyed(hint)
    elif isinstance(hint, TypeAliasType):
        inner, owner = [_evaluated(hint.evaluate_value, hint)], hint
    elif isinstance(hint, NewType):
        inner = [hint.__supertype__]
    elif isinstance(hint, TypeVar):
        inner = [_evaluated(hint.evaluate_bound, owner), *_given_for(hint, shape)]
    for part in inner:
        yield from marks(part, owner, shape, (*seen, hint))


def _is_typed_dict(hint: Any) -> bool:
    """`typing.is_typeddict` does not know those from `typing_extensions`."""
    return isinstance(hint, type) and issubclass(hint, dict) and hasattr(hint, "__required_keys__")


def _unread(hint: ForwardRef, names: dict[str, Any]) -> Unread:
    text = hint.evaluate(format=Format.STRING)
    names = names | (getattr(hint, "__extra_names__", None) or {})

    def is_plain(name: str) -> bool:
        first, *rest = name.split(".")
        found = names.get(first, getattr(builtins, first, hint))
        for part in rest:
            found = getattr(found, part, hint)
        usual = found is None or (name in _USUAL and found is not Annotated)
        return usual or (isinstance(found, type) and not _is_typed_dict(found))

    written = _NAME.findall(_LITERAL.sub("", text))
    return Unread(text, frozenset(n.rpartition(".")[2] for n in written if not is_plain(n)))


def _evaluated(lazy: Any, owner: Any) -> Any:
    return lazy and call_evaluate_function(lazy, Format.FORWARDREF, owner=owner)


def _given_for(variable: TypeVar, shape: type) -> Iterator[Any]:
    """As in `class Secrets(Box[Annotated[str, "SECRET"]])`."""
    for base in shape.__mro__:
        for generic in vars(base).get("__orig_bases__", ()):
            variables = getattr(typing.get_origin(generic), "__parameters__", ())
            pairs = zip(variables, typing.get_args(generic), strict=False)
            yield from (given for name, given in pairs if name is variable)
