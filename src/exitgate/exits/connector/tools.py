"""The connector exit: an MCP server's tool, as a tool like any other."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from exitgate.check.scope import Scope
from exitgate.content.plain_data import as_data
from exitgate.errors import EgressPolicyError, NotSent
from exitgate.exits.connector import pool, protocol, review
from exitgate.exits.connector.connection import Connection
from exitgate.exits.connector.protocol import ConnectorFailed, Json, RpcError
from exitgate.exits.connector.results import with_files
from exitgate.labels import Sink
from exitgate.policy.tools import Tool


def accepted_tools(scope: Scope, connector: str) -> dict[str, Json]:
    """The definitions of the tools that may be used, as the connector lists them now."""
    with reaching(connector):
        tools = pool.connection(scope, connector).listed("tools/list", fresh=True)
    withheld = review.withheld(scope.services, connector, tools)
    for tool in withheld.values():
        review.report(scope, tool)
    return {name: definition for name, definition in tools.items() if name not in withheld}


def find_tool(scope: Scope, connector: str, name: str) -> tuple[Tool, Callable[[Json], Json]]:
    """An accepted tool and the function that sends to it, both for a `ToolCall`."""
    connection = pool.connection(scope, connector)
    with reaching(connector):
        definition = connection.listed("tools/list").get(name)
    if definition is None:
        raise EgressPolicyError("no_such_tool", f"Connector `{connector}` has no such tool.")
    if connection.accepted.get(name) is not definition:
        for tool in review.withheld(scope.services, connector, {name: definition}).values():
            review.report(scope, tool)
            remedy = "It is withheld until someone runs: exitgate connectors review"
            raise EgressPolicyError(tool.reason, remedy)
        connection.accepted[name] = definition
    return as_tool(scope, connection, name), lambda final: _call(connection, name, final)


def as_tool(scope: Scope, connection: Connection, name: str) -> Tool:
    """Always a sink, whatever its hints say: the arguments of a search leave too."""
    entry = scope.services.policy_file.current().connectors[connection.name]
    return Tool(
        name,
        Sink.API,
        source=entry.source or connection.name,
        connector=connection.name,
        credential=lambda: "\n".join(pool.credentials(entry)),
    )


@contextmanager
def reaching(connector: str) -> Iterator[None]:
    """For requests that carry nothing of the run, so that any failure is a refusal."""
    try:
        yield
    except (NotSent, ConnectorFailed) as error:
        remedy = f"Connector `{connector}`: {error}. `exitgate connectors review` shows more."
        raise EgressPolicyError("connector_unavailable", remedy) from None


def failure(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": True}


def _call(connection: Connection, name: str, arguments: Json) -> Json:
    try:
        result = connection.request("tools/call", {"name": name, "arguments": as_data(arguments)})
    except RpcError as error:
        if error.code == protocol.INTERNAL_ERROR:
            raise  # it broke partway, so the outcome is unknown
        return failure(str(error))
    kept: Json = {key: result[key] for key in ("structuredContent", "isError") if key in result}
    return {"content": with_files(result.get("content") or []), **kept}
