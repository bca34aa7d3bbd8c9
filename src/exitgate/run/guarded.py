"""A Python function as a tool: the same signature outside, the check in between."""

import inspect
from annotationlib import Format
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

from exitgate.content.stored_values import thaw
from exitgate.content.tags import Returns, of_result
from exitgate.dispatch.recovery import Operation
from exitgate.errors import ConfigError
from exitgate.policy.tools import Tool

#: Says whether an unknown operation was sent; None if it cannot tell.
Reconcile = Callable[[Operation], Awaitable[bool | None] | bool | None]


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
        self.signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        parameters = self.signature.parameters
        self._passed = {*passed, *({"self", "cls"} & set(list(parameters)[:1]))}
        self._extra = next((n for n, p in parameters.items() if p.kind is p.VAR_KEYWORD), None)
        for name in (*tool.destination, *tool.files, *tool.restore, *passed):
            if name not in parameters and name != "*" and not self._extra:
                hint = " For a fixed destination, use `host=`." * (name in tool.destination)
                raise ConfigError(f"Tool {tool.name} has no argument `{name}`.{hint}")

    @cached_property
    def returns(self) -> Returns:
        """Read at the first call, by when the names in its annotation are defined."""
        return of_result(self.function)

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

    def stored_arguments(self, stored: Any) -> dict[str, Any]:
        try:
            if self._passed:
                raise LookupError(min(self._passed))
            arguments: dict[str, Any] = thaw(stored, exact=True)
        except LookupError as missing:
            problem = f"Tool {self.tool.name} needs `{missing}`, which cannot be rebuilt here"
            raise ConfigError(f"{problem}. Make the same call again.") from None
        return arguments


class Tools(dict[str, Guarded]):
    """The newest tool under each name. An approval resumes the very function that was held."""

    def __init__(self) -> None:
        self._alive: WeakValueDictionary[str, Guarded] = WeakValueDictionary()
        self._repeated: set[str] = set()

    def add(self, guarded: Guarded) -> None:
        if guarded.tool.name in self:
            self._repeated.add(guarded.tool.name)
        self[guarded.tool.name] = self._alive[guarded.tool.instance] = guarded

    def held(self, name: str, instance: str) -> Guarded | None:
        guarded = self._alive.get(instance)
        if guarded is None and name in self._repeated:
            raise ConfigError(f"Several tools are named {name}. Make the same call again.")
        return guarded
