"""Which servers each session has, and for how long.

Sessions share no connection, since a server may hold state such as a browser's page. Over MCP every delegated task is
a new session that nobody closes, so the servers of idle sessions are stopped.
"""

import os
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from ossbridge.events import TaskEnded, TaskStarted
from ossbridge.settings import McpServer, Settings
from ossbridge.store.journal import Journal
from ossbridge.tools.attached.server import Server
from ossbridge.tools.attached.session import Attached
from ossbridge.tools.base import Tool

MOST_IDLE_SESSIONS = 4
IDLE_SECONDS = 900
SWEEP_SECONDS = 1.0


@dataclass
class _Entry:
    attached: Attached
    given: Mapping[str, McpServer] | None
    """What a front end attached. Such a session is remembered until it is released."""
    used: float = field(default_factory=anyio.current_time)
    journal: Callable[[], Journal | None] = lambda: None
    asleep: bool = False


class AttachedServers:
    """The Bridge has one, and `background` lives as long as that."""

    def __init__(self, settings: Settings, background: TaskGroup) -> None:
        self._settings = settings
        self._background = background
        self._entries: dict[str, _Entry] = {}
        self._sweeping = False

    def attach(self, session_id: str, root: Path, given: Mapping[str, McpServer]) -> None:
        """Begin to connect to the operator's servers and to these, which win by name. This never waits or fails."""
        entry = self._entries.get(session_id)
        if not entry or (entry.given or {}) != given:
            if entry:
                _stop([entry])
            entry = self._add(session_id, root, given)
        entry.given = dict(given)
        self.of(session_id).start()

    def of(self, session_id: str) -> Attached:
        """Return the session's servers, and count that as a use of them."""
        if not (entry := self._entries.get(session_id)):
            return Attached()
        entry.used, entry.asleep = anyio.current_time(), False
        if not self._sweeping:
            self._sweeping = True
            self._background.start_soon(self._sweep)
        return entry.attached

    async def may_write(self, session_id: str, root: Path) -> bool:
        """Whether a server has a tool that is not marked read-only. This waits for them as a first task would."""
        if session_id not in self._entries:
            self._add(session_id, root, None)
        return await self.of(session_id).may_write()

    async def tools(self, journal: Journal, root: Path, window: int | None) -> list[Tool]:
        task = _running_task(journal)
        if task and task.question:  # It could call none of them.
            return []
        entry = self._entries.get(journal.session_id) or self._add(journal.session_id, root, None)
        entry.journal = weakref.ref(journal)
        return await self.of(journal.session_id).tools(journal, window)

    async def release(self, session_id: str) -> None:
        if entry := self._entries.pop(session_id, None):
            for gone in _stop([entry]):
                await gone.wait()

    async def aclose(self) -> None:
        entries, self._entries = self._entries, {}
        for gone in _stop(entries.values()):
            await gone.wait()

    def _add(self, session_id: str, root: Path, given: Mapping[str, McpServer] | None) -> _Entry:
        settings, servers = self._settings, {}
        configs = {} if settings.nested else settings.mcp_servers | dict(given or {})
        for name, config in sorted(configs.items()):
            if config.command and os.path.basename(config.command[0]) == "ossbridge":
                continue  # No need to start it to find out.
            if given and name in given:
                servers[name] = Server(config, settings, root, root, self._background)
            else:
                # In the workspace, `npx` and `python -m` would run whatever a task had left there, unconfined.
                command = tuple(word.replace("{workspace}", str(root)) for word in config.command)
                folder = settings.config_dir if settings.config_dir.is_dir() else Path("/")
                config = config.model_copy(update={"command": command})
                servers[name] = Server(config, settings, folder, root, self._background)
        entry = _Entry(Attached(servers), given)
        self._entries.pop(session_id, None)
        if servers:
            self._entries[session_id] = entry
        return entry

    async def _sweep(self) -> None:
        while awake := {key: entry for key, entry in self._entries.items() if not entry.asleep}:
            now, idle = anyio.current_time(), []
            for session_id, entry in awake.items():
                if _running_task(entry.journal()):
                    entry.used = now
                else:
                    idle.append((entry.used, session_id))
            for rank, (used, session_id) in enumerate(sorted(idle, reverse=True)):
                if rank >= MOST_IDLE_SESSIONS or now - used > IDLE_SECONDS:
                    entry = awake[session_id]
                    _stop([entry], for_good=entry.given is None)
                    entry.asleep = True
                    if entry.given is None:
                        del self._entries[session_id]
            await anyio.sleep(SWEEP_SECONDS)
        self._sweeping = False


def _stop(entries: Iterable[_Entry], *, for_good: bool = True) -> list[anyio.Event]:
    servers = (server for entry in entries for server in entry.attached.servers.values())
    return [gone for server in servers if (gone := server.stop(for_good=for_good))]


def _running_task(journal: Journal | None) -> TaskStarted | None:
    events = (record.event for record in reversed(journal.records if journal else []))
    edge = next((event for event in events if isinstance(event, (TaskStarted, TaskEnded))), None)
    return edge if isinstance(edge, TaskStarted) else None
