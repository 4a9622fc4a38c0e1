"""The MCP front end: seven tools on a `Bridge`, over stdio or streamable HTTP, in both protocol eras."""

from ossbridge_mcp.http import http_app
from ossbridge_mcp.stdio import serve_stdio

__all__ = ["http_app", "serve_stdio"]
