"""How a task ended."""

from dataclasses import dataclass
from typing import Any

from ossbridge.errors import BridgeError, LimitName
from ossbridge.receipt import Status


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
