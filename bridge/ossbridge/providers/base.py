"""Who does the work. Queue, check, receipt and undo are the task's business, and alike for all providers."""

from dataclasses import dataclass
from typing import Literal, Protocol

from ossbridge.agent.limits import Meter
from ossbridge.events import Compacted
from ossbridge.model.server import ModelInfo
from ossbridge.settings import Effort
from ossbridge.store.journal import Journal
from ossbridge.tools.base import Context
from ossbridge.tools.policy import Gate


@dataclass(frozen=True)
class Job:
    """What a provider is lent for one task."""

    journal: Journal
    context: Context
    gate: Gate
    meter: Meter
    model: str | None = None
    effort: Effort | None = None
    question: bool = False
    system_prompt: str = ""
    """The caller's. The operator's is in the settings."""
    auto_compact: int | Literal["off"] | None = None


@dataclass(frozen=True)
class Slots:
    """A queue that all processes share."""

    name: str
    count: int


class Worker(Protocol):
    """An agent that is ready to work on a job."""

    @property
    def model(self) -> str: ...

    @property
    def slots(self) -> Slots | None:
        """What it must queue for."""

    @property
    def fresh(self) -> bool:
        """It remembers nothing of this session, whatever the log says that it did."""

    async def run(self, news: str) -> str:
        """Work until there is a real final answer, and return it.

        `news` is what the agent has not been told yet; it is in the log too. Cancelling interrupts the work.
        """

    async def compact(self, instruction: str) -> Compacted: ...


class Provider(Protocol):
    async def open(self, job: Job) -> Worker:
        """Start or resume the job's session. Spends no model time."""

    async def models(self) -> tuple[ModelInfo, ...]: ...

    async def release(self, session_id: str) -> None:
        """Free whatever is kept alive for the session."""

    async def aclose(self) -> None: ...
