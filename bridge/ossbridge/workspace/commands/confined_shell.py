"""A shell in a sandbox that is set up once, and not for each command."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ossbridge.warning import TaskWarning
from ossbridge.workspace.commands.network.gateway import Gateway
from ossbridge.workspace.commands.network.relay import listening_ports, ours
from ossbridge.workspace.commands.result import CommandResult, Confinement
from ossbridge.workspace.commands.sandbox import toolchains
from ossbridge.workspace.commands.sandbox.bubblewrap import Bubblewrap
from ossbridge.workspace.commands.sandbox.diagnosis import Diagnosis, refused_hosts
from ossbridge.workspace.commands.sandbox.plan import Mechanism, SandboxPlan, within
from ossbridge.workspace.commands.sandbox.planning import Planner, Signature, signature
from ossbridge.workspace.commands.sandbox.repository import ConfigurationPaths
from ossbridge.workspace.commands.shell import Shell, ShellContext
from ossbridge.workspace.commands.spawner import ARGV, RunningCommand, spawner


class ConfinedShell(Shell):
    """A shell in the sandbox. While nothing runs, it is set up anew if the files that its rules name have changed."""

    def __init__(
        self, context: ShellContext, confinement: Confinement, logs: Path | None, mechanism: Mechanism
    ) -> None:
        super().__init__(context, mechanism)
        self.isolated = mechanism.isolates and not context.settings.sandbox_network
        self.guarded = confinement == "write"
        self.mechanism = mechanism
        self._planner = Planner(context.layout, context.settings, writing=confinement == "write", logs=logs)
        self._go_cache = context.sandbox.scratch.go_cache(context.layout.seen)
        self._planner.writable += filter(None, [self._go_cache])
        self._plan: SandboxPlan | None = None
        """The plan as commands really meet it, which may be less than was asked for."""
        self._controls = ConfigurationPaths((), ())
        self._signature: Signature = frozenset()
        self._pins: dict[Path, int | None] = {}
        self._gateway: Gateway | None = None
        self._gaps: dict[TaskWarning, bool] = {}
        """What the sandbox cannot give, and whether the caller has been told of it."""

    async def settle(self, *, thoroughly: bool = False) -> list[TaskWarning]:
        await super().settle(thoroughly=thoroughly)
        return self.context.guarded_folder.sweep(None if self.busy else self._exposure) if self.guarded else []

    def listening(self) -> dict[int, set[str]]:
        if not (self.isolated and self._spawner and self._gateway):
            return super().listening()
        import psutil

        with suppress(psutil.Error):
            for init in psutil.Process(self._spawner.pid).children():
                return {port: set() for port in listening_ports(init.pid) - self._gateway.listening}
        return {}

    def explain(self, result: CommandResult, argv: Sequence[str], workdir: Path) -> CommandResult:
        assert self._plan
        refused = self._gateway.refused() if self._gateway else {}
        warnings = [*result.warnings, *(each for each, told in self._gaps.items() if not told)]
        warnings += self._gateway.warnings() if self._gateway else []
        self._gaps = dict.fromkeys(self._gaps, True)
        layout, sandbox, workdir = self.context.layout, self.context.sandbox, self._inside(workdir)
        diagnosis = Diagnosis(self._plan, self.mechanism, layout, sandbox, argv, workdir, result, refused)
        if result.exit_code and (obstacle := diagnosis.obstacle()):
            result = replace(
                result, blocked=f"{obstacle.cause} {obstacle.cure}", advice=f"{obstacle.cause} {obstacle.advice}"
            )
        hosts, cure = refused_hosts(refused)
        if refused and cure not in result.blocked:
            warnings.append(TaskWarning("host_refused", f"The sandbox refused a connection to {hosts}. {cure}"))
            advice = f"{result.advice} The sandbox refused a connection to {hosts}. Do without it, or say so."
            result = replace(result, advice=advice.lstrip())
        return replace(result, output=self.as_seen(result.output), warnings=tuple(warnings))

    def expire(self) -> None:
        self._signature = frozenset()

    async def aclose(self) -> None:
        await self._shut()
        if self.guarded:
            self.context.guarded_folder.hold(self.context.guarded_folder.sweep(self._exposure))

    async def _start(self, argv: Sequence[str], workdir: Path, ports: Collection[int]) -> RunningCommand:
        mechanism, workdir = self.mechanism, self._inside(workdir)
        argv, env = self._command(argv, workdir)
        self._controls = found = self._planner.controls()
        with self.context.scratch() as scratch:
            nested = self.context.nested_repositories() if mechanism.nests else []
            plan = self._planner.plan(scratch, found, nested, moved=mechanism.isolates)
            plan = mechanism.fit(plan, argv, workdir, env)
            if not self._spawner or not (self.busy or signature(plan) <= self._signature):
                await self._shut()
                try:
                    await self._set_up(plan)
                except BaseException:
                    await self._shut()
                    raise
        assert self._spawner and self._plan
        if self._gateway and self.isolated:
            await self._gateway.forward(self._spawner.socket, ports)
        env = toolchains.variables(self._plan, workdir, env, private_tmp=mechanism.isolates)
        if self._go_cache:
            env["GOCACHE"] = str(self._go_cache)
        lfs = [folder for folder in found.git_folders if os.path.isdir(f"{folder}/lfs")]
        if lfs and not any(self._plan.right(self._inside(folder)) == "write" for folder in lfs):
            env |= toolchains.private_lfs(scratch, env)
        if self.guarded:
            self.context.guarded_folder.join(self._exposure, " ".join(argv))
        return await self._spawner.start(argv, env, workdir)

    async def _set_up(self, plan: SandboxPlan) -> None:
        context, mechanism, stack = self.context, self.mechanism, self._open
        stack.enter_context(context.scratch())
        self._pin(plan)
        self._signature = signature(plan)
        gateway = None
        if mechanism.opens_ports and not plan.network:
            self._gateway = gateway = Gateway(context.settings, context.background)
            stack.callback(gateway.close)
            if not self.isolated:
                await gateway.open_proxy(ours)
            plan = replace(plan, ports=gateway.ports, proxy=gateway.proxy_port)
        entry = await context.mounts.entry(mechanism) if isinstance(mechanism, Bubblewrap) else ()
        with mechanism.launch(plan, ARGV) as launch:
            started = spawner(replace(launch, argv=[*entry, *launch.argv]), context.background)
            self._spawner = await stack.enter_async_context(started)
        if gateway and self.isolated:
            await gateway.forward(self._spawner.socket)
            await gateway.open_proxy(self._spawner.socket)
            plan = replace(plan, proxy=gateway.proxy_port)
        self._plan = replace(plan, rights=launch.rights or plan.rights)
        for warning in launch.warnings:
            self._gaps.setdefault(warning, False)
        if lacking := context.sandbox.gap(mechanism, context.settings):
            self._gaps.setdefault(TaskWarning("sandbox_gap", lacking), False)

    def _pin(self, plan: SandboxPlan) -> None:
        """Note what the mechanism keeps read-only. Deeper down, the folder above it could be renamed and made anew."""
        self._pins = {}
        for path in plan.having("read") if self.mechanism.nests else ():
            if path.parent == plan.root:
                with suppress(OSError):
                    # Held open, so that a file that takes its place, and so is not mounted, cannot get its inode.
                    pin = os.open(plan.source(path), getattr(os, "O_PATH", 0)) if self.mechanism.isolates else None
                    self._pins[self.context.layout.on_disk(path)] = pin
                    if pin is not None:
                        self._open.callback(os.close, pin)
        self._open.callback(self._pins.clear)

    def _exposure(self, anew: bool) -> tuple[list[Path], list[Path]]:
        self._controls = self._planner.controls() if anew else self._controls
        root = self.context.layout.disk
        safe = [path for path, pin in self._pins.items() if pin is None or _is_at(pin, path)]
        safe += [path for path in self._planner.writable if root in path.parents]

        depth, closed = len(root.parts), {path.parts for path in safe}

        def at_risk(path: Path) -> bool:
            parts = path.parts
            inside = len(parts) > depth and within(path, root)
            return inside and not any(parts[:end] in closed for end in range(depth + 1, len(parts) + 1))

        folders = [*filter(at_risk, self._controls.git_folders)]
        return [*filter(at_risk, ConfigurationPaths(tuple(folders), self._controls.entries).compared())], folders


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.lstat(path))
    except OSError:
        return False


async def open_shell(context: ShellContext, confinement: Confinement, logs: Path | None) -> Shell:
    """Return a shell of this confinement. It starts nothing before its first command."""
    if confinement == "none":
        return Shell(context, await context.sandbox.mechanism() if context.layout.is_copy else None)
    mechanism = await context.sandbox.mechanism()
    if not mechanism:
        raise OSError("no sandbox works here (see `ossbridge doctor`)")
    return ConfinedShell(context, confinement, logs, mechanism)
