"""The MCP proxy: one server in front of the policy's connectors, over stdio or HTTP."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from exitgate.gate import Gate
    from exitgate.server.mcp.http import Endpoint


def app(gate: Gate) -> Endpoint:
    """The ASGI app behind `/mcp`. Imported here so that stdio needs no web stack."""
    from exitgate.server.mcp.http import Endpoint

    return Endpoint(gate)
