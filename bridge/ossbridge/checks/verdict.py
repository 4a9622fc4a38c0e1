"""How a task ended. It is decided once, and whoever acts on a task reads only its status."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from ossbridge.errors import BridgeError, LimitName
from ossbridge.receipt import Citation, Mutants, Status
from ossbridge.warning import TaskWarning


@dataclass(frozen=True)
class Objection:
    """Something that speaks against work which its agent thinks is done."""

    warning: TaskWarning
    """What the caller reads if the objection stands."""
    told: str = ""
    """What the agent is told first, once for each kind of warning, so that it can mend the work."""
    status: Literal["completed", "needs_review", "blocked"] = "completed"
    """The best status that the task can have while the objection stands."""
    again: bool = False
    """The agent is told even if it has heard an objection of this kind before."""


def doubt(kind: str, sentence: str, cure: str = "") -> Objection:
    """Return an objection that holds the work for review. The agent is told of it only if there is a `cure`."""
    return Objection(TaskWarning(kind, sentence), f"{sentence} {cure}" if cure else "", "needs_review")


@dataclass(frozen=True)
class Verdict:
    """Whether the work is done and sound, which only the status `completed` says, and why it is not."""

    status: Status
    error: str = ""
    limit: LimitName | None = None
    answer: str = ""
    """The final answer, if the last agent gave one."""
    cause: BridgeError | None = None
    data: Any = None
    conflicts: tuple[str, ...] = ()
    reproduced: bool | None = None
    """Whether a test that the work brings fails on the old code."""
    mutants: Mutants | None = None
    citations: tuple[Citation, ...] = ()
    warnings: tuple[str, ...] = ()
    """Those of the objections that stand, the gravest first."""

    @classmethod
    def despite(cls, objections: Sequence[Objection], answer: str, data: Any) -> Self:
        """Return the verdict on finished work whose check, if it has one, is met."""
        ranked = sorted(objections, key=lambda one: ("blocked", "needs_review", "completed").index(one.status))
        status = ranked[0].status if ranked else "completed"
        return cls(status, answer=answer, data=data, warnings=tuple(one.warning for one in ranked))
