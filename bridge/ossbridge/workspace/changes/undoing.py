"""Takes back a task, or some of its paths, or what a command of it was not allowed to change."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ossbridge.errors import NothingToUndo, UndoRefused
from ossbridge.receipt import Change
from ossbridge.text import scrub
from ossbridge.trees import listings, remove
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes.allowed import AllowedPaths
from ossbridge.workspace.changes.blobs import Blobs
from ossbridge.workspace.changes.ledger import DOUBTS, Ledger, LedgerUpdate
from ossbridge.workspace.changes.moves import folders_of, lies_in
from ossbridge.workspace.changes.plan import UndoPlan
from ossbridge.workspace.changes.report import NOT_KEPT, move_changes, named, noted
from ossbridge.workspace.changes.restore import Restoration
from ossbridge.workspace.changes.state import is_folder
from ossbridge.workspace.changes.write import HalfWritten

PRUNABLE = "-own"
"""Ends the name of a kept folder that may go. The release before kept only copies in the same place."""
KEPT = "What the undo replaced or removed is kept in {}. Copy from there to get it back"
FOR_NOW, FOR_GOOD = ", before later undos need the room.", ". Some of it may exist nowhere else, so it is never pruned."
DOUBTED = (
    "These stay as they are, since someone else may have changed them, during the check, after a kill or by checking "
    "out a branch: {}."
)


@dataclass(frozen=True)
class Restored:
    warnings: tuple[TaskWarning, ...]
    skipped: frozenset[str]
    """The paths that stay as the task left them."""
    paths: frozenset[str]
    """The paths that were taken back."""
    moves: tuple[Change, ...]
    """The moves that were taken back, as the task's changes."""
    partial: bool
    """Some of the task still stands."""


def undo(root: Path, ledger: Ledger, name: str, paths: Collection[str] | None) -> Restored:
    """Take back what is known to be the task's, or all that lies in `paths`, where "." is everything.

    `name` is that of the folder for what it displaces. Raises `UndoRefused`.
    """
    vault, notes, whole = ledger.vault, ledger.notes(), UndoPlan.of(ledger.changes(), ledger.moves())
    doubted = whole.part({path for kind in DOUBTS for path in notes[kind]} if paths is None else ())
    only = None if paths is None or "." in paths else paths
    plan = whole.without(doubted) if only is None else whole.under(only)
    # In the user's own folder, what they saved during a command cannot be told from what the command wrote.
    lasting, blobs = not ledger.is_of_a_merge(), Blobs(vault)
    kept = vault.only_copies / name if lasting else vault.kept / (name + PRUNABLE)
    try:
        restoration = Restoration(root, plan, blobs, kept)
        if restoration.conflicts:
            raise UndoRefused(
                "Nothing was undone, because these have changed since the task: "
                f"{named(set(restoration.conflicts))}. The later work cannot be merged round. Undo the other paths by "
                "name, put these back as the task left them, or revert them by hand from the task's diff."
            )
        if paths is None and not restoration.changes_anything:
            _refuse_to_use_up(plan, doubted, has_run=bool(notes["undoing"]))
        # Run again after a kill, the undo must not take the task's edit out of the same file twice.
        merged = restoration.merged
        is_stored = not (merged and vault.keep(ledger.number, blobs.added))
        ledger.write(
            LedgerUpdate(steps=dict(merged) if is_stored else {}, notes=[("undoing", "")] if paths is None else [])
        )
        left = restoration.run()
    except OSError as error:
        raise UndoRefused(f"The undo could not be finished: {error}. Mend that and run it again.") from error
    skipped = frozenset(plan.not_kept)
    done = frozenset(plan.steps.keys() - skipped - set(left) | plan.ends)
    rest = whole.without(plan)
    standing = rest.steps.keys() - (notes["checked"] if paths is None else ())
    partial = bool(standing or rest.moves or (left and only))
    if partial or paths is not None:
        ledger.drop(done | skipped if only else plan.paths)
    warnings = [TaskWarning("kept", KEPT.format(kept) + (FOR_GOOD if lasting else FOR_NOW))] if kept.exists() else []
    if merged:
        warnings.append(
            TaskWarning("merged", f"These had changed since the task, and keep that work: {named(merged)}.")
        )
    if skipped:
        warnings.append(TaskWarning("not_kept", NOT_KEPT.format(named(skipped))))
    if doubted.paths:
        cure = " Name them to take them back." * partial
        warnings.append(TaskWarning("not_undone", DOUBTED.format(named(_leaves(doubted.paths))) + cure))
    if left := [path for path in left if only is None or lies_in(scrub(path), only)]:
        sentence = f"The task made these folders, which stay because they hold other files: {named(left)}."
        warnings.append(TaskWarning("folders_left", sentence))
    if not partial:
        warnings += noted({**notes, "moved": [], "uncertain": []})
    if not lasting:
        _prune(kept, vault.quarter)
    return Restored(tuple(warnings), skipped | doubted.paths, done, move_changes(plan.moves), partial)


def _refuse_to_use_up(plan: UndoPlan, doubted: UndoPlan, *, has_run: bool) -> None:
    """Raise if the undo can change nothing, so that it is kept for when it can. One that ran before may go on."""
    if has_run and doubted.paths and not plan.paths:
        raise NothingToUndo("What is left of the task may be someone else's.")
    if has_run or not (plan.paths or doubted.paths):
        return
    if doubted.paths:
        cause = DOUBTED.format(named(_leaves(doubted.paths))) + " Name them to take them back."
    elif plan.not_kept:
        cause = NOT_KEPT.format(named(plan.not_kept)) + " Name them to go on to the task before."
    else:
        cause = (
            f"These are as they were before the task: {named(_leaves(plan.paths))}. If its changes are in a stash or "
            "on another branch, bring them back first. If they are gone, name the paths to go on to the task before."
        )
    raise UndoRefused(f"Nothing was undone. {cause}")


def put_back(root: Path, plan: UndoPlan, allowed: AllowedPaths, blobs: Blobs, kept: Path) -> tuple[TaskWarning, ...]:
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
        if conflicts := Restoration(root, plan, blobs, kept).conflicts:
            failed.update(conflicts)
            plan = plan.part(refused - failed)
        if (restoration := Restoration(root, plan, blobs, kept)).conflicts:
            failed = refused
        else:
            restoration.run()
    except (OSError, HalfWritten):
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
    return paths - folders_of(paths)


def _prune(newest: Path, limit: int) -> None:
    """Remove the oldest of the folders beside `newest` until all fit in `limit` bytes. `newest` always stays."""
    # Another process may be pruning too.
    with suppress(FileNotFoundError):
        total = _size(newest)
        for folder in sorted(newest.parent.glob(f"*{PRUNABLE}"), key=lambda folder: -folder.stat().st_mtime):
            if folder != newest and (total := total + _size(folder)) > limit:
                remove(folder)


def _size(folder: Path) -> int:
    return sum(size for _, found in listings(folder) for _, size, *_ in found.values())
