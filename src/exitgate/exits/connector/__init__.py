"""The policy's connectors: MCP servers, whose tools are exits and whose answers are sources."""
