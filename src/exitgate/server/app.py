"""The ASGI app: the model gateway, with the console and the MCP proxy loaded on first use."""

import asyncio
import gc
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

from exitgate.errors import ExitgateError
from exitgate.gate import Gate
from exitgate.server.gateway import Gateway
from exitgate.server.gateway.asgi import Receive, Scope, Send, respond

_PARTS = {"console": "console", "api": "console", "mcp": "mcp"}
_WARM_UP = "Please call Maria Keller on 202-555-0143."


class App:
    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self._gateway = Gateway(gate)
        self._parts: dict[str, Any] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
        elif scope["type"] != "http":
            await send({"type": "websocket.close"})  # its frames would pass no check
        elif part := _PARTS.get(scope["path"][1:].partition("/")[0]):
            if part not in self._parts:
                self._parts[part] = import_module(f"exitgate.server.{part}").app(self.gate)
            await self._parts[part](scope, receive, send)
        elif scope["path"] == "/healthz":
            status, text = await asyncio.to_thread(self._health)
            await respond(send, status, text.encode(), {"content-type": "text/plain"})
        elif scope["path"] == "/metrics":
            kind = {"content-type": "text/plain; version=0.0.4"}
            await respond(send, 200, self._gateway.metrics.text().encode(), kind)
        else:
            await self._gateway(scope, receive, send)

    def _health(self) -> tuple[int, str]:
        """Healthy means able to send: with no policy or no store, everything is refused."""
        try:
            self.gate.services.rules()
            self.gate.ledger.head()
        except ExitgateError as error:
            return 503, f"{getattr(error, 'reason', 'policy_broken')}\n"
        return 200, "ok\n"

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        self.gate.services.rules().detector.find(_WARM_UP)  # it loads its lists on first use
        alerts = asyncio.create_task(import_module("exitgate.server.alerts").watch(self.gate))
        await send({"type": "lifespan.startup.complete"})
        await receive()
        alerts.cancel()
        with suppress(asyncio.CancelledError):
            await alerts
        for part in (self._gateway, *self._parts.values()):
            if hasattr(part, "aclose"):
                await part.aclose()
        await send({"type": "lifespan.shutdown.complete"})


def create_app(gate: Gate) -> App:
    return App(gate)


def worker() -> App:
    """The app for a process that does nothing else, on the environment's policy and store."""
    sys.setswitchinterval(0.0005)  # else a large check keeps small ones waiting 5 ms at a time
    app = App(Gate())
    gc.freeze()  # so that a collection does not stop every request to visit the modules
    return app
