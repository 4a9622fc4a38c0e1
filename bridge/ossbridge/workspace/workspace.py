"""A folder as one task has it. Nothing else pairs a command with the tracker, or takes the write lock."""

import stat
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup

from ossbridge.errors import BadInput, SessionBusy
from ossbridge.receipt import Change
from ossbridge.settings import Settings
from ossbridge.store.database import Database
from ossbridge.store.queues import Queues
from ossbridge.store.sessions import Sessions
from ossbridge.text import scrub
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import AllowedPaths, Changes, Report, Watched
from ossbridge.workspace.changes.ledger import Step, real
from ossbridge.workspace.changes.report import Content, report
from ossbridge.workspace.changes.restore import Restored
from ossbridge.workspace.changes.state import State, look
from ossbridge.workspace.commands.layout import Layout
from ossbridge.workspace.commands.runner import CommandResult, Commands, Confinement
from ossbridge.workspace.copies.copies import Copies
from ossbridge.workspace.copies.copy import Copy
from ossbridge.workspace.copies.writing import overwrite
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.lock import take_folder

WAITING = "Waiting for another task in this workspace"


def being_written(root: Path) -> SessionBusy:
    return SessionBusy(f"A task is writing in {root}. Wait for it, or cancel it, and try again.")


class Waiter(Protocol):
    """Whoever leases a workspace and is ready to wait for its write lock."""

    async def wait_began(self, activity: str) -> None: ...

    async def wait_ended(self) -> None: ...


class Workspace:
    """Get one from `Workspaces.lease`."""

    def __init__(
        self,
        root: Path,
        session_id: str,
        seq: int,
        *,
        commands: Commands,
        changes: Changes,
        queues: Queues,
        waiter: Waiter | None,
        allowed: AllowedPaths | None,
        copy: Copy | None,
        workspaces: "Workspaces",
    ) -> None:
        self.root = root
        """The resolved path that the model sees, and that receipts name."""
        self.disk = copy.disk if copy else root
        """Where its files are."""
        self.copy = copy
        """A private workspace has no files before `fill_copy`, and needs no lock."""
        self.revision = 0
        """Goes up with each action of the agent's that changes a file."""
        self.changed_by_agent: set[str] = set()
        self._changed_by_check: set[str] = set()
        self._allowed = allowed
        self._untold: list[TaskWarning] = []
        self._commands = commands
        self._session_id = session_id
        self._seq = seq
        self._workspaces = workspaces
        self.runner = commands.runner(Layout(self.root, self.disk), session_id)
        """Ask it what still runs. Commands go through `run`."""
        self._watching_jobs = AsyncExitStack()
        self._tracker = changes.tracker(self.disk, session_id, seq)
        self._queues = queues
        self._waiter = waiter
        self._lock: ExitStack | None = None

    @property
    def roots(self) -> Roots:
        return Roots(self.root, self.disk, self.copy.layout.uncopied if self.copy else ())

    async def lock(self) -> None:
        """Take the write lock until the lease ends. If it is taken and the lease has no waiter, raise `SessionBusy`."""
        waited = False

        async def on_wait() -> None:
            nonlocal waited
            if self._waiter is None:
                raise being_written(self.root)
            waited = True
            await self._waiter.wait_began(WAITING)

        if self._lock is None and not self.copy:
            self._lock = await self._queues.acquire(
                str(self.disk), lambda: take_folder(self._queues, self.disk), on_wait
            )
        if waited and self._waiter:
            await self._waiter.wait_ended()

    async def preload(self) -> None:
        """Run it beside the model's first reply, so that a first command in a large workspace need not wait."""
        # Only a task that may write here has the lock.
        if self._lock:
            await self._tracker.preload()

    async def fill_copy(self) -> tuple[str, ...]:
        """Make the private copy, or bring it up to date. Returns the paths where the unapplied work conflicts."""
        assert self.copy
        if not await self.sandboxed():
            raise BadInput(
                "A private copy needs a sandbox, or its check could run on the original files. "
                "None works here (see `ossbridge doctor`): mend that, or set `apply` to direct."
            )
        await self.stop_jobs()
        await self.runner.aclose()
        conflicts = await self.copy.fill(await self._commands.abilities())
        self.runner = self._commands.runner(self.copy.layout, self._session_id)
        return conflicts

    async def collect(self) -> None:
        """Stop the task's jobs, and keep what it has done in a private copy as the session's unapplied work."""
        await self.stop_jobs()
        if self.copy:
            await self.copy.collect(self._tracker)

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator["Workspace"]:
        """Lend a private workspace with the files as the task has them now. Nothing that happens in it is kept."""
        folder = self._workspaces.copies.folder(self._session_id)
        copy = self._workspaces.copies.scratch(self.root, folder / "scratch" / "copy" if self.copy else folder)
        steps, content = await self.steps_since(()) if self.copy else ({}, self._tracker.content)
        async with self._workspaces.lease(self.root, self._session_id, self._seq, copy=copy) as other:
            await other.fill_copy()
            await copy.put({path: step.after for path, step in steps.items()}, content)
            yield other

    async def put(self, files: Mapping[str, bytes | None]) -> None:
        """Make each path hold these bytes, or nothing. The mode of a file that exists is kept."""
        states, contents = {}, {}
        for path, data in files.items():
            now = look(self.disk / path)
            mode = now.mode if now and stat.S_ISREG(now.mode) else stat.S_IFREG | 0o644
            state = states[path] = None if data is None else State(mode).holding(data)
            contents[state] = data
        await to_thread.run_sync(overwrite, self.disk, states, contents.get)

    async def sandboxed(self) -> bool:
        """Whether a command can be confined."""
        return await self._commands.sandbox() is not None

    async def run(
        self,
        argv: Sequence[str],
        *,
        workdir: Path,
        confinement: Confinement,
        seconds: float,
        limit: int,
        on_output: Callable[[str], Awaitable[None]],
        is_check: bool = False,
    ) -> CommandResult:
        """Run a command, and count what it and its jobs change as the task's. A check meets no job, and leaves none."""
        if is_check:
            await self.stop_jobs()
        if self.copy:
            await self.copy.outdate_builds()
        # Watching begins with a snapshot of the workspace, which a task that only reads should not pay for.
        counts = confinement != "read" and (self.copy is None or self.copy.is_tracked)
        async with self.watching(is_check=is_check) if counts else nullcontext(Watched()) as watched:
            if counts:
                await self._watching_jobs.aclose()
            try:
                result = await self.runner.run(
                    argv,
                    workdir=workdir,
                    confinement=confinement,
                    seconds=seconds,
                    limit=limit,
                    on_output=on_output,
                    alone=is_check,
                )
            finally:
                if counts and self.runner.has_jobs:
                    with anyio.CancelScope(shield=True):
                        await self._watching_jobs.enter_async_context(self.watching())
        return replace(result, changed=watched.paths, warnings=(*result.warnings, *self.take_warnings()))

    async def start_preview(self, name: str, argv: Sequence[str], confinement: Confinement) -> CommandResult:
        """Only what it writes until it answers counts as the task's."""
        async with nullcontext() if confinement == "read" else self.watching():
            return await self.runner.previews.start(name, argv, self.runner.site, confinement)

    async def stop_jobs(self) -> None:
        """Before the files are judged. What was put back is for `take_warnings`."""
        self._untold += await self.runner.stop_jobs()
        await self._watching_jobs.aclose()

    @property
    def logs(self) -> Path:
        """The task's folder for long outputs and jobs' logs."""
        return self.runner.logs

    def refusal(self, path: Path) -> str:
        """Why `allowed_paths` keeps the task from changing this resolved path, as it is seen. Empty if it may."""
        return self._allowed.refusal(self._relative(path)) if self._allowed else ""

    @asynccontextmanager
    async def editing(self, paths: Iterable[Path]) -> AsyncIterator[None]:
        """Wrap a write to these resolved paths on disk. They count as the task's even if they are ignored."""
        paths = tuple(paths)
        async with self._tracker.editing(paths):
            with self.runner.editing(paths):
                yield
        self._credit([scrub(self._relative(path)) for path in paths])

    @asynccontextmanager
    async def watching(self, *, is_check: bool = False) -> AsyncIterator[Watched]:
        """Wrap what may change any file: a command, another agent or an attached server.

        What it changes outside `allowed_paths` is put back, unless it is the check.
        """
        watched = Watched()
        try:
            async with self._tracker.watching(self._allowed, by_check=is_check) as watched:
                yield watched
        finally:
            self._untold += watched.warnings
            if is_check:
                self._changed_by_check.update(watched.paths)
            else:
                self._credit(watched.paths)

    @property
    def changed_by_check(self) -> set[str]:
        """And not by the agent."""
        return self._changed_by_check - self.changed_by_agent

    def take_warnings(self) -> list[TaskWarning]:
        """Of what was put back since the last call. Both the agent and the caller should hear of it."""
        untold, self._untold = self._untold, []
        return untold

    async def catch_up(self) -> None:
        """Inside `watching`: record what has changed until now, so that `changes_so_far` has it."""
        await self._tracker.catch_up()

    async def changes_so_far(self) -> tuple[Change, ...]:
        """Quick, and true in any process while the task runs."""
        return await self._tracker.changes_so_far()

    async def report_since(self, earlier: Sequence[int]) -> Report:
        """The net changes of these earlier tasks of the session and of this one, which need not have ended."""
        if not self.copy:
            return await self._tracker.report_so_far(earlier)
        if not earlier:
            return await self.copy.report(self._tracker)
        steps, content = await self.steps_since(earlier)
        return await to_thread.run_sync(report, steps, {}, content)

    async def steps_since(self, earlier: Sequence[int]) -> tuple[Mapping[str, Step], Content]:
        """What `report_since` is made from."""
        tracker, tracked = self._tracker, await self._tracker.steps_so_far(earlier)
        if not (self.copy and (work := self.copy.unapplied.load())):
            return tracked, tracker.content
        # In the order of time: the earlier tasks in the user's folder, the unapplied work, and what is not collected.
        own, net, kept = await tracker.steps_so_far(), Watched(), self.copy.unapplied.content
        net.add({path: step for path, step in tracked.items() if step != own.get(path)})
        net.add(dict(work.steps))
        net.add(own)
        return real(net.steps), lambda state: tracker.content(state) if (data := kept(state)) is None else data

    async def report(self) -> Report:
        """The task's net changes, once it has ended or died. In a private copy, all of the unapplied work."""
        await self.collect()
        return await (self.copy.report(self._tracker) if self.copy else self._tracker.report())

    @asynccontextmanager
    async def merging(self, steps: Mapping[str, Step], content: Content) -> AsyncIterator[None]:
        """Wrap the writing of these steps from a private copy, which then count as the task's."""
        await self._tracker.settle_dead()
        with self.runner.editing([self.disk / path for path in steps]):
            yield
        await self._tracker.record(steps, content)

    async def changed_folders(self) -> tuple[Change, ...]:
        """What `report` leaves out."""
        return await self._tracker.folders()

    async def revert(self, paths: Sequence[str] | None = None) -> Restored:
        """Put the task's files back, or only `paths`, or raise `UndoRefused`. The caller has taken the lock."""
        with self.runner.editing([self.disk]):
            return await self._tracker.restore(paths)

    async def aclose(self) -> None:
        await self.runner.aclose()
        await self._watching_jobs.aclose()
        await self._tracker.aclose()
        if self._lock:
            self._lock.close()
        if self.copy:
            await self.copy.remove()

    def _credit(self, paths: Sequence[str]) -> None:
        self.revision += bool(paths)
        self.changed_by_agent.update(paths)

    def _relative(self, path: Path) -> str:
        top = next((top for top in (self.disk, self.root) if path.is_relative_to(top)), None)
        return str(path.relative_to(top) if top else path)


class Workspaces:
    """What the workspaces of one Bridge share. Creating it touches neither disk nor network."""

    def __init__(self, settings: Settings, database: Database, queues: Queues, background: TaskGroup) -> None:
        self.commands = Commands(settings, background, Sessions(database).exists)
        self.changes = Changes(settings, database)
        self.copies = Copies(settings)
        self._queues = queues

    @asynccontextmanager
    async def lease(
        self,
        root: Path,
        session_id: str,
        seq: int,
        waiter: Waiter | None = None,
        allowed_paths: Sequence[str] = (),
        copy: Copy | None = None,
    ) -> AsyncIterator[Workspace]:
        """For the task whose `TaskStarted` has that `seq`: while it runs, or later, to report on it or revert it."""
        workspace = Workspace(
            root,
            session_id,
            seq,
            commands=self.commands,
            changes=self.changes,
            queues=self._queues,
            waiter=waiter,
            allowed=AllowedPaths(allowed_paths, root) if allowed_paths else None,
            copy=copy,
            workspaces=self,
        )
        try:
            yield workspace
        finally:
            await workspace.aclose()

    async def aclose(self) -> None:
        await self.commands.aclose()
        await self.changes.aclose()
