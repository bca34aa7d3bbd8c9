"""A Python function as a tool: the same signature outside, the check in between."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import pydantic

from exitgate.dispatch.recovery import Operation
from exitgate.errors import ConfigError
from exitgate.policy.tools import Tool

#: Says whether an unknown operation was sent; None if it cannot tell.
Reconcile = Callable[[Operation], bool | None]


class Guarded:
    """`passed` names parameters that are not content, such as `self` or a framework's context."""

    def __init__(
        self,
        function: Callable[..., Any],
        tool: Tool,
        reconcile: Reconcile | None = None,
        passed: tuple[str, ...] = (),
    ) -> None:
        self.function, self.tool, self.reconcile = function, tool, reconcile
        self.is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(
            function
        )
        self.signature = inspect.signature(function)
        parameters = self.signature.parameters
        self._passed = {*passed, *({"self", "cls"} & set(list(parameters)[:1]))}
        self._extra = next((n for n, p in parameters.items() if p.kind is p.VAR_KEYWORD), None)
        for name in (*tool.destination, *tool.files, *tool.restore, *passed):
            if name not in parameters and name != "*" and not self._extra:
                raise ConfigError(f"Tool {tool.name} has no argument `{name}`.")

    def split(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments to check, by name and with their defaults, and those to pass through."""
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        arguments = dict(bound.arguments)
        passed = {name: arguments.pop(name) for name in self._passed if name in arguments}
        extra = arguments.pop(self._extra) if self._extra else {}
        return arguments | extra, passed

    def invoke(self, passed: Mapping[str, Any], arguments: dict[str, Any]) -> Any:
        arguments = {**arguments, **passed}
        if self._extra:
            named = self.signature.parameters.keys() - {self._extra}
            extra = {name: arguments.pop(name) for name in list(arguments) if name not in named}
            arguments[self._extra] = extra
        bound = inspect.BoundArguments(self.signature, arguments)
        return self.function(*bound.args, **bound.kwargs)

    def typed(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Stored JSON arguments, as the types that the function declares."""
        if self._passed:
            raise ConfigError(f"Tool {self.tool.name} needs its caller: make the same call again.")
        arguments = dict(stored)
        for name in arguments.keys() & self._hints.keys():
            if type(arguments[name]) is not self._hints[name]:
                with suppress(pydantic.ValidationError, pydantic.PydanticUserError):
                    adapter = pydantic.TypeAdapter(self._hints[name])
                    arguments[name] = adapter.validate_python(arguments[name], by_name=True)
        return arguments

    @functools.cached_property
    def _hints(self) -> dict[str, Any]:
        try:
            return typing.get_type_hints(self.function)
        except NameError:  # a type that is local to a function, named in a string
            return {}
