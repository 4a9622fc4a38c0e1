"""A warning: a sentence for a reader, and a kind for code."""

from collections.abc import Callable
from typing import Self

UNKNOWN_KIND = "other"


class TaskWarning(str):
    """A string in every other way, so that a receipt's `warnings` read as plain sentences."""

    kind: str

    def __new__(cls, kind: str, sentence: str) -> Self:
        warning = super().__new__(cls, sentence)
        warning.kind = kind
        return warning

    def __reduce__(self) -> tuple[Callable[[str, str], Self], tuple[str, str]]:
        return type(self), (self.kind, str(self))


def kind_of(warning: str) -> str:
    """`other` for a plain string, which is what a store of format 1 holds."""
    return warning.kind if isinstance(warning, TaskWarning) else UNKNOWN_KIND
