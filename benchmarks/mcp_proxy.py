"""The time that a proxy adds to one tool call: `exitgate mcp` beside FastMCP's plain proxy.

The official client calls one server over stdio, directly and through each proxy, in shuffled turns.
`find` is a read-only lookup whose result needs new tokens, `send` has a side effect and arguments
to restore, and `create` has both a side effect and new tokens. For each, exitgate checks, masks and
makes two durable commits; FastMCP checks nothing. Figures are medians. The store is in the
temporary folder (TMPDIR), and `disk_flush_ms` is the least that a commit can cost there.
"""

import asyncio
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

from mcp import Client, StdioServerParameters

from benchmarks.harness import peer_python, report

CALLS, WARM_UP = 250, 15

SERVER = """
from mcp.server import MCPServer

server = MCPServer("crm", log_level="ERROR")

@server.tool(annotations={"readOnlyHint": True})
async def find(number: int) -> dict[str, str]:
    return {"email": f"customer{number}@example.com", "plan": "gold", "note": "Asked for a refund."}

@server.tool()
async def send(to: str, body: str) -> dict[str, str]:
    return {"email": to, "status": "queued"}

@server.tool()
async def create(number: int) -> dict[str, str]:
    return {"email": f"new{number}@example.com", "plan": "trial", "note": "Signed up today."}

server.run()
"""

# As its docs write it, and with a client that stays connected. The faster of the two counts.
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
    found = {"direct": server, "exitgate": [*exitgate, "mcp", "--can", "view_originals"]}
    for name in ("fastmcp_default", "fastmcp_connected"):
        (folder / f"{name}.py").write_text(FASTMCP)
        found[name] = [str(peer_python("fastmcp")), str(folder / f"{name}.py"), *server]
    return found


async def medians(commands, mode, first):
    """In milliseconds, by tool and then by command."""
    times = {tool: {name: [] for name in commands} for tool in ("find", "send", "create")}
    order = random.Random(0)  # a call is slowed by the one before it
    async with AsyncExitStack() as stack:
        clients, emails = {}, {}
        for name, (program, *arguments) in commands.items():
            command = StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
            # Off for all, since exitgate offers no output schema to validate against.
            client = Client(command, mode=mode, validate_tool_results=False)
            clients[name] = await stack.enter_async_context(client)
        for number, tool in itertools.product(range(first, first + WARM_UP + CALLS), times):
            for name in order.sample(list(clients), len(clients)):
                mail = {"to": emails.get(name), "body": f"Refund {number} is on its way."}
                arguments = mail if tool == "send" else {"number": number}
                started = time.perf_counter()
                result = await clients[name].call_tool(tool, arguments)
                times[tool][name].append(1000 * (time.perf_counter() - started))
                emails[name] = result.structured_content["email"]
                assert emails[name].startswith("[EMAIL-") == (name == "exitgate")
    return {
        tool: {name: statistics.median(ms[WARM_UP:]) for name, ms in by_name.items()}
        for tool, by_name in times.items()
    }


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
        for revision, mode, first in (("handshake", "legacy", 0), ("stateless", "auto", 1000)):
            for tool, ms in asyncio.run(medians(found, mode, first)).items():
                ours = ms["exitgate"] - ms["direct"]
                theirs = min(ms["fastmcp_default"], ms["fastmcp_connected"]) - ms["direct"]
                figures[f"{revision}_{tool}_exitgate_added_ms"] = ours
                figures[f"{revision}_{tool}_fastmcp_added_ms"] = theirs
                figures[f"{revision}_{tool}_fastmcp_over_exitgate"] = theirs / ours
        figures["disk_flush_ms"] = disk_flush_ms(Path(folder))
    report(figures)


if __name__ == "__main__":
    main()
