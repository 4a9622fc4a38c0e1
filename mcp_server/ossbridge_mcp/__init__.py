"""The MCP front end: seven tools on a `Bridge`, over stdio or streamable HTTP, in both protocol eras."""

from ossbridge_mcp.http import http_app
from ossbridge_mcp.lines import serve_lines
from ossbridge_mcp.messages import MAX_MESSAGE_BYTES

__all__ = ["MAX_MESSAGE_BYTES", "http_app", "serve_lines"]
