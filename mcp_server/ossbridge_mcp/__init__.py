"""The MCP front end: a `Bridge` as tools, over stdio or streamable HTTP, in both protocol eras."""
