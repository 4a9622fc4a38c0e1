"""The state of every watched path, and the scan that finds what differs from it."""

import os
import stat
from collections.abc import Callable, Container, Iterable, Mapping
from pathlib import Path

from ossbridge.workspace.changes.inotify import Inotify
from ossbridge.workspace.changes.moves import lies_in
from ossbridge.workspace.changes.scope import Scope
from ossbridge.workspace.changes.state import DIGEST_OFFSET, State, held_size, is_trackable, stamp, unpack

MAX_PATHS = 300_000
INOTIFY_FROM = 200
"""A user has few inotify instances, and fewer paths than this are scanned in a millisecond."""


class TooManyPaths(Exception):
    pass


class Snapshot:
    """The state of each watched path. States are packed, which takes a third of the memory and compares faster."""

    def __init__(self, root: Path, scope: Scope, entries: Iterable[tuple[str, bytes]]) -> None:
        self.scope = scope
        self.root = root
        self._folders: dict[str, dict[str, bytes]] = {}
        self._inotify: Inotify | None = None
        self._inotify_tried = False
        self._suspects: dict[str, State | None] = {}
        self._to_list: list[str] = []
        self._hard_links = False
        self._linked: set[str] = set()
        """The folders that hold a file with several names."""
        self._quiet: set[str] = set()
        """During a survey, the folders in which nothing was touched since the task before."""
        self._seen = 0
        for path, packed in entries:
            folder, _, name = path.rpartition("/")
            self._folders.setdefault(folder, {})[name] = packed

    @property
    def is_live(self) -> bool:
        """Return whether inotify tells it of changes, which makes it worth keeping for the next task."""
        return self._inotify is not None

    def get(self, path: str) -> State | None:
        folder, _, name = path.rpartition("/")
        return unpack(self._folders.get(folder, {}).get(name))

    def held_bytes(self) -> int:
        """Return the size of the contents that were read."""
        return sum(sum(map(held_size, names.values())) for names in self._folders.values())

    def update(self, states: Mapping[str, State | None]) -> None:
        for path, state in states.items():
            folder, _, name = path.rpartition("/")
            names = self._folders.setdefault(folder, {})
            if state:
                names[name] = state.pack()
            elif names.pop(name, None) and not names:
                del self._folders[folder]

    def scan(self, checkpoint: Callable[[], None]) -> dict[str, State | None]:
        """Return what is at each path that may have changed, not yet read. `checkpoint` may raise to stop the scan."""
        if not self._inotify_tried and sum(map(len, self._folders.values())) >= INOTIFY_FROM:
            self._inotify, self._inotify_tried = Inotify.start(self.root), True
        self._hard_links, self._seen = False, 0
        touched = self._inotify.touched() if self._inotify else None
        if touched is not None and self.scope.surveying:
            self._to_list, self._quiet = [""], self._untouched(touched)
        else:
            for path in _topmost(touched or set()):
                self._visit(path)
        self._walk(checkpoint)
        self._quiet.clear()
        # A write through one of a file's names raises no event for the others.
        if touched is None or self._hard_links:
            self._to_list, self._seen = [""], 0
            self._walk(checkpoint)
        suspects, self._suspects = self._suspects, {}
        return suspects

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
            self._inotify = None

    def _untouched(self, touched: set[str]) -> set[str]:
        busy = self._linked | {path.rpartition("/")[0] for path in touched}
        return {folder for folder in self._folders.keys() - busy if not lies_in(folder, touched)}

    def _visit(self, path: str) -> None:
        folder, _, name = path.rpartition("/")
        if folder and not ((holder := self.get(folder)) and stat.S_ISDIR(holder.mode)):
            return
        try:
            self._compare(folder, name, os.lstat(f"{self.root}/{path}"))
        except (FileNotFoundError, NotADirectoryError):
            self._drop(folder, name)
        except OSError:
            return

    def _walk(self, checkpoint: Callable[[], None]) -> None:
        while self._to_list:
            checkpoint()
            self._list(self._to_list.pop())
            if self._seen > MAX_PATHS:
                raise TooManyPaths

    def _list(self, folder: str) -> None:
        watched, known = self._inotify and self._inotify.watch(folder), self._folders.get(folder, {})
        settled = {name for name in known if len(known[name]) > DIGEST_OFFSET} if folder in self._quiet else ()
        try:
            listing = _listing(f"{self.root}/{folder}", settled)
            if not watched:
                self.close()
        except (FileNotFoundError, NotADirectoryError):
            listing = {}
        except OSError:
            self.scope.leave_out(folder)
            if self.scope.surveying and folder:
                self._drop(*folder.rpartition("/")[::2])
            return
        is_new = self.scope.surveying or (folder and folder in self._suspects and not self.get(folder))
        if is_new and not self.scope.enter(folder, listing):
            self._suspects.pop(folder, None)
            self._drop(*folder.rpartition("/")[::2])
            return
        if settled and not self.scope.admits_as_before(folder):
            self._quiet.remove(folder)
            self._to_list.append(folder)
            return
        self._seen += len(listing)
        for name in known.keys() - listing.keys():
            self._drop(folder, name)
        for name, status in listing.items():
            if status:
                self._compare(folder, name, status)

    def _compare(self, folder: str, name: str, status: os.stat_result) -> None:
        known, is_folder = self._folders.get(folder, {}).get(name), stat.S_ISDIR(status.st_mode)
        surveying = self.scope.surveying
        if not is_trackable(status.st_mode) or (
            (surveying or not known) and not self.scope.admits(folder, name, is_folder)
        ):
            self._drop(folder, name)
            return
        path = f"{folder}/{name}" if folder else name
        if is_folder:
            self._to_list.append(path)
        elif status.st_nlink > 1:
            self._linked.add(folder)
        # A survey tries again what an earlier task had no room for.
        unread = surveying and not is_folder and known and len(known) == DIGEST_OFFSET
        if known and known.startswith(stamp(status)) and not unread:
            return
        self._suspects[path] = State.of(status)
        if not is_folder:
            self._hard_links |= status.st_nlink > 1
            for child in self._folders.get(path, ()):
                self._drop(path, child)

    def _drop(self, folder: str, name: str) -> None:
        gone = [f"{folder}/{name}" if folder else name] if name in self._folders.get(folder, ()) else []
        while gone:
            self._suspects[path := gone.pop()] = None
            gone += (f"{path}/{child}" for child in self._folders.get(path, ()))


def _listing(folder: str, settled: Container[str]) -> dict[str, os.stat_result | None]:
    """Return the folder's entries with their status. The `settled` names are only listed, and not looked at."""
    listing = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            try:
                listing[entry.name] = None if entry.name in settled else entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            if len(listing) > MAX_PATHS:
                raise TooManyPaths
    return listing


def _topmost(paths: set[str]) -> Iterable[str]:
    """Drop the paths below another: a touched folder is walked whole, and may have become a link."""
    return (path for path in paths if not lies_in(path.rpartition("/")[0], paths))
