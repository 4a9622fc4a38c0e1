"""Chooses the mechanism that works here, and finds out what it can do."""

import subprocess
import sys
import tempfile
from contextlib import aclosing
from pathlib import Path

import anyio

from ossbridge.settings import Settings
from ossbridge.workspace.commands.layout import Abilities, Layout, Overlay
from ossbridge.workspace.commands.processes import child
from ossbridge.workspace.commands.sandbox.bubblewrap import Bubblewrap
from ossbridge.workspace.commands.sandbox.cures import bubblewrap_cure
from ossbridge.workspace.commands.sandbox.guarded_folder import GuardedFolders
from ossbridge.workspace.commands.sandbox.leftovers import Leftovers
from ossbridge.workspace.commands.sandbox.mounts import Mounts
from ossbridge.workspace.commands.sandbox.plan import Mechanism, SandboxPlan, real_path
from ossbridge.workspace.commands.sandbox.scratch import ScratchFolders
from ossbridge.workspace.commands.sandbox.seatbelt import Seatbelt

_TRIAL = 'echo > "$1" || exit; (echo > "$2") 2> /dev/null; exit 0'
_TRIAL_SECONDS = 20


class Sandbox:
    """What the sandboxes of all tasks share."""

    def __init__(self, settings: Settings) -> None:
        self.faults: dict[str, str] = {}
        """Why each mechanism that was tried does not work."""
        self.leftovers = Leftovers(settings.state_dir)
        self.scratch = ScratchFolders(self.leftovers)
        self.guarded_folders = GuardedFolders(settings.state_dir / "set-aside", self.leftovers)
        self._settings = settings
        self._choosing = anyio.Lock()
        self._chosen: Mechanism | None = None
        self._overlays: bool | None = None

    async def mechanism(self) -> Mechanism | None:
        """Return the first that passes a real trial: some distributions ship a bubblewrap that may not run."""
        if self._chosen:
            return self._chosen
        async with self._choosing:
            usual = ("seatbelt",) if sys.platform == "darwin" else ("bubblewrap", "landlock")
            for name in {"auto": usual, "off": ()}.get(self._settings.sandbox, (self._settings.sandbox,)):
                if not self._chosen and name not in self.faults:
                    try:
                        self._chosen = await _tried(_load(name), network=self._settings.sandbox_network)
                    except (OSError, ImportError, subprocess.SubprocessError) as error:
                        self.faults[name] = str(error) or "it hung"
        return self._chosen

    async def abilities(self) -> Abilities:
        mechanism = await self.mechanism()
        if not isinstance(mechanism, Bubblewrap):
            return Abilities()
        async with self._choosing:
            if self._overlays is None:
                self._overlays = await _overlays_work(mechanism, self._settings.cache_dir)
        return Abilities(moves_paths=True, overlays=self._overlays)

    @property
    def bubblewrap_cure(self) -> str:
        """Return why bubblewrap is not in use, and how to get it. It may end with a command, so put it last."""
        return bubblewrap_cure(self.faults.get("bubblewrap"))

    def gap(self, mechanism: Mechanism, settings: Settings) -> str:
        """Return what the settings ask for and the mechanism cannot give, if anything."""
        named = [name for name in ("sandbox_hosts", "sandbox_ports") if getattr(settings, name)]
        if not named or settings.sandbox_network or mechanism.opens_ports:
            return ""
        return (
            f"{mechanism.name.title()} cannot open {' and '.join(named)} without opening more, so commands have no "
            f"network. Set sandbox_network = true, or use bubblewrap. {self.bubblewrap_cure}"
        )

    def no_previews(self, mechanism: Mechanism, settings: Settings) -> str:
        if mechanism.isolates or settings.sandbox_network:
            return ""
        return (
            f"Under {mechanism.name.title()} no command can listen on a port, so a preview cannot run in the sandbox. "
            f"Approve it outside, set sandbox_network = true, or use bubblewrap. {self.bubblewrap_cure}"
        )


def _load(name: str) -> Mechanism:
    if name == "landlock":
        from ossbridge.workspace.commands.sandbox.landlock import Landlock

        return Landlock()
    return Bubblewrap() if name == "bubblewrap" else Seatbelt()


async def _tried(mechanism: Mechanism, *, network: bool) -> Mechanism:
    """Raises `OSError` unless a command in it can write where it may, and cannot where it may not."""
    with tempfile.TemporaryDirectory(prefix="ossbridge-", ignore_cleanup_errors=True) as folder:
        scratch = real_path(folder)
        inside, outside = scratch / "tmp/trial", scratch / "trial"
        inside.parent.mkdir()
        plan = SandboxPlan(scratch, scratch, {scratch: "read", inside.parent: "write"}, network)
        await _try(mechanism, plan, inside, outside)
        if not inside.exists():
            raise OSError("it did not run a trial command")
        if outside.exists():
            raise OSError("it let a trial command write outside")
    return mechanism


async def _overlays_work(mechanism: Bubblewrap, cache: Path) -> bool:
    """Try an overlay in the folder where copies are kept, since not every file system can hold one."""
    try:
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="trial-", dir=cache, ignore_cleanup_errors=True) as folder:
            top = real_path(folder)
            lower, upper, work = top / "user/ignored", top / "copy/ignored", top / "work"
            for each in (lower / "inner", upper, work):
                each.mkdir(parents=True)
            layout = Layout(lower.parent, upper.parent, overlays=(Overlay(Path("ignored"), lower, upper, work),))
            async with aclosing(Mounts(layout)) as mounts:
                plan = SandboxPlan(top, top, {top: "read", upper.parent: "write"})
                await _try(mechanism, plan, upper / "inner/trial", top / "trial", await mounts.entry(mechanism))
            return (upper / "inner/trial").exists()
    except (OSError, subprocess.SubprocessError):
        return False


async def _try(
    mechanism: Mechanism, plan: SandboxPlan, inside: Path, outside: Path, entry: tuple[str, ...] = ()
) -> None:
    argv = ["/bin/sh", "-c", _TRIAL, "sh", str(inside), str(outside)]
    with anyio.fail_after(_TRIAL_SECONDS), mechanism.launch(mechanism.fit(plan, argv, plan.root, {}), argv) as launch:
        argv = [*entry, *launch.argv]
        async with child(argv, env={}, before_exec=launch.before_exec, contained=mechanism.isolates) as trial:
            assert trial.stderr
            complaint = b"".join([chunk async for chunk in trial.stderr]).decode(errors="replace").strip()
            if await trial.wait():
                raise OSError(complaint or "it did not run a trial command")
