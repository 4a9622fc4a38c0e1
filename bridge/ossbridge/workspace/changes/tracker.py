"""The async doors to change tracking. The work is done in threads."""

import os
import shutil
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

import anyio
from anyio import from_thread, to_thread

from ossbridge.errors import BadInput, UndoRefused
from ossbridge.receipt import Change
from ossbridge.settings import Settings
from ossbridge.store.database import Database
from ossbridge.workspace.changes.ledger import Ledger
from ossbridge.workspace.changes.net import net_report
from ossbridge.workspace.changes.recorder import Recorder
from ossbridge.workspace.changes.report import Report, folder_changes, report
from ossbridge.workspace.changes.restore import Restoration, Restored, prune_kept
from ossbridge.workspace.changes.snapshot_cache import SnapshotCache
from ossbridge.workspace.changes.vault import Vault


class Tracker:
    """One task's changes. All that it knows is stored, so another process can report on it after a kill."""

    def __init__(self, root: Path, session_id: str, task: int, vault: Vault, snapshots: SnapshotCache) -> None:
        self.root = root
        self._key = session_id, task
        self._vault = vault
        self._snapshots = snapshots
        self._recorder: Recorder | None = None
        self._actions: list[tuple[Path, ...] | None] = []
        """Those under way: the paths of an edit, or None for what may change any file."""
        self._lock = anyio.Lock()

    def editing(self, paths: Iterable[Path]) -> AbstractAsyncContextManager[None]:
        """Wrap a write to these resolved paths. They count even if they are ignored."""
        return self._during(tuple(paths))

    def watching(self) -> AbstractAsyncContextManager[None]:
        """Wrap anything that may change any file, such as a command."""
        return self._during(None)

    async def report(self) -> Report:
        """The net changes. Called once the task has ended or died; it frees what the tracker holds."""
        if not os.path.exists(self._vault.path):
            return Report()
        with anyio.CancelScope(shield=True):
            async with self._lock:
                found = await to_thread.run_sync(self._end)
        return found

    async def folders(self) -> tuple[Change, ...]:
        """The task's changes to folders, which its receipt does not list."""

        def work() -> tuple[Change, ...]:
            ledger = Ledger.find(self._vault, *self._key)
            return folder_changes(ledger) if ledger else ()

        return await to_thread.run_sync(work)

    async def restore(self) -> Restored:
        """Put the task's files back, or raise `UndoRefused`."""

        def work() -> Restored:
            if (ledger := Ledger.find(self._vault, *self._key)) is None:
                raise UndoRefused(
                    "The task's earlier file contents were pruned to make room for newer ones. "
                    "Revert it by hand from its diff. A higher undo_megabytes keeps more."
                )
            kept = self._vault.kept / "{}-{}".format(*self._key)
            restored = Restoration(self.root, ledger, kept).run()
            prune_kept(kept, self._vault.quarter)
            return restored

        return await to_thread.run_sync(work)

    @asynccontextmanager
    async def _during(self, action: tuple[Path, ...] | None) -> AsyncIterator[None]:
        async with self._lock:
            await to_thread.run_sync(self._shift, [*self._actions, action], from_thread.check_cancelled)
            self._actions.append(action)
        try:
            yield
        finally:
            with anyio.CancelScope(shield=True):
                async with self._lock:
                    self._actions.remove(action)
                    await to_thread.run_sync(self._shift, self._actions, lambda: None)

    def _shift(self, actions: list[tuple[Path, ...] | None], checkpoint: Callable[[], None]) -> None:
        if self._recorder is None:
            ledger = Ledger.find(self._vault, *self._key) or Ledger.begin(self._vault, *self._key)
            self._recorder = Recorder(self.root, ledger, self._snapshots)
        try:
            self._recorder.shift(None in actions, [path for paths in actions for path in paths or ()], checkpoint)
        except BaseException:
            self._let_go()
            raise

    def _end(self) -> Report:
        try:
            if self._recorder is None:
                if (ledger := Ledger.find(self._vault, *self._key)) is None:
                    return Report()
                self._recorder = Recorder(self.root, ledger, self._snapshots)
            self._recorder.settle()
            ledger = self._recorder.ledger
            found = report(ledger.steps(), ledger.notes(), self._vault.content)
            self._recorder.end()
            return found
        finally:
            self._let_go()

    def _let_go(self) -> None:
        if self._recorder:
            self._recorder.close()
            self._recorder = None


class Changes:
    """One for the Bridge."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._database = database
        self._vault = Vault(settings.state_dir / "undo", settings.undo_megabytes)
        self._snapshots = SnapshotCache()

    def tracker(self, root: Path, session_id: str, task: int) -> Tracker:
        return Tracker(root, session_id, task, self._vault, self._snapshots)

    async def net_report(self, session_id: str, tasks: Sequence[int]) -> Report:
        """What these ended tasks changed between them. Raises `BadInput` if the record of one was pruned."""

        def work() -> Report:
            ledgers = [ledger for task in tasks if (ledger := Ledger.find(self._vault, session_id, task))]
            if len(ledgers) < len(tasks):
                raise BadInput(
                    "The earlier file contents of a task in this session were pruned to make room for newer ones. "
                    "Read each task's own diff. A higher undo_megabytes keeps more."
                )
            return net_report(self._vault, ledgers)

        return await to_thread.run_sync(work)

    async def prune(self) -> None:
        """Remove all that was kept for sessions which have been deleted."""
        if not os.path.exists(self._vault.path):
            return
        # In this order, a session that begins meanwhile is not taken for a deleted one.
        known = set(await to_thread.run_sync(self._vault.sessions))
        deleted = {one for one in known if not self._database.execute("SELECT 1 FROM sessions WHERE id = ?", one)}
        if deleted:
            await to_thread.run_sync(self._forget, deleted)

    async def aclose(self) -> None:
        """Free what is kept between tasks."""
        await to_thread.run_sync(self._snapshots.clear)
        await to_thread.run_sync(self._vault.close)

    def _forget(self, sessions: set[str]) -> None:
        for session_id in sessions:
            for folder in self._vault.kept.glob(f"{session_id}-*"):
                shutil.rmtree(folder, ignore_errors=True)
        self._vault.forget(sessions)
