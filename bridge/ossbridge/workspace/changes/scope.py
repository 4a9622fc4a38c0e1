"""Which paths a task's commands are watched on."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import SubprocessError

from ossbridge.folder_names import CACHES, LITTER
from ossbridge.workspace.changes.ignored import CACHE_MARKERS, HISTORIES, Inventory, is_routine
from ossbridge.workspace.changes.moves import folders_of
from ossbridge.workspace.git import Repository, text, tracked_in
from ossbridge.workspace.ignore_rules import Level, RuleChain, Rules

_A_RULE = re.compile(r"^[^#\r\n]", re.MULTILINE)
"""`git init` writes an ignore file of nothing but comments, which need not be asked about every path."""


@dataclass
class _SurveyResult:
    rules: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    """For a folder, the ignore files that begin to count there: the folder that each starts from, and its text."""
    heads: dict[str, str] = field(default_factory=dict)
    """For a folder where a repository begins, what it had checked out."""
    left_out: dict[str, str] = field(default_factory=dict)
    """What was there but is not watched. The values are empty, except where the release before saved them."""
    forced: dict[str, bool] = field(default_factory=dict)
    """Ignored, but watched because git tracks it or something in it."""

    def ruling(self, folder: str) -> tuple[object, bool]:
        """Return how the rules change on entering `folder`."""
        return self.rules.get(folder), folder in self.heads


class Scope:
    """Tells which paths are watched, by the ignore rules as one survey found them at the task's first command.

    Were it to follow the ignore files, a task could hide its changes by editing them, or make old files look new.
    Paths are relative, and the workspace is "".
    """

    def __init__(self, root: Path, private: Path, saved: str | None = None) -> None:
        self.surveying = saved is None
        self._root = root
        self._private = str(private)
        fields = json.loads(saved or "{}")
        inventory = fields.pop("inventory", None)
        self._found = _SurveyResult(**fields)
        self.inventory = Inventory(**inventory) if inventory else Inventory.of_format_1(self._found.left_out)
        self._appeared: dict[str, bool] = {}
        self._chain = RuleChain(str(root), self._level)
        self._tracked: dict[str, set[str]] = {}
        self._earlier: _SurveyResult | None = None
        """What the last task found, for as long as the survey finds the same rules."""
        self._holding_forced: set[str] = set()

    def follow(self, earlier: "Scope") -> None:
        """Let the survey rely on the verdicts of the task before."""
        self._earlier = earlier._found
        self._holding_forced = {path.rpartition("/")[0] for path in earlier._found.forced}

    def admits_as_before(self, folder: str) -> bool:
        """Return whether the folder's files need no new verdict, because the rules are those of the task before."""
        return self._earlier is not None and folder not in self._holding_forced and folder not in self._found.forced

    def end_survey(self) -> str:
        """Fix the scope, and return it in the form that the constructor takes as `saved`."""
        self.surveying, self._earlier = False, None
        self._tracked.clear()
        self.inventory.look_inside(self._root, self._private)
        return json.dumps(vars(self._found) | {"inventory": vars(self.inventory)})

    def enter(self, folder: str, names: Collection[str]) -> bool:
        """Return whether to go into a folder that `admits` took, and that holds `names`."""
        if folder and any(marker in names for marker in CACHE_MARKERS) and not self._is_tracked(folder):
            self._turn_away(folder, is_folder=True)
            return False
        if self.surveying:
            self._read_rules(folder, names)
            if self._earlier and self._earlier.ruling(folder) != self._found.ruling(folder):
                self._earlier = None
        return True

    def leave_out(self, path: str) -> None:
        """Do not watch a path that cannot be read, because it would look new once it can be."""
        if self.surveying:
            self._found.left_out[path] = ""

    def admits(self, folder: str, name: str, is_folder: bool) -> bool:
        path = f"{folder}/{name}" if folder else name
        if path in self._found.left_out or f"{self._root}/{path}" == self._private:
            return False
        if name == "worktrees" and folder.rpartition("/")[2] == ".claude":
            # Claude Code's checkouts are workspaces of their own, in which others work meanwhile.
            return False
        if path in self._found.forced:
            return True
        if name not in HISTORIES and not self._is_ignored(folder, name, is_folder):
            return True
        if name not in HISTORIES and self._is_tracked(path):
            self._found.forced[path] = True
            return True
        if name not in LITTER:
            self._turn_away(path, is_folder=is_folder)
        return False

    def take_appeared(self) -> list[str]:
        """Return the new paths that were turned away since this was last called."""
        fresh = [path for path, taken in self._appeared.items() if not taken]
        self._appeared.update(dict.fromkeys(fresh, True))
        return fresh

    def nested_repositories(self) -> list[Path]:
        """Return the tops of the repositories below the workspace that are not ignored."""
        return [self._root / folder for folder in self._found.heads if folder]

    def moved_heads(self) -> list[str]:
        now = {folder: Repository.around(self._root / folder, self._root) for folder in self._found.heads}
        return [folder or "." for folder, found in now.items() if found and found.head() != self._found.heads[folder]]

    def checked_out(self) -> Iterator[str]:
        """Yield the paths that differ between the branch that a repository had and another that it has now."""
        for folder, then in self._found.heads.items():
            repository = Repository.around(self._root / folder, self._root)
            now = repository.head() if repository else then
            if repository and now.partition(" ")[0] != then.partition(" ")[0]:
                with suppress(OSError, SubprocessError):
                    commits = (head.rpartition(" ")[2] for head in (then, now))
                    listed = repository.plumbing("diff-tree", "-r", "-t", "-z", "--name-only", *commits)
                    for path in filter(None, os.fsdecode(listed).split("\0")):
                        yield os.path.relpath(repository.top / path, self._root)

    def _turn_away(self, path: str, *, is_folder: bool) -> None:
        worth_noting = is_folder or not is_routine(path)
        if self.surveying:
            self._found.left_out[path] = ""
            if worth_noting:
                self.inventory.note(self._root, path)
        elif worth_noting:
            self._appeared.setdefault(path, False)

    def _is_ignored(self, folder: str, name: str, is_folder: bool) -> bool:
        if name in CACHES or (folder in self._found.forced and folder not in self._found.heads):
            return True
        return self._chain.ignores(f"{self._root}/{folder}" if folder else str(self._root), name, is_folder=is_folder)

    def _level(self, place: str) -> Level:
        folder = place[len(str(self._root)) :].lstrip("/")
        sources = reversed(self._found.rules.get(folder, ()))
        return Level([(0, Rules(*source)) for source in sources], afresh=folder in self._found.heads)

    def _read_rules(self, folder: str, names: Collection[str]) -> None:
        if folder and ".git" not in names and ".gitignore" not in names:
            return
        place, sources = self._root / folder, []
        if repository := Repository.at(place, self._root) if folder else Repository.around(place):
            self._found.heads[folder] = repository.head()
            sources = _inherited(repository, place)
        sources.append((str(place), text(place / ".gitignore")))
        self._found.rules[folder] = [source for source in sources if _A_RULE.search(source[1])]

    def _is_tracked(self, path: str) -> bool:
        if not self.surveying:
            return False
        owner = path.rpartition("/")[0]
        while owner and owner not in self._found.heads:
            owner = owner.rpartition("/")[0]
        if owner not in self._tracked:
            files = tracked_in(self._root / owner, self._root)
            self._tracked[owner] = files | folders_of(files)
        return (path[len(owner) + 1 :] if owner else path) in self._tracked[owner]


def _inherited(repository: Repository, place: Path) -> list[tuple[str, str]]:
    """Return the rules from above `place`. None count if they ignore `place` itself, as in a dotfiles repository."""
    above = (folder for folder in reversed(place.parents) if folder.is_relative_to(repository.top))
    sources = [(str(repository.top), repository.excludes()), *((str(one), text(one / ".gitignore")) for one in above)]

    def level(folder: str) -> Level:
        return Level([(0, Rules(base, rules)) for base, rules in reversed(sources) if base == folder])

    return [] if RuleChain(str(repository.top), level).hides(str(place), is_folder=True) else sources
