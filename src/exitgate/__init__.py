"""One check for every way data leaves an AI agent."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from exitgate.errors import (
    ApprovalRequired,
    ConfigError,
    EgressPolicyError,
    ExitgateError,
    NotSent,
    OutcomeUnknown,
    ProviderError,
    ToolError,
)

if TYPE_CHECKING:
    from exitgate.detection import Span, detect
    from exitgate.exits.tool import current_operation
    from exitgate.gate import Gate
    from exitgate.labels import Public, Tag
    from exitgate.run import Run, current_run
    from exitgate.users import User

__all__ = [
    "ApprovalRequired",
    "ConfigError",
    "EgressPolicyError",
    "ExitgateError",
    "Gate",
    "NotSent",
    "OutcomeUnknown",
    "ProviderError",
    "Public",
    "Run",
    "Span",
    "Tag",
    "ToolError",
    "User",
    "current_operation",
    "current_run",
    "detect",
]

# Loaded on first use, so that `detect` and the command line do not pay for the store.
_HOMES = {
    "Span": "detection",
    "detect": "detection",
    "current_operation": "exits.tool",
    "Gate": "gate",
    "Public": "labels",
    "Tag": "labels",
    "Run": "run",
    "current_run": "run",
    "User": "users",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'exitgate' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"exitgate.{_HOMES[name]}"), name)
        return globals()[name]
