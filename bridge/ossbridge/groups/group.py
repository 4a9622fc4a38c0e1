"""A group: child tasks that are stored in their parent's log, each with what it must follow."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ossbridge.checks.verdict import Verdict
from ossbridge.errors import SHARED_FAULTS
from ossbridge.events import Delegated, Event, ItemEnded, Planned, ToolFinished
from ossbridge.groups.pool import Progress, in_parallel
from ossbridge.host import Answer, Host, Question
from ossbridge.receipt import Receipt, Status
from ossbridge.receipts.items import EVENTS, ItemStates, item_of, work_receipt
from ossbridge.receipts.stored import SINCE_UNDONE
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.store.journal import Journal
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.task import Parent, Task
from ossbridge.text import one_line

OnEvent = Callable[[Event], Awaitable[None]]


@dataclass(frozen=True)
class Child:
    name: str
    """It is unique in the group, and is the `item` in the receipt."""
    request: TaskRequest
    after: tuple[str, ...] = ()
    """The names of the children that must end before this one begins."""
    needs_success: bool = True
    """Whether it is skipped if one of those does not succeed."""


@dataclass
class Group:
    """The children of one session. All that it knows of them is in the log, so a later process can go on from there."""

    keeper: SessionKeeper
    run_task: Callable[[str, TaskRequest, Host, Parent], Awaitable[Task]]
    """Runs a request to its end in the session of that id."""
    journal: Journal
    root: Path
    at_once: Callable[[], Awaitable[int]]
    """Returns how many children may run at once, or raises because none could."""
    parent: Parent = field(default_factory=Parent)
    max_faults: int = 1
    """After so many faults in a row that every child would meet, such as a dead server, the group stops."""
    stopped: Verdict | None = None
    """Once it is set, no further child begins."""
    note: Callable[[], str] = str
    """Returns what is shown with the progress."""
    _faults: int = 0

    def __post_init__(self) -> None:
        self.items = ItemStates(self.journal.whole(*EVENTS))

    async def log(self, event: Planned | Delegated | ItemEnded) -> None:
        await self.journal.emit(event)
        self.items.add(event)

    async def each(self, children: Sequence[Child], work: Callable[[Child], Awaitable[bool]]) -> None:
        """Call `work`, which says whether it succeeded, for each child that is not done and follows no failure."""
        names = {child.name for child in children}
        succeeded = {name: True for name in names if self.items[name].is_done}
        progress = Progress("items", len(children), len(succeeded))

        async def do(child: Child) -> None:
            failed = [name for name in child.after if child.needs_success and not succeeded.get(name, True)]
            if failed:
                await self.skip(child.name, failed[0])
            succeeded[child.name] = not failed and await work(child)
            await self.journal.emit(progress.at(len(succeeded), self.note()))

        await self.journal.emit(progress.at(len(succeeded), self.note()))
        await in_parallel(
            (child for child in children if child.name not in succeeded),
            do,
            await self.at_once(),
            is_ready=lambda child: names.intersection(child.after) <= succeeded.keys(),
            until=lambda: self.stopped,
        )

    def receipt(self, name: str) -> Receipt | None:
        """Return the receipt of the child's latest task, whichever process ran it."""
        return work_receipt(self.keeper.store, self.items[name].session_id)

    def finished(self, name: str) -> Receipt | None:
        """Return the child's receipt if its work is finished and stands, so that it need not run again."""
        item, receipt = item_of(self.keeper.store, name, self.items[name]), self.receipt(name)
        status = receipt.status if receipt and item.status == "skipped" else item.status
        stands = item.applied or (status == "completed" and SINCE_UNDONE not in item.warnings)
        return receipt if stands else None

    async def session_for(self, name: str) -> str:
        """Return the session in which the child goes on from where it stopped, or else a new one."""
        item = self.items[name]
        if not item.session_id or item.place:
            return await self.new_session(name)
        await self.log(Delegated(item.session_id, name))
        return item.session_id

    async def new_session(self, name: str | None = None, root: Path | None = None) -> str:
        """Make a session for the child of that name. One without a name is a try, and no item."""
        session = await self.keeper.create(root or self.root, self.journal.session_id)
        await self.log(Delegated(session.id, name))
        return session.id

    async def run(self, session_id: str, request: TaskRequest, on_event: OnEvent | None = None) -> Task:
        """Run a task in a child's session, in the parent's present mode. Raises `BadInput` if it cannot start."""
        # Without a parent task there is nobody to ask, so nothing is read or run outside the sandbox.
        host = Host()
        if permissions := self.parent.permissions:
            host = _ChildHost(self.journal.host, on_event)
            request = replace(request, options=request.options | {"mode": permissions.mode})
        task = await self.run_task(session_id, request, host, self.parent)
        self._faults = self._faults + 1 if isinstance(task.verdict.cause, SHARED_FAULTS) else 0
        if self._faults >= self.max_faults:
            self.stopped = self.stopped or task.verdict
        return task

    async def settle(self, name: str, status: Status, error: str = "", paths: Sequence[str] = ()) -> None:
        """Log the group's own verdict on the child's latest task. With `completed`, it is never run again."""
        task = self.keeper.store.latest_task(self.items[name].session_id)
        await self.log(ItemEnded(name, status, error, task.number if task else 0, tuple(paths)))

    async def skip(self, name: str, after: str) -> None:
        await self.settle(name, "skipped", f"It follows `{one_line(after, 60)}`, which is not done.")


@dataclass
class _ChildHost(Host):
    """Has the rights of the parent's host, which is asked for permission and sees only the calls in question."""

    parent: Host
    on_event: OnEvent | None = None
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
