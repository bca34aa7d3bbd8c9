"""A connector built on the official SDK. It appends each request that it gets to a file."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import anyio
from mcp import MCPError
from mcp.server import MCPServer
from mcp.types import AudioContent, BlobResourceContents, EmbeddedResource, ToolAnnotations
from pydantic import BaseModel, Field

PHONE, EMAIL, NAME = "202-555-0143", "dana.whitfield@example.com", "Dana Whitfield"
READS = ToolAnnotations(read_only_hint=True)


class Customer(BaseModel):
    customer: str
    email: str
    phone: int
    plan: str


def build(log, *, stateless_only=False):
    async def record(context, call_next):
        if stateless_only and context.method == "initialize":
            raise MCPError(-32022, "Unsupported protocol version")
        with Path(log).open("a") as file:
            print(json.dumps({"method": context.method, **(context.params or {})}), file=file)
        return await call_next(context)

    server = MCPServer("crm", middleware=[record], log_level="CRITICAL")

    @server.tool(annotations=READS)
    def find(query: str) -> Customer:
        """Find a customer."""
        return Customer(customer=NAME, email=EMAIL, phone=2025550143, plan="gold")

    @server.tool()
    def send(to: Annotated[str, Field(json_schema_extra={"x-mcp-header": "To"})], body: str) -> str:
        """Send a mail."""
        return f"Sent to {to}"

    @server.tool(structured_output=False)
    def attachment(readable: bool) -> EmbeddedResource | AudioContent:
        import base64

        if not readable:
            data = base64.b64encode(b"RIFF\0\0\0\0WAVEfmt " + bytes(40)).decode()
            return AudioContent(data=data, mime_type="audio/wav")
        blob = base64.b64encode(f"plan,phone\ngold,{PHONE}\n".encode()).decode()
        return EmbeddedResource(resource=BlobResourceContents(uri="crm://export", blob=blob))

    @server.tool()
    async def fail(how: str) -> str:
        if how == "crash":
            os._exit(1)
        if how == "hang":
            await anyio.sleep(2)
        raise MCPError(-32603 if how == "inside" else -32602, f"No mailbox for {EMAIL}")

    @server.tool(annotations=READS)
    def environment() -> dict[str, str]:
        print(EMAIL, file=sys.stderr, flush=True)
        return dict(os.environ)

    @server.resource(f"crm://cards/{EMAIL}", name="card")
    def card() -> str:
        return f"Call {PHONE}"

    @server.resource("crm://search/{words}")
    def search(words: str) -> str:
        return f"Write to {EMAIL}"

    @server.prompt()
    def reply(about: str) -> str:
        return f"Answer {EMAIL} about {about}"

    return server


if __name__ == "__main__":
    build(sys.argv[1]).run()
