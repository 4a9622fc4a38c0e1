"""Where the commands of one confinement run: a spawner that lasts, and the environment that they get."""

import os
import socket
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from ossbridge.errors import BadInput
from ossbridge.settings import Settings
from ossbridge.warning import TaskWarning
from ossbridge.workspace.commands import programs
from ossbridge.workspace.commands.connection import BareSocket
from ossbridge.workspace.commands.environment import command_environment
from ossbridge.workspace.commands.layout import Layout
from ossbridge.workspace.commands.masking import Secrets
from ossbridge.workspace.commands.network.relay import Network, ours
from ossbridge.workspace.commands.result import CommandResult
from ossbridge.workspace.commands.sandbox.bubblewrap import Bubblewrap
from ossbridge.workspace.commands.sandbox.guarded_folder import GuardedFolder
from ossbridge.workspace.commands.sandbox.mounts import Mounts
from ossbridge.workspace.commands.sandbox.plan import Launch, Mechanism
from ossbridge.workspace.commands.sandbox.planning import held_to_copy
from ossbridge.workspace.commands.sandbox.sandbox import Sandbox
from ossbridge.workspace.commands.spawner import ARGV, RunningCommand, Spawner, spawner

# Nobody is there to answer, and what a program printed before a timeout should not be lost in its buffer.
_UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "false", "PAGER": "cat", "PYTHONUNBUFFERED": "1"}


@dataclass(frozen=True)
class ShellContext:
    """What the shells of one task have in common."""

    layout: Layout
    settings: Settings
    """The settings of the project that the workspace is in."""
    sandbox: Sandbox
    mounts: Mounts
    background: TaskGroup
    nested_repositories: Callable[[], list[Path]]
    """Gives the repositories below the workspace, whose git folders commands may only read."""

    @property
    def guarded_folder(self) -> GuardedFolder:
        return self.sandbox.guarded_folders.of(self.layout.disk, is_copy=self.layout.is_copy)

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets.of(self.layout.seen)

    def scratch(self) -> AbstractContextManager[Path]:
        offline = not (self.settings.sandbox_network or self.settings.sandbox_hosts)
        return self.sandbox.scratch.of(self.layout.disk, offline=offline)

    async def unconfined(self, argv: Sequence[str], workdir: Path) -> Sequence[str]:
        """Return `argv` wrapped so that it reaches a private copy. Raises `BadInput` if it cannot be held to one."""
        if not self.layout.is_copy:
            return argv
        mechanism = await self.sandbox.mechanism()
        if isinstance(mechanism, Bubblewrap):
            return await self.mounts.around(mechanism, argv, self.layout.as_seen(workdir))
        raise BadInput(
            "Only bubblewrap can hold another agent to a private copy, and it is not in use here. Use apply direct, "
            f"or bubblewrap. {self.sandbox.bubblewrap_cure}"
        )


class Shell:
    """Call `settle` after each `start`, and `aclose` at the end."""

    isolated = False
    """Whether its commands have a loopback of their own."""
    guarded = False
    """Whether what its commands may not change is put back."""

    def __init__(self, context: ShellContext, mechanism: Mechanism | None = None) -> None:
        """`mechanism` is needed for a private copy."""
        self.context = context
        self._relocator = mechanism if context.layout.is_copy and mechanism and not mechanism.isolates else None
        """The mechanism, if it leaves the copy at its own path. Then paths are rewritten on the way in and out."""
        self._starting = anyio.Lock()
        self._open = AsyncExitStack()
        self._spawner: Spawner | None = None
        self._running: list[RunningCommand] = []

    @property
    def busy(self) -> bool:
        return any(not running.ended.is_set() for running in self._running)

    @property
    def network(self) -> Network:
        return self._inner_socket if self.isolated else ours

    async def start(self, argv: Sequence[str], workdir: Path, ports: Collection[int] = ()) -> RunningCommand:
        """Start a command. `ports` are more of the user's loopback to open. Raises `OSError` or `BadInput`."""
        async with self._starting:
            if self._spawner and (not self._spawner.alive or any(map(_is_lost, self._running))):
                await self._shut()
            running = await self._start(argv, workdir, ports)
            running.mask = self.context.secrets.stream()
            self._running = [*(each for each in self._running if not each.ended.is_set()), running]
            return running

    async def settle(self, *, thoroughly: bool = False) -> list[TaskWarning]:
        """Clear up after a command, or `thoroughly` after all jobs were stopped. Return what was put back."""
        # Only Linux lets a monitor adopt a daemon. Elsewhere it is found when the spawner ends.
        stuck = thoroughly and (self.busy or sys.platform != "linux")
        if stuck or any(map(_is_lost, self._running)):
            await self._shut()
        return []

    def listening(self) -> dict[int, set[str]]:
        """Return the ports that its processes listen on, with their addresses where those are the machine's own."""
        import psutil

        found: dict[int, set[str]] = {}
        with suppress(psutil.Error):
            for process in psutil.Process(self._spawner.pid).children(recursive=True) if self._spawner else ():
                with suppress(psutil.Error):
                    for each in process.net_connections("tcp"):
                        if each.status == psutil.CONN_LISTEN:
                            found.setdefault(each.laddr.port, set()).add(each.laddr.ip)
        return found

    def explain(self, result: CommandResult, argv: Sequence[str], workdir: Path) -> CommandResult:
        """Return the result with what the sandbox had to do with it."""
        return replace(result, output=self.as_seen(result.output))

    def as_seen(self, text: str) -> str:
        return self.context.layout.text_as_seen(text) if self._relocator else text

    def expire(self) -> None:
        """Have the sandbox set up anew, because files outside the workspace may have changed."""

    async def aclose(self) -> None:
        await self._shut()

    async def _start(self, argv: Sequence[str], workdir: Path, ports: Collection[int]) -> RunningCommand:
        layout, workdir = self.context.layout, self._inside(workdir)
        if not self._spawner:
            if self._relocator:
                launching = self._relocator.launch(held_to_copy(layout), ARGV)
            else:
                launching = nullcontext(Launch(await self.context.unconfined(ARGV, layout.seen)))
            with launching as launch:
                self._spawner = await self._open.enter_async_context(spawner(launch, self.context.background))
        return await self._spawner.start(*self._command(argv, workdir), workdir)

    async def _inner_socket(self, family: socket.AddressFamily) -> BareSocket:
        if not self._spawner:
            raise OSError("the sandbox has ended")
        return await self._spawner.socket(family)

    @cached_property
    def _environment(self) -> dict[str, str]:
        env = command_environment(self.context.settings) | _UNATTENDED
        # An environment outside the project names the user's folder. This variable is rewritten, and comes first.
        if self._relocator and (folders := programs.editable_folders(self.context.layout.tops[0], env)):
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), *folders]))
        return env

    def _inside(self, path: Path) -> Path:
        """Return the path by which commands reach this one."""
        return self.context.layout.on_disk(path) if self._relocator else self.context.layout.as_seen(path)

    def _command(self, argv: Sequence[str], workdir: Path) -> tuple[Sequence[str], dict[str, str]]:
        layout, env = self.context.layout, self._environment
        if self._relocator:
            argv = [layout.text_on_disk(word) for word in argv]
            env = {name: layout.text_on_disk(value) for name, value in env.items()}
        argv, found = programs.for_command(argv, env, root=self._inside(layout.disk), workdir=workdir, disk=layout.disk)
        return argv, found | {"PWD": str(workdir)}

    async def _shut(self) -> None:
        self._spawner, running, self._running = None, self._running, []
        with anyio.CancelScope(shield=True):
            await self._open.aclose()
            for each in running:
                await each.stop()


def _is_lost(running: RunningCommand) -> bool:
    return running.ended.is_set() and running.lost
