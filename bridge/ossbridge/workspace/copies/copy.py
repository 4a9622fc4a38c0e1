"""One task's private copy: the user's files as they are now, with the session's unapplied work laid over them."""

import os
import secrets
import stat
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import anyio
from anyio import from_thread, to_thread

from ossbridge.settings import Settings
from ossbridge.store.locks import FileLock
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import Report, Tracker, named
from ossbridge.workspace.changes.ledger import NoteKind, Step
from ossbridge.workspace.changes.report import Content, noted, report
from ossbridge.workspace.changes.state import State, as_file, same
from ossbridge.workspace.commands.layout import Abilities, Layout
from ossbridge.workspace.copies.replica import Replica
from ossbridge.workspace.copies.three_way import Merged, three_way
from ossbridge.workspace.copies.unapplied import Steps, Unapplied, Work
from ossbridge.workspace.copies.warm import make_cache_folder
from ossbridge.workspace.copies.writing import overwrite, write_all
from ossbridge.workspace.git import text

LEFT_BEHIND: Mapping[NoteKind, str] = {
    "damaged": "Commands changed or deleted ignored paths in the private copy, which is not merged: {}.",
    "created": "Commands created ignored paths in the private copy, which are not merged: {}.",
    "moved": "Commands moved ignored paths in the private copy, which is not merged: {}.",
    "head": "Git's HEAD moved in the private copy (in {}). Files are merged, not commits or branches.",
}


class Copy:
    """Get one from `Copies.of`. Nothing is on disk before `fill`, unless a killed task left it there.

    `sources` is a folder whose files stand in for those of `root` that are not ignored, such as an old tree.
    """

    def __init__(
        self, root: Path, folder: Path, unapplied: Unapplied, task: int, settings: Settings, sources: Path | None = None
    ) -> None:
        self.root = root
        self.unapplied = unapplied
        self.task = task
        self.is_tracked = False
        """What happens in it counts as the task's work, and is in the task's ledger. A check on merged files is not."""
        self.basis = ""
        """The fingerprint of the user's files when they were last copied."""
        self.warnings: list[TaskWarning] = []
        self._folder = folder
        self._sources = sources
        self._is_claimed = False
        self._is_given_up = False
        self._replica = Replica(root, folder, settings, sources)
        self.disk = self._replica.disk

    @property
    def layout(self) -> Layout:
        return self._replica.layout

    def claim(self) -> None:
        """From here on a kill leaves the folder, which tells the next process that there is something to settle."""
        self._is_claimed = True
        make_cache_folder(self._folder.parent)
        self._folder.mkdir(mode=0o700, exist_ok=True)

    async def fill(self, abilities: Abilities) -> tuple[str, ...]:
        """Make it, or bring it up to date. Returns the paths where the work conflicts, which hold the user's files."""
        return await to_thread.run_sync(self._fill, abilities)

    def give_up(self) -> None:
        """What has been done in it since the last `collect` is not to be kept."""
        self._is_given_up = True

    async def collect(self, tracker: Tracker) -> None:
        """Add what the task did to the unapplied work, and track no more. It is safe to repeat after a kill."""
        if not self.is_tracked:
            return
        with anyio.CancelScope(shield=True):
            # If the cache was emptied after a kill, a last look would find that the task had deleted every file.
            steps, notes = await tracker.ended() if self.disk.is_dir() else (await tracker.steps_so_far(), {})
            await to_thread.run_sync(self._add, {} if self._is_given_up else steps, tracker.content)
            await tracker.forget()
            self.is_tracked = False
        self.warnings += noted({kind: paths for kind, paths in notes.items() if kind not in LEFT_BEHIND})
        self.warnings += (
            TaskWarning("not_merged", sentence.format(named(notes[kind])))
            for kind, sentence in LEFT_BEHIND.items()
            if notes.get(kind)
        )

    async def report(self, tracker: Tracker) -> Report:
        """Of the session's whole unapplied work so far. Once that is applied, of what was written."""
        work = self.unapplied.load()
        if not (self.is_tracked or (work and work.task == self.task)):
            applied = await tracker.report_so_far()
            return replace(applied, warnings=(*self.warnings, *applied.warnings))
        own = await tracker.steps_so_far() if self.is_tracked else {}

        def content(state: State | None) -> bytes | None:
            return tracker.content(state) if (data := self.unapplied.content(state)) is None else data

        found = await to_thread.run_sync(lambda: report(_joined(self._work(), own), {}, content))
        # Nothing of a copy is undone, so what undo could not restore is of no interest.
        warnings = (*self.warnings, *(warning for warning in found.warnings if warning.kind != "not_kept"))
        return replace(found, warnings=warnings, complete=found.complete and not self.warnings)

    async def compare(self, steps: Steps) -> Merged:
        """What merging these steps into the user's files would write."""
        return await to_thread.run_sync(three_way, self.root, steps, self.unapplied)

    async def fingerprint(self) -> str:
        """Of the user's files now."""
        return await to_thread.run_sync(self._replica.fingerprint, from_thread.check_cancelled)

    async def write(self, steps: Steps) -> None:
        """Into the user's files, all or none. Raises `OSError`. The caller has the write lock."""

        def work() -> None:
            with self._no_merges():
                self._folder.with_name("merged").write_text(secrets.token_hex(8))
                write_all(self.root, steps, self.unapplied.content)

        self.claim()
        await to_thread.run_sync(work)

    async def put(self, states: Mapping[str, State | None], content: Content) -> None:
        await to_thread.run_sync(overwrite, self.disk, states, content)

    async def outdate_builds(self) -> None:
        if self.layout.overlays:
            await to_thread.run_sync(self._replica.before_command)

    async def remove(self) -> None:
        """Nothing may run in it any more. If its work has not been collected, it stays for the next process."""
        if not self.is_tracked and self._is_claimed:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(self._replica.give_back)

    def _work(self) -> Work:
        return self.unapplied.load() or Work(self.task)

    def _no_merges(self) -> AbstractContextManager[None]:
        return FileLock(self._folder.with_name("writing")).held()

    def _last_merge(self) -> str:
        return text(self._folder.with_name("merged"))

    def _fill(self, abilities: Abilities) -> tuple[str, ...]:
        self.claim()
        with self._no_merges():
            last_merge = self._last_merge()
        self.basis = self._replica.fill(abilities, from_thread.check_cancelled)
        with self._no_merges():
            if self._last_merge() != last_merge:
                # It may have caught half of that merge.
                self.basis = self._replica.fill(abilities, from_thread.check_cancelled)
        if not (work := self.unapplied.load()):
            return ()
        origin = self._sources or self.root
        merged = three_way(origin, work.steps, self.unapplied)
        theirs = {path: self.unapplied.take(origin / path) for path in work.steps.keys() - merged.steps.keys()}
        overwrite(self.disk, theirs | {path: step.after for path, step in merged.steps.items()}, self.unapplied.content)
        steps = {**merged.steps, **{path: work.steps[path] for path in merged.conflicts}}
        self.unapplied.save(replace(work, steps=steps, conflicts=merged.conflicts))
        return merged.conflicts

    def _add(self, steps: Steps, content: Content) -> None:
        relocation = self._replica.relocation

        def kept(state: State | None, place: Path | None = None) -> State | None:
            if state and (data := content(as_file(state))) is not None:
                return self.unapplied.keep(state, relocation.reversed(data))
            # The vault had no room for it.
            return self.unapplied.take(place) if place and as_file(state) else state

        work = self._work()
        own = {path: Step(kept(step.before), kept(step.after, self.disk / path)) for path, step in steps.items()}
        for path, step in steps.items():
            # A link that leads out of the workspace was given an absolute path, which the user's does not have.
            if step.before and stat.S_ISLNK(step.before.mode) and (theirs := self.root / path).is_symlink():
                is_the_same = content(step.before) == os.fsencode(relocation.link(str(theirs)))
                own[path] = replace(own[path], before=self.unapplied.take(theirs)) if is_the_same else own[path]
        conflicts = tuple(path for path in work.conflicts if path not in own)
        check = "" if own else work.check
        self.unapplied.save(replace(work, task=self.task, steps=_joined(work, own), conflicts=conflicts, check=check))


def _joined(work: Work, own: Steps) -> Steps:
    """A step on a path that conflicted began at the user's file, and takes the place of the old one."""
    steps = dict(work.steps)
    for path, step in own.items():
        steps[path] = Step(steps[path].before, step.after) if path in steps and path not in work.conflicts else step
    return {path: steps[path] for path in sorted(steps) if not same(steps[path].before, steps[path].after)}
