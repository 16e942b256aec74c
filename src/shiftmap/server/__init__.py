"""The web pages, the HTTP API and MCP."""
