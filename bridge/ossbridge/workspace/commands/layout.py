"""Where a task's files are, and where its commands are to find them."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Overlay:
    """An ignored folder of a private copy: commands read the user's, and what they write stays apart."""

    folder: Path
    """From the top of the copy, which has an empty folder there."""
    lower: Path
    """The user's folder."""
    upper: Path
    work: Path
    """Both exist, on one file system, outside the copy and outside `lower`."""


@dataclass(frozen=True)
class Layout:
    """Both paths are resolved. They differ for a private copy."""

    seen: Path
    """The user's folder, whose path the model sees."""
    disk: Path
    overlays: tuple[Overlay, ...] = ()

    @property
    def is_copy(self) -> bool:
        return self.disk != self.seen

    def on_disk(self, path: Path) -> Path:
        """A path that is on the disk side already, or on neither, stays as it is."""
        if path.is_relative_to(self.disk) or not path.is_relative_to(self.seen):
            return path
        return self.disk / path.relative_to(self.seen)

    def as_seen(self, path: Path) -> Path:
        return self.seen / path.relative_to(self.disk) if path.is_relative_to(self.disk) else path


@dataclass(frozen=True)
class Abilities:
    """What this machine's sandbox can do for a private copy."""

    moves_paths: bool = False
    """Commands find the copy at the user's path. Otherwise they run in `disk`, and cannot read `seen`."""
    overlays: bool = False
