"""An agent's tools and the gate's are the same set. A tool that skips the check raises no error."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from exitgate.gate import Gate

#: Where LangChain, Pydantic AI, the OpenAI Agents SDK and `partial` keep a tool's function.
_HOLDERS = ("func", "coroutine", "function", "__wrapped__")
_ADAPTERS = {"langgraph": "langchain", "agents": "openai_agents", "pydantic_ai": "pydantic_ai"}


def assert_tools_checked(gate: Gate, tools: Any) -> None:
    """Fail unless each of these tools is one that the gate guards, and the gate has no other.

    A tool is a function, or a framework's object around one. A name is not enough. In
    place of the tools, pass the agent of a framework that has an adapter.
    """
    __tracebackhide__ = True
    checked = _of_agent(tools) if _adapter(tools) else _of_list(gate, tools)
    problems = [f"{name} does not pass the check" for name, passes in checked if not passes]
    missing = sorted(gate.tools.keys() - {name for name, _ in checked})
    problems += [f"{name} is guarded, but the agent does not have it" for name in missing]
    if not (problems or checked):
        problems.append("there are no tools at all, so this shows nothing")
    if problems:
        raise AssertionError(
            "\n  ".join(["The agent's tools are not the checked tools:", *problems])
        )


def _adapter(agent: Any) -> str | None:
    packages = (shape.__module__.partition(".")[0] for shape in type(agent).__mro__)
    return next(filter(None, map(_ADAPTERS.get, packages)), None)


def _of_agent(agent: Any) -> list[tuple[str, bool]]:
    return list(import_module(f"exitgate.integrations.{_adapter(agent)}").tools_of(agent).items())


def _of_list(gate: Gate, tools: Any) -> list[tuple[str, bool]]:
    """Each tool's name, and whether it is the very one that this gate guards."""
    given = tools.items() if isinstance(tools, Mapping) else ((_name(t), t) for t in tools)
    return [
        (guard.tool.name, gate.tools.get(guard.tool.name) is guard) if guard else (name, False)
        for name, tool in given
        for guard in _guards(tool)
    ]


def _guards(tool: Any) -> list[Any]:
    """One for each function that the tool can run; None where it is bare."""
    if guarded := getattr(tool, "guarded", None):
        return [guarded]
    inner = [found for name in _HOLDERS if callable(found := getattr(tool, name, None))]
    return [guard for function in inner for guard in _guards(function)] or [None]


def _name(tool: Any) -> str:
    return str(getattr(tool, "name", None) or getattr(tool, "__name__", tool))
