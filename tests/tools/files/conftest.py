import os
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from ossbridge import Settings
from ossbridge.errors import ToolError
from ossbridge.tools.base import Context, Grant, Outcome
from ossbridge.tools.files import file_tools
from ossbridge.workspace.commands.layout import Layout
from ossbridge.workspace.workspace import Workspace


class Tools:
    """The real file tools on a real folder, with every action allowed. `test_in_a_task.py` goes through the Bridge."""

    roots = Workspace.roots

    def __init__(self, root):
        self.root = self.disk = root
        self.layout = Layout(root, root)
        self.logs = root.parent / "logs"
        self.tracked = []
        self.context = Context(self, Settings.load())
        self._tools = {tool.spec.name: tool for tool in file_tools()}

    @asynccontextmanager
    async def editing(self, paths):
        self.tracked += paths
        yield

    def refusal(self, path):
        return ""

    def use(self, **changes):
        self.context = replace(self.context, **changes)

    def make(self, files):
        for name, content in files.items():
            (self.disk / name).parent.mkdir(parents=True, exist_ok=True)
            (self.disk / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def files(self, root=None):
        root = root or self.disk
        return {
            str(path.relative_to(root)): os.readlink(path) if path.is_symlink() else path.read_bytes()
            for path in root.rglob("*")
            if path.is_symlink() or path.is_file()
        }

    async def prepare(self, name, /, **arguments):
        return await self._tools[name].prepare(arguments, self.context)

    async def run(self, action):
        try:
            return await action.run(Grant("none", None))
        except ToolError as error:
            return Outcome(str(error), ok=False)

    async def call(self, name, /, **arguments):
        try:
            return await self.run(await self.prepare(name, **arguments))
        except ToolError as error:
            return Outcome(str(error), ok=False)

    async def ok(self, name, /, **arguments):
        outcome = await self.call(name, **arguments)
        assert outcome.ok, outcome.output
        return outcome.output

    async def refused(self, name, /, **arguments):
        outcome = await self.call(name, **arguments)
        assert not outcome.ok, outcome.output
        return outcome.output

    async def patch(self, body):
        return await self.call("apply_patch", patch=f"*** Begin Patch\n{body}\n*** End Patch")


@pytest.fixture
def tools(project):
    return Tools(project)
