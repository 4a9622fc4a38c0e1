"""A session's folder under its two names."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self


def is_absolute(path: str) -> bool:
    return os.path.isabs(path) and "\0" not in path


@dataclass(frozen=True)
class SessionFolder:
    """The core resolves links, but an editor knows its files only by the path that it opened."""

    root: Path
    opened_as: Path

    @classmethod
    def of(cls, root: Path, cwd: str) -> Self:
        same = is_absolute(cwd) and Path(os.path.realpath(cwd)) == root
        return cls(root, Path(cwd) if same else root)

    def for_client(self, path: str | Path) -> str:
        path = Path(path)
        return str(self.opened_as / path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def for_model(self, path: str) -> str:
        """Relative, if it is inside."""
        inside = (base for base in (self.opened_as, self.root) if Path(path).is_relative_to(base))
        return next((str(Path(path).relative_to(base)) for base in inside), path)
