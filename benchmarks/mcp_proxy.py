"""The time that a proxy adds to one tool call: `exitgate mcp` beside FastMCP's plain proxy.

The official client calls one server over stdio, directly and through each proxy, in turns. Each
call looks up a new customer, so exitgate checks the arguments, issues new tokens for the result
and makes two durable commits; FastMCP checks nothing. Figures are medians. The store is in the
temporary folder (TMPDIR), and `disk_flush_ms` is the least that a commit can cost there.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

from mcp import Client, StdioServerParameters

from benchmarks.harness import peer_python, report

CALLS, WARM_UP = 200, 20

SERVER = """
from mcp.server import MCPServer

server = MCPServer("crm", log_level="ERROR")

@server.tool()
async def find(number: int) -> dict[str, str]:
    return {"email": f"customer{number}@example.com", "plan": "gold", "note": "Asked for a refund."}

server.run()
"""

# With a client that stays connected: otherwise it opens a session for every call.
FASTMCP = """
import asyncio, logging, sys
from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy

async def main():
    logging.disable(logging.WARNING)
    transport = StdioTransport(sys.argv[1], sys.argv[2:])
    if sys.argv[0].endswith("default.py"):
        return await create_proxy(transport).run_async(show_banner=False, log_level="ERROR")
    async with Client(transport) as client:
        await create_proxy(client).run_async(show_banner=False, log_level="ERROR")

asyncio.run(main())
"""


def commands(folder):
    (folder / "server.py").write_text(SERVER)
    server = [sys.executable, str(folder / "server.py")]
    (folder / "exitgate.yaml").write_text(json.dumps({"connectors": {"crm": {"command": server}}}))
    os.environ["EXITGATE_HOME"] = str(folder)
    os.environ["EXITGATE_POLICY"] = str(folder / "exitgate.yaml")
    exitgate = [sys.executable, "-m", "exitgate"]
    subprocess.run([*exitgate, "connectors", "review", "--yes"], check=True, capture_output=True)
    found = {"direct": server, "exitgate": [*exitgate, "mcp"]}
    for name in ("fastmcp_default", "fastmcp_connected"):
        (folder / f"{name}.py").write_text(FASTMCP)
        found[name] = [str(peer_python("fastmcp")), str(folder / f"{name}.py"), *server]
    return found


async def medians(commands, mode, first):
    times = {name: [] for name in commands}
    async with AsyncExitStack() as stack:
        clients = {}
        for name, (program, *arguments) in commands.items():
            command = StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
            # Off for all, since exitgate offers no output schema to validate against.
            client = Client(command, mode=mode, validate_tool_results=False)
            clients[name] = await stack.enter_async_context(client)
        for number in range(first, first + WARM_UP + CALLS):
            for name, client in clients.items():
                started = time.perf_counter()
                result = await client.call_tool("find", {"number": number})
                times[name].append(time.perf_counter() - started)
                expected = "[EMAIL-" if name == "exitgate" else f"customer{number}@"
                assert result.structured_content["email"].startswith(expected)
    return {name: 1000 * statistics.median(all[WARM_UP:]) for name, all in times.items()}


def disk_flush_ms(folder):
    times = []
    with open(folder / "flushed", "wb", buffering=0) as file:
        for _ in range(50):
            started = time.perf_counter()
            os.pwrite(file.fileno(), bytes(4096), 0)
            os.fsync(file.fileno())
            times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def main():
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        found = commands(Path(folder))
        for index, (revision, mode) in enumerate(
            {"handshake": "legacy", "stateless": "auto"}.items()
        ):
            ms = asyncio.run(medians(found, mode, index * (WARM_UP + CALLS)))
            direct = figures[f"{revision}_direct_ms"] = ms.pop("direct")
            added = {name: value - direct for name, value in ms.items()}
            figures |= {f"{revision}_{name}_added_ms": value for name, value in added.items()}
            ours = added.pop("exitgate")
            figures[f"{revision}_best_fastmcp_over_exitgate"] = min(added.values()) / ours
        figures["disk_flush_ms"] = disk_flush_ms(Path(folder))
    report(figures)


if __name__ == "__main__":
    main()
