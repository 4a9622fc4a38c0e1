"""A task whose right answer is known."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    id: str
    title: str
    prompt: str
    root: Path
    """The folder whose path the model sees, and whose ignored files, such as `.venv`, it has."""
    write: Callable[[Path], None]
    """Writes the files that the model starts from into an empty folder. Blocks."""
    check: str = ""
    answer: str = ""
    """For a question, which has no check: a pattern that the right answer matches."""
    solution: tuple[str, ...] = ()
    """The paths that the true change touches, without its tests."""
    lines: int = 0
    """How many it adds and removes."""
    passing: int = 0
    """How many tests pass after it, if the check's output tells."""
