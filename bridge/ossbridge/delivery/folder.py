"""The user's own folder. Work is merged with what they did meanwhile, and lands only as files that passed its check."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import anyio
from anyio import to_thread

from ossbridge.delivery.destination import (
    Destination,
    Landing,
    Refusal,
    Undoing,
    check_afresh,
    chosen,
    conflict_in,
    is_named,
    undo_receipt,
)
from ossbridge.errors import BadInput, BridgeError, NothingToUndo, SessionBusy, UndoRefused
from ossbridge.events import Undone
from ossbridge.receipt import Change, Receipt
from ossbridge.store.journal import Journal
from ossbridge.text import scrub
from ossbridge.workspace.changes import ChangeSet, named
from ossbridge.workspace.changes.merge import rebase
from ossbridge.workspace.changes.moves import and_above
from ossbridge.workspace.changes.state import as_file, same
from ossbridge.workspace.changes.unapplied import Held, Merging
from ossbridge.workspace.changes.write import written
from ossbridge.workspace.direct import DirectWorkspace, being_written
from ossbridge.workspace.private import checked_out

MAX_RUNS = 3
"""How often the check is run for one merge while someone keeps editing the very files that it would write."""
MAX_RUNS_FOR_OTHER_FILES = 2
"""The user may never pause, and a dev server may never stop logging."""
PATIENCE_SECONDS = 20
"""How long a caller who applies work waits for another task that writes in the folder."""
REVIEW = "The work is kept: read its diff, and apply it if it is right."


class NotWritten(BridgeError):
    """The merge could not write a file, and took back the others."""


class Folder(Destination):
    async def land(self, landing: Landing) -> Refusal | None:
        """Raises `SessionBusy` if a caller asks while another task writes in the folder for long."""
        root, held = self.session.cwd, landing.workspace.held
        async with self.workspaces.lease(root, self.session.id, held.seq, landing.waiter) as folder:
            with anyio.move_on_after(PATIENCE_SECONDS if landing.is_asked else None) as wait:
                if held.changes:
                    await folder.lock()
            if wait.cancelled_caught:
                raise being_written(root)
            changes = await self._checked_changes(landing)
            if isinstance(changes, Refusal):
                return changes
            held = landing.workspace.held
            if not landing.is_asked and (refusal := _needs_consent(held, changes, folder.blobs.vault.undo_room)):
                return refusal
            settles = tuple(chosen(held.changes, landing.paths))
            held = replace(held, merging=Merging(changes, settles, landing.journal.next_seq))
            with anyio.CancelScope(shield=True):
                await self.save(held)
                await self._write(folder, landing.journal, held)
        return None

    async def settle(self, journal: Journal, held: Held) -> None:
        """Finish a merge that had begun to write, or take it back if edits are now in its way."""
        assert held.merging
        root = self.session.cwd
        if not await to_thread.run_sync(written, root, held.merging.changes):
            await self.save(replace(held, merging=None))
        else:
            async with self.workspaces.lease(root, self.session.id, held.seq) as folder:
                # Half a merge must not wait for another task, and no file that this one has changed is overwritten.
                with suppress(SessionBusy):
                    await folder.lock()
                with suppress(NotWritten):
                    await self._write(folder, journal, held)

    async def undo(self, undoing: Undoing) -> Receipt | None:
        task, paths = undoing.receipt, undoing.paths
        async with self.workspaces.lease(self.session.cwd, task.session_id, undoing.seq, undoing.waiter) as folder:
            folders = await folder.changed_folders()
            if not _has_all(task, (*task.changes, *folders), paths):
                return None
            if task.session_id != self.session.id:
                raise UndoRefused(
                    f"This session is a fork with no changes of its own to undo. The rest belong to {task.session_id}."
                )
            # The wait for the lock can be cancelled, and what follows cannot.
            await folder.lock()
            with anyio.CancelScope(shield=True), suppress(NothingToUndo):
                restored = await folder.revert(paths or None)
                skipped, reached = set(map(scrub, restored.skipped)), set(map(scrub, restored.paths))

                def taken_back(changes: Sequence[Change]) -> list[Change]:
                    asked = (one for one in changes if one.path.rstrip("/") in reached or is_named(one.path, paths))
                    return [one for one in asked if one.path.rstrip("/") not in skipped]

                made = {one.path: one for one in (*restored.moves, *(taken_back(task.changes) or taken_back(folders)))}
                await undoing.journal.emit(Undone(undoing.seq, tuple(sorted(made)), partial=restored.partial))
                return undo_receipt(undoing, [made[path] for path in sorted(made)], restored.warnings)
        return None

    async def _checked_changes(self, landing: Landing) -> ChangeSet | Refusal:
        """Return what to write into the user's files. When in doubt, run the check on a fresh copy of the result."""
        workspace, verify, runs = landing.workspace, landing.verify, 0
        while True:
            held = workspace.held
            branch = await to_thread.run_sync(checked_out, self.session.cwd)
            if held.changes and held.branch not in (None, branch):
                return Refusal(
                    f"Nothing was applied, because the work was done on {held.branch}, and {branch} is checked out "
                    f"now. The work is kept: check out {held.branch} and apply it, or continue the session to move it."
                )
            work = chosen(held.changes if verify else held.authored, landing.paths)
            fitted = await to_thread.run_sync(rebase, work, self.session.cwd, workspace.blobs)
            if conflicts := set(fitted.conflicts) - held.by_check:
                return conflict_in(conflicts)
            if not verify:
                return fitted.changes
            moved = {
                path for path, step in fitted.changes.items() if not same(step.before, work.get(path, step).before)
            }
            moved.update(fitted.conflicts)
            is_checked = bool(held.checked_on) and not moved
            if is_checked and (runs >= MAX_RUNS_FOR_OTHER_FILES or held.checked_on == await workspace.fingerprint()):
                return fitted.changes
            if runs == MAX_RUNS:
                return conflict_in(moved)
            runs += 1
            await workspace.fill()
            if conflicts := set(workspace.held.conflicts):
                if asked := {path for path in conflicts if is_named(path, landing.paths)}:
                    return conflict_in(asked)
                # The check needs the whole work, and what the caller left out cannot be merged.
                verify = None
                continue
            refusal = await check_afresh(workspace, verify)
            if refusal:
                return refusal

    async def _write(self, folder: DirectWorkspace, journal: Journal, held: Held) -> None:
        assert held.merging
        try:
            if held.merging.changes:
                await folder.merge(held.merging.changes)
        except OSError as error:
            await self.save(replace(held, merging=None))
            raise NotWritten(
                f"Nothing was applied, because {error.filename} could not be written: {error.strerror}.",
                cure="The work is kept: mend that, and apply it again.",
            ) from error
        await self.log_landed(journal, held)


def _needs_consent(held: Held, changes: ChangeSet, undo_room: int) -> Refusal | None:
    """Return why these changes are not to be merged unless a caller asks for it."""
    if overwrites := held.overwrites.intersection(changes):
        cause = f"it would take out what you changed meanwhile in {named(overwrites)}"
        return Refusal(f"Nothing was applied, because {cause}. {REVIEW}", "needs_review")
    replaced = {path: state for path, step in changes.items() if (state := as_file(step.before))}
    lost = [path for path, state in replaced.items() if not state.digest]
    if not lost and sum(state.size for state in replaced.values()) > undo_room:
        lost = [max(replaced, key=lambda path: replaced[path].size)]
    if lost:
        cause = f"undo could not bring back {named(lost)} (see undo_megabytes)"
        return Refusal(f"Nothing was applied, because {cause}. {REVIEW}", "needs_review")
    return None


def _has_all(task: Receipt, made: Sequence[Change], paths: Sequence[str]) -> bool:
    """Whether the task changed all of `paths`. One task is undone at a time, so only some of them are refused."""
    reached = {".", *(path for change in made for path in and_above(change.path.rstrip("/")))}
    if not (missing := set(paths) - reached):
        return bool(made)
    if missing == set(paths):
        return False
    raise BadInput(
        f"Nothing was undone. Task {task.task}, the latest to change any of these paths, has no change to undo in "
        f"{named(missing)}. Correct that, or undo it in a call of its own."
    )
