"""What all tasks of a Bridge share: the vault, and the snapshots that wait for the next task."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from anyio import to_thread

from ossbridge.errors import BadInput
from ossbridge.settings import Settings
from ossbridge.store.database import Database
from ossbridge.store.sessions import Sessions
from ossbridge.workspace.changes.ledger import Ledger
from ossbridge.workspace.changes.net import net_report
from ossbridge.workspace.changes.report import Report
from ossbridge.workspace.changes.snapshot_cache import SnapshotCache
from ossbridge.workspace.changes.tracker import PRUNED, Tracker
from ossbridge.workspace.changes.vault import Vault


class Changes:
    """One for the Bridge."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._sessions = Sessions(database)
        self._vault = Vault(settings.state_dir / "undo", settings.undo_megabytes)
        self._snapshots = SnapshotCache()

    def tracker(self, root: Path, session_id: str, task: int) -> Tracker:
        return Tracker(root, session_id, task, self._vault, self._snapshots)

    async def net_report(self, session_id: str, tasks: Sequence[int], running: int | None = None) -> Report:
        """What these ended tasks, and then the `running` one so far, changed between them.

        Raises `BadInput` if the record of an ended one was pruned.
        """

        def work() -> Report:
            ledgers = [ledger for task in tasks if (ledger := Ledger.find(self._vault, session_id, task))]
            if len(ledgers) < len(tasks):
                raise BadInput(PRUNED)
            if running is not None and (last := Ledger.find(self._vault, session_id, running)):
                ledgers.append(last)
            return net_report(self._vault, ledgers)

        return await to_thread.run_sync(work)

    async def prune(self) -> None:
        """Remove all that was kept for sessions which have been deleted."""
        if not os.path.exists(self._vault.path):
            return
        # In this order, a session that begins meanwhile is not taken for a deleted one.
        known = set(await to_thread.run_sync(self._vault.sessions))
        deleted = {one for one in known if not self._sessions.exists(one)}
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
