"""What all tasks of a Bridge share: the vault, the unapplied work, and the snapshots that wait for the next task."""

from collections.abc import Sequence
from pathlib import Path

from anyio import to_thread

from ossbridge.errors import BadInput
from ossbridge.settings import Settings
from ossbridge.store.database import Database
from ossbridge.store.sessions import Sessions
from ossbridge.trees import is_folder, listing, remove
from ossbridge.workspace.changes.report import PRUNED, ChangeReport, net_report
from ossbridge.workspace.changes.snapshot_cache import SnapshotCache
from ossbridge.workspace.changes.tracker import Tracker
from ossbridge.workspace.changes.unapplied import Unapplied
from ossbridge.workspace.changes.vault import Vault


class ChangeStore:
    """Gives out the trackers and the unapplied work of all sessions, and prunes them. A Bridge has one."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._sessions = Sessions(database)
        self._vault = Vault(settings.state_dir / "undo", settings.undo_megabytes)
        self._unapplied = settings.state_dir / "unapplied"
        self._snapshots = SnapshotCache()

    def tracker(self, root: Path, session_id: str, seq: int, copy_of: Path | None = None) -> Tracker:
        """Return the tracker of the task at `seq`. If `root` is a private copy, `copy_of` is the user's folder."""
        return Tracker(root, session_id, seq, self._vault, self._snapshots, copy_of)

    def unapplied(self, session_id: str) -> Unapplied:
        return Unapplied(self._unapplied / session_id, self._vault)

    async def net_report(self, session_id: str, starts: Sequence[int]) -> ChangeReport:
        """Report on the ended tasks that began at `starts` as one. Raises `BadInput` if one's record was pruned."""
        found = await to_thread.run_sync(net_report, self._vault, session_id, starts)
        if PRUNED in found.warnings:
            raise BadInput(str(PRUNED))
        return found

    async def prune(self) -> None:
        """Remove all that was kept for sessions which have been deleted."""
        for session_id, entry in listing(self._unapplied).items():
            if is_folder(entry) and not self._sessions.exists(session_id):
                self.unapplied(session_id).discard()
        # In this order, a session that begins meanwhile is not taken for a deleted one.
        known = await to_thread.run_sync(self._vault.sessions)
        if deleted := {one for one in known if not self._sessions.exists(one)}:
            await to_thread.run_sync(self._forget, deleted)

    async def aclose(self) -> None:
        """Free what is kept between tasks."""
        await to_thread.run_sync(self._snapshots.clear)
        await to_thread.run_sync(self._vault.close)

    def _forget(self, sessions: set[str]) -> None:
        for session_id in sessions:
            for folder in self._vault.kept.glob(f"{session_id}-*"):
                remove(folder)
            self._vault.unpin(session_id)
        self._vault.forget(sessions)
