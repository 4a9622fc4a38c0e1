"""Keeps one guard on a folder for as long as anything in a sandbox may write there: a command, a job or a preview."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ossbridge.warning import TaskWarning
from ossbridge.workspace.commands.sandbox.guard import ConfigurationGuard
from ossbridge.workspace.commands.sandbox.leftovers import Leftovers

Exposure = Callable[[bool], tuple[Collection[Path], Collection[Path]]]
"""Gives the paths, and the git folders, that one sandbox cannot keep read-only. True has it look for them anew."""


class GuardedFolder:
    def __init__(self, root: Path, set_aside: Path, leftovers: Leftovers, *, is_copy: bool) -> None:
        self.commands = 0
        """How many commands run now. What is found meanwhile is theirs to report."""
        self._root = root
        self._set_aside = set_aside
        self._leftovers = leftovers
        self._is_copy = is_copy
        self._saved = b""
        self._guard: ConfigurationGuard | None = None
        self._sandboxes: list[Exposure] = []
        self._found: list[TaskWarning] = []
        self._excuses = 0

    @property
    def idle(self) -> bool:
        return not (self._sandboxes or self._found or self.commands or self._excuses)

    def join(self, exposure: Exposure, command: str) -> None:
        """Guard what this sandbox leaves open. Call it before the command runs there."""
        if exposure not in self._sandboxes:
            self._sandboxes.append(exposure)
        self._guard = self._guard or ConfigurationGuard(self._root, self._set_aside, is_copy=self._is_copy)
        self._guard.commands.add(command)
        self._guard.cover(*exposure(False))
        self._save()

    def sweep(self, leaving: Exposure | None = None) -> list[TaskWarning]:
        """Put back what has changed. `leaving` is a sandbox in which nothing runs any more."""
        if not self._guard:
            return []
        found = [] if self._excuses else self._guard.put_back()
        if leaving in self._sandboxes:
            self._sandboxes.remove(leaving)
        for exposure in self._sandboxes:
            self._guard.cover(*exposure(False))
        if not self._sandboxes:
            self._guard.close()
            self._guard = None
        self._save()
        return found

    def hold(self, warnings: Collection[TaskWarning]) -> None:
        """Keep the warnings for the next task to `take`."""
        self._found += warnings

    def take(self) -> list[TaskWarning]:
        found, self._found = self._found, []
        return found

    @contextmanager
    def excusing(self, paths: Collection[Path]) -> Iterator[None]:
        """Wrap a change to these paths, or below them, that is not a sandbox's and so is to stay."""
        self.hold(self.sweep())
        self._excuses += 1
        self._save()
        try:
            yield
        finally:
            self._excuses -= 1
            if self._guard and self._root in paths:
                # Anything may be different: after `git init`, all of .git would otherwise be held as it is now.
                self._guard.close()
                commands = self._guard.commands
                self._guard = ConfigurationGuard(self._root, self._set_aside, is_copy=self._is_copy)
                self._guard.commands = commands
                for exposure in self._sandboxes:
                    self._guard.cover(*exposure(True))
            elif self._guard:
                self._guard.accept(paths)
            self._save()

    def _save(self) -> None:
        """Note what is guarded, for the next process if this one is killed. A copy is then removed anyway."""
        saved = self._guard.saved() if self._guard and not (self._is_copy or self._excuses) else b""
        if saved != self._saved:
            # A full disk must not stop the guard itself.
            with suppress(OSError):
                self._leftovers.note(str(id(self)), saved)
            self._saved = saved


class GuardedFolders:
    """Tasks and previews in one folder share a guard. With two, each would put back what the other had removed."""

    def __init__(self, set_aside: Path, leftovers: Leftovers) -> None:
        self._set_aside = set_aside
        self._leftovers = leftovers
        self._folders: dict[Path, GuardedFolder] = {}

    def of(self, root: Path, *, is_copy: bool = False) -> GuardedFolder:
        """Return the folder's guard. Ask anew after each wait, since an idle one may have been dropped."""
        if root not in self._folders:
            self._folders = {
                path: guarded_folder for path, guarded_folder in self._folders.items() if not guarded_folder.idle
            }
            self._folders[root] = GuardedFolder(root, self._set_aside, self._leftovers, is_copy=is_copy)
        return self._folders[root]

    def put_back_after_kills(self) -> None:
        """Finish the guards of killed processes. The next task in each folder is told what was put back."""
        for saved, killed_at in self._leftovers.of_the_dead():
            # A power cut can leave a note that was never written out.
            with suppress(EOFError, ValueError):
                guard = ConfigurationGuard.after_kill(saved, killed_at, self._set_aside)
                self.of(guard.root).hold(guard.put_back())
