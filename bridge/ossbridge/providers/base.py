"""Who does the work. Queue, check, receipt and undo are the task's business, and alike for all providers."""

from dataclasses import dataclass
from typing import Protocol, Self

from ossbridge.agent.limits import Meter
from ossbridge.events import Compacted
from ossbridge.options import TaskOptions
from ossbridge.settings import Settings
from ossbridge.store.journal import Journal
from ossbridge.store.queues import Slots
from ossbridge.tools.base import Context
from ossbridge.tools.policy import Gate, Permissions
from ossbridge.workspace.workspace import Workspace


@dataclass(frozen=True)
class Job:
    """All that an agent and a check need for one task."""

    journal: Journal
    workspace: Workspace
    settings: Settings
    gate: Gate
    meter: Meter
    options: TaskOptions

    @classmethod
    async def of(
        cls,
        journal: Journal,
        workspace: Workspace,
        permissions: Permissions,
        options: TaskOptions,
        settings: Settings,
        shared: Meter | None = None,
    ) -> Self:
        gate = Gate(permissions, journal, workspace, await workspace.sandboxed())
        limits = options.get("max_turns"), options.get("max_tokens"), options.get("max_budget")
        return cls(journal, workspace, settings, gate, Meter(journal, *limits, shared=shared), options)

    @property
    def context(self) -> Context:
        """The part of the job that the local model's tools get."""
        return Context(self.workspace, self.settings, self.journal.host.editor)


class Worker(Protocol):
    """An agent that is ready to work on a job."""

    model: str
    slots: Slots | None
    """The places on its model server, for one of which it must queue."""
    window: int | None
    """Its context window in tokens, if that is known."""
    fresh: bool
    """Whether it remembers nothing of this session, whatever the log says that it did."""

    @property
    def has_guessed(self) -> bool:
        """Whether its last answer was a cheap guess, of which it makes only a few."""

    async def run(self) -> str:
        """Work on what the log holds until there is a real final answer, and return it. Cancelling interrupts that."""

    def fallback(self) -> "Worker | None":
        """Return the same model working in another way, if that is worth a try now that this way has failed."""

    async def compact(self, instruction: str) -> Compacted: ...


class Provider(Protocol):
    async def open(self, job: Job) -> Worker:
        """Start or resume the job's session. Spends no model time."""

    async def release(self, session_id: str) -> None:
        """Free whatever is kept alive for the session."""

    async def aclose(self) -> None: ...
