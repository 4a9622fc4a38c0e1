"""Chooses the mechanism that works here, and wraps each command in it."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio

from ossbridge.settings import Settings
from ossbridge.warning import TaskWarning
from ossbridge.workspace.commands.processes import child
from ossbridge.workspace.commands.sandbox import toolchains
from ossbridge.workspace.commands.sandbox.bubblewrap import Bubblewrap
from ossbridge.workspace.commands.sandbox.diagnosis import diagnose
from ossbridge.workspace.commands.sandbox.guard import Guard
from ossbridge.workspace.commands.sandbox.plan import (
    Launch,
    Mechanism,
    Plan,
    Right,
    existing,
    private_paths,
    real,
    within,
)
from ossbridge.workspace.commands.sandbox.repository import Controls, controls
from ossbridge.workspace.commands.sandbox.scratch import Scratch
from ossbridge.workspace.commands.sandbox.seatbelt import Seatbelt

_TRIAL = 'echo > "$1" || exit; (echo > "$2") 2> /dev/null; exit 0'
_TRIAL_SECONDS = 20


@dataclass
class Confined:
    """One command's stay in the sandbox. `warnings` is complete once that has ended."""

    launch: Launch
    env: Mapping[str, str]
    plan: Plan
    refusal: str
    warnings: list[TaskWarning] = field(default_factory=list)

    def blocked(self, argv: Sequence[str], workdir: Path, exit_code: int, output: str) -> str:
        met = replace(self.plan, rights=self.launch.rights or self.plan.rights)
        return diagnose(met, self.refusal, argv, workdir, exit_code, output)


class Sandbox:
    def __init__(self, settings: Settings) -> None:
        self.faults: dict[str, str] = {}
        """Why each mechanism that was tried does not work."""
        self._settings = settings
        self._private = private_paths(settings)
        self._writable = [real(path) for path in settings.sandbox_writable]
        self._scratch = Scratch()
        self._choosing = anyio.Lock()
        self._chosen: Mechanism | None = None

    async def mechanism(self) -> Mechanism | None:
        """The first that passes a real trial: some distributions ship a bubblewrap that may not run."""
        async with self._choosing:
            usual = ("seatbelt",) if sys.platform == "darwin" else ("bubblewrap", "landlock")
            for name in {"auto": usual, "off": ()}.get(self._settings.sandbox, (self._settings.sandbox,)):
                if not self._chosen and name not in self.faults:
                    try:
                        self._chosen = await _tried(_load(name), network=self._settings.sandbox_network)
                    except (OSError, ImportError, subprocess.SubprocessError) as error:
                        self.faults[name] = str(error) or "it hung"
        return self._chosen

    @contextmanager
    def confine(
        self, argv: Sequence[str], *, root: Path, workdir: Path, env: Mapping[str, str], writing: bool
    ) -> Iterator[Confined]:
        """The command must be dead when the block ends: what it may not change is put back then."""
        if not (mechanism := self._chosen):
            raise OSError("no sandbox works here (see `ossbridge doctor`)")
        found = controls(root)
        with self._scratch.of(root) as scratch:
            plan = self._plan(root, scratch, found, writing=writing)
            env = {**env, **toolchains.variables(plan, workdir)}
            guard = self._guard(root, found, nests=mechanism.nests) if writing else None
            with mechanism.launch(plan, argv, workdir, env) as launch:
                confined = Confined(launch, env, plan, mechanism.refusal, list(launch.warnings))
                try:
                    yield confined
                finally:
                    confined.warnings += guard.put_back() if guard else []

    def close(self) -> None:
        self._scratch.close()

    def _plan(self, root: Path, scratch: Path, found: Controls, *, writing: bool) -> Plan:
        rights: dict[Path, Right] = {root: "write" if writing else "read"}
        rights |= {path: "hidden" for path in existing(self._private) if path != root}
        # A task that only reads must not reach the workspace through a folder above it, or in it.
        also = [path for path in self._writable if writing or not (within(path, root) or within(root, path))]
        # A path that has become a link no longer leads where the operator, or we, meant.
        wanted = [*also, scratch / "tmp", scratch / "cache"]
        rights |= {path: "write" for path in wanted if os.path.exists(path) and real(path) == path}
        plan = Plan(root, scratch, rights, self._settings.sandbox_network)
        # The workspace chooses these paths, by links and pointers: they may close something, but never open it.
        closed = [path for path in existing(found.entries) if plan.right(path) == "write"]
        closed += [path for path in found.git_folders if plan.right(path) != "hidden"]
        read_only: dict[Path, Right] = dict.fromkeys(closed, "read")
        return replace(plan, rights=read_only | rights)

    def _guard(self, root: Path, found: Controls, *, nests: bool) -> Guard:
        # A mount holds only at the top: deeper down, the folder above it could be renamed and made anew.
        held = {path for path in existing([*found.git_folders, *found.entries]) if nests and path.parent == root}
        exempt = held | {path for path in self._writable if root in path.parents}

        def at_risk(path: Path) -> bool:
            return path != root and within(path, root) and not any(within(path, safe) for safe in exempt)

        folders = tuple(filter(at_risk, found.git_folders))
        paths = filter(at_risk, Controls(folders, found.entries).compared())
        return Guard(root, paths, folders, self._settings.state_dir / "set-aside")


def _load(name: str) -> Mechanism:
    if name == "landlock":
        from ossbridge.workspace.commands.sandbox.landlock import Landlock

        return Landlock()
    return Bubblewrap() if name == "bubblewrap" else Seatbelt()


async def _tried(mechanism: Mechanism, *, network: bool) -> Mechanism:
    """Raises `OSError` unless a command in it can write where it may, and cannot where it may not."""
    scratch = real(tempfile.mkdtemp(prefix="ossbridge-"))
    try:
        inside, outside = scratch / "tmp/trial", scratch / "trial"
        inside.parent.mkdir()
        plan = Plan(scratch, scratch, {scratch: "read", inside.parent: "write"}, network)
        argv = ["/bin/sh", "-c", _TRIAL, "sh", str(inside), str(outside)]
        with anyio.fail_after(_TRIAL_SECONDS), mechanism.launch(plan, argv, scratch, {}) as launch:
            async with child(launch.argv, env={}, before_exec=launch.before_exec, contained=launch.contained) as trial:
                assert trial.stderr
                complaint = b"".join([chunk async for chunk in trial.stderr]).decode(errors="replace").strip()
                if await trial.wait() or not inside.exists():
                    raise OSError(complaint or "it did not run a trial command")
        if outside.exists():
            raise OSError("it let a trial command write outside")
        return mechanism
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
