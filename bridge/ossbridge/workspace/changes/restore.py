"""Carries out a `Plan`. Every step can be repeated, so a killed undo is simply run again."""

import filecmp
import os
import shutil
import stat
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ossbridge.folder_names import LITTER
from ossbridge.receipt import Change
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes.ledger import States, Step
from ossbridge.workspace.changes.moves import Move, alike, and_above, carried, lies_in, mark
from ossbridge.workspace.changes.plan import Plan
from ossbridge.workspace.changes.report import Content
from ossbridge.workspace.changes.state import State, as_file, is_direct, is_folder, look, read, same
from ossbridge.workspace.changes.vault import MAX_FILE_BYTES
from ossbridge.workspace.files import atomic

WRITERS = 16


@dataclass(frozen=True)
class Restored:
    warnings: tuple[TaskWarning, ...]
    skipped: frozenset[str]
    """The paths that stay as the task left them."""
    paths: frozenset[str] = frozenset()
    """Those that were taken back."""
    moves: tuple[Change, ...] = ()
    """The moves that were taken back, as the task's changes."""
    partial: bool = False
    """Some of the task still stands."""


class Restoration:
    """Looks at the files when it is made. `kept` is the folder that gets all that is overwritten or removed."""

    def __init__(self, root: Path, plan: Plan, content: Content, kept: Path) -> None:
        self._root = root
        self._content = content
        self._kept = kept
        self._ends = plan.ends
        skipped = {*plan.not_kept, *(move.origin for move in plan.moves if not is_folder(move.mark))}
        # A folder's mode is nothing to bring the folder back for.
        reopened = (path for path, step in plan.steps.items() if is_folder(step.before) and is_folder(step.after))
        skipped.update(path for path in reopened if not is_folder(look(root / path)))
        # What lies at either end of a move goes with the move, unless something else stood there before.
        self._steps = {
            path: step
            for path, step in plan.steps.items()
            if path not in skipped and (step.before or not lies_in(path, self._ends))
        }
        self._now = {path: self._state(path) for path in self._steps if not lies_in(path, self._ends)}
        self._back: dict[str, str] = {}
        """For each move that has been taken back, its place and its origin."""
        self._moves: list[Move] = []
        self.conflicts = [*self._sort_moves(plan), *(path for path in self._due() if not self._is_free(path))]
        """Where restoring would cost somebody's later work."""

    def run(self) -> list[str]:
        """Returns the folders that had to stay. Raises `OSError`."""
        self._open_folders()
        atomic.remove_spares(filter(is_direct, (self._root / path for path in self._steps)))
        for move in self._moves:
            self._move_back(move)
        self._now |= {path: self._state(path) for path in self._steps.keys() - self._now.keys()}
        due = self._due()
        for path in due:
            if state := as_file(self._now[path]):
                self._keep(path, remove=not (state.digest or as_file(due[path].before)))
        left = []
        for path, step in reversed(due.items()):
            if is_folder(self._now[path]) and not is_folder(step.before):
                left += [] if _remove_folder(self._place(path)) else [path]
            elif as_file(self._now[path]) and not as_file(step.before):
                self._place(path).unlink(missing_ok=True)
        # Where names ignore case, removing the new `A` has also removed an `a` that seemed to be in place.
        wanted = (path for path in self._steps if path in due or not os.path.lexists(self._root / path))
        self._write_all({path: state for path in wanted if (state := self._steps[path].before)})
        for path, step in reversed(self._steps.items()):
            if (folder := step.after if path in left else step.before) and is_folder(folder):
                self._place(path).chmod(stat.S_IMODE(folder.mode))
        return left

    def _due(self) -> dict[str, Step]:
        now = self._now
        return {path: step for path, step in self._steps.items() if path in now and not same(now[path], step.before)}

    def _state(self, path: str) -> State | None:
        state = look(self._root / path)
        return state and read(self._root / path, state, MAX_FILE_BYTES)[0]

    def _sort_moves(self, plan: Plan) -> Iterator[str]:
        """Into those that are done and those that are due. Yields the conflicts."""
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

    def _is_free(self, path: str) -> bool:
        step, now = self._steps[path], self._now[path]
        half_swapped = now is None and is_folder(step.before) != is_folder(step.after)
        if is_folder(now) and is_folder(step.before):
            return True
        if not (alike(now, step.after) or half_swapped):
            return False
        return step.before is None or ((not is_folder(now) or self._holds_only_ours(path)) and self._has_a_way(path))

    def _has_a_way(self, path: str) -> bool:
        """Whether all above it is, or will be, a folder."""
        for folder in and_above(path.rpartition("/")[0]):
            restored = folder in self._ends or (folder in self._steps and is_folder(self._steps[folder].before))
            if not restored and as_file(look(self._root / folder)):
                return False
        return True

    def _holds_only_ours(self, folder: str) -> bool:
        paths = (f"{folder}/{name}" for name in os.listdir(self._root / folder) if name not in LITTER)
        return all(
            path in self._ends
            or (path in self._steps and (not is_folder(look(self._root / path)) or self._holds_only_ours(path)))
            for path in paths
        )

    def _open_folders(self) -> None:
        """The task may have closed one that we must write in. Each gets its mode in the end."""
        for path in self._steps:
            if (state := look(self._root / path)) and is_folder(state) and ~state.mode & stat.S_IRWXU:
                self._place(path).chmod(stat.S_IMODE(state.mode) | stat.S_IRWXU)

    def _move_back(self, move: Move) -> None:
        for path in reversed([*and_above(move.origin)]):
            if (state := look(self._root / path)) and (path == move.origin or not is_folder(state)):
                self._keep(path, remove=True)
                self._now.pop(path, None)
        self._place(move.origin).parent.mkdir(parents=True, exist_ok=True)
        self._place(carried(move.place, self._back)).rename(self._place(move.origin))
        self._back[move.place] = move.origin

    def _write_all(self, states: States) -> None:
        files = {path: state for path, state in states.items() if state and not is_folder(state)}
        for path in states:
            if path not in files:
                self._place(path).mkdir(mode=0o700, parents=True, exist_ok=True)
        # Each write waits for the disk, which serves many at once in about the time of one.
        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(self._write, files, files.values()))

    def _place(self, path: str) -> Path:
        if not is_direct(self._root / path):
            raise OSError(f"a link now lies on the way to {path}")
        return self._root / path

    def _keep(self, path: str, *, remove: bool) -> None:
        """What an earlier run kept under that name gets a number, unless it is the same."""
        source, copy = self._place(path), self._kept / path
        copy.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(copy):
            if not remove and not (copy.is_symlink() or source.is_symlink()) and filecmp.cmp(copy, source, False):
                return
            names = (copy.with_name(f"{copy.name}.~{number}~") for number in count(1))
            copy.rename(next(name for name in names if not os.path.lexists(name)))
        if remove:
            shutil.move(source, copy)
        else:
            shutil.copy2(source, copy, follow_symlinks=False)

    def _write(self, path: str, state: State) -> None:
        if (content := self._content(state)) is None:
            raise OSError(f"the earlier content of {path} was pruned just now")
        place = self._place(path)
        place.parent.mkdir(parents=True, exist_ok=True)
        atomic.put(place, atomic.Entry(content, state.mode))


def _is_it(state: State, move: Move) -> bool:
    return state.inode == move.mark.inode and is_folder(state) == is_folder(move.mark)


def _remove_folder(folder: Path) -> bool:
    inside = list(folder.iterdir())
    if any(path.name not in LITTER for path in inside):
        return False
    for path in inside:
        if is_folder(look(path)):
            shutil.rmtree(path)
        else:
            path.unlink()
    folder.rmdir()
    return True
