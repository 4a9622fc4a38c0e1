"""What the groups share: running a task in a session of its own, for the task of another."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from ossbridge.events import Delegated, Event, ToolFinished
from ossbridge.host import Answer, Host, Question
from ossbridge.providers.base import Job
from ossbridge.providers.registry import ProviderRegistry
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.settings import LOCAL_AGENT
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.task import Parent, Task

USUAL_PARALLEL = 4

RunTask = Callable[[TaskRequest, Host, Parent], Awaitable[Task]]


@dataclass
class ChildHost(Host):
    """Has the rights of the parent's host, which is asked for permission and sees only the calls in question."""

    parent: Host
    on_event: Callable[[Event], Awaitable[None]] | None = None
    _asked: str = ""

    def __post_init__(self) -> None:
        self.default_mode, self.remote = self.parent.default_mode, self.parent.remote

    async def observe(self, event: Event) -> None:
        if isinstance(event, ToolFinished) and event.call_id == self._asked:
            await self.parent.observe(event)
        if self.on_event:
            await self.on_event(event)

    async def ask(self, question: Question) -> Answer | None:
        if self._asked != question.action.call.id:
            self._asked = question.action.call.id
            await self.parent.observe(question.action)
        return await self.parent.ask(question)


@dataclass
class Children:
    """The children of one task, whose job each method is given."""

    keeper: SessionKeeper
    providers: ProviderRegistry
    run_task: RunTask
    parent: Parent = field(default_factory=Parent)

    async def prepare(self, job: Job) -> int:
        """Returns how many may run at once. A server that is down, or a model that it lacks, fails here, only once."""
        slots = None
        if job.options.get("agent") == LOCAL_AGENT:
            slots = (await self.providers.local.server.model(job.options.get("model"), job.journal.emit)).slots
        return job.context.settings.parallel or slots or USUAL_PARALLEL

    async def create(self, job: Job, item: str | None = None) -> str:
        session = await self.keeper.create(job.context.root, job.journal.session_id)
        await job.journal.emit(Delegated(session.id, item))
        return session.id

    async def run(self, job: Job, session_id: str, request: TaskRequest, host: Host) -> Task:
        """In the mode that the parent has now, and with what its host has allowed for good."""
        options = request.options | {"session_id": session_id, "cwd": None, "mode": job.gate.mode}
        parent = replace(self.parent, permissions=job.gate.permissions)
        return await self.run_task(replace(request, options=options), host, parent)
