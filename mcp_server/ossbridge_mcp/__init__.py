"""The MCP front end: a `Bridge` as tools, over stdio or streamable HTTP, in both protocol eras."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["MAX_MESSAGE_BYTES", "http_app", "serve_lines"]

if TYPE_CHECKING:
    from ossbridge_mcp.http import http_app
    from ossbridge_mcp.lines import serve_lines
    from ossbridge_mcp.messages import MAX_MESSAGE_BYTES
else:
    # Each of these imports the SDK, which `idle` must do without.
    def __getattr__(name):
        if module := {"MAX_MESSAGE_BYTES": "messages", "http_app": "http", "serve_lines": "lines"}.get(name):
            return getattr(import_module(f"ossbridge_mcp.{module}"), name)
        raise AttributeError(f"module 'ossbridge_mcp' has no attribute {name!r}")
