"""ossbridge as an ACP agent, for Zed and other editors. docs/zed.md describes it."""

from ossbridge_acp.http import http_app
from ossbridge_acp.lines import MAX_MESSAGE_BYTES, serve_lines

__all__ = ["MAX_MESSAGE_BYTES", "http_app", "serve_lines"]
