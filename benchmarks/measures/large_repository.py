"""Search, tree and change tracking in 50,000 files, beside `rg` and `git status`."""

import subprocess
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from statistics import median

import anyio

from figures import Findings, Target, amount
from ossbridge import Settings
from ossbridge.store.database import Database
from ossbridge.store.queues import Queues
from ossbridge.tools.base import Context, Grant
from ossbridge.tools.files import file_tools
from ossbridge.workspace.workspace import Workspace
from ossbridge.workspace.workspaces import Workspaces
from rig.isolation import Room, fresh_room
from rig.server import Server
from rig.trial import Invalid

FILES = 50_000
IGNORED = [*(f"*.kind{number}" for number in range(60)), *(f"out{number}/" for number in range(30)), "/docs/_build"]
CALLS: dict[str, tuple[str, dict[str, object], list[str], str]] = {
    "Search for rare text": ("search", {"query": "needle"}, ["-n", "needle"], "module30007.py"),
    "Search for text in every file": ("search", {"query": "value_7 "}, ["-n", "value_7 "], "value_7 ="),
    "Search for a regex": ("search", {"query": r"need\w+"}, ["-n", r"need\w+"], "module30007.py"),
    "Tree": ("print_tree", {"depth": 9}, ["--files"], "package49"),
}
"""The tool and its arguments, those of `rg`, and something that the result must hold."""
COMMAND = "Tracking a command"
FIRST_OF_TASK = "Tracking a task's first command"
REPLY_SECONDS = 1
FIRST_OF_PROCESS = f"Tracking a process's first command, after a reply of {REPLY_SECONDS} s"
PRELOAD = "Loading the saved snapshot, during the model's first reply"
AT_ONCE = "Tracking a process's first command, if no reply comes before it"
FIRST_EVER = "Tracking the first command ever, which saves every file"
GIT_STATUS = "git status"


class Stopwatch:
    def __init__(self) -> None:
        self._times: defaultdict[str, list[float]] = defaultdict(list)

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self._times[name].append(1000 * (time.perf_counter() - began))

    def milliseconds(self, name: str) -> float:
        return median(self._times[name])


def measure(server: Server, runs: int) -> Findings:
    watch = Stopwatch()
    with fresh_room() as room:
        room.commit(dict(map(_file, range(FILES))) | {".gitignore": "\n".join(IGNORED)})
        for part in (_tools, _tracking):
            anyio.run(part, room, watch, runs, backend_options={"use_uvloop": True})

    def target(name: str, reference: str, shown: str) -> Target:
        return Target(
            f"{name}, {FILES:,} files", "ms", watch.milliseconds(name), watch.milliseconds(reference), shown, 2
        )

    targets = [target(name, f"rg: {name}", "rg") for name in CALLS]
    targets += [target(name, GIT_STATUS, GIT_STATUS) for name in (COMMAND, FIRST_OF_TASK, FIRST_OF_PROCESS)]
    table = [[f"Once, in {FILES:,} files", "Time"]]
    table += [[name, amount(watch.milliseconds(name) / 1000, "s")] for name in (PRELOAD, AT_ONCE, FIRST_EVER)]
    return Findings(targets=targets, tables=[table])


def _file(number: int) -> tuple[str, str]:
    """Twenty files of about 2 kB in each folder."""
    text = "".join(f"value_{line} = {number * line}\n" for line in range(110))
    path = f"package{number // 1000}/part{number // 20}/module{number}.py"
    return path, text + ("needle\n" if number % 15_000 == 7 else "")


@asynccontextmanager
async def _workspaces(room: Room) -> AsyncIterator[Workspaces]:
    """What a new process has."""
    database = Database(room.home)
    settings, queues = Settings(home=room.home), Queues(database, nested=False)
    async with (
        anyio.create_task_group() as group,
        aclosing(Workspaces(settings, database, queues, group)) as workspaces,
    ):
        yield workspaces


async def _tools(room: Room, watch: Stopwatch, runs: int) -> None:
    tools = {tool.spec.name: tool for tool in file_tools()}
    async with _workspaces(room) as workspaces, workspaces.lease(room.project, "", 0) as workspace:
        context = Context(workspace, Settings(home=room.home))
        for name, (tool, arguments, flags, expected) in [*CALLS.items()] * runs:
            with watch.timing(name):
                action = await tools[tool].prepare(arguments, context)
                result = await action.run(Grant("read", _unwatched))
            if expected not in result.output:
                raise Invalid(f"{name} did not find {expected}:\n{result.output}")
            with watch.timing(f"rg: {name}"):
                subprocess.run(["rg", "--no-config", *flags, "."], cwd=room.project, stdout=subprocess.DEVNULL)


async def _unwatched(text: str) -> None:
    pass


async def _tracking(room: Room, watch: Stopwatch, runs: int) -> None:
    edited = room.project / _file(0)[0]

    async def preload(workspace: Workspace) -> None:
        with watch.timing(PRELOAD):
            await workspace.preload()

    for process, opening in enumerate((FIRST_EVER, *[FIRST_OF_PROCESS, AT_ONCE] * runs)):
        async with _workspaces(room) as workspaces:
            for task, first in enumerate((opening, FIRST_OF_TASK, FIRST_OF_TASK)):
                async with (
                    workspaces.lease(room.project, f"session{process}", task) as workspace,
                    anyio.create_task_group() as group,
                ):
                    await workspace.lock()
                    # As in a task: what the reply has not hidden, the command waits for.
                    if first == FIRST_OF_PROCESS:
                        group.start_soon(preload, workspace)
                        await anyio.sleep(REPLY_SECONDS)
                    for number, name in enumerate((first, *[COMMAND] * 5)):
                        with watch.timing(name):
                            async with workspace.watching():
                                edited.write_text(f"command = {process, task, number}\n")
                    if len((await workspace.report()).changes) != 1:
                        raise Invalid("The tracker did not report the one file that changed.")
                with watch.timing(GIT_STATUS):
                    room.git("status", "--porcelain")
