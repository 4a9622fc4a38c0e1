"""Tools from beyond the workspace: the web, and attached MCP servers."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from anyio.abc import TaskGroup

from ossbridge.errors import BadInput
from ossbridge.settings import McpServer, Settings
from ossbridge.store.journal import Journal
from ossbridge.tools.base import Tool


@dataclass(frozen=True)
class AttachedPrompt:
    """A prompt that an attached server offers."""

    name: str
    """Unique in the session, and fit to follow a slash."""
    description: str
    arguments: tuple[str, ...] = ()


class Extras:
    """One for the Bridge. `background` lives as long as that."""

    def __init__(self, settings: Settings, background: TaskGroup) -> None:
        self._settings = settings

    def attach(self, session_id: str, root: Path, servers: Mapping[str, McpServer]) -> None:
        """Begin to connect to the operator's servers and to these, which win by name. Never waits or fails."""

    async def tools(self, journal: Journal, root: Path, *, browser: bool) -> list[Tool]:
        """The extra tools for a task. `browser` asks for the web under GPT-OSS's own names."""
        return []

    async def prompts(self, session_id: str) -> list[AttachedPrompt]:
        """Waits for the connections as a first task would."""
        return []

    async def prompt(self, session_id: str, name: str, arguments: str) -> str:
        """The text of a prompt, given what the user typed after its name."""
        raise BadInput(f"No attached server has a prompt {name!r}.")

    async def release(self, session_id: str) -> None:
        """Disconnect what only this session uses."""

    async def aclose(self) -> None:
        """Disconnect everything."""
