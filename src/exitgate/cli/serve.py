"""`exitgate serve`."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from exitgate.cli.common import PolicyOption, new_app, open_gate
from exitgate.cli.policy import init
from exitgate.errors import MissingExtra
from exitgate.policy.load import DEFAULT_NAME, find_policy

app = new_app()

_SHUTDOWN_SECONDS = 30


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8787,
    host: Annotated[str, typer.Option(help="Off loopback, put TLS in front.")] = "127.0.0.1",
    workers: Annotated[int, typer.Option(min=1, help="Processes.")] = 1,
    policy: PolicyOption = None,
) -> None:
    """Start the model gateway, the MCP proxy and the console."""
    if not (find_spec("uvicorn") and find_spec("aiohttp")):
        raise MissingExtra("server", "The server")
    import uvicorn

    if find_policy(policy) is None:
        init(Path(DEFAULT_NAME))
    os.environ["EXITGATE_POLICY"] = str(find_policy(policy))  # for the workers
    with open_gate(policy) as gate:
        gate.services.rules()  # a fault in the policy or the store is told once, here
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    print(f"Gateway: {address}/v1   Console: {address}/console", file=sys.stderr)
    uvicorn.run(
        "exitgate.server.app:worker",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        log_level="warning",
        access_log=False,  # a URL can hold a key
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
