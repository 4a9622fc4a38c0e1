"""What a task changed, as the harness saw it."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from anyio.abc import TaskGroup

from ossbridge.receipt import Change
from ossbridge.settings import Settings
from ossbridge.store.database import Database


@dataclass(frozen=True)
class Report:
    changes: tuple[Change, ...] = ()
    diff: str = ""
    warnings: tuple[str, ...] = ()
    """What undo will not cover."""


class Tracker:
    """One task's changes. All that it knows is stored, so another process can report on it after a kill."""

    def __init__(self, root: Path, session_id: str, task: int) -> None:
        self.root = root

    @asynccontextmanager
    async def editing(self, paths: Iterable[Path]) -> AsyncIterator[None]:
        """Wrap a write to these resolved paths. They count even if they are ignored."""
        yield

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        """Wrap anything that may change any file, such as a command."""
        yield

    async def report(self) -> Report:
        """The net changes. Called once the task has ended or died; it frees what the tracker holds."""
        return Report()


class Changes:
    """One for the Bridge. `background` lives as long as that."""

    def __init__(self, settings: Settings, database: Database, background: TaskGroup) -> None:
        self._database = database

    def tracker(self, root: Path, session_id: str, task: int) -> Tracker:
        return Tracker(root, session_id, task)

    async def aclose(self) -> None:
        """Free what is kept between tasks."""
