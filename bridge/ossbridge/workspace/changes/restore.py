"""Puts files back as they were before a task. Every step can be repeated, so a killed undo is simply run again."""

import os
import shutil
import stat
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ossbridge.errors import UndoRefused
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes.ledger import Ledger, Step
from ossbridge.workspace.changes.report import NOT_KEPT, named, not_kept, noted, renamed
from ossbridge.workspace.changes.scope import LITTER
from ossbridge.workspace.changes.state import State, as_file, is_direct, is_folder, look, read, same
from ossbridge.workspace.changes.vault import MAX_FILE_BYTES
from ossbridge.workspace.files import atomic

WRITERS = 16
KEPT = "What the undo replaced or removed is kept in {}. Copy from there to get it back."


@dataclass(frozen=True)
class Restored:
    warnings: tuple[TaskWarning, ...]
    skipped: frozenset[str]
    """The paths that stay as the task left them."""


class Restoration:
    """`kept` is the folder that gets a copy of all that is overwritten or removed."""

    def __init__(self, root: Path, ledger: Ledger, steps: Mapping[str, Step], kept: Path) -> None:
        self._root = root
        self._ledger = ledger
        self._kept = kept
        self._skipped = set(not_kept(steps))
        self._renamed = renamed(steps)
        self._steps = {path: step for path, step in steps.items() if path not in self._skipped}

    def run(self) -> Restored:
        now = {path: self._state(path) for path in self._steps}
        due = {path: step for path, step in self._steps.items() if not same(now[path], step.before)}
        if conflicts := [path for path, step in due.items() if not self._is_free(path, step, now)]:
            raise UndoRefused(
                f"Nothing was undone, because these have changed since the task: {named(conflicts)}. "
                "Put them back as the task left them and try again, or revert by hand from the task's diff."
            )
        try:
            left = self._apply(due, now)
        except OSError as error:
            raise UndoRefused(f"The undo stopped part of the way: {error}. Mend that and run it again.") from error
        warnings = [TaskWarning("kept", KEPT.format(self._kept))] if self._kept.exists() else []
        if self._skipped:
            warnings.append(TaskWarning("not_kept", NOT_KEPT.format(named(self._skipped))))
        if left:
            sentence = f"The task made these folders, which stay because they hold other files: {named(left)}."
            warnings.append(TaskWarning("folders_left", sentence))
        warnings += noted(self._ledger.notes())
        return Restored(tuple(warnings), frozenset(self._skipped))

    def _state(self, path: str) -> State | None:
        state = look(self._root / path)
        return state and read(self._root / path, state, MAX_FILE_BYTES)[0]

    def _is_free(self, path: str, step: Step, now: Mapping[str, State | None]) -> bool:
        """Whether restoring `path` would cost nobody's work."""
        half_swapped = now[path] is None and is_folder(step.before) != is_folder(step.after)
        if not (same(now[path], step.after) or half_swapped):
            return False
        if step.before is None:
            return True
        if is_folder(now[path]) and not self._holds_only_ours(path):
            return False
        for folder in map(str, Path(path).parents[:-1]):
            restored = folder in self._steps and is_folder(self._steps[folder].before)
            if not restored and (state := look(self._root / folder)) and not is_folder(state):
                return False
        return True

    def _holds_only_ours(self, folder: str) -> bool:
        paths = (f"{folder}/{name}" for name in os.listdir(self._root / folder) if name not in LITTER)
        return all(
            path in self._steps and (not is_folder(look(self._root / path)) or self._holds_only_ours(path))
            for path in paths
        )

    def _apply(self, due: Mapping[str, Step], now: Mapping[str, State | None]) -> list[str]:
        """Returns the folders that had to stay."""
        atomic.remove_spares(filter(is_direct, (self._root / path for path in due)))
        for path in due:
            if as_file(now[path]) and path not in self._renamed.values():
                self._keep(path)
        moves = {path: source for path, source in self._renamed.items() if path in due}
        for path, source in moves.items():
            self._place(path).parent.mkdir(parents=True, exist_ok=True)
            self._place(source).replace(self._place(path))
        left = []
        for path, step in reversed([*due.items()]):
            if is_folder(now[path]):
                left += [] if _remove_folder(self._place(path)) else [path]
            elif now[path] and not as_file(step.before):
                self._place(path).unlink(missing_ok=True)
        # Where names ignore case, removing the new `A` has also removed an `a` that seemed to be in place.
        wanted = (path for path in self._steps if path in due or not os.path.lexists(self._root / path))
        self._write_all({path: state for path in wanted if path not in moves and (state := self._steps[path].before)})
        return left

    def _write_all(self, states: Mapping[str, State]) -> None:
        files = {path: state for path, state in states.items() if not is_folder(state)}
        for path, state in states.items():
            if path not in files:
                self._place(path).mkdir(parents=True, exist_ok=True)
                self._place(path).chmod(stat.S_IMODE(state.mode) | stat.S_IRWXU)
        # Each write waits for the disk, which serves many at once in about the time of one.
        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(self._write, files, files.values()))

    def _place(self, path: str) -> Path:
        if not is_direct(self._root / path):
            raise OSError(f"a link now lies on the way to {path}")
        return self._root / path

    def _keep(self, path: str) -> None:
        copy = self._kept / path
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        shutil.copy2(self._place(path), copy, follow_symlinks=False)

    def _write(self, path: str, state: State) -> None:
        if (content := self._ledger.vault.content(state)) is None:
            raise OSError(f"the earlier content of {path} was pruned just now")
        place = self._place(path)
        place.parent.mkdir(parents=True, exist_ok=True)
        atomic.put(place, atomic.Entry(content, state.mode))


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


def prune_kept(newest: Path, limit: int) -> None:
    """Remove the oldest of the folders beside `newest` until all fit in `limit` bytes. `newest` always stays."""
    # Another process may be pruning too.
    with suppress(FileNotFoundError):
        total = _size(newest)
        for folder in sorted(newest.parent.iterdir(), key=lambda folder: -folder.stat().st_mtime):
            if folder != newest and (total := total + _size(folder)) > limit:
                shutil.rmtree(folder, ignore_errors=True)


def _size(folder: Path) -> int:
    return sum(os.lstat(f"{parent}/{name}").st_size for parent, _, names in os.walk(folder) for name in names)
