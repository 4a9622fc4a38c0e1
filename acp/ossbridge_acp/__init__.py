"""ossbridge as an ACP agent, for Zed and other editors. docs/zed.md describes it."""

from ossbridge_acp import _preload  # noqa: F401
from ossbridge_acp.http import http_app
from ossbridge_acp.stdio import serve_stdio

__all__ = ["http_app", "serve_stdio"]
