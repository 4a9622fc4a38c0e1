"""A folder as one task has it. Nothing else pairs a command with the tracker, or takes the write lock."""

import stat
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import anyio
from anyio import to_thread

from ossbridge.text import scrub
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import AllowedPaths, ChangeReport, ChangeSet, ChangeStore, WatchedAction
from ossbridge.workspace.changes.blobs import Blobs
from ossbridge.workspace.changes.changeset import Step
from ossbridge.workspace.changes.merge import rebase
from ossbridge.workspace.changes.state import State, look
from ossbridge.workspace.changes.write import overwrite, write
from ossbridge.workspace.commands.layout import Layout
from ossbridge.workspace.commands.masking import Secrets
from ossbridge.workspace.commands.runner import CommandResult, Commands, Confinement
from ossbridge.workspace.copies.copies import Copies
from ossbridge.workspace.files.paths import Roots

if TYPE_CHECKING:
    from ossbridge.workspace.copy import ScratchWorkspace


@dataclass(frozen=True)
class Origin:
    """What a copy holds in place of the user's files that are not ignored. By default it holds those very files."""

    sources: Path | None = None
    """A folder, such as an old tree. Then the copy has no `.git`."""
    commit: str = ""


USERS_FILES = Origin()


@dataclass(frozen=True)
class Lease:
    """Which folder a workspace stands for, and for which task: the one that began at `seq` in the session's log."""

    commands: Commands
    changes: ChangeStore
    copies: Copies
    root: Path
    session_id: str
    seq: int = 0
    allowed_paths: Sequence[str] = ()
    origin: Origin = USERS_FILES


class Waiter(Protocol):
    """Whoever leases a workspace and is ready to wait for its write lock."""

    async def wait_began(self, activity: str) -> None: ...

    async def wait_ended(self) -> None: ...


class Workspace(ABC):
    """What the user's own folder and a private copy have in common. Get one from `Workspaces`."""

    def __init__(self, lease: Lease, layout: Layout) -> None:
        self.root = layout.seen
        """The resolved path that the model sees, and that receipts name."""
        self.disk = layout.disk
        """Where its files are."""
        self.is_private = self.disk != self.root
        self.layout = layout
        self.origin = lease.origin
        self.unapplied = lease.changes.unapplied(lease.session_id)
        self.blobs = self.unapplied.blobs
        """The contents of its change sets."""
        self.revision = 0
        """Goes up with each action of the agent's that changes a file."""
        self.changed_by_agent: set[str] = set()
        self._changed_by_check: set[str] = set()
        self._lease = lease
        self._allowed = AllowedPaths(lease.allowed_paths, self.root) if lease.allowed_paths else None
        self._untold: list[TaskWarning] = []
        self._watching_jobs = AsyncExitStack()
        copy_of = self.root if self.is_private else None
        self._tracker = lease.changes.tracker(self.disk, lease.session_id, lease.seq, copy_of)
        self.runner = lease.commands.runner(layout, lease.session_id, self._tracker.nested_repositories)
        """Ask it what still runs. Commands go through `run`."""

    @property
    def roots(self) -> Roots:
        return Roots(self.root, self.disk, self.layout.uncopied)

    @property
    def secrets(self) -> Secrets:
        """The values of the project's `.env` files, which are to be masked in all that is shown."""
        return self.runner.context.secrets

    @abstractmethod
    async def work(self, earlier: Sequence[int] = ()) -> ChangeSet:
        """Return the changes so far, with those that the session's tasks at `earlier` made to the user's files."""

    @abstractmethod
    async def report_since(self, earlier: Sequence[int]) -> ChangeReport:
        """Report on `work`. The task need not have ended."""

    @abstractmethod
    async def report(self) -> ChangeReport:
        """Report on the task once it has ended or died."""

    @abstractmethod
    def scratch(self) -> AbstractAsyncContextManager["ScratchWorkspace"]:
        """Lend a copy with the files as the task has them now. Nothing that happens in it is kept."""

    async def lock(self) -> None:  # noqa: B027
        """Take the right to write until the lease ends. A private copy has it already."""

    async def preload(self) -> None:  # noqa: B027
        """Do beside the model's first reply what would hold up its first command."""

    async def put(self, files: Mapping[str, bytes | None]) -> None:
        """Make each path hold these bytes, or nothing. The mode of a file that exists is kept."""

        def work() -> None:
            blobs, states = Blobs(self.blobs.vault), dict[str, State | None]()
            for path, content in files.items():
                now = look(self.disk / path)
                mode = now.mode if now and stat.S_ISREG(now.mode) else stat.S_IFREG | 0o644
                states[path] = None if content is None else blobs.keep(State(mode), content)
            if self.is_private:
                overwrite(self.disk, states, blobs)
                return
            # These are the user's own files, which a kill or a full disk must leave whole.
            steps = {path: Step(blobs.take(self.disk / path), state) for path, state in states.items()}
            write(self.disk, rebase(ChangeSet(steps), self.disk, blobs).changes, blobs)

        await to_thread.run_sync(work)

    async def sandboxed(self) -> bool:
        """Return whether a command can be confined."""
        return await self._lease.commands.sandbox() is not None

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
        # Watching begins with a snapshot of the workspace, which a task that only reads should not pay for.
        counts = confinement != "read"
        async with self.watching(is_check=is_check) if counts else nullcontext(WatchedAction()) as watched:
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
        """Start a preview. Only what it writes until it answers counts as the task's."""
        async with nullcontext() if confinement == "read" else self.watching():
            return await self.runner.previews.start(name, argv, self.runner.context, confinement)

    async def stop_jobs(self) -> None:
        """Stop all jobs, as is due before the files are judged. What was put back is for `take_warnings`."""
        self._untold += await self.runner.stop_jobs()
        await self._watching_jobs.aclose()

    @property
    def logs(self) -> Path:
        """The task's folder for long outputs and jobs' logs."""
        return self.runner.logs

    def refusal(self, path: Path) -> str:
        """Return why `allowed_paths` keeps the task from changing this resolved path. Empty if it may."""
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
    async def watching(self, *, is_check: bool = False) -> AsyncIterator[WatchedAction]:
        """Wrap what may change any file: a command, another agent or an attached server.

        What it changes outside `allowed_paths` is put back, unless it is the check.
        """
        watched = WatchedAction()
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
        """Return the paths that the check changed and the agent did not."""
        return self._changed_by_check - self.changed_by_agent

    def take_warnings(self) -> list[TaskWarning]:
        """Return what was put back since the last call. Both the agent and the caller should hear of it."""
        untold, self._untold = self._untold, []
        return untold

    async def catch_up(self) -> None:
        """Inside `watching`: record what has changed until now, so that `changes_so_far` has it."""
        await self._tracker.catch_up()

    async def aclose(self) -> None:
        await self.runner.aclose()
        await self._watching_jobs.aclose()
        await self._tracker.aclose()

    def _credit(self, paths: Sequence[str]) -> None:
        self.revision += bool(paths)
        self.changed_by_agent.update(paths)

    def _relative(self, path: Path) -> str:
        top = next((top for top in (self.disk, self.root) if path.is_relative_to(top)), None)
        return str(path.relative_to(top) if top else path)
