"""Connectors' resources and prompts. Both are sources, and asking for one is a send."""

from collections.abc import Iterator
from contextlib import suppress

from exitgate import tokens
from exitgate.check import intake
from exitgate.check.scope import Scope
from exitgate.errors import EgressPolicyError
from exitgate.exits.connector import names, pool
from exitgate.exits.connector.connection import Connection
from exitgate.exits.connector.protocol import Json
from exitgate.exits.connector.results import with_base64, with_files
from exitgate.exits.connector.tools import as_tool, reaching
from exitgate.exits.tool import ToolCall


def resources(scope: Scope, method: str) -> list[Json]:
    """What every connector that can be reached lists for `method`, masked."""
    return [
        item
        for connection in _offering(scope, "resources")
        for item in _masked(scope, connection, method, fresh=True).values()
    ]


def prompts(scope: Scope, *, fresh: bool) -> dict[str, tuple[Connection, str, Json]]:
    """By the name offered: its connection, its name there, and its masked description."""
    found = {
        connection.name: {
            masked["name"]: (connection, name, masked)
            for name, masked in _masked(scope, connection, "prompts/list", fresh=fresh).items()
        }
        for connection in _offering(scope, "prompts")
    }
    return {name: found[owner][own] for name, (owner, own) in names.distinct(found).items()}


def get_prompt(scope: Scope, name: str, arguments: Json) -> Json:
    if (found := prompts(scope, fresh=False).get(name)) is None:
        raise EgressPolicyError("not_found", "No connector has such a prompt.")
    connection, own, _ = found

    def send(final: Json) -> Json:
        result = connection.request("prompts/get", {"name": own, "arguments": final})
        return {key: result[key] for key in ("description", "messages") if key in result}

    tool = as_tool(scope, connection, "prompts/get")
    result: Json = with_base64(ToolCall(scope, tool, arguments).run(lambda f: with_files(send(f))))
    return result


def read_resource(scope: Scope, uri: str) -> Json:
    connection, listed_as = _owner(scope, uri)

    def send(final: Json) -> object:
        # A URI that the connector itself listed goes back as it came: that tells it nothing.
        result = connection.request("resources/read", {"uri": listed_as or final["uri"]})
        return with_files(result.get("contents") or [])

    tool = as_tool(scope, connection, "resources/read")
    return {"contents": with_base64(ToolCall(scope, tool, {"uri": uri}).run(send))}


def _owner(scope: Scope, uri: str) -> tuple[Connection, str]:
    """Found from their lists: trying each in turn would show the URI to all of them."""
    connections = list(_offering(scope, "resources"))
    for connection in connections:
        if tokens.may_hold_token(uri) or "%" in uri:
            for original, masked in _masked(scope, connection, "resources/list").items():
                if masked["uri"] == uri:
                    return connection, original
        elif uri in _listed(connection, "resources/list"):
            return connection, ""
    fitting = [
        connection
        for connection in connections
        for template in _listed(connection, "resources/templates/list")
        if (start := template.partition("{")[0]) and uri.startswith(start)
    ]
    if len(set(fitting or connections)) != 1:
        raise EgressPolicyError("not_found", "Exactly one connector must list such a resource.")
    return (fitting or connections)[0], ""


def _offering(scope: Scope, capability: str) -> Iterator[Connection]:
    for name in scope.services.policy_file.current().connectors:
        connection, offers = pool.connection(scope, name), False
        with suppress(EgressPolicyError), reaching(name):  # one that is down hides no other
            offers = connection.offers(capability)
        if offers:
            yield connection


def _listed(connection: Connection, method: str, fresh: bool = False) -> dict[str, Json]:
    with reaching(connection.name):
        return connection.listed(method, fresh=fresh)


def _masked(
    scope: Scope, connection: Connection, method: str, *, fresh: bool = False
) -> dict[str, Json]:
    if not (items := _listed(connection, method, fresh)):
        return {}
    source = as_tool(scope, connection, method).source
    masked = intake.read(scope, source, lambda reader: reader.value([*items.values()], "listed"))
    return dict(zip(items, masked, strict=True))
