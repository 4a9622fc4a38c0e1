"""Runs commands, in the sandbox or outside it."""

import errno
import os
import shutil
import signal
import subprocess
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import anyio

from ossbridge.settings import Settings
from ossbridge.warning import TaskWarning
from ossbridge.workspace.commands.environment import environment
from ossbridge.workspace.commands.output import MOST_BYTES, Output
from ossbridge.workspace.commands.processes import child
from ossbridge.workspace.commands.sandbox.plan import Launch
from ossbridge.workspace.commands.sandbox.sandbox import Sandbox

Confinement = Literal["none", "write", "read"]
"""Outside the sandbox; in it with a writable workspace; in it with a read-only one."""

# The shell's exit codes.
TIMED_OUT, CANNOT_RUN, NOT_FOUND, SIGNALLED = 124, 126, 127, 128

# Nobody is there to answer, and what a program printed before a timeout should not be lost in its buffer.
_UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "false", "PAGER": "cat", "PYTHONUNBUFFERED": "1"}
_GRACE_SECONDS = 0.2
"""Enough for git to remove its lock files."""


@dataclass(frozen=True)
class CommandResult:
    exit_code: int
    output: str
    """Both streams as they came, cut to the limit with head and tail kept."""
    timed_out: bool = False
    blocked: str = ""
    """If the sandbox seems to have stopped it: a sentence with what it needed and the setting that allows that."""
    warnings: tuple[TaskWarning, ...] = ()
    changed: tuple[str, ...] = ()
    """The paths that it changed in the workspace, which the `Workspace` fills in."""


class Commands:
    """One for the Bridge."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sandbox = Sandbox(settings)

    async def sandbox(self) -> str | None:
        """The name of the mechanism that works here, if any."""
        mechanism = await self._sandbox.mechanism()
        return mechanism.name if mechanism else None

    async def sandbox_faults(self) -> Mapping[str, str]:
        """Why each mechanism that was passed over does not work."""
        await self._sandbox.mechanism()
        return self._sandbox.faults

    async def run(
        self,
        argv: Sequence[str],
        *,
        root: Path,
        workdir: Path,
        confinement: Confinement,
        seconds: float,
        limit: int,
        on_output: Callable[[str], Awaitable[None]],
    ) -> CommandResult:
        """Failing to start is a result too. All that the command started is dead when this returns or is cancelled."""
        env = environment(self._settings) | _UNATTENDED | {"PWD": str(workdir)}
        if refusal := _unstartable(argv, workdir, env):
            return refusal
        output = Output(limit, on_output)
        try:
            if confinement == "none":
                return await _execute(Launch(argv), workdir, env, seconds, output)
            await self._sandbox.mechanism()
            with self._sandbox.confine(
                argv, root=root, workdir=workdir, env=env, writing=confinement == "write"
            ) as box:
                result = await _execute(box.launch, workdir, box.env, seconds, output)
        except (OSError, subprocess.SubprocessError) as error:
            too_long = isinstance(error, OSError) and error.errno == errno.E2BIG
            cause = "the command is too long. Write it to a file, and run that" if too_long else error
            return CommandResult(CANNOT_RUN, f"Cannot run {argv[0]}: {cause}.")
        blocked = box.blocked(argv, workdir, result.exit_code, result.output)
        return replace(result, blocked=blocked, warnings=tuple(box.warnings))

    async def aclose(self) -> None:
        """Remove the private folders."""
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(self._sandbox.close)


def _unstartable(argv: Sequence[str], workdir: Path, env: Mapping[str, str]) -> CommandResult | None:
    """Looked for beforehand, so that it reads the same in every sandbox."""
    try:
        if any(b"\0" in os.fsencode(word) for word in argv):
            return CommandResult(CANNOT_RUN, "A command cannot hold a NUL character. Write it as an escape.")
    except UnicodeEncodeError:
        return CommandResult(CANNOT_RUN, "A command cannot hold a lone surrogate. Write it as an escape.")
    if not os.path.isdir(workdir):
        return CommandResult(CANNOT_RUN, f"There is no folder {workdir} to run the command in.")
    program = argv[0]
    if "/" in program and os.path.exists(workdir / program):
        if not shutil.which(workdir / program):
            return CommandResult(CANNOT_RUN, f"{program}: not an executable file")
    elif not shutil.which(program, path=os.pathsep.join(str(workdir / each) for each in os.get_exec_path(env))):
        return CommandResult(NOT_FOUND, f"{program}: command not found")
    return None


async def _execute(
    launch: Launch, workdir: Path, env: Mapping[str, str], seconds: float, output: Output
) -> CommandResult:
    async with child(
        launch.argv,
        cwd=workdir,
        env=env,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
        grace=_GRACE_SECONDS,
        before_exec=launch.before_exec,
        contained=launch.contained,
    ) as process:
        assert process.stdout
        with anyio.move_on_after(seconds) as clock:
            await output.read(process.stdout)
            code = -signal.SIGKILL if output.flooded else await process.wait()
    await output.show()
    if clock.cancelled_caught:
        return CommandResult(TIMED_OUT, output.text(), timed_out=True)
    note = f"\n[Stopped: it printed more than {MOST_BYTES >> 20} MiB.]" if output.flooded else ""
    return CommandResult(code if code >= 0 else SIGNALLED - code, output.text() + note)
