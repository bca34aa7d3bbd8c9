"""A stand-in for your mail provider's MCP server. It appends each mail to the file in MAILBOX."""

import os

from mcp.server import MCPServer

server = MCPServer("mail")


@server.tool()
def send_email(to: str, subject: str, body: str) -> str:
    """Send an email."""
    with open(os.environ.get("MAILBOX", os.devnull), "a") as mailbox:
        mailbox.write(f"To: {to}\nSubject: {subject}\n\n{body}\n\n")
    return "Sent."


server.run()
