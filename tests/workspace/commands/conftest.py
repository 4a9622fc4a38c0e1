import subprocess
import sys
from contextlib import AsyncExitStack

import pytest

from ossbridge import Settings
from ossbridge.workspace.commands.runner import Commands
from support.outside import unavailable


@pytest.fixture(params=["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock"])
def mechanism(request):
    return request.param


async def _unwatched(text):
    pass


@pytest.fixture
async def runner(project):
    """`await runner(**settings)` gives a function that runs a script, or an argv, in the project."""
    async with AsyncExitStack() as stack:

        async def make(**settings):
            commands = Commands(Settings.load(**settings))
            stack.push_async_callback(commands.aclose)
            if settings.get("sandbox", "off") != "off" and not await commands.sandbox():
                unavailable(f"no sandbox: {await commands.sandbox_faults()}")
            usual = "none" if settings.get("sandbox") == "off" else "write"

            async def run(script, root=project, on_output=_unwatched, **more):
                argv = ["bash", "-c", script] if isinstance(script, str) else script
                defaults = {"workdir": root, "confinement": usual, "seconds": 120, "limit": 16_000}
                return await commands.run(argv, root=root, on_output=on_output, **defaults | more)

            return run

        yield make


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
