"""Runs commands, in the sandbox or outside it."""

import subprocess
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import anyio
from anyio.abc import TaskGroup

from ossbridge.settings import Settings
from ossbridge.text import clip

Confinement = Literal["none", "write", "read"]
"""Outside the sandbox; in it with a writable workspace; in it with a read-only one."""


@dataclass(frozen=True)
class CommandResult:
    exit_code: int
    output: str
    """Both streams as they came, cut to the limit with head and tail kept."""
    timed_out: bool = False
    blocked: str = ""
    """If the sandbox seems to have stopped it: a sentence with what it needed and the setting that allows that."""
    warnings: tuple[str, ...] = ()


class Commands:
    """One for the Bridge. `background` lives as long as that."""

    def __init__(self, settings: Settings, background: TaskGroup) -> None:
        self._settings = settings

    async def sandbox(self) -> str | None:
        """The name of the mechanism that works here, if any."""
        return None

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
        with anyio.move_on_after(seconds):
            done = await anyio.run_process(
                argv, cwd=workdir, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT, check=False
            )
            output = clip(done.stdout.decode(errors="replace"), limit)
            await on_output(output)
            return CommandResult(done.returncode, output)
        return CommandResult(124, "", timed_out=True)

    async def aclose(self) -> None:
        """Remove the private folders."""
