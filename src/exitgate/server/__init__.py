"""The server: the model gateway, the MCP proxy and the console, behind one set of keys."""
