"""MCP servers whose tools and prompts a session may use. Only `client` and `stdio` import the SDK."""
