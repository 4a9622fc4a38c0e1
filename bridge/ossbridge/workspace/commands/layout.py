"""Where a task's files are, and where its commands are to find them."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


@dataclass(frozen=True)
class Overlay:
    """An ignored folder that is too large to copy: commands read the user's, and what they write stays apart."""

    folder: Path
    """From the top of the copy, which has a folder there."""
    lower: Path
    """The user's folder."""
    upper: Path
    """It may be that very folder of the copy."""
    work: Path
    """Empty, on the file system of `upper`, outside the copy."""


@dataclass(frozen=True)
class Borrowed:
    """A folder or a large file of the user's that the copy only reads, such as git's objects."""

    source: Path
    folder: Path
    """Where it is mounted, from the top of the copy. Where paths cannot be moved, `source` merely stays readable."""


@dataclass(frozen=True)
class Layout:
    """The path that commands see and the folder that has the files. Both are resolved, and differ for a copy."""

    seen: Path
    """The user's folder, whose path the model sees."""
    disk: Path
    top: Path | None = None
    """The user's folder that was copied: `seen`, or the repository around it."""
    overlays: tuple[Overlay, ...] = ()
    borrowed: tuple[Borrowed, ...] = ()
    hidden: tuple[Path, ...] = ()
    """More for the sandbox to hide."""

    @property
    def is_copy(self) -> bool:
        return self.disk != self.seen

    @cached_property
    def tops(self) -> tuple[Path, Path]:
        """Return the top of what was copied, and the top of the copy."""
        top = self.top or self.seen
        return top, (self.disk, *self.disk.parents)[len(self.seen.parts) - len(top.parts)]

    @property
    def uncopied(self) -> tuple[Path, ...]:
        """Return the ignored paths whose contents are only in the user's folder."""
        paths = [each.folder for each in self.overlays] + [each.folder for each in self.borrowed]
        return tuple(self.tops[0] / path for path in paths if ".git" not in path.parts)

    def on_disk(self, path: Path) -> Path:
        """Return where a path of the user's folder lies in the copy. Any other path stays as it is."""
        seen, disk = self.tops
        return path if path.is_relative_to(disk) or not path.is_relative_to(seen) else disk / path.relative_to(seen)

    def text_on_disk(self, text: str) -> str:
        """Return the text with each path in the user's folder turned into the one in the copy."""
        seen, disk = self.tops
        either = "|".join(re.escape(str(path)) for path in (disk, seen))
        return re.sub(rf"(?<![\w.-])(?:{either})(?![\w-]|\.\w)", lambda _: str(disk), text)

    def text_as_seen(self, text: str) -> str:
        seen, disk = self.tops
        return text.replace(str(disk), str(seen))

    def as_seen(self, path: Path) -> Path:
        seen, disk = self.tops
        return seen / path.relative_to(disk) if path.is_relative_to(disk) else path


@dataclass(frozen=True)
class Abilities:
    """What this machine's sandbox can do for a private copy."""

    moves_paths: bool = False
    """Commands find the copy at the user's path. Otherwise they run in `disk`, and cannot read `seen`."""
    overlays: bool = False
