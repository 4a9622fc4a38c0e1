"""The three-way merge that apply, undo and the recorder share. Every function blocks."""

import os
import re
import stat
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from ossbridge.folder_names import LITTER
from ossbridge.workspace.changes.blobs import Blobs
from ossbridge.workspace.changes.changeset import NO_CHANGES, ChangeSet, Step
from ossbridge.workspace.changes.moves import and_above
from ossbridge.workspace.changes.state import State, alike, is_folder, look, same
from ossbridge.workspace.diff.lines import merge

NEW_FOLDER = State(stat.S_IFDIR | 0o755)
_WORD = re.compile(rb"\w+|\S")


@dataclass(frozen=True)
class Rebased:
    changes: ChangeSet = NO_CHANGES
    """They begin at the files that they were fitted to, and leave out the conflicts."""
    conflicts: tuple[str, ...] = ()


def rebase(
    changes: ChangeSet, root: Path | None, blobs: Blobs, after: ChangeSet = NO_CHANGES, unite: bool = False
) -> Rebased:
    """Fit `changes` to the files in `root`, as those would be once `after` was written.

    Without a `root`, a path that `after` lacks is taken to be as `changes` found it. Only `blobs` is written to.
    `unite` is as for `lines.merge`.
    """
    now = {
        path: after[path].after if path in after else blobs.take(root / path) if root else step.before
        for path, step in changes.items()
    }
    # Where names ignore case, the new `A` of a rename seems to be there already, and would go with the old `a`.
    going = {(path.casefold(), state.inode) for path, state in now.items() if state and not changes[path].after}
    steps, conflicts = {}, set()
    for path, step in changes.items():
        there = now[path]
        if there and not step.before and (path.casefold(), there.inode) in going:
            there = None
        if same(there, step.after):
            continue
        if same(there, step.before) or _can_swap(step, there):
            steps[path] = Step(there, step.after)
        elif is_folder(step.after) and (is_folder(there) or (there is None and is_folder(step.before))):
            # Only the folder's mode is at stake.
            continue
        elif both := merge_states(step.before, step.after, there, blobs, unite):
            steps[path] = Step(there, both)
        else:
            conflicts.add(path)
    if root:
        conflicts |= _fit_folders(root, steps, after)
    return Rebased(ChangeSet(steps), tuple(sorted(conflicts)))


def merge_states(
    base: State | None, ours: State | None, theirs: State | None, blobs: Blobs, unite: bool = False
) -> State | None:
    """Return the file that has both sides' changes to `base`. None if they collide, or one is no regular file."""
    if not (base and ours and theirs and all(stat.S_ISREG(state.mode) for state in (base, ours, theirs))):
        return None
    old, one, other = map(blobs.content, (base, ours, theirs))
    if old is None or one is None or other is None:
        return None
    merged = one if one == other else merge(old, other, one, unite)
    mode = theirs.mode ^ ((base.mode ^ ours.mode) & (ours.mode ^ theirs.mode))
    return None if merged is None else blobs.keep(replace(theirs, mode=mode), merged)


def join(earlier: Step | None, later: Step, blobs: Blobs) -> Step | None:
    """Return one step for both, without what someone else did between them. None if that touched the same lines."""
    if earlier is None or not earlier.is_change or same(earlier.before, later.before):
        return later
    if alike(earlier.after, later.before):
        return Step(earlier.before, later.after)
    without_earlier = merge_states(earlier.after, earlier.before, later.before, blobs)
    return Step(without_earlier, later.after) if without_earlier else None


def takes_out(edit: Step, result: State | None, blobs: Blobs) -> bool:
    """Return whether `result`, made from the edited file, lacks words that the edit added or has lines it removed."""
    if same(result, edit.after):
        return False
    contents = [blobs.content(state) if state else b"" for state in (edit.before, edit.after, result)]
    texts = [content for content in contents if content is not None and b"\0" not in content]
    if len(texts) < len(contents):
        return True
    old, edited, new = (Counter(_WORD.findall(text)) for text in texts)
    if any(new[word] < edited[word] for word in edited - old):
        return True
    old, edited, new = (Counter(filter(bytes.strip, text.splitlines())) for text in texts)
    return any(new[line] > edited[line] for line in old - edited)


def _can_swap(step: Step, there: State | None) -> bool:
    """A folder goes whatever its mode is now, and a swap that was cut off has left nothing at the path."""
    return step.is_swap and (there is None or (is_folder(there) and is_folder(step.before)))


def _fit_folders(root: Path, steps: dict[str, Step], after: ChangeSet) -> set[str]:
    """Spare the folders that hold others' files, and add the missing ones. Return the paths that find no place."""

    def will_be(path: str) -> State | None:
        step = steps.get(path) or after.get(path)
        return step.after if step else look(root / path)

    conflicts: set[str] = set()
    for path, step in sorted(steps.items(), reverse=True):
        if is_folder(step.before) and step.is_swap:
            names = os.listdir(root / path) if is_folder(look(root / path)) else []
            inside = (f"{path}/{name}" for name in names if name not in LITTER)
            if any((inner not in steps and inner not in after) or will_be(inner) for inner in inside):
                del steps[path]
                conflicts.update([path] if step.after else ())
    for path in sorted(path for path, step in steps.items() if step.after):
        missing = []
        for folder in and_above(path.rpartition("/")[0]):
            if not (state := will_be(folder)):
                missing.append(folder)
                continue
            if not is_folder(state):
                del steps[path]
                conflicts.add(path)
            break
        for folder in missing if path in steps else ():
            steps[folder] = Step(steps[folder].before if folder in steps else None, NEW_FOLDER)
    return conflicts
