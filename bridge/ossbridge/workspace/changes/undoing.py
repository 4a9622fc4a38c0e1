"""Takes back a task, or some of its paths, or what a command of it was not allowed to change."""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ossbridge.errors import UndoRefused
from ossbridge.text import scrub
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes.allowed import AllowedPaths
from ossbridge.workspace.changes.ledger import Entry, Ledger, Step
from ossbridge.workspace.changes.moves import and_above, lies_in
from ossbridge.workspace.changes.net import Contents, joined
from ossbridge.workspace.changes.plan import Plan
from ossbridge.workspace.changes.report import NOT_KEPT, Content, move_changes, named, noted
from ossbridge.workspace.changes.restore import Restoration, Restored
from ossbridge.workspace.changes.state import as_file, is_folder, look, read, same
from ossbridge.workspace.changes.vault import MAX_FILE_BYTES

CLOCK_LAG_SECONDS = 0.02
"""Files get their times from a coarser clock than ours."""
PRUNABLE = "-own"
"""Ends the name of a kept folder that may go. The release before kept only copies in the same place."""
KEPT = "What the undo replaced or removed is kept in {}. Copy from there to get it back"
FOR_NOW, FOR_GOOD = ", before later undos need the room.", ". Some of it may exist nowhere else, so it is never pruned."


def undo(root: Path, ledger: Ledger, name: str, paths: Collection[str] | None) -> Restored:
    """`name` is that of the folder for what it displaces. Raises `UndoRefused`."""
    vault, notes, whole = ledger.vault, ledger.notes(), Plan.of(ledger.steps(), ledger.moves())
    plan = whole if paths is None else whole.under(paths)
    in_doubt = notes["damaged"] or notes["uncertain"] or notes["unwatched"]
    lasting = bool(in_doubt) or _may_hold_more(whole, ledger.began())
    kept, contents = vault.only_copies / name if lasting else vault.kept / (name + PRUNABLE), Contents(vault)
    merged = _around_later_work(root, plan, contents)
    try:
        restoration = Restoration(root, replace(plan, steps={**plan.steps, **merged}), contents.get, kept)
        if restoration.conflicts:
            raise UndoRefused(
                "Nothing was undone, because these have changed since the task: "
                f"{named(set(restoration.conflicts))}. The later work cannot be merged round. Undo the other paths by "
                "name, put these back as the task left them, or revert them by hand from the task's diff."
            )
        # Run again after a kill, the undo must not take the task's edit out of the same file twice.
        if merged and not vault.keep(ledger.number, contents.made):
            ledger.write(Entry(steps=merged))
        left = restoration.run()
    except OSError as error:
        raise UndoRefused(f"The undo stopped part of the way: {error}. Mend that and run it again.") from error
    skipped = frozenset(plan.not_kept)
    done = frozenset(plan.steps.keys() - skipped - set(left) | plan.ends)
    partial = paths is not None and bool(whole.steps.keys() - done or set(whole.moves) - set(plan.moves))
    if paths is not None:
        ledger.drop(done)
    warnings = [TaskWarning("kept", KEPT.format(kept) + (FOR_GOOD if lasting else FOR_NOW))] if kept.exists() else []
    if merged:
        warnings.append(
            TaskWarning("merged", f"These had changed since the task, and keep that work: {named(merged)}.")
        )
    if skipped:
        warnings.append(TaskWarning("not_kept", NOT_KEPT.format(named(skipped))))
    if left := [path for path in left if paths is None or lies_in(scrub(path), paths)]:
        sentence = f"The task made these folders, which stay because they hold other files: {named(left)}."
        warnings.append(TaskWarning("folders_left", sentence))
    if not partial:
        warnings += noted({**notes, "moved": []})
    if not lasting:
        _prune(kept, vault.quarter)
    return Restored(tuple(warnings), skipped, done, move_changes(plan.moves), partial)


def put_back(root: Path, plan: Plan, allowed: AllowedPaths, content: Content, kept: Path) -> tuple[TaskWarning, ...]:
    """Take back the part of `plan` that is not allowed."""
    strays = {
        end
        for move in plan.moves
        for end in (move.origin, move.place)
        if allowed.refusal(end, is_folder=is_folder(move.mark))
    }
    if not (refused := allowed.refused(plan.steps) | strays):
        return ()
    plan = plan.part(refused)
    failed = set(plan.not_kept)
    try:
        if conflicts := Restoration(root, plan, content, kept).conflicts:
            failed.update(conflicts)
            plan = plan.part(refused - failed)
        if (restoration := Restoration(root, plan, content, kept)).conflicts:
            failed = refused
        else:
            restoration.run()
    except OSError:
        failed = refused
    sentence = f"This task may change only {allowed}."
    if back := refused - failed:
        sentence += f" What it changed elsewhere was put back: {named(_leaves(back))}."
    if failed:
        sentence += f" It changed these too, which could not be put back: {named(_leaves(failed))}."
    if kept.exists():
        sentence += f" What stood there is kept in {kept}."
    return (TaskWarning("outside_allowed_paths", sentence),)


def _leaves(paths: set[str]) -> set[str]:
    return paths - {folder for path in paths for folder in and_above(path.rpartition("/")[0])}


def _around_later_work(root: Path, plan: Plan, contents: Contents) -> dict[str, Step]:
    """For each file that has changed since, in other lines: the step to it from how it would be without the task."""
    merged, ends = {}, plan.ends
    for path, step in plan.steps.items():
        if as_file(step.before) and as_file(step.after) and not lies_in(path, ends) and (found := look(root / path)):
            now, content = read(root / path, found, MAX_FILE_BYTES)
            if content is not None and not (same(now, step.after) or same(now, step.before)):
                contents.keep(now, content)
                if both := joined(step, Step(now, now), contents.get, contents.keep):
                    merged[path] = both
    return merged


def _may_hold_more(plan: Plan, began: float) -> bool:
    """Whether the files that the task left may hold more than its own work, or more than the vault has."""
    known = {step.before.digest for step in plan.steps.values() if step.before}
    left = (state for step in plan.steps.values() if (state := as_file(step.after)))
    return bool(plan.moves or plan.not_kept) or any(
        not state.digest or (state.modified < began - CLOCK_LAG_SECONDS and state.digest not in known) for state in left
    )


def _prune(newest: Path, limit: int) -> None:
    """Remove the oldest of the folders beside `newest` until all fit in `limit` bytes. `newest` always stays."""
    # Another process may be pruning too.
    with suppress(FileNotFoundError):
        total = _size(newest)
        for folder in sorted(newest.parent.glob(f"*{PRUNABLE}"), key=lambda folder: -folder.stat().st_mtime):
            if folder != newest and (total := total + _size(folder)) > limit:
                shutil.rmtree(folder, ignore_errors=True)


def _size(folder: Path) -> int:
    return sum(os.lstat(f"{parent}/{name}").st_size for parent, _, names in os.walk(folder) for name in names)
