"""A ready private copy of Django with its `.venv` and a `node_modules`, beside `git worktree add`."""

import shutil
import subprocess
import sys
import tarfile
from contextlib import aclosing
from pathlib import Path

import anyio

from figures import Findings, Target, amount
from measures.large_repository import Stopwatch
from ossbridge import Settings
from ossbridge.store.database import Database
from ossbridge.store.queues import Queues
from ossbridge.workspace.commands.runner import Confinement
from ossbridge.workspace.workspaces import Workspaces
from rig.install import CACHE, PYTHON
from rig.isolation import Room, fresh_room
from rig.server import Server
from rig.trial import Invalid

DJANGO = "5.2"
PYTHON_PACKAGES = ("numpy==2.2.6", "pillow==11.2.1", "pytest==8.3.5")
NODE_PACKAGES = ("typescript@5.8.3", "eslint@9.27.0", "webpack@5.99.9")
PROJECT = CACHE / "django" / f"Django-{DJANGO}"
SANDBOXES = ("bubblewrap", "landlock")
WORKTREE = "git worktree add"
MARK = "echo 'IS_COPY = True' >> django/__init__.py && cd tests && ../.venv/bin/python -c 'from django import IS_COPY'"


def install() -> None:
    """Once. It needs the network."""
    if (stamp := PROJECT.with_name("installed")).exists():
        return
    print(f"Installing Django {DJANGO} in {CACHE}", file=sys.stderr)
    shutil.rmtree(PROJECT, ignore_errors=True)
    PROJECT.parent.mkdir(parents=True, exist_ok=True)
    download = ["uvx", "pip", "download", "--quiet", "--no-deps", "--no-binary=django", f"django=={DJANGO}"]
    if not (packed := PROJECT.with_name(f"{PROJECT.name}.tar.gz")).exists():
        subprocess.run(download, cwd=PROJECT.parent, check=True)
    with tarfile.open(packed) as archive:
        archive.extractall(PROJECT.parent, filter="data")
    (PROJECT / ".gitignore").write_text(".venv\nnode_modules\n__pycache__\n*.egg-info\n")
    for command in (
        ["uv", "venv", "--quiet", "--no-project", "--python", PYTHON],
        ["uv", "pip", "install", "--quiet", "--link-mode=copy", "-p", ".venv", "-e", ".", *PYTHON_PACKAGES],
        ["npm", "install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts", "--no-save", *NODE_PACKAGES],
    ):
        subprocess.run(command, cwd=PROJECT, check=True)
    stamp.touch()


def measure(server: Server, runs: int) -> Findings:
    watch = Stopwatch()
    with fresh_room() as room:
        room = Room(room.home, PROJECT, room.temporary)
        shutil.rmtree(PROJECT / ".git", ignore_errors=True)
        room.commit({})
        for sandbox in SANDBOXES:
            anyio.run(_copy, room, watch, sandbox, f"first {sandbox}", backend_options={"use_uvloop": True})
        for run in range(runs):
            with watch.timing(WORKTREE):
                room.git("worktree", "add", "--detach", str(room.temporary / str(run)))
            for sandbox in SANDBOXES:
                anyio.run(_copy, room, watch, sandbox, sandbox, backend_options={"use_uvloop": True})
    reference = watch.milliseconds(WORKTREE)
    title = "A second copy of Django with its .venv and a node_modules"
    targets = [Target(f"{title}, {name}", "ms", watch.milliseconds(name), reference, WORKTREE, 1) for name in SANDBOXES]
    rows = {
        "The project's first copy, under bubblewrap": "first bubblewrap",
        "The project's first copy, under Landlock": "first landlock",
        "The first tracked command in a second copy, under bubblewrap": "bubblewrap command",
        "Clearing a copy after its task, under bubblewrap": "bubblewrap end",
    }
    table = [[title, f"{amount(watch.milliseconds(name) / reference)} ×"] for title, name in rows.items()]
    return Findings(targets=targets, tables=[[["A private copy of Django", f"Beside {WORKTREE}"], *table]])


async def _copy(room: Room, watch: Stopwatch, sandbox: str, name: str) -> None:
    """It is ready when a command has run in it."""
    database, settings = Database(room.home), Settings.model_validate({"home": room.home, "sandbox": sandbox})
    async with (
        anyio.create_task_group() as group,
        aclosing(Workspaces(settings, database, Queues(database, nested=False), group)) as workspaces,
    ):
        await workspaces.commands.abilities()
        async with workspaces.lease_private(PROJECT, "session", 0) as workspace:

            async def run(script: str, confinement: Confinement = "write") -> None:
                result = await workspace.run(
                    ["bash", "-c", script],
                    workdir=PROJECT,
                    confinement=confinement,
                    seconds=60,
                    limit=999,
                    on_output=_drop,
                )
                if result.exit_code:
                    raise Invalid(f"`{script}` failed in the copy under {sandbox}:\n{result.output}")

            with watch.timing(name):
                await workspace.fill()
                await run("test -f node_modules/typescript/package.json", "read")
            with watch.timing(f"{name} command"):
                await run("true")
            await run(MARK)
            await workspace.collect()
            with watch.timing(f"{name} end"):
                await workspace.aclose()
        workspace.unapplied.discard()
    if "IS_COPY" in Path(PROJECT, "django/__init__.py").read_text():
        raise Invalid("A command in the copy wrote to the original.")


async def _drop(text: str) -> None:
    pass
