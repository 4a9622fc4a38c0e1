"""Brings a session's unapplied work into the user's files, or gives it up. The caller holds the session."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import anyio
from anyio import to_thread

from ossbridge.errors import BadInput, BridgeError, SessionBusy
from ossbridge.events import Applied, Record, TaskStarted, Undone
from ossbridge.receipt import Change, CheckResult, Receipt
from ossbridge.receipts.stored import merges, stored_receipt
from ossbridge.store.journal import Journal
from ossbridge.store.sessions import Session, Sessions
from ossbridge.text import one_line, scrub
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import named
from ossbridge.workspace.changes.report import Kind, report
from ossbridge.workspace.changes.state import as_file, same
from ossbridge.workspace.copies.copy import Copy
from ossbridge.workspace.copies.unapplied import Merging, Steps, Unapplied, Work
from ossbridge.workspace.copies.writing import has_begun
from ossbridge.workspace.workspace import Waiter, Workspace, Workspaces, being_written

ROUNDS = 3
"""How often the check is run for one merge while someone keeps editing the very files that it would write."""
DISCARDED = TaskWarning("discarded", "This was unapplied work. It was discarded, and no file in `cwd` was touched.")
OPPOSITE: Mapping[Kind, Kind] = {"added": "deleted", "deleted": "added", "modified": "modified"}

Recheck = Callable[[str], Awaitable[CheckResult]]
"""Runs that command in the copy."""


@dataclass(frozen=True)
class Conflict:
    """Why nothing was written: files that cannot be merged, or else the check on the merged files."""

    paths: tuple[str, ...] = ()
    check: CheckResult | None = None

    def __str__(self) -> str:
        cause = (
            f"these were changed in the same places meanwhile: {named(self.paths)}"
            if self.paths
            else "the files have changed meanwhile, and the check fails on the merged files"
        )
        return f"Nothing was applied, because {cause}. The work is kept: continue the session to have it redone."


async def merge(
    workspaces: Workspaces,
    journal: Journal,
    workspace: Workspace,
    recheck: Recheck,
    waiter: Waiter | None,
    paths: Sequence[str] = (),
    patience: float | None = None,
) -> Conflict | None:
    """All of the work, or what lies in `paths`, or nothing. `workspace` is a private one that is not being tracked.

    It raises `SessionBusy` if another task writes in the user's folder for longer than `patience` seconds.
    """
    copy = workspace.copy
    assert copy and not copy.is_tracked
    if not (work := copy.unapplied.load()):
        await journal.emit(Applied(copy.task, ()))
        return None
    wanted = _wanted(copy.root, work, paths)
    copy.claim()
    can_check = bool(work.check)
    async with workspaces.lease(copy.root, journal.session_id, work.task, waiter) as users:
        with anyio.move_on_after(patience) as wait:
            await users.lock()
        if wait.cancelled_caught:
            raise being_written(copy.root)
        for rounds in range(ROUNDS + 1):
            work = copy.unapplied.load() or Work(work.task)
            chosen = _chosen(work, wanted)
            merged = await copy.compare(chosen)
            if merged.conflicts:
                return Conflict(merged.conflicts)
            moved = [
                path for path, step in merged.steps.items() if not same(step.before, chosen.get(path, step).before)
            ]
            # The user may never pause, so only a change to the files about to be written calls for a second check.
            if not can_check or not (moved or (not rounds and await copy.fingerprint() != work.checked_on)):
                break
            if rounds == ROUNDS:
                return Conflict(tuple(moved))
            if conflicts := await workspace.fill_copy():
                if mine := tuple(filter(wanted, conflicts)):
                    return Conflict(mine)
                # The check needs the whole work, and what the caller left out cannot be merged.
                can_check = False
            elif not (result := await recheck(work.check)).passed:
                return Conflict(check=result)
        with anyio.CancelScope(shield=True):
            copy.unapplied.save(work := replace(work, merging=Merging(merged.steps, tuple(chosen), journal.next_seq)))
            await _complete(users, journal, copy, work)
    return None


async def settle_merge(workspaces: Workspaces, journal: Journal, root: Path) -> None:
    """After a kill or a fault: finish a merge that had begun to write, or take it back if edits are now in its way."""
    unapplied = workspaces.copies.unapplied(journal.session_id)
    if not ((work := unapplied.load()) and work.merging):
        return
    if journal.store.records(journal.session_id, work.merging.seq, kinds=[Applied]):
        unapplied.save(_rest(work))
    elif not await to_thread.run_sync(has_begun, root, work.merging.steps):
        unapplied.save(replace(work, merging=None))
    else:
        async with workspaces.lease(root, journal.session_id, work.task) as users:
            # Half a merge must not wait for another task, and no file that this one has changed is overwritten.
            with suppress(SessionBusy):
                await users.lock()
            with suppress(NotWritten):
                await _complete(users, journal, workspaces.copies.of(root, journal.session_id, work.task), work)


def abandoned_copy(workspaces: Workspaces, session: Session, task: Sequence[Record]) -> Copy | None:
    """That of a task whose process died, if it had one."""
    started = task[0].event
    if not isinstance(started, TaskStarted) or started.apply == "direct":
        return None
    copy = workspaces.copies.of(session.cwd, session.id, task[0].seq)
    # After a merge, the task's ledger holds what was written to the user's files.
    copy.is_tracked = not (started.question or any(isinstance(record.event, Applied) for record in task))
    return copy


async def discard(
    workspaces: Workspaces,
    store: Sessions,
    journal: Journal,
    session: Session,
    paths: Sequence[str] = (),
    task: int | None = None,
) -> Receipt | None:
    """An undo's first step: give up the unapplied work, or what lies in `paths`.

    None if there is no such work, none in `paths`, or none of the task of that number.
    """
    unapplied, root = workspaces.copies.unapplied(session.id), session.cwd
    if not (work := unapplied.load()) or len(_missing(root, work, paths)) == len(paths) > 0:
        return None
    owner = store.task_at(session.id, work.task)
    if not (owner and task in (None, owner.number) and (receipt := stored_receipt(store, owner))):
        return None
    chosen = _chosen(work, _wanted(root, work, paths))
    changes, rest = await _changes(chosen, unapplied), replace(_without(work, tuple(chosen)), check="")
    in_part = bool(merges(store, session.id, work.task))
    with anyio.CancelScope(shield=True):
        unapplied.save(rest)
        names = tuple(change.path for change in changes)
        await journal.emit(Undone(work.task, names, partial=bool(rest.steps) or in_part, discarded=True))
    return Receipt(
        receipt.status,
        session.id,
        receipt.cwd,
        receipt.agent,
        receipt.model,
        warnings=(DISCARDED,),
        undone=scrub(tuple(map(opposite, changes))),
        task=receipt.task,
        applied=False,
    )


def opposite(change: Change) -> Change:
    """What taking it back does."""
    return Change(change.path, OPPOSITE[change.kind], change.removed, change.added, counted=change.counted)


def hand_over(workspaces: Workspaces, session_id: str, to_session: str, task: int) -> None:
    """Give a session's unapplied work to the task of `to_session` whose `seq` is `task`, in place of what that had.

    The first session keeps it too.
    """
    workspaces.copies.unapplied(session_id).give(workspaces.copies.unapplied(to_session), task)


class NotWritten(BridgeError):
    """The merge could not write a file, and took back the others."""


async def _complete(users: Workspace, journal: Journal, copy: Copy, work: Work) -> None:
    assert work.merging
    steps, unapplied = work.merging.steps, copy.unapplied
    try:
        async with users.merging(steps, unapplied.content):
            await copy.write(steps)
    except OSError as error:
        unapplied.save(replace(work, merging=None))
        raise NotWritten(
            f"Nothing was applied, because {error.filename} could not be written: {error.strerror}.",
            cure="The work is kept: mend that, and apply it again.",
        ) from error
    rest = _rest(work)
    await journal.emit(Applied(work.task, await _changes(steps, unapplied), partial=bool(rest.steps)))
    unapplied.save(rest)


async def _changes(steps: Steps, unapplied: Unapplied) -> tuple[Change, ...]:
    return (await to_thread.run_sync(report, steps, {}, unapplied.content)).changes


def _rest(work: Work) -> Work:
    assert work.merging
    return replace(_without(work, work.merging.settles), merging=None)


def _without(work: Work, paths: Sequence[str]) -> Work:
    gone = set(paths)
    steps = {path: step for path, step in work.steps.items() if path not in gone}
    return replace(work, steps=steps, conflicts=tuple(path for path in work.conflicts if path not in gone))


def _wanted(root: Path, work: Work, paths: Sequence[str]) -> Callable[[str], bool]:
    """Whether a path of the work is one of `paths`, or lies in one. Raises `BadInput` for one that names nothing."""
    for path in _missing(root, work, paths):
        shown = named(files_of(work.steps))
        raise BadInput(f"The unapplied work has no change in `{one_line(path, 200)}`. It has these: {shown}.")
    prefixes = tuple(path_prefix(root, path) for path in paths)
    return lambda path: not prefixes or f"{scrub(path)}/".startswith(prefixes)


def _missing(root: Path, work: Work, paths: Sequence[str]) -> list[str]:
    changed = [f"{scrub(path)}/" for path in work.steps]
    prefixes = {path: path_prefix(root, path) for path in paths}
    return [path for path in paths if not (path and any(one.startswith(prefixes[path]) for one in changed))]


def path_prefix(root: Path, path: str) -> str:
    """What a changed path with a slash added begins with, if it is `path` or lies in it."""
    return f"{os.path.relpath(located(root, path), root)}/".removeprefix("./")


def located(root: Path, path: str) -> Path:
    """A path that seems to lie outside `root` may lead into it through a link."""
    whole = Path(os.path.normpath(root / path))
    return whole if whole.is_relative_to(root) or "\0" in path else Path(os.path.realpath(whole))


def _chosen(work: Work, wanted: Callable[[str], bool]) -> Steps:
    """With the last file go the steps that make and remove folders."""
    whole = all(map(wanted, files_of(work.steps)))
    return {path: step for path, step in work.steps.items() if whole or wanted(path)}


def files_of(steps: Steps) -> list[str]:
    return [path for path, step in steps.items() if as_file(step.before) or as_file(step.after)]
