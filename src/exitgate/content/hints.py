"""The marks in a field's type, wherever an alias, a union or a quoted name has put them."""

import collections.abc
import sys
import typing
from annotationlib import Format, ForwardRef, call_evaluate_function
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, NewType, TypeAliasType, TypeVar

#: Names that are often imported for type checkers alone.
_USUAL = {name: getattr(collections.abc, name) for name in collections.abc.__all__} | {
    name: getattr(typing, name) for name in ("Annotated", "Any", "Literal", "Optional")
}


class Unread(NamedTuple):
    """A part of a type that is not defined when the program runs, and so may hide a mark."""

    name: str


def marks(hint: Any, owner: Any, shape: type, seen: tuple[Any, ...] = ()) -> Iterator[Any]:
    """`owner` is the class or alias in which the hint is written; `shape` is the record's class."""
    hint = ForwardRef(hint) if isinstance(hint, str) else hint
    origin = typing.get_origin(hint)
    if origin is Literal or hint in seen:  # an alias may name itself
        return
    inner: list[Any] = [origin, *typing.get_args(hint)] if origin else []
    if origin is Annotated:
        yield from hint.__metadata__
        inner = [hint.__origin__]
    elif isinstance(hint, ForwardRef):
        names = _USUAL | vars(sys.modules.get(owner.__module__, typing))
        inner = [hint.evaluate(globals=names, owner=owner, format=Format.FORWARDREF)]
        if isinstance(inner[0], ForwardRef):
            yield Unread(hint.evaluate(format=Format.STRING))
            return
    elif isinstance(hint, TypeAliasType):
        inner, owner = [_evaluated(hint.evaluate_value, hint)], hint
    elif isinstance(hint, NewType):
        inner = [hint.__supertype__]
    elif isinstance(hint, TypeVar):
        inner = [_evaluated(hint.evaluate_bound, owner), *_given_for(hint, shape)]
    for part in inner:
        yield from marks(part, owner, shape, (*seen, hint))


def _evaluated(lazy: Any, owner: Any) -> Any:
    return lazy and call_evaluate_function(lazy, Format.FORWARDREF, owner=owner)


def _given_for(variable: TypeVar, shape: type) -> Iterator[Any]:
    """As in `class Secrets(Box[Annotated[str, "SECRET"]])`."""
    for base in shape.__mro__:
        for generic in vars(base).get("__orig_bases__", ()):
            variables = getattr(typing.get_origin(generic), "__parameters__", ())
            pairs = zip(variables, typing.get_args(generic), strict=False)
            yield from (given for name, given in pairs if name is variable)
