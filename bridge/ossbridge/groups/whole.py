"""Checks the work of a group's items together, and finds by halving which of them breaks it."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from anyio import to_thread

from ossbridge.checks.check import Check
from ossbridge.checks.regression import RegressionCheck
from ossbridge.checks.run import CheckRun
from ossbridge.groups.group import Child
from ossbridge.providers.base import Job
from ossbridge.receipt import CheckResult
from ossbridge.text import clip, one_line
from ossbridge.workspace.changes import ChangeSet
from ossbridge.workspace.changes.blobs import Blobs
from ossbridge.workspace.changes.merge import rebase
from ossbridge.workspace.copy import ScratchWorkspace
from ossbridge.workspace.workspaces import Workspaces

OUTPUT_CHARACTERS = 1_500


@dataclass(frozen=True)
class Piece:
    """The finished work of one item."""

    child: Child
    changes: ChangeSet
    check: CheckResult | None
    built_on: frozenset[str]
    """The names of the pieces that were in the files which it started from."""


def stacked(start: ChangeSet, pieces: Iterable[Piece], blobs: Blobs) -> tuple[ChangeSet, dict[str, ChangeSet]]:
    """Return `start` with the pieces on top, and by name what each added. One that does not fit is left out. Blocks."""
    added = {}
    for piece in pieces:
        fitted = rebase(piece.changes, None, blobs, start, unite=True)
        if not fitted.conflicts:
            start, added[piece.child.name] = start.compose(fitted.changes), fitted.changes
    return start, added


@dataclass
class WholeCheck:
    job: Job
    workspaces: Workspaces
    commands: dict[str, None] = field(default_factory=dict)
    """The checks that are no piece's own. One that fails without any piece is dropped from here."""
    suite: RegressionCheck | None = None
    """It runs only when all else passes. Its `last` is its latest run in which nothing new failed."""
    checked_on: str = ""
    """The fingerprint of the user's files in the latest copy."""
    _checks: dict[str, Check] = field(default_factory=dict)
    _last_to_fail: str = ""

    async def run(self, check: Check, changes: ChangeSet) -> CheckRun:
        """Run the check on a fresh copy of the user's files with these changes."""
        async with self._copy(changes) as copy:
            return await check.run_in(copy)

    async def culprit(self, start: ChangeSet, pieces: Sequence[Piece]) -> tuple[Piece, str] | None:
        """Return a piece that makes a check fail, and what to tell its agent. None if all checks pass."""
        if not any(piece.changes for piece in pieces):
            return None
        owners: dict[str, Piece | None] = dict.fromkeys(self.commands)
        for piece in reversed(pieces):
            if piece.check and piece.check.passed and not piece.child.request.progress:
                owners[piece.check.command] = piece
        changes = await self._stacked(start, pieces)
        while failure := await self._first_failure(list(owners), changes):
            check, owner = self._checks[failure.command], owners.pop(failure.command)
            if owner or (await self.run(check, start)).passed:
                return await self._halve(check, failure, owner, start, pieces)
            del self.commands[failure.command]
        if self.suite:
            run = await self.run(self.suite, changes)
            if not self.suite.has_tried(run):
                self.suite.excuse(run, await self.run(self.suite, start))
            if self.suite.regressions(run):
                return await self._halve(self.suite, run, None, start, pieces)
            self.suite.last = run
        return None

    async def _halve(
        self, check: Check, failure: CheckRun, owner: Piece | None, start: ChangeSet, pieces: Sequence[Piece]
    ) -> tuple[Piece, str]:
        """The check has passed on its owner and on what that was built on, so the others are suspected first."""
        trusted = {owner.child.name, *owner.built_on} if owner else set()
        order = sorted(pieces, key=lambda piece: piece.child.name not in trusted)
        passing, failing = max(sum(piece.child.name in trusted for piece in pieces) - 1, 0), len(order)
        while failing - passing > 1:
            middle = (passing + failing) // 2
            run = await self.run(check, await self._stacked(start, order[:middle]))
            if check.result_of(run).passed:
                passing = middle
            else:
                failing, failure = middle, run
        output = clip(check.result_of(failure).output, OUTPUT_CHARACTERS)
        return order[failing - 1], f"In the whole, it breaks `{one_line(check.command, 160)}`.\n{output}".strip()

    async def _first_failure(self, commands: list[str], changes: ChangeSet) -> CheckRun | None:
        """Go on from the last check that failed, or each culprit would cost another run of all those before it."""
        if not commands:
            return None
        first = commands.index(self._last_to_fail) if self._last_to_fail in commands else 0
        async with self._copy(changes) as copy:
            for command in commands[first:] + commands[:first]:
                run = await self._checks.setdefault(command, Check(command, self.job)).run_in(copy)
                if not run.passed:
                    self._last_to_fail = command
                    return run
        return None

    async def _stacked(self, start: ChangeSet, pieces: Sequence[Piece]) -> ChangeSet:
        return (await to_thread.run_sync(stacked, start, pieces, self.job.context.workspace.blobs))[0]

    @asynccontextmanager
    async def _copy(self, changes: ChangeSet) -> AsyncIterator[ScratchWorkspace]:
        job = self.job
        async with self.workspaces.lease_scratch(
            job.context.root, job.journal.session_id, job.context.workspace.origin
        ) as copy:
            await copy.fill(changes)
            self.checked_on = copy.copied
            yield copy
