"""Tools from beyond the workspace: the web, and attached MCP servers."""

from collections.abc import Mapping
from pathlib import Path

from anyio.abc import TaskGroup

from ossbridge.settings import McpServer, Settings
from ossbridge.store.journal import Journal
from ossbridge.tools.attached.offers import AttachedPrompt
from ossbridge.tools.attached.pool import Pool
from ossbridge.tools.base import Tool

__all__ = ["AttachedPrompt", "ExtraTools"]


class ExtraTools:
    """One for the Bridge. `background` lives as long as that."""

    def __init__(self, settings: Settings, background: TaskGroup) -> None:
        self._settings = settings
        self._pool = Pool(settings, background)

    def attach(self, session_id: str, root: Path, servers: Mapping[str, McpServer]) -> None:
        """Begin to connect to the operator's servers and to these, which win by name. Never waits or fails."""
        self._pool.attach(session_id, root, servers)

    async def tools(self, journal: Journal, root: Path, *, browser: bool, window: int | None = None) -> list[Tool]:
        """The extra tools for a task. `browser` asks for the web under GPT-OSS's own names."""
        attached = await self._pool.tools(journal, root, window)
        if self._settings.web == "off":
            return attached
        from ossbridge.tools.web.tools import web_tools

        return [*web_tools(self._settings, journal.records, trained=browser), *attached]

    async def may_write(self, session_id: str, root: Path) -> bool:
        """Whether a server has a tool that is not marked read-only. Waits for the connections as a first task would."""
        return await self._pool.connected(session_id, root).may_write()

    async def prompts(self, session_id: str) -> list[AttachedPrompt]:
        """Waits for the connections as a first task would."""
        return await self._pool.of(session_id).prompts()

    async def prompt(self, session_id: str, name: str, arguments: str) -> str:
        """The text of a prompt, given what the user typed after its name."""
        return await self._pool.of(session_id).prompt(name, arguments)

    async def release(self, session_id: str) -> None:
        """Disconnect what only this session uses."""
        await self._pool.release(session_id)

    async def aclose(self) -> None:
        """Disconnect everything."""
        await self._pool.aclose()
