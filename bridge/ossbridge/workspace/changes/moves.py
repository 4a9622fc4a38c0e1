"""Things that a task moved and whose content was not kept. Only moving them back can undo that."""

import os
import stat
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ossbridge.workspace.changes.state import State, is_direct, is_trackable


@dataclass(frozen=True)
class Move:
    origin: str
    place: str
    """Where the task left it."""
    mark: State
    occupant: State | None = None
    """What the task left at `origin`."""


def mark(path: Path) -> State | None:
    """Return what is at `path`, as `look` does, but with a folder's inode and time too."""
    return quick_mark(str(path)) if is_direct(path) else None


def quick_mark(path: str) -> State | None:
    """Do as `mark` does, without asking whether a link lies on the way, which is slow for thousands of paths."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    if not is_trackable(status.st_mode):
        return None
    size = 0 if stat.S_ISDIR(status.st_mode) else status.st_size
    return State(status.st_mode, size, status.st_mtime, inode=status.st_ino)


def identity(state: State) -> tuple[int, int, float]:
    """Return what a rename keeps. The inode alone would not do: a new file often gets that of one just deleted."""
    return state.inode, state.size, state.modified


def and_above(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]


def folders_of(paths: Iterable[str]) -> set[str]:
    """Return every folder that holds one of these paths, at any depth."""
    return {folder for path in paths for folder in and_above(path.rpartition("/")[0])}


def lies_in(path: str, paths: Container[str]) -> bool:
    """Return whether `path` is one of `paths`, or lies below one."""
    return any(each in paths for each in and_above(path))


def carried(path: str, moved: Mapping[str, str]) -> str:
    """Return where `path` is, now that each key of `moved` has become its value."""
    return next((moved[each] + path[len(each) :] for each in and_above(path) if each in moved), path)


def in_order(moves: Iterable[Move]) -> list[Move]:
    """Order the moves so that each finds its origin free. Those that wait for each other are left out."""
    waiting, ordered = sorted(moves, key=lambda move: move.origin), list[Move]()
    while waiting:
        places, origins = {move.place for move in waiting}, {move.origin for move in waiting}
        holding, taken = {each for place in places for each in and_above(place)}, places | origins
        ready = {
            move.origin: move
            for move in waiting
            if move.origin not in holding and not lies_in(move.origin.rpartition("/")[0], taken)
        }
        if not ready:
            break
        ordered += ready.values()
        waiting = [move for move in waiting if move.origin not in ready]
    return ordered
