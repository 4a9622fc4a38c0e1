"""Carries out an `UndoPlan`: it moves back what was moved, and writes the inverse of the other changes."""

import filecmp
import os
import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from ossbridge.workspace.changes.blobs import Blobs
from ossbridge.workspace.changes.changeset import ChangeSet, Step
from ossbridge.workspace.changes.merge import rebase
from ossbridge.workspace.changes.moves import Move, and_above, carried, lies_in, mark
from ossbridge.workspace.changes.plan import UndoPlan
from ossbridge.workspace.changes.state import MAX_FILE_BYTES, State, alike, as_file, is_direct, is_folder, look, same
from ossbridge.workspace.changes.write import Overtaken, remove_spares, write


class Restoration:
    """One run of a plan, fitted to the present files. The folder `kept` gets all that is overwritten or removed."""

    def __init__(self, root: Path, plan: UndoPlan, blobs: Blobs, kept: Path) -> None:
        self._root = root
        self._blobs = blobs
        self._kept = kept
        self._ends = plan.ends
        skipped = {*plan.not_kept, *(move.origin for move in plan.moves if not is_folder(move.mark))}
        # What lies at either end of a move goes with the move, unless something else stood there before.
        skipped.update(path for path, step in plan.steps.items() if not step.before and lies_in(path, self._ends))
        self._inverse = plan.steps.without(skipped).invert()
        self._back: dict[str, str] = {}
        """For each move that has been taken back, its place and its origin."""
        self._moves: list[Move] = []
        remove_spares(root, self._inverse)
        moved_away = ChangeSet({move.place: Step(move.mark, None) for move in plan.moves})
        self._due = rebase(self._inverse.narrow(lambda path: not lies_in(path, self._ends)), root, blobs, moved_away)
        self.conflicts = [*self._sort_moves(plan), *self._due.conflicts]
        """The paths where restoring would cost somebody's later work."""

    @property
    def changes_anything(self) -> bool:
        return bool(self._moves or self._due.changes)

    @property
    def merged(self) -> ChangeSet:
        """Return, for each file with later work in other lines, the task's step as it stands beside that work."""
        due, inverse = self._due.changes, self._inverse
        return due.narrow(lambda path: path in inverse and not same(due[path].after, inverse[path].after)).invert()

    def run(self) -> list[str]:
        """Return the folders that had to stay. Raises `OSError` or `HalfWritten`."""
        for move in self._moves:
            self._move_back(move)
        changes = self._after_moves() if self._ends else self._due.changes
        for path, step in changes.items():
            if state := as_file(step.before):
                self._keep(path, remove=not step.after and (state.size > MAX_FILE_BYTES or not state.digest))
        write(self._root, changes, self._blobs)
        return [path for path, step in self._inverse.items() if not step.after and is_folder(look(self._root / path))]

    def _after_moves(self) -> ChangeSet:
        """Fit the steps anew, since the moves have emptied some paths and made some folders."""
        above = {folder for end in self._ends for folder in and_above(end)}
        anew = {
            path: Step(self._blobs.take(self._root / path), step.after)
            for path, step in self._inverse.items()
            if path in above or lies_in(path, self._ends)
        }
        rebased = rebase(ChangeSet({**self._inverse, **anew}), self._root, self._blobs)
        for path in rebased.conflicts:
            raise Overtaken(self._root / path)
        return rebased.changes

    def _sort_moves(self, plan: UndoPlan) -> Iterator[str]:
        """Sort the moves into those that are done and those that are due, and yield the conflicts."""
        away: dict[str, str] = {}
        for move in plan.moves:
            place, origin = carried(move.place, self._back), carried(move.origin, away)
            there, home = mark(self._root / place), mark(self._root / origin)
            if home and (_is_it(home, move) or not (there or alike(home, move.occupant))):
                self._back[move.place] = move.origin
                continue
            if there is None or is_folder(there) != is_folder(move.mark):
                yield move.place
            elif (home and not alike(home, move.occupant)) or not self._has_a_way(move.origin):
                yield move.origin
            self._moves.append(move)
            away[move.origin] = place

    def _has_a_way(self, path: str) -> bool:
        """Return whether all above `path` is, or will be, a folder."""
        for folder in and_above(path.rpartition("/")[0]):
            restored = folder in self._ends or (folder in self._inverse and is_folder(self._inverse[folder].after))
            if not restored and as_file(look(self._root / folder)):
                return False
        return True

    def _move_back(self, move: Move) -> None:
        for path in reversed([*and_above(move.origin)]):
            if (state := look(self._root / path)) and (path == move.origin or not is_folder(state)):
                self._keep(path, remove=True)
        _make_folder(self._place(move.origin).parent)
        self._place(carried(move.place, self._back)).rename(self._place(move.origin))
        self._back[move.place] = move.origin

    def _place(self, path: str) -> Path:
        if not is_direct(self._root / path):
            raise OSError(f"a link now lies on the way to {path}")
        return self._root / path

    def _keep(self, path: str, *, remove: bool) -> None:
        """Copy or move a path into the kept folder. A different one that is already there gets a number."""
        source, copy = self._place(path), self._kept / path
        _make_folder(copy.parent)
        if os.path.lexists(copy):
            if not remove and not (copy.is_symlink() or source.is_symlink()) and filecmp.cmp(copy, source, False):
                return
            names = (copy.with_name(f"{copy.name}.~{number}~") for number in count(1))
            copy.rename(next(name for name in names if not os.path.lexists(name)))
        if remove:
            shutil.move(source, copy)
        else:
            shutil.copy2(source, copy, follow_symlinks=False)


def _is_it(state: State, move: Move) -> bool:
    return state.inode == move.mark.inode and is_folder(state) == is_folder(move.mark)


def _make_folder(folder: Path) -> None:
    """Make a folder and those above it. `mkdir(parents=True)` recurses, and so fails in a very deep tree."""
    if not folder.is_dir():
        for each in (*reversed(folder.parents), folder):
            each.mkdir(exist_ok=True)
