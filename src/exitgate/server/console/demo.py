"""`exitgate demo --console`: the real server, on the demo's data."""

from __future__ import annotations

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import uvicorn

from exitgate.errors import ConfigError, ExitgateError
from exitgate.server import keys
from exitgate.server.app import create_app
from exitgate.users import User

if TYPE_CHECKING:
    from exitgate.gate import Gate


def serve(gate: Gate, users: list[User], port: int, on_tick: Callable[[], None]) -> None:
    """Serve until Ctrl-C, calling `on_tick` about once a second."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError, OverflowError:
        raise ConfigError(f"Cannot listen on port {port}. Choose another with --port.") from None
    print(f"\nThe console is at http://127.0.0.1:{listener.getsockname()[1]}/console")
    print("A mail is waiting for approval. Sign in with one of these keys:\n")
    for user in users:
        can = ", ".join(sorted(user.can)) or "no permissions: sees tokens only"
        print(f"  {user.name} ({can})\n    {keys.add(gate, user)}")
    print("\nPress Ctrl-C to stop.", flush=True)
    stopped = threading.Event()
    ticker = threading.Thread(target=_tick, args=(on_tick, stopped))
    ticker.start()
    try:
        with listener, suppress(KeyboardInterrupt):
            uvicorn.Server(uvicorn.Config(create_app(gate), log_level="warning")).run([listener])
    finally:
        stopped.set()
        ticker.join()


def _tick(on_tick: Callable[[], None], stopped: threading.Event) -> None:
    while not stopped.wait(1):
        try:
            on_tick()
        except ExitgateError as error:
            print(f"exitgate: {error}", flush=True)
