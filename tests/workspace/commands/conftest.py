import subprocess
import sys
from contextlib import AsyncExitStack, aclosing

import anyio
import pytest

from ossbridge import Settings
from ossbridge.workspace.commands.layout import Layout
from ossbridge.workspace.commands.runner import Commands
from support.outside import needs_sandbox


@pytest.fixture(params=["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock"])
def mechanism(request):
    return needs_sandbox(request.param)


async def _unwatched(text):
    pass


@pytest.fixture
async def commands():
    """`await commands(**settings)` gives what a Bridge has."""
    async with anyio.create_task_group() as background, AsyncExitStack() as stack:

        async def make(**settings):
            needs_sandbox(settings.get("sandbox", "off"))
            made = Commands(Settings.load(**settings), background)
            stack.push_async_callback(made.aclose)
            return made

        yield make


class Task:
    """Call it to run a script, or an argv. With a `root`, that is a task of its own."""

    def __init__(self, commands, layout, usual):
        self.commands, self.layout, self.usual = commands, layout, usual
        self.runner = commands.runner(layout)

    async def __call__(self, script, root=None, on_output=_unwatched, **more):
        if root:
            async with aclosing(other := Task(self.commands, Layout(root, root), self.usual)):
                return await other(script, on_output=on_output, **more)
        argv = ["bash", "-c", script] if isinstance(script, str) else script
        defaults = {"workdir": self.layout.seen, "confinement": self.usual, "seconds": 60, "limit": 16_000}
        return await self.runner.run(argv, on_output=on_output, **defaults | more)

    async def aclose(self):
        await self.runner.aclose()


@pytest.fixture
async def runner(commands, project):
    """`await runner(**settings)` gives a `Task` in the project, or in `layout`."""
    tasks = []

    async def make(layout=None, **settings):
        usual = "none" if settings.get("sandbox") == "off" else "write"
        tasks.append(Task(await commands(**settings), layout or Layout(project, project), usual))
        return tasks[-1]

    yield make
    for task in tasks:
        await task.aclose()


@pytest.fixture
async def run(runner, mechanism):
    return await runner(sandbox=mechanism)


@pytest.fixture
def git(project):
    """Makes the project a repository with one commit, and runs git outside the sandbox."""

    def git(*arguments, cwd=project):
        identity = ["-c", "user.name=T", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.run(
            ["git", *identity, *arguments], cwd=cwd, check=True, capture_output=True, text=True
        ).stdout

    (project / "a.txt").write_text("old\n")
    git("init")
    git("add", ".")
    git("commit", "-m", "First")
    return git
