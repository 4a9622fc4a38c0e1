"""Where a task's files are, and where its commands are to find them."""

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Overlay:
    """An ignored folder of a private copy: commands read the user's, and what they write stays apart."""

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
    """A folder of the user's that the copy only reads, such as git's objects."""

    source: Path
    folder: Path
    """Where it is mounted, from the top of the copy. Where paths cannot be moved, `source` merely stays readable."""


@dataclass(frozen=True)
class Layout:
    """Both paths are resolved. They differ for a private copy."""

    seen: Path
    """The user's folder, whose path the model sees."""
    disk: Path
    overlays: tuple[Overlay, ...] = ()
    borrowed: tuple[Borrowed, ...] = ()
    hidden: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    """More for the sandbox to hide, and to show. The deepest path decides."""

    @property
    def is_copy(self) -> bool:
        return self.disk != self.seen

    def on_disk(self, path: Path) -> Path:
        """A path that is on the disk side already, or on neither, stays as it is."""
        if path.is_relative_to(self.disk) or not path.is_relative_to(self.seen):
            return path
        return self.disk / path.relative_to(self.seen)

    def text_on_disk(self, text: str) -> str:
        """With each path in the user's folders turned into the one in the copy."""
        seen, disk = self.tops
        either = "|".join(re.escape(str(path)) for path in (disk, seen))
        return re.sub(rf"(?<![\w.-])(?:{either})(?![\w-]|\.\w)", lambda _: str(disk), text)

    def text_as_seen(self, text: str) -> str:
        seen, disk = self.tops
        return text.replace(str(disk), str(seen))

    @property
    def tops(self) -> tuple[Path, Path]:
        """`seen` and `disk`, or the hidden folder above the one and its copy above the other."""
        for hidden in (path for path in self.hidden if path in self.seen.parents):
            if copied := [path for path in self.readable if path / self.seen.relative_to(hidden) == self.disk]:
                return hidden, copied[0]
        return self.seen, self.disk

    def as_seen(self, path: Path) -> Path:
        return self.seen / path.relative_to(self.disk) if path.is_relative_to(self.disk) else path


@dataclass(frozen=True)
class Abilities:
    """What this machine's sandbox can do for a private copy."""

    moves_paths: bool = False
    """Commands find the copy at the user's path. Otherwise they run in `disk`, and cannot read `seen`."""
    overlays: bool = False
