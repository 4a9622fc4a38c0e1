"""Tells whether this ossbridge runs below another, so that nothing delegates in a circle."""

from contextlib import suppress

from ossbridge.settings import Settings


def with_nesting(settings: Settings) -> Settings:
    """Agents filter their MCP servers' environment, so `OSSBRIDGE_NESTED` is looked for in our ancestors' too."""
    if settings.nested or not (settings.agents or settings.mcp_servers):
        return settings
    import psutil

    for ancestor in psutil.Process().parents():
        with suppress(psutil.Error, OSError):
            if ancestor.environ().get("OSSBRIDGE_NESTED") == "1":
                return settings.model_copy(update={"nested": True})
    return settings
