"""The command line. A command's module loads only when it runs, so that each starts quickly."""

import gc
import io
import os
import sys
from importlib import import_module

from exitgate.errors import ExitgateError

#: By command: its module, which has a Typer `app`, and its line in the help.
COMMANDS = {
    "demo": ("demo", "Run a support agent through the gate, and show what each receiver got."),
    "init": ("policy", "Write a short, commented policy."),
    "policy": ("policy", "Check a policy, replay the ledger under it, or explain a decision."),
    "serve": ("serve", "Start the model gateway, the MCP proxy and the console."),
    "keys": ("keys", "Add, list or revoke the keys that callers of the server use."),
    "mcp": ("mcp", "Serve the policy's connectors to an MCP client over stdio."),
    "connectors": ("mcp", "Review new and changed connector tools."),
    "scan": ("scan", "Say which kinds of personal value are where in files."),
    "mask": ("files", "Write a copy of a file or folder with tokens for its personal values."),
    "restore": ("files", "Write a copy of a masked file or folder with the values back."),
    "approvals": ("approvals", "List, show, approve or reject the calls that wait for a person."),
    "operations": ("operations", "List and resolve sends whose outcome is unknown."),
    "ledger": ("ledger", "List, verify and search the record of decisions."),
    "report": ("report", "Write one HTML page for a security review."),
    "lint": ("lint", "Fail on a model vendor's SDK imported outside the allowed modules."),
    "forget": ("vault", "Destroy the originals of a run, of a value, or from before a date."),
    "key": ("vault", "Make or rotate the master key."),
}
_USAGE = "Usage: exitgate COMMAND [--help]\n\nOne check for every way data leaves an AI agent.\n"


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(50_000)  # a large file makes millions of objects, and almost no cycles
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if name == "--version":
        print(import_module("importlib.metadata").version("exitgate"))
    elif name in ("--help", "-h"):
        print(_help())
    elif name not in COMMANDS:
        print(f"exitgate: no such command.\n\n{_help()}", file=sys.stderr)
        sys.exit(2)
    else:
        _run(name)


def _run(name: str) -> None:
    try:
        gc.disable()  # imports make no garbage, and looking for some takes a tenth of their time
        commands = import_module(f"exitgate.cli.{COMMANDS[name][0]}")
        gc.freeze()
        gc.enable()
        commands.app(prog_name="exitgate")
    except ExitgateError as error:
        print(f"exitgate: {error}", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        gc.freeze()  # else Python spends a tenth of a short command on a last collection


def _help() -> str:
    lines = (f"  {name:<12}{summary}" for name, (_, summary) in COMMANDS.items())
    return "\n".join([_USAGE, *lines])
