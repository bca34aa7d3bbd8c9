"""`exitgate mcp` and `exitgate connectors`."""

from __future__ import annotations

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from exitgate.cli.common import ByOption, PolicyOption, group, login, new_app, open_gate, visible
from exitgate.errors import ConfigError, NotSent
from exitgate.users import User

if TYPE_CHECKING:
    from exitgate.exits.connector.review import Withheld
    from exitgate.gate import Gate

app = new_app()
connectors = group(app, "connectors", "The MCP servers behind the proxy.")


@app.command()
def mcp(
    user: Annotated[str | None, typer.Option(help="Who is calling. Default: your login.")] = None,
    tenant: Annotated[str, typer.Option(help="Their tenant.")] = "default",
    can: Annotated[
        list[str] | None, typer.Option(help="Their permissions: view_originals, approve.")
    ] = None,
    run: Annotated[str, typer.Option(help="The run that holds the tokens and budget.")] = "mcp",
    policy: PolicyOption = None,
) -> None:
    """Serve the policy's connectors to an MCP client over stdio."""
    from exitgate.server.mcp.stdio import serve

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a thread that reads stdin cannot be stopped
    permissions = " ".join(can or ()).replace(",", " ").split()
    with open_gate(policy) as gate:
        _require_connectors(gate)
        caller = User(login(user), tenant, permissions)
        serve(gate.run(caller, run), sys.stdin.buffer, sys.stdout.buffer)


@connectors.command()
def review(
    names: Annotated[list[str] | None, typer.Argument(help="Default: every connector.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Accept them all without asking.")] = False,
    by: ByOption = None,
    policy: PolicyOption = None,
) -> None:
    """Show new and changed tools, and accept each with an entry in the policy.

    Exits with 1 if a connector could not be reached or a tool is still withheld.
    """
    with open_gate(policy) as gate:
        _require_connectors(gate)
        if not gate.policy.connectors.keys() >= set(names or ()):
            raise ConfigError(f"The policy's connectors are: {', '.join(gate.policy.connectors)}.")
        done = [_review(gate, name, yes, login(by)) for name in names or gate.policy.connectors]
    raise typer.Exit(0 if all(done) else 1)


def _review(gate: Gate, name: str, yes: bool, by: str) -> bool:
    from exitgate.exits.connector import review
    from exitgate.exits.connector.connection import Connection
    from exitgate.exits.connector.protocol import ConnectorFailed
    from exitgate.policy.entries import add_connector_tools, written

    entry, path = gate.policy.connectors[name], gate.services.policy_file.path
    try:
        with closing(Connection(name, entry, gate.policy.path("."), loud=True)) as connection:
            tools = connection.listed("tools/list")
    except (NotSent, ConnectorFailed) as error:
        hint = " It gets only the variables in its `env`; many need PATH and HOME."
        print(f"{name}: {error}.{hint if entry.command else ''}", file=sys.stderr)
        return False
    withheld = review.withheld(gate.services, name, tools)
    chosen = dict(_chosen(list(withheld.values()), set(entry.tools), yes))
    if entries := {tool: rule for tool, rule in chosen.items() if tool not in entry.tools}:
        assert path
        add_connector_tools(path, name, entries)
        print(f"Added to {path.name}, under connectors.{name}.tools:")
        print("\n".join(f"  {visible(line)}" for line in written(entries)))
    for tool in chosen:
        review.accept(gate.services, withheld[tool], by)
    left = len(withheld) - len(chosen)
    print(f"{name}: {len(tools) - left} in use ({len(chosen)} accepted now), {left} withheld.")
    return not left


def _chosen(
    tools: list[Withheld], listed: set[str], yes: bool
) -> Iterator[tuple[str, dict[str, str]]]:
    """The tools to accept, each with the entry that it gets if it has none."""
    for tool in tools:
        hints = tool.definition.get("annotations")
        hints = hints if isinstance(hints, dict) else {}
        rule = {"read_only": "true"} if hints.get("readOnlyHint") is True else {}
        if not yes:
            change = f"changed ({', '.join(tool.changed)})" if tool.changed else "new"
            print(visible(f"\n{tool.connector}.{tool.name} is {change}:"))
            print(visible(json.dumps(tool.definition, indent=2, ensure_ascii=False)))
            if not typer.confirm("Accept it?"):
                continue
            question = "Must a person approve each call?"
            if tool.name not in listed and typer.confirm(question, default=not rule):
                rule["approval"] = "always"
        yield tool.name, rule


def _require_connectors(gate: Gate) -> None:
    if not gate.policy.connectors:
        raise ConfigError(
            "The policy has no `connectors`. Add one, or name a policy with --policy."
        )
