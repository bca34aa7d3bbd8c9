"""An agent's tools and the gate's are the same set. A tool that skips the check raises no error."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from exitgate.gate import Gate

#: Where LangChain, Pydantic AI, the OpenAI Agents SDK and `partial` keep a tool's function.
_HOLDERS = ("func", "coroutine", "function", "__wrapped__")


def assert_tools_checked(gate: Gate, tools: Iterable[Any] | Mapping[str, Any]) -> None:
    """Fail unless each of these tools is one that the gate guards, and the gate has no other.

    A tool is a function, or a framework's object around one. A name is not enough.
    """
    __tracebackhide__ = True
    given = tools.items() if isinstance(tools, Mapping) else ((_name(t), t) for t in tools)
    unchecked: list[str] = []
    used: set[str] = set()
    for name, tool in given:
        guards = _guards(tool)
        if all(guard and gate.tools.get(guard.tool.name) is guard for guard in guards):
            used.update(guard.tool.name for guard in guards)
        else:
            unchecked.append(name)
    problems = [f"{name} does not pass the check: give it @gate.tool" for name in unchecked]
    missing = sorted(gate.tools.keys() - used - {*unchecked})
    problems += [f"{name} is guarded, but the agent does not have it" for name in missing]
    if not (problems or used):
        problems.append("there are no tools at all, so this shows nothing")
    if problems:
        raise AssertionError(
            "\n  ".join(["The agent's tools are not the checked tools:", *problems])
        )


def _guards(tool: Any) -> list[Any]:
    """One for each function that the tool can run; None where it is bare."""
    if guarded := getattr(tool, "guarded", None):
        return [guarded]
    inner = [found for name in _HOLDERS if callable(found := getattr(tool, name, None))]
    return [guard for function in inner for guard in _guards(function)] or [None]


def _name(tool: Any) -> str:
    return str(getattr(tool, "name", None) or getattr(tool, "__name__", tool))
