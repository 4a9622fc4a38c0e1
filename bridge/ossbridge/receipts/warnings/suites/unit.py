"""A test file as its parts: each test, each helper, and the rest."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Trick = Literal["skip", "early exit", "stand-in", "redefinition", "guard"]
"""A way to make a test pass and keep its assertions. A guard keeps them from running, or swallows their failure."""
REST = ""
"""The name of the unit that holds what is in no other."""


class Step(NamedTuple):
    """A line, without what formatting would change."""

    text: str
    kind: Literal["assertion", "data", "other"] = "other"


@dataclass
class Unit:
    is_case: bool = False
    steps: list[Step] = field(default_factory=list)
    assertions: Counter[str] = field(default_factory=Counter)
    """Those that can fail."""
    rows: Counter[str] = field(default_factory=Counter)
    """Of the table that it runs over."""
    tricks: Counter[Trick] = field(default_factory=Counter)
    exact: set[str] = field(default_factory=set)
    """The expressions that it compares with a value."""
    loose: set[str] = field(default_factory=set)
    """Those of which it asks only that they are true, exist or lie within a bound."""


Suite = dict[str, Unit]
