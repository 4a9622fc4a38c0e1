"""Puts back what must not change, where the mechanism cannot keep it read-only."""

import marshal
import math
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from ossbridge.folder_names import PACKAGES
from ossbridge.text import first_few
from ossbridge.trees import is_folder, listings, remove
from ossbridge.warning import TaskWarning
from ossbridge.workspace.commands.sandbox.inert import is_inert, may_be_the_users
from ossbridge.workspace.commands.sandbox.plan import within
from ossbridge.workspace.commands.sandbox.repository import RUN_BY_GIT

_LARGEST_FILE = 4 << 20
_KEPT_DAYS = 30
_DEEPEST = 100
"""No configuration lies deeper, and the comparison recurses."""
_CHECKOUTS = "worktrees"
_SKIPPED = PACKAGES | {_CHECKOUTS}
"""Agents keep whole checkouts and their packages beside their configuration."""
_HISTORY = ("HEAD", "logs/HEAD", "packed-refs", "refs/heads", "refs/stash")
_WARNINGS: Mapping[str, str] = {
    "history_lost": "The git history in {paths} is gone: a command removed it, and undo cannot bring it back. "
    "Restore it from a remote or a backup.",
    "head": "A command changed the commits or branches in {paths}. Undo does not cover that.",
    "configuration_restored": "Put back {paths}: a command in the sandbox may not change what configures git or an "
    "agent.{kept}",
    "configuration_changed": "A command changed {paths}, which could not be put back. Look at it before you run git "
    "or an agent here.",
}


@dataclass
class _Remembered:
    mode: int = 0
    """With the kind of file; 0 if there was none."""
    content: bytes | str | tuple[int, int] | None = None
    """A file's bytes, a link's target, or the size and time of a file that we do not keep."""
    children: dict[str, "_Remembered"] = field(default_factory=dict)
    whole: bool = False
    """False for a folder that merely leads to what is guarded."""

    def plain(self) -> Any:
        return self.mode, self.content, {name: child.plain() for name, child in self.children.items()}, self.whole

    @classmethod
    def of(cls, plain: Any) -> Self:
        mode, content, children, whole = plain
        return cls(mode, content, {name: cls.of(child) for name, child in children.items()}, whole)


class _History:
    """A git folder's commits and branches, which are too large to keep."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._times = self._changed_at()
        # Held open, so that a folder that is made anew cannot get its inode.
        self._objects = os.open(self.folder / "objects", os.O_RDONLY) if self._has_objects() else None

    def has_moved(self) -> bool:
        return self._changed_at() != self._times

    def is_lost(self) -> bool:
        if self._objects is None:
            return False
        return not (self._has_objects() and os.path.samestat(os.fstat(self._objects), os.stat(self.folder / "objects")))

    def close(self) -> None:
        if self._objects is not None:
            os.close(self._objects)
            self._objects = None

    def _has_objects(self) -> bool:
        return not all(is_folder(entry) for _, found in listings(self.folder / "objects") for entry in found.values())

    def _changed_at(self) -> list[int | None]:
        return [os.stat(path).st_mtime_ns if os.path.exists(path := self.folder / name) else None for name in _HISTORY]


class ConfigurationGuard:
    """Puts configuration back. What it displaces may be the user's edit, and so is kept in `set_aside`."""

    def __init__(self, root: Path, set_aside: Path, *, is_copy: bool) -> None:
        self.root = root
        self.commands: set[str] = set()
        """The text of the commands that ran while it was on guard."""
        self._set_aside = set_aside
        self._is_copy = is_copy
        self._killed_at = math.inf
        self._kept_in: Path | None = None
        self._restored: list[Path] = []
        self._failed: list[Path] = []
        self._histories: dict[Path, _History] = {}
        self._covered: set[Path] = set()
        self._top = _look(root)

    @classmethod
    def after_kill(cls, saved: bytes, killed_at: float, set_aside: Path) -> Self:
        """Return the guard that a killed process saved. What changed after `killed_at` is the user's."""
        root, commands, top = marshal.loads(saved)
        guard = cls(Path(root), set_aside, is_copy=False)
        guard.commands, guard._top, guard._killed_at = set(commands), _Remembered.of(top), killed_at
        return guard

    def saved(self) -> bytes:
        return marshal.dumps((str(self.root), [*self.commands], self._top.plain()))

    def cover(self, paths: Iterable[Path], git_folders: Iterable[Path]) -> None:
        """Guard these as they are now. What is guarded already keeps its state, or a running job could slip past."""
        self._histories |= {folder: _History(folder) for folder in git_folders if folder not in self._histories}
        for path in paths:
            if path not in self._covered:
                self._covered.add(path)
                self._remember(path)

    def accept(self, changed: Iterable[Path]) -> None:
        """Take what is covered in, or above, these paths as it is now."""
        for path in {each for one in changed for each in self._covered if within(one, each) or within(each, one)}:
            self._remember(path)

    def close(self) -> None:
        for history in self._histories.values():
            history.close()

    def _remember(self, path: Path) -> None:
        entry, here = self._top, self.root
        for depth, name in enumerate(path.parts[len(self.root.parts) :], len(self.root.parts) + 1):
            if entry.whole or (entry.mode and not stat.S_ISDIR(entry.mode)):
                return
            here = path if depth == len(path.parts) else here / name
            if here is path or name not in entry.children:
                entry.children[name] = _snapshot(here) if here is path else _look(here)
            entry = entry.children[name]

    def put_back(self) -> list[TaskWarning]:
        """Restore all that has changed, and return the warnings, the gravest first."""
        self._kept_in, self._restored, self._failed = None, [], []
        lost = [folder for folder, history in self._histories.items() if history.is_lost()]
        moved = [folder for folder, history in self._histories.items() if folder not in lost and history.has_moved()]
        for folder in (*lost, *moved):
            self._histories[folder].close()
            self._histories[folder] = _History(folder)
        if not self.root.is_dir():
            return []
        self._restore(self.root, self._top)
        # What is left of such a repository is its settings, and "put back" would read as a rescue.
        self._restored = [path for path in self._restored if not any(map(path.is_relative_to, lost))]
        found = dict(zip(_WARNINGS, (lost, moved, self._restored, self._failed), strict=True))
        kept = f" What stood there is kept in {self._kept_in}." if self._kept_in else ""
        return [
            TaskWarning(kind, _WARNINGS[kind].format(paths=self._names(paths), kept=kept))
            for kind, paths in found.items()
            if paths
        ]

    def _restore(self, path: Path, before: _Remembered) -> None:
        try:
            now = _look(path)
            if (now.mode, now.content) != (before.mode, before.content) and self._is_the_users(path, now, before):
                _adopt(path, now, before)
            stays_a_folder = stat.S_ISDIR(now.mode) and (stat.S_ISDIR(before.mode) or not (before.mode or before.whole))
            if not stays_a_folder and stat.S_ISDIR(now.mode) and _holds_checkouts(path):
                # An agent has begun live work here. The rest of the folder is set aside around it.
                stays_a_folder = True
                if before.mode:
                    self._failed.append(path)
            elif stays_a_folder:
                if before.mode and now.mode != before.mode:
                    path.chmod(stat.S_IMODE(before.mode))
            elif (now.mode, now.content) != (before.mode, before.content):
                self._replace(path, before, occupied=bool(now.mode))
            if stays_a_folder or stat.S_ISDIR(before.mode):
                for name in sorted({*before.children, *(_listing(path) if before.whole else ())}):
                    child = before.children.setdefault(name, _Remembered(whole=True))
                    if child.mode or os.path.lexists(f"{path}/{name}"):
                        self._restore(path / name, child)
        except OSError:
            self._failed.append(path)

    def _is_the_users(self, path: Path, now: _Remembered, before: _Remembered) -> bool:
        if os.lstat(path if now.mode else path.parent).st_ctime > self._killed_at:
            return True
        inner = path.relative_to(self.root)
        if self._is_copy or not inner.parts or not may_be_the_users(inner, self.commands):
            return False
        if isinstance(now.content, bytes):
            return is_inert(inner, now.content, before.content if isinstance(before.content, bytes) else b"")
        return stat.S_ISDIR(now.mode) and not before.mode

    def _replace(self, path: Path, before: _Remembered, *, occupied: bool) -> None:
        if occupied:
            self._kept_in = self._kept_in or _new_place(self._set_aside)
            kept = self._kept_in / path.relative_to(self.root)
            kept.parent.mkdir(parents=True, exist_ok=True)
            # The rename disarms it even if the move to another file system then fails.
            shutil.move(path.rename(path.with_name(f"{path.name}.{self._kept_in.name}")), kept)
        if isinstance(before.content, str):
            path.symlink_to(before.content)
        elif isinstance(before.content, bytes):
            with path.open("xb") as file:
                file.write(before.content)
            path.chmod(stat.S_IMODE(before.mode))
        elif stat.S_ISDIR(before.mode):
            path.mkdir(stat.S_IMODE(before.mode))
        elif before.mode:
            raise OSError("its content was not kept")
        if not any(done in path.parents for done in self._restored):
            self._restored.append(path)

    def _names(self, paths: list[Path]) -> str:
        return first_few([str(path.relative_to(self.root)) for path in paths], 5)


def _adopt(path: Path, now: _Remembered, before: _Remembered) -> None:
    """Take it as it is now. What a new folder holds is judged next, but of a new repository only what can run."""
    if stat.S_IFMT(now.mode) != stat.S_IFMT(before.mode):
        before.children = {}
        if path.name == ".git" and stat.S_ISDIR(now.mode):
            before.whole = False
            for folder, _, name in (each.rpartition("/") for each in RUN_BY_GIT):
                parent = before.children.setdefault(folder, _Remembered()) if folder else before
                parent.children[name] = _Remembered(whole=True)
    before.mode, before.content = now.mode, now.content


def _new_place(set_aside: Path) -> Path:
    set_aside.mkdir(mode=0o700, parents=True, exist_ok=True)
    for place in set_aside.iterdir():
        with suppress(OSError):
            if time.time() - place.stat().st_mtime > _KEPT_DAYS * 86_400:
                remove(place)
    return Path(tempfile.mkdtemp(dir=set_aside, prefix=""))


def _look(path: Path) -> _Remembered:
    try:
        status = os.lstat(path)
    except OSError:
        return _Remembered()
    if stat.S_ISLNK(status.st_mode):
        return _Remembered(status.st_mode, os.readlink(path))
    if not stat.S_ISREG(status.st_mode):
        return _Remembered(status.st_mode)
    if status.st_size > _LARGEST_FILE or not os.access(path, os.R_OK):
        return _Remembered(status.st_mode, (status.st_size, status.st_ctime_ns))
    return _Remembered(status.st_mode, path.read_bytes())


def _snapshot(path: Path) -> _Remembered:
    entry = _look(path)
    entry.whole = True
    if stat.S_ISDIR(entry.mode):
        entry.children = {name: _snapshot(path / name) for name in _listing(path)}
    return entry


def _listing(folder: Path) -> list[str]:
    is_listed = len(folder.parts) < _DEEPEST and os.access(folder, os.R_OK)
    return [name for name in os.listdir(folder) if name not in _SKIPPED] if is_listed else []


def _holds_checkouts(folder: Path) -> bool:
    return folder.name != ".git" and stat.S_ISDIR(_look(folder / _CHECKOUTS).mode)
