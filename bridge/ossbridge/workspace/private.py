"""A task's private copy. It lasts for one task, and what was done in it is kept as the session's unapplied work."""

import os
import stat
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from anyio import from_thread, to_thread

from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import ChangeReport, ChangeSet, WatchedAction, named
from ossbridge.workspace.changes.changeset import NO_CHANGES, Step
from ossbridge.workspace.changes.ledger import NoteKind
from ossbridge.workspace.changes.merge import rebase, takes_out
from ossbridge.workspace.changes.report import noted
from ossbridge.workspace.changes.state import State, as_file, same
from ossbridge.workspace.changes.unapplied import Held
from ossbridge.workspace.copy import CopyWorkspace
from ossbridge.workspace.git import Repository, tracked_in
from ossbridge.workspace.workspace import Lease

LEFT_BEHIND: Mapping[NoteKind, str] = {
    "damaged": "Commands changed or deleted ignored paths in the private copy, which is not merged: {}.",
    "created": "Commands created ignored paths in the private copy, which are not merged: {}.",
    "moved": "Commands moved ignored paths in the private copy, which is not merged: {}.",
    "head": "Git's HEAD moved in the private copy (in {}). Files are merged, not commits or branches.",
}


def checked_out(root: Path) -> str | None:
    """Return the branch that the user has checked out, or the commit if there is none. None outside a repository."""
    repository = Repository.around(root)
    return repository.head().partition(" ")[0].removeprefix("refs/heads/") if repository else None


class PrivateWorkspace(CopyWorkspace):
    """The user's files, with a base and then the session's unapplied work laid over them."""

    def __init__(self, lease: Lease) -> None:
        super().__init__(lease, is_scratch=False)
        self._seq = lease.seq
        self._in_users_folder = lease.changes.tracker(lease.root, lease.session_id, lease.seq)
        self._nothing_held = Held(lease.seq)
        self._warnings: list[TaskWarning] = []
        self._is_refilled = False
        self._began = time.time()
        self._by_last_check = NO_CHANGES
        self._users_edits = NO_CHANGES
        """What the user did meanwhile to files that the work changes too."""

    @property
    def held(self) -> Held:
        """Return the work so far, without what has been done in the copy since the last `collect`."""
        return self.unapplied.load() or self._nothing_held

    @property
    def check_rewrote_work(self) -> bool:
        """Return whether the last check changed the work's files, and so has not seen them. Call `collect` first."""
        return not self.held.changes.keys().isdisjoint(self._by_last_check)

    async def begin(self, base: ChangeSet = NO_CHANGES) -> None:
        """Fill the copy for a task that may change it, and that therefore takes over the unapplied work."""
        branch = await to_thread.run_sync(checked_out, self.root)
        await to_thread.run_sync(self._save, replace(self.held.continued(self._seq), branch=branch))
        await self.fill(base)

    async def fill(self, base: ChangeSet = NO_CHANGES) -> None:
        """Lay the unapplied work over it too. Where that conflicts, as `held` then says, it has the user's files."""
        self._is_refilled = bool(self.copied) and not self.origin.commit
        await super().fill(base)
        await to_thread.run_sync(self._lay_held)

    async def add(self, changes: ChangeSet) -> None:
        """Make changes that were worked out elsewhere a part of the work. The next `fill` puts them into the copy."""
        await to_thread.run_sync(self._add, changes, frozenset())

    async def collect(self, *, keep: bool = True) -> None:
        """Stop the task's jobs, and add what it has done to the unapplied work. It is safe to repeat after a kill."""
        await self.stop_jobs()
        self._has_uncollected_work = True
        await self._tracker.hand_over(self._receive if keep else lambda changes, notes: None)
        self._has_uncollected_work = False

    async def mark_checked(self, *, afresh: bool = False) -> None:
        """Note that the check has just passed, unless that may rest on something which no merge would carry.

        `afresh` says that nothing but the check has run since the copy was filled.
        """
        await self.collect()

        def work() -> None:
            if afresh or not (self._by_last_check or self._replica.has_strays(from_thread.check_cancelled)):
                self._save(replace(self.held, checked_on=self.copied))

        if self.copied and (afresh or not self.base.changes):
            await to_thread.run_sync(work)

    @asynccontextmanager
    async def watching(self, *, is_check: bool = False) -> AsyncIterator[WatchedAction]:
        await to_thread.run_sync(self._replica.before_command)
        async with super().watching(is_check=is_check) as watched:
            yield watched
        self._by_last_check = watched.changes if is_check else self._by_last_check

    async def work(self, earlier: Sequence[int] = ()) -> ChangeSet:
        """Return the unapplied work too, whichever task did it."""
        before = await self._in_users_folder.work(earlier)
        return before.compose(_followed_by(self.held, await self._tracker.work()))

    async def report(self) -> ChangeReport:
        """Report on all of the unapplied work, or once that is applied, on what was written."""
        await self.collect()
        if self.held.seq != self._seq or not self.unapplied:
            found = await self._in_users_folder.report_so_far()
        else:
            found = await self.report_since(())
        # Nothing of a copy is undone, so what undo could not restore is of no interest.
        warnings = (*self._warnings, *(warning for warning in found.warnings if warning.kind != "not_kept"))
        return replace(found, warnings=warnings, complete=found.complete and not self._warnings)

    async def _laid_over(self) -> ChangeSet:
        laid = self.held.changes.without(self.held.conflicts)
        return self.base.changes.compose(laid).compose(await self._tracker.work())

    def _save(self, held: Held) -> None:
        self.unapplied.save(held)
        self._nothing_held = Held(self._seq, checked_on=held.checked_on, branch=held.branch)

    def _lay_held(self) -> None:
        held = self.held
        work = held.authored
        fitted = rebase(work, self._original, self.blobs, self.base.changes)
        self._lay(fitted.changes)
        if held.seq != self._seq:
            # A question reads the work, and leaves it as it is.
            return
        theirs = {path: step.before for path, step in fitted.changes.items() if path in held.own}
        theirs |= {path: self.blobs.take(self._original / path) for path in fitted.conflicts}
        edits = {path: Step(work[path].before, state) for path, state in theirs.items() if path in work}
        self._users_edits = self._users_edits.compose(edits)
        conflicts = frozenset(fitted.conflicts)
        changes = fitted.changes.compose(work.narrow(conflicts.__contains__))
        self._save(replace(held, changes=changes, conflicts=conflicts, by_check=frozenset(), checked_on=""))

    def _receive(self, changes: ChangeSet, notes: Mapping[NoteKind, list[str]]) -> None:
        """Add a record to the work. What only the check wrote is left out unless git tracks it, like generated code."""
        by_check = set(notes["checked"]) - self.held.authored.keys()
        dropped = by_check - tracked_in(self.root, self.root) if by_check else set()
        kept = {path: self._kept(path, step) for path, step in changes.without(dropped).items()}
        self._add(ChangeSet(kept), frozenset(by_check - dropped))
        self._warnings += noted({kind: notes[kind] for kind in ("unwatched", "outside", "mixed")})
        for kind, sentence in LEFT_BEHIND.items():
            if notes[kind]:
                self._warnings.append(TaskWarning("not_merged", sentence.format(named(notes[kind]))))

    def _add(self, changes: ChangeSet, by_check: frozenset[str]) -> None:
        if not changes:
            return
        held, own = self.held.continued(self._seq), changes.keys() - by_check
        edits = dict(self._users_edits.narrow(own.__contains__))
        for path in own - held.changes.keys() if self._is_refilled else ():
            # The user saved this file during the task. How it was before is unknown, so all of it counts as their edit.
            if (before := as_file(changes[path].before)) and before.modified > self._began:
                edits.setdefault(path, Step(None, before))
        overwrites = {path for path, edit in edits.items() if takes_out(edit, changes[path].after, self.blobs)}
        self._save(
            replace(
                held,
                changes=_followed_by(held, changes),
                own=held.own.union(changes),
                conflicts=held.conflicts.difference(changes),
                by_check=held.by_check - own | by_check,
                overwrites=held.overwrites | overwrites,
                checked_on="",
            )
        )

    def _kept(self, path: str, step: Step) -> Step:
        """Return the step as it reads in the user's folder, with its contents pinned."""
        relocation, theirs = self._replica.relocation, self.root / path

        def kept(state: State | None) -> State | None:
            content = self.blobs.content(as_file(state))
            return self.blobs.keep(state, relocation.reversed(content)) if state and content is not None else None

        before, after = kept(step.before) or step.before, kept(step.after) or step.after
        if as_file(after) and self.blobs.content(after) is None:
            # It is large, or the vault had no room for it.
            after = self.blobs.take(self.disk / path) or after
        if before and as_file(before) and not before.digest:
            # The vault had no room for it, but the user may still have it.
            users = self.blobs.take(theirs)
            before = users if same(before, users) else before
        if before and stat.S_ISLNK(before.mode) and theirs.is_symlink():
            # A link that leads out of the workspace was given an absolute path, which the user's does not have.
            is_the_same = self.blobs.content(step.before) == os.fsencode(relocation.link(str(theirs)))
            before = self.blobs.take(theirs) if is_the_same else before
        return Step(before, after)


def _followed_by(held: Held, later: ChangeSet) -> ChangeSet:
    """Compose the work with later steps. One on a path that conflicted began at the user's file, and replaces it."""
    return held.changes.without(held.conflicts.intersection(later)).compose(later)
