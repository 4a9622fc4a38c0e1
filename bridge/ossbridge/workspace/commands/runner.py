"""Runs commands, in the sandbox or outside it."""

import signal
import subprocess
import tempfile
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from ossbridge.errors import BadInput
from ossbridge.settings import Settings
from ossbridge.trees import remove
from ossbridge.warning import TaskWarning
from ossbridge.workspace.commands.confined_shell import open_shell
from ossbridge.workspace.commands.jobs import Jobs
from ossbridge.workspace.commands.layout import Abilities, Layout
from ossbridge.workspace.commands.output import MOST_BYTES, Output
from ossbridge.workspace.commands.previews import Previews, PreviewTable
from ossbridge.workspace.commands.result import (
    SIGNALLED,
    TIMED_OUT,
    CommandResult,
    Confinement,
    failed_to_start,
    not_started,
    unstartable,
)
from ossbridge.workspace.commands.sandbox.mounts import Mounts
from ossbridge.workspace.commands.sandbox.plan import real_path
from ossbridge.workspace.commands.sandbox.sandbox import Sandbox
from ossbridge.workspace.commands.shell import Shell, ShellContext
from ossbridge.workspace.commands.spawner import RunningCommand

__all__ = ["CommandResult", "CommandRunner", "Commands", "Confinement"]


class CommandRunner:
    """Runs one task's commands. Its sandbox is set up by the first command, and lasts until `aclose`."""

    def __init__(self, context: ShellContext, previews: Previews) -> None:
        self.context = context
        self.previews = previews
        """The previews of the task's session."""
        self._shells: dict[Confinement, Shell] = {}
        self._jobs = Jobs(context.background)
        self._logs: Path | None = None

    @property
    def logs(self) -> Path:
        """Return the folder for jobs' logs and long outputs. Commands can read it, and cannot write there."""
        self._logs = self._logs or self.context.sandbox.leftovers.temp_folder()
        return self._logs

    @contextmanager
    def temp_folder(self) -> Iterator[Path]:
        """Make a folder that commands can write in, and that has the same path for them as for us."""
        with self.context.scratch() as scratch:
            folder = Path(tempfile.mkdtemp(dir=scratch / "tmp"))
            try:
                yield folder
            finally:
                with suppress(OSError):
                    remove(folder)

    @property
    def has_jobs(self) -> bool:
        return bool(self._jobs.running)

    def still_running(self) -> list[str]:
        """Return a sentence for the model about each job and preview."""
        return [each.describe() for each in self._jobs.running] + self.previews.describe()

    async def run(
        self,
        argv: Sequence[str],
        *,
        workdir: Path,
        confinement: Confinement,
        seconds: float,
        limit: int,
        on_output: Callable[[str], Awaitable[None]],
        alone: bool = False,
    ) -> CommandResult:
        """Run a command. Failing to start is a result too. What it leaves running is a job, unless it is stopped.

        `alone` is for a check, before which the caller stops all jobs: it meets no preview, and leaves no job.
        """
        if refusal := unstartable(argv, self.context.layout.disk):
            return refusal
        output = Output(limit, on_output, self.logs)
        try:
            if confinement not in self._shells:
                self._shells.setdefault(confinement, await open_shell(self.context, confinement, self.logs))
            shell = self._shells[confinement]
            with self._accounted(confinement):
                try:
                    running = await shell.start(argv, workdir, () if alone else self.previews.ports())
                    result = await self._follow(running, seconds, output, keep=not alone)
                finally:
                    await self._settle(shell)
        except (OSError, BadInput, subprocess.SubprocessError) as error:
            return failed_to_start(argv, error)
        if running.exit.code < 0:
            result = not_started(argv, workdir, -running.exit.code, running.exit.detail)
        # A task that only reads may run beside one that writes, whose warnings these would be.
        warnings = tuple(self.context.guarded_folder.take()) if confinement != "read" else ()
        ended = [] if alone else await self._jobs.clear_ended()
        result = replace(result, warnings=warnings, jobs=(*ended, *result.jobs))
        return shell.explain(result, argv, workdir)

    async def stop_jobs(self) -> tuple[TaskWarning, ...]:
        """Stop all jobs, and return the warnings of what was put back that have not been told yet."""
        with anyio.CancelScope(shield=True):
            await self._jobs.stop()
            for shell in self._shells.values():
                found = await shell.settle(thoroughly=True)
                self.context.guarded_folder.hold(found)
        return tuple(self.context.guarded_folder.take())

    def editing(self, paths: Collection[Path]) -> AbstractContextManager[None]:
        """Wrap a write of our own to these paths on disk, so that it is not put back as a job's or a preview's."""
        return self.context.guarded_folder.excusing(paths)

    async def unconfined(self, argv: Sequence[str], workdir: Path) -> Sequence[str]:
        """Return `argv` for another agent's process in `workdir`, with only the mounts that lead to a private copy.

        Raises `BadInput` where it cannot be held to the copy.
        """
        return await self.context.unconfined(argv, workdir)

    async def aclose(self) -> None:
        """Stop all that the task runs or has mounted, but for previews in the user's own folder."""
        layout = self.context.layout
        with anyio.CancelScope(shield=True):
            await self._jobs.stop()
            while self._shells:
                await self._shells.popitem()[1].aclose()
            if layout.is_copy:
                await self.previews.stop_in(layout.disk)
                await self.context.mounts.aclose()
                self.context.guarded_folder.take()
                self.context.sandbox.scratch.discard(layout.disk)
            if self._logs:
                remove(self._logs)
                self._logs = None

    async def _settle(self, shell: Shell) -> None:
        with anyio.CancelScope(shield=True):
            found = await shell.settle()
            # If a job did it, it could do it again as soon as we look away.
            if self.has_jobs and any(warning.kind.startswith("configuration") for warning in found):
                found += await self.stop_jobs()
        self.context.guarded_folder.hold(found)

    @contextmanager
    def _accounted(self, confinement: Confinement) -> Iterator[None]:
        """Count a command as running. One that was approved to run outside the sandbox may change configuration."""
        guarded_folder, free, writes = self.context.guarded_folder, confinement == "none", confinement != "read"
        for shell in self._shells.values() if free else ():
            shell.expire()
        guarded_folder.commands += writes
        try:
            with guarded_folder.excusing([self.context.layout.disk]) if free else nullcontext():
                yield
        finally:
            guarded_folder.commands -= writes

    async def _follow(self, running: RunningCommand, seconds: float, output: Output, *, keep: bool) -> CommandResult:
        try:
            with anyio.move_on_after(seconds) as clock:
                await output.read(running)
                if not output.flooded:
                    await running.exited.wait()
            await output.show()
        except BaseException:
            await running.aclose()
            raise
        stopped, jobs = clock.cancelled_caught or output.flooded, []
        if running.left_running and keep and not stopped:
            jobs.append(await self._jobs.adopt(running, self.logs))
        else:
            await running.aclose()
        if clock.cancelled_caught:
            return CommandResult(TIMED_OUT, output.text(), timed_out=True, saved=output.saved)
        note = f"\n[Stopped: it printed more than {MOST_BYTES >> 20} MiB.]" if output.flooded else ""
        code = SIGNALLED + signal.SIGKILL if output.flooded else running.exit.code
        return CommandResult(code, output.text() + note, saved=output.saved, jobs=tuple(jobs))


class Commands:
    """Gives out command runners, and knows the sandbox. A Bridge has one, and `background` lives as long."""

    def __init__(
        self, settings: Settings, background: TaskGroup, session_exists: Callable[[str], bool] = lambda _: True
    ) -> None:
        self._session_exists = session_exists
        self._settings = settings
        self._background = background
        self._sandbox = Sandbox(settings)
        self._previews: PreviewTable = {}

    async def sandbox(self) -> str | None:
        """Return the name of the mechanism that works here, if any."""
        mechanism = await self._sandbox.mechanism()
        return mechanism.name if mechanism else None

    async def sandbox_faults(self) -> Mapping[str, str]:
        """Return why each mechanism that was passed over does not work."""
        await self._sandbox.mechanism()
        return self._sandbox.faults

    async def bubblewrap_cure(self) -> str:
        """Return why bubblewrap is not in use, and how to get it. Empty if it is in use, or is not wanted."""
        return self._sandbox.bubblewrap_cure if "bubblewrap" in await self.sandbox_faults() else ""

    async def sandbox_gaps(self) -> list[str]:
        """Return what the settings, of any project, ask for and this sandbox cannot give."""
        mechanism = await self._sandbox.mechanism()
        if not mechanism:
            return []
        settings = self._settings
        tables = [settings, *(settings.for_project(real_path(path)) for path in settings.projects)]
        found = [self._sandbox.gap(mechanism, each) for each in tables]
        found.append(self._sandbox.no_previews(mechanism, settings) if settings.previews else "")
        return list(dict.fromkeys(filter(None, found)))

    async def abilities(self) -> Abilities:
        """Return what the sandbox can do for a private copy. That is found by trial, once."""
        return await self._sandbox.abilities()

    def runner(self, layout: Layout, session_id: str = "", nested: Callable[[], list[Path]] = list) -> CommandRunner:
        """Return a runner with the project's settings. It starts nothing. `nested` is as in `ShellContext`."""
        self._sandbox.guarded_folders.put_back_after_kills()
        settings = self._settings.for_project(layout.seen)
        context = ShellContext(layout, settings, self._sandbox, Mounts(layout), self._background, nested)
        return CommandRunner(context, Previews(self._previews, session_id, self._session_exists))

    async def release(self, session_id: str) -> None:
        """Stop the session's previews."""
        await Previews(self._previews, session_id, self._session_exists).stop_all()

    async def aclose(self) -> None:
        """Stop all previews, and remove the private folders."""
        with anyio.CancelScope(shield=True):
            for session_id in {session_id for session_id, _ in self._previews}:
                await self.release(session_id)
            await anyio.to_thread.run_sync(self._sandbox.leftovers.close)
