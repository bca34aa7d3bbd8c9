"""A connector's tool for library code: `run.call("mail.send_email", {...})`."""

from typing import Any

from exitgate.check.scope import Scope
from exitgate.exits.connector.tools import find_tool
from exitgate.exits.tool import Answered
from exitgate.run.guarded import Guarded


class ConnectorError(Answered):
    """The tool reported an error. Callers get it masked, as a `ToolError` of this kind."""


def connector_tool(scope: Scope, name: str) -> Guarded:
    """It returns the structured result if there is one, else the text, else the content blocks."""
    connectors = scope.services.policy_file.current().connectors
    starts = (connector for connector in connectors if name.startswith(f"{connector}."))
    connector = max(starts, key=len, default="")
    tool, send = find_tool(scope, connector, name[len(connector) + 1 :])

    def call(**arguments: Any) -> Any:
        result = send(arguments)
        texts = [block["text"] for block in result["content"] if block.get("type") == "text"]
        if result.get("isError"):
            raise ConnectorError("\n".join(texts))
        if result.get("structuredContent") is not None:
            return result["structuredContent"]
        return "\n".join(texts) if len(texts) == len(result["content"]) else result["content"]

    return Guarded(call, tool)
