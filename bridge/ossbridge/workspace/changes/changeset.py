"""A set of changes to files, as a value. `merge.rebase` fits one to other files, and `write.write` carries it out."""

import os
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass

from ossbridge.workspace.changes.state import State, as_file, is_folder, same


@dataclass(frozen=True)
class Step:
    """What one path held before and after. None stands for nothing."""

    before: State | None
    after: State | None

    @property
    def is_swap(self) -> bool:
        """Return whether a folder comes or goes."""
        return is_folder(self.before) != is_folder(self.after)

    @property
    def is_change(self) -> bool:
        if not same(self.before, self.after):
            return True
        # Files that were not read can be alike in size and time, as the parts of an archive are, and be moved round.
        return bool(self.before and self.after and not self.before.digest and self.before.inode != self.after.inode)


class ChangeSet(Mapping[str, Step]):
    """A step for each relative path that changes, a folder before what is in it. The contents are in `Blobs`."""

    def __init__(self, steps: Mapping[str, Step] | None = None) -> None:
        steps = steps or {}
        self._steps = {path: steps[path] for path in sorted(steps, key=os.fsencode) if steps[path].is_change}

    def __getitem__(self, path: str) -> Step:
        return self._steps[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._steps)

    def __len__(self) -> int:
        return len(self._steps)

    def __hash__(self) -> int:
        return hash(tuple(self.items()))

    @property
    def files(self) -> list[str]:
        """Return the paths of files and links, without those that are only folders."""
        return [path for path, step in self.items() if as_file(step.before) or as_file(step.after)]

    def compose(self, later: Mapping[str, Step]) -> "ChangeSet":
        """Return these changes followed by `later`."""
        both = {path: Step(self.get(path, step).before, step.after) for path, step in later.items()}
        return ChangeSet(self._steps | both)

    def invert(self) -> "ChangeSet":
        """Return the changes that take these back."""
        return ChangeSet({path: Step(step.after, step.before) for path, step in self.items()})

    def narrow(self, keep: Callable[[str], bool]) -> "ChangeSet":
        """Return the changes to the paths that `keep` accepts."""
        return ChangeSet({path: step for path, step in self.items() if keep(path)})

    def without(self, paths: Container[str]) -> "ChangeSet":
        return self.narrow(lambda path: path not in paths)


NO_CHANGES = ChangeSet()
