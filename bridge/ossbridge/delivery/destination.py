"""What every destination is given, and what it answers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from anyio import to_thread

from ossbridge.errors import BadInput
from ossbridge.events import Applied, Notice, TaskStarted
from ossbridge.receipt import Change, CheckResult, Receipt, Status
from ossbridge.receipts.items import item_states, work_receipt
from ossbridge.store.journal import Journal
from ossbridge.store.sessions import Session, Sessions
from ossbridge.text import one_line, scrub
from ossbridge.workspace.changes import ChangeSet, named
from ossbridge.workspace.changes.moves import lies_in
from ossbridge.workspace.changes.report import Kind, report
from ossbridge.workspace.changes.unapplied import Held
from ossbridge.workspace.private import PrivateWorkspace
from ossbridge.workspace.workspace import USERS_FILES, Origin, Waiter
from ossbridge.workspace.workspaces import Workspaces

REDO = "The work is kept: continue the session to have it redone."
SUBJECT_CHARACTERS = 72
OPPOSITE: Mapping[Kind, Kind] = {"added": "deleted", "deleted": "added", "modified": "modified"}

Verify = Callable[[], Awaitable[CheckResult]]
"""Runs the checks that the work must pass, in its workspace, and returns the first failure or the last pass."""


@dataclass(frozen=True)
class Target:
    """Where a new task's work is to land. Its `TaskStarted` stores that."""

    destination: str = ""
    """The option that asks for it. Empty for the user's folder."""
    name: str = ""
    """That option's value."""
    commit: str = ""
    """The commit that the task's copy starts from. Empty for the user's files."""
    notice: Notice | None = None


@dataclass(frozen=True)
class Commit:
    """A part of the work, for a destination that keeps parts apart. It begins where the part before it ends."""

    subject: str
    check: CheckResult | None
    changes: ChangeSet


@dataclass(frozen=True)
class Landing:
    """A request to land the unapplied work of `workspace`, whose session the caller holds."""

    journal: Journal
    workspace: PrivateWorkspace
    verify: Verify | None
    waiter: Waiter | None
    paths: Sequence[str] = ()
    """Only what lies in these, as `relative` spells them. Empty for all of the work."""
    is_asked: bool = False
    """A caller who has seen the receipt asks for it."""
    commits: Sequence[Commit] = ()
    """The work in parts. Empty if it is one piece."""


@dataclass(frozen=True)
class Refusal:
    """Why nothing landed. The work is still held."""

    reason: str
    status: Status = "conflict"
    paths: tuple[str, ...] = ()
    """The files that could not be merged."""
    check: CheckResult | None = None
    """The check, if that is what failed."""


@dataclass(frozen=True)
class Undoing:
    """A request to take back the task that began at `seq`, whose session the caller holds."""

    journal: Journal
    seq: int
    receipt: Receipt
    """Its `changes` are those that have landed and still stand."""
    paths: Sequence[str]
    """As for `Landing`."""
    waiter: Waiter | None


@dataclass(frozen=True)
class Destination(ABC):
    """Where the work of the task that `started` lands. It logs `Applied` when that has, and `Undone`."""

    started: TaskStarted
    session: Session
    workspaces: Workspaces

    @classmethod
    async def prepare(cls, store: Sessions, session: Session, target: Target) -> Target:
        """Complete the target before the task begins, or raise `BadInput` if the work could never land there."""
        return target

    def origin(self, store: Sessions, seq: int) -> Origin:
        """Return the files that the work is to be merged with, for a copy in which to check it."""
        return USERS_FILES

    @abstractmethod
    async def land(self, landing: Landing) -> Refusal | None:
        """Land all that is asked for or nothing, and take what landed out of the unapplied work."""

    @abstractmethod
    async def undo(self, undoing: Undoing) -> Receipt | None:
        """Take back what landed. Return None if none of it is here, and raise `UndoRefused` if it cannot be done."""

    async def settle(self, journal: Journal, held: Held) -> None:  # noqa: B027
        """Finish or take back a landing that was cut off before it was logged, and that `held` has as `merging`."""

    async def log_landed(self, journal: Journal, held: Held) -> None:
        """Log that `held.merging` has landed, and take what it settles out of the unapplied work."""
        merging = held.merging
        assert merging
        rest, blobs = held.without(merging.settles), self.workspaces.unapplied(self.session.id).blobs
        changes = (await to_thread.run_sync(report, merging.changes, blobs)).changes
        applied = Applied(
            held.seq, changes, partial=bool(rest.changes), commits=merging.commits, is_new_branch=merging.is_new_branch
        )
        await journal.emit(applied)
        await self.save(rest)

    async def save(self, held: Held) -> None:
        await to_thread.run_sync(self.workspaces.unapplied(self.session.id).save, held)


async def check_afresh(workspace: PrivateWorkspace, verify: Verify) -> Refusal | None:
    """Check a copy that was just filled. If it passes, the work is exactly the files that the last run began on."""
    result = await verify()
    await workspace.collect(keep=result.passed)
    if result.passed and workspace.check_rewrote_work:
        result = await verify()
        await workspace.collect(keep=False)
    if result.passed:
        await workspace.mark_checked(afresh=True)
        return None
    return Refusal(
        "Nothing was applied, because the check fails on a fresh copy of the present files with the work in it. Those "
        f"have changed, or the pass rested on ignored files, which are not merged. {REDO}",
        check=result,
    )


def commits_of_items(store: Sessions, session_id: str, held: ChangeSet) -> list[Commit]:
    """Split the work that a group holds by its items' files. A file that several changed goes to the first."""
    commits = []
    for name, item in item_states(store, session_id).items():
        if item.ended and item.place == "held":
            receipt = work_receipt(store, item.session_id)
            commits.append(Commit(name, receipt.check if receipt else None, held.narrow(item.ended.paths.__contains__)))
            held = held.without(item.ended.paths)
    return commits


def conflict_in(paths: Collection[str]) -> Refusal:
    reason = f"Nothing was applied, because these were changed in the same places meanwhile: {named(paths)}. {REDO}"
    return Refusal(reason, paths=tuple(sorted(paths)))


def relative(root: Path, paths: Sequence[str]) -> list[str]:
    """Spell a caller's paths as a receipt does. Raises `BadInput` for one that is not in `root`."""
    if isinstance(paths, str):
        raise BadInput('`paths` must be a list, such as ["src/app.py"].')
    found = []
    for path in paths:
        whole = Path(os.path.normpath(root / path))
        if not (whole.is_relative_to(root) or "\0" in path):
            # It may lead into `root` through a link.
            whole = Path(os.path.realpath(whole))
        if not (path and whole.is_relative_to(root)):
            raise BadInput(f"`{one_line(path, 200)}` is no path in {root}. Name paths as the receipt does.")
        found.append(scrub(str(whole.relative_to(root))))
    return found


def is_named(path: str, paths: Sequence[str]) -> bool:
    """Whether a caller who names `paths` means this changed path. To name none is to mean all."""
    return not paths or "." in paths or lies_in(scrub(path), paths)


def chosen(changes: ChangeSet, paths: Sequence[str]) -> ChangeSet:
    """Return the changes in `paths`. With the last file go the steps that make and remove folders."""
    if all(is_named(path, paths) for path in changes.files):
        return changes
    return changes.narrow(lambda path: is_named(path, paths))


def opposite(change: Change) -> Change:
    """Return what taking the change back does."""
    return Change(change.path, OPPOSITE[change.kind], change.removed, change.added, counted=change.counted)


def undo_receipt(undoing: Undoing, changes: Sequence[Change], warnings: Sequence[str]) -> Receipt:
    """Return the receipt of an undo that took back these changes. It keeps the status of the task."""
    task = undoing.receipt
    return Receipt(
        task.status,
        undoing.journal.session_id,
        task.cwd,
        task.agent,
        task.model,
        warnings=scrub(tuple(warnings)),
        limit=task.limit,
        undone=scrub(tuple(map(opposite, changes))),
        task=task.task,
    )
