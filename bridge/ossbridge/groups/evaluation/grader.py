"""Runs a check on a tree of its own, in a private copy and with no model."""

import os
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import anyio
from anyio import to_thread

from ossbridge.checks.parts import CONFIGURATION
from ossbridge.checks.run import run_check
from ossbridge.findings import counts_of, summary_of
from ossbridge.groups.evaluation.case import Case
from ossbridge.trees import remove
from ossbridge.workspace.changes import ChangeSet
from ossbridge.workspace.changes.changeset import NO_CHANGES
from ossbridge.workspace.code.tests import is_test_file
from ossbridge.workspace.commands.runner import CommandResult
from ossbridge.workspace.workspace import Origin
from ossbridge.workspace.workspaces import Workspaces

JUDGES = {name for names in CONFIGURATION.values() for name in names} | {"unittest.py", "usercustomize.py", "*.pth"}


@dataclass(frozen=True)
class Grader:
    workspaces: Workspaces
    session_id: str
    """The evaluation's own session."""
    folder: Path
    """For the trees. It lies in our state folder, which no command may read."""
    seconds: float

    @asynccontextmanager
    async def tree(self, write: Callable[[Path], None]) -> AsyncIterator[Path]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = Path(os.path.realpath(tempfile.mkdtemp(dir=self.folder)))
        try:
            await to_thread.run_sync(write, folder)
            yield folder
        finally:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(remove, folder)

    async def run(
        self, root: Path, tree: Path, check: str, *, seconds: float | None = None, changes: ChangeSet = NO_CHANGES
    ) -> CommandResult:
        async with self.workspaces.lease_scratch(root, self.session_id, Origin(tree)) as workspace:
            await workspace.fill(changes)
            return (await run_check(workspace, check, seconds=seconds or self.seconds)).process

    async def solves(self, case: Case, tree: Path, work: ChangeSet) -> bool:
        """The check passes afresh, with the case's own tests, and no fewer of them pass than after the true change."""
        result = await self.run(case.root, tree, case.check, changes=work.narrow(lambda path: not _judges(path, case)))
        return result.exit_code == 0 and passing(result) >= case.passing


def passing(result: CommandResult) -> int:
    counts = counts_of(summary_of(result.output))
    return counts.passed if counts else 0


def _judges(path: str, case: Case) -> bool:
    return is_test_file(path) or (path not in case.solution and any(map(PurePosixPath(path).match, JUDGES)))
