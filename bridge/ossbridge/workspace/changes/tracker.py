"""The async door to one task's change tracking. The work is done in threads."""

import secrets
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import TypeVar

import anyio
from anyio import from_thread, to_thread

from ossbridge.errors import StoreError, UndoRefused
from ossbridge.receipt import Change
from ossbridge.text import scrub
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes.allowed import AllowedPaths
from ossbridge.workspace.changes.blobs import Blobs
from ossbridge.workspace.changes.changeset import NO_CHANGES, ChangeSet
from ossbridge.workspace.changes.ledger import Ledger, LedgerUpdate, NoteKind
from ossbridge.workspace.changes.plan import UndoPlan
from ossbridge.workspace.changes.preload import preload
from ossbridge.workspace.changes.recorder import Recorder, settle_dead
from ossbridge.workspace.changes.report import ChangeReport, folder_changes, net_report, report
from ossbridge.workspace.changes.snapshot_cache import SnapshotCache
from ossbridge.workspace.changes.undoing import Restored, put_back, undo
from ossbridge.workspace.changes.vault import Vault

T = TypeVar("T")

GLANCE_SECONDS = 0.1
"""The processor time for counting the lines that a running task has changed."""


@dataclass(eq=False)
class WatchedAction:
    """What happened during a `Tracker.watching` block. Read it once the block has ended."""

    warnings: tuple[TaskWarning, ...] = ()
    """They tell the model and the caller what was put back."""
    by_check: bool = False
    changes: ChangeSet = field(default_factory=ChangeSet, repr=False)

    @property
    def paths(self) -> tuple[str, ...]:
        """Return the files that were added, changed or deleted: sorted, and spelt as in a `Change`."""
        return tuple(sorted(map(scrub, self.changes.files)))


Action = tuple[Path, ...] | WatchedAction
"""The paths of an edit, or what may change any file."""


class Tracker:
    """One task's changes. All that it knows is stored, so another process can report on it after a kill."""

    def __init__(
        self, root: Path, session_id: str, seq: int, vault: Vault, snapshots: SnapshotCache, copy_of: Path | None
    ) -> None:
        self.root = root
        # What happens in a private copy is recorded apart from what its merge does to the user's files.
        self._key = session_id, -1 - seq if copy_of else seq
        self._copy_of = copy_of
        self._vault = vault
        self._snapshots = snapshots
        self._recorder: Recorder | None = None
        self._actions: list[Action] = []
        """The actions that are under way."""
        self._lock = anyio.Lock()

    def editing(self, paths: Iterable[Path]) -> AbstractAsyncContextManager[None]:
        """Wrap a write to these resolved paths. They count even if they are ignored."""
        return self._during(tuple(paths))

    @asynccontextmanager
    async def watching(
        self, allowed: AllowedPaths | None = None, *, by_check: bool = False
    ) -> AsyncIterator[WatchedAction]:
        """Wrap anything that may change any file, such as a command. What it changes outside `allowed` is put back.

        The check may write where it likes, and the ignored files that it creates draw no warning.
        """
        watched = WatchedAction(by_check=by_check)
        async with self._during(watched):
            try:
                yield watched
            finally:
                if allowed and not by_check:
                    with anyio.CancelScope(shield=True):
                        async with self._lock:
                            watched.warnings = await to_thread.run_sync(self._put_back, watched, allowed)

    def nested_repositories(self) -> list[Path]:
        """Return those that the first command found. Their history is not recorded, so undo cannot restore it."""
        return self._recorder.scope().nested_repositories() if self._recorder else []

    async def preload(self) -> None:
        """Do now what would hold up the process's first command. That command reports any failure."""
        async with self._lock:
            with suppress(StoreError, OSError):
                await to_thread.run_sync(
                    preload, self._vault, *self._key, self.root, self._snapshots, from_thread.check_cancelled
                )

    async def catch_up(self) -> None:
        """Record what the actions under way have done so far, such as another agent's long turn."""
        async with self._lock:
            if self._actions:
                await to_thread.run_sync(self._shift, self._actions)

    async def changes_so_far(self) -> tuple[Change, ...]:
        """Return what is recorded, without a command that still runs. It writes nothing, and any process may ask."""
        changes = await to_thread.run_sync(self._recorded)
        return (await to_thread.run_sync(report, changes, Blobs(self._vault), None, GLANCE_SECONDS)).changes

    async def work(self, earlier: Sequence[int] = ()) -> ChangeSet:
        """Return the changes of the session's tasks that began at `earlier`, and then this task's so far."""
        await self.catch_up()
        return await to_thread.run_sync(self._recorded, earlier)

    async def report_so_far(self, earlier: Sequence[int] = ()) -> ChangeReport:
        """Report on the net changes, without ending the task. It may also have ended.

        `earlier` are tasks of the session that changed files, the oldest first. The report then starts from the files
        as they were before those. If one's record was pruned, it is left out, with a warning.
        """
        await self.catch_up()
        own = await to_thread.run_sync(self._ledger)
        if own and not earlier:
            return await to_thread.run_sync(_report, own)
        session_id, seq = self._key
        return await to_thread.run_sync(net_report, self._vault, session_id, (*earlier, seq) if own else earlier)

    async def report(self) -> ChangeReport:
        """Report on the net changes, once the task has ended or died. This frees what the tracker holds."""
        return await self._end(_report) or ChangeReport()

    async def hand_over(self, receive: Callable[[ChangeSet, Mapping[NoteKind, list[str]]], None]) -> None:
        """Give the record to `receive`, in a thread, and then drop it. The next action begins a new one."""

        def read(ledger: Ledger) -> Ledger:
            receive(ledger.changes(), ledger.notes())
            return ledger

        with anyio.CancelScope(shield=True):
            ledger = await self._end(read)
            if ledger:
                await to_thread.run_sync(ledger.delete)

    async def record(self, changes: ChangeSet) -> None:
        """Count a merge as the ended task's. Its contents are in the vault. This can be repeated, and add more."""

        def work() -> None:
            ledger = self._ledger() or Ledger.begin(self._vault, *self._key, self.root, 0)
            ledger.write(LedgerUpdate(steps=dict(changes)))
            ledger.end()

        await to_thread.run_sync(work)

    async def settle_dead(self) -> None:
        """Close the records of tasks that were killed here. An action and an undo do this themselves."""
        await to_thread.run_sync(settle_dead, self._vault, self.root, self._snapshots)

    async def aclose(self) -> None:
        """Free what the tracker holds, also if it never came to a report."""
        self._let_go()

    async def folders(self) -> tuple[Change, ...]:
        """Return the task's changes to folders, and its moves of ignored paths, which its receipt does not list."""
        ledger = await to_thread.run_sync(self._ledger)
        return await to_thread.run_sync(folder_changes, ledger) if ledger else ()

    async def restore(self, paths: Collection[str] | None = None) -> Restored:
        """Put the task's files back, or only those in or below `paths`, or raise `UndoRefused`."""
        await self.settle_dead()
        ledger = await to_thread.run_sync(self._ledger)
        if ledger is None:
            raise UndoRefused(
                "The task's earlier file contents were pruned to make room for newer ones. "
                "Revert it by hand from its diff. A higher undo_megabytes keeps more."
            )
        return await to_thread.run_sync(undo, self.root, ledger, "{}-{}".format(*self._key), paths)

    def _ledger(self) -> Ledger | None:
        return Ledger.find(self._vault, *self._key)

    def _recorded(self, earlier: Sequence[int] = ()) -> ChangeSet:
        session_id, own = self._key
        ledgers = (Ledger.find(self._vault, session_id, seq) for seq in (*earlier, own))
        return reduce(ChangeSet.compose, (ledger.changes() for ledger in ledgers if ledger), NO_CHANGES)

    @asynccontextmanager
    async def _during(self, action: Action) -> AsyncIterator[None]:
        async with self._lock:
            await to_thread.run_sync(self._shift, [*self._actions, action], from_thread.check_cancelled)
            self._actions.append(action)
        try:
            yield
        finally:
            with anyio.CancelScope(shield=True):
                async with self._lock:
                    rest = [*self._actions]
                    rest.remove(action)
                    try:
                        await to_thread.run_sync(self._shift, rest)
                    finally:
                        self._actions = rest

    def _shift(
        self, actions: list[Action], checkpoint: Callable[[], None] = lambda: None, *, was_put_back: bool = False
    ) -> Recorder:
        """Go on from the actions under way to these."""
        if self._recorder is None:
            if (ledger := self._ledger()) is None:
                settle_dead(self._vault, self.root, self._snapshots)
                ledger = Ledger.begin(self._vault, *self._key, self.root, time.time())
            self._recorder = Recorder(self.root, ledger, self._snapshots, self._copy_of)
        watching = any(isinstance(action, WatchedAction) for action in actions)
        edited = [path for action in actions if not isinstance(action, WatchedAction) for path in action]
        was_check = all(action.by_check for action in self._actions if isinstance(action, WatchedAction))
        try:
            steps = self._recorder.shift(watching, edited, checkpoint, was_check=was_check)
        except BaseException:
            self._let_go()
            raise
        for action in self._actions:
            if isinstance(action, WatchedAction):
                # To an action that did not see a change, its reversal would be a change to put back in turn.
                seen = steps.narrow(action.changes.__contains__) if was_put_back else steps
                action.changes = action.changes.compose(seen)
        return self._recorder

    def _put_back(self, watched: WatchedAction, allowed: AllowedPaths) -> tuple[TaskWarning, ...]:
        """Take back what the action changed outside `allowed`. It is still watched, so the ledger forgets that too."""
        recorder = self._shift(self._actions)
        plan = UndoPlan.of(watched.changes, recorder.ignored_changes().moves)
        kept = self._vault.only_copies / "{}-{}-{}".format(*self._key, secrets.token_hex(3))
        warnings = put_back(self.root, plan, allowed, Blobs(self._vault), kept)
        if warnings:
            self._shift(self._actions, was_put_back=True)
        return warnings

    async def _end(self, read: Callable[[Ledger], T]) -> T | None:
        """End the record, and return what `read` makes of it before pruning may take it. None if there is no record."""

        def work() -> T | None:
            try:
                if self._recorder is None:
                    if (ledger := self._ledger()) is None:
                        return None
                    self._recorder = Recorder(self.root, ledger, self._snapshots, self._copy_of)
                # If the cache was emptied after a kill, a last look would find that the task had deleted every file.
                if self.root.is_dir() or not self._copy_of:
                    self._recorder.settle()
                found = read(self._recorder.ledger)
                self._recorder.end()
                return found
            finally:
                self._let_go()

        with anyio.CancelScope(shield=True):
            async with self._lock:
                found = await to_thread.run_sync(work)
        return found

    def _let_go(self) -> None:
        if self._recorder:
            self._recorder.close()
            self._recorder = None


def _report(ledger: Ledger) -> ChangeReport:
    return report(ledger.changes(), Blobs(ledger.vault), ledger.notes())
