"""What is shown of one file: all of a small one, and some parts of a large one."""

from dataclasses import dataclass

from ossbridge.workspace.code.outline import Part
from ossbridge.workspace.code.sources import Source

OUTLINE_CHARACTERS = 400


@dataclass(frozen=True)
class Excerpt:
    source: Source
    parts: tuple[Part, ...]
    """In the file's order."""
    is_whole: bool

    @property
    def outline(self) -> str:
        """The names that the file defines and that are not shown. The methods beside the shown ones come first."""
        owners = {"", *(part.owner for part in self.parts)}
        rest = [part for part in self.source.parts if part.name and part.owner in owners and part not in self.parts]
        names = ", ".join(dict.fromkeys(part.name for part in sorted(rest, key=lambda part: not part.owner)))
        return names if len(names) <= OUTLINE_CHARACTERS else f"{names[:OUTLINE_CHARACTERS].rpartition(' ')[0]} …"
