"""Decides what each path is to hold, given the task's step on it and the user's present file."""

import os
import stat
from dataclasses import dataclass, replace
from pathlib import Path

from ossbridge.folder_names import LITTER
from ossbridge.workspace.changes.ledger import Step
from ossbridge.workspace.changes.state import State, is_folder, look, same
from ossbridge.workspace.copies.unapplied import Steps, Unapplied
from ossbridge.workspace.diff.lines import merge

NEW_FOLDER = State(stat.S_IFDIR | 0o755)


@dataclass(frozen=True)
class Merged:
    steps: Steps
    """From what is there now. A folder comes before what is in it."""
    conflicts: tuple[str, ...]


def three_way(root: Path, work: Steps, unapplied: Unapplied) -> Merged:
    """Blocks. It writes only to `unapplied`, which gets every content that the result names."""
    now = {path: unapplied.take(root / path) for path in work}
    # Where names ignore case, the new `A` of a rename seems to be there already, and would go with the old `a`.
    going = {(path.casefold(), state.inode) for path, state in now.items() if state and not work[path].after}
    steps, conflicts = {}, set()
    for path, step in work.items():
        there = now[path]
        if there and not step.before and (path.casefold(), there.inode) in going:
            there = None
        if same(there, step.after):
            continue
        if same(there, step.before) or (is_folder(there) and is_folder(step.before) and not is_folder(step.after)):
            steps[path] = Step(there, step.after)
        elif is_folder(there) and is_folder(step.after):
            continue
        elif (both := _merged_file(step, there, unapplied)) is None:
            conflicts.add(path)
        elif not same(there, both):
            steps[path] = Step(there, both)
    for path in sorted(steps, reverse=True):
        step = steps[path]
        if is_folder(step.before) and not is_folder(step.after) and not _empties(root, path, steps):
            del steps[path]
            conflicts.update([path] if step.after else ())
    for path in sorted(steps):
        if steps[path].after and not _make_way(root, path, steps):
            del steps[path]
            conflicts.add(path)
    return Merged(dict(sorted(steps.items())), tuple(sorted(conflicts)))


def _merged_file(step: Step, theirs: State | None, unapplied: Unapplied) -> State | None:
    base, ours = step.before, step.after
    if not (base and ours and theirs and all(stat.S_ISREG(state.mode) for state in (base, ours, theirs))):
        return None
    old, one, other = map(unapplied.content, (base, ours, theirs))
    if old is None or one is None or other is None:
        return None
    if (merged := one if one == other else merge(old, one, other)) is None:
        return None
    return unapplied.keep(
        replace(theirs, mode=theirs.mode ^ ((base.mode ^ ours.mode) & (ours.mode ^ theirs.mode))), merged
    )


def _empties(root: Path, folder: str, steps: Steps) -> bool:
    """Whether the steps remove all that the folder holds."""
    inside = (f"{folder}/{name}" for name in os.listdir(root / folder) if name not in LITTER)
    return all(path in steps and not steps[path].after for path in inside)


def _make_way(root: Path, path: str, steps: dict[str, Step]) -> bool:
    """Add a step for each missing folder above `path`. False if a file or a link stands in the place of one."""
    folders = [str(folder) for folder in Path(path).parents[:-1]]
    will_be = {folder: steps[folder].after if folder in steps else look(root / folder) for folder in folders}
    if any(state and not is_folder(state) for state in will_be.values()):
        return False
    for folder in (folder for folder, state in will_be.items() if state is None):
        steps[folder] = Step(look(root / folder), NEW_FOLDER)
    return True
