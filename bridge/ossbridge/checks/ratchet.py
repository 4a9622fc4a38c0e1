"""Keeps a task's files from getting worse: an attempt after which the check finds more is taken back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from anyio import to_thread

from ossbridge.checks.check import Check
from ossbridge.checks.edits import FileEdit, Files, edits_in, encoded
from ossbridge.checks.run import CheckRun

AttemptResult = Literal["better", "no better", "taken back"]


@dataclass
class Ratchet:
    check: Check
    _best: CheckRun | None = None
    _edits: dict[str, FileEdit] = field(default_factory=dict)
    """The work as it was at the best run."""

    async def mark(self) -> None:
        """Measure further attempts against the check's latest run, which was on the files as they are."""
        self._best = self.check.last
        self._edits = {edit.path: edit for edit in await edits_in(self.check.job.context.workspace, ())}

    async def settle(self, *, is_guess: bool) -> AttemptResult:
        """Keep the attempt that has just been checked, or take it back.

        A guess at a line that mends only some of the failing tests is most often wrong, so it stays only if none fails.
        """
        run, best = self.check.last, self._best
        assert run and best
        tests_fail = any(one.is_test and self.check.focus in ("", one.file) for one in run.report.findings)
        is_better = run.improves_on(best) and not (is_guess and tests_fail)
        # The first failure after a pass is work under way. To take that back would leave nothing to mend.
        if is_better or best.passed:
            await self.mark()
            return "better" if is_better else "no better"
        is_unwanted = is_guess or self._is_worse(run, best)
        if not (is_unwanted and await self._take_back()):
            return "no better"
        await self.check.log(best)
        return "taken back"

    def _is_worse(self, run: CheckRun, best: CheckRun) -> bool:
        """A slip that stops the check early has no count. It is kept to be mended, unless progress is at stake."""
        if not (best.report.complete and best.report.findings):
            return False
        # Counts can be compared only if the same tools had their say.
        if run.report.formats == best.report.formats and run.report.rank[:2] == best.report.rank[:2]:
            return run.report.remaining > best.report.remaining
        return bool(self.check.focus) and run.report.rank > best.report.rank

    async def _take_back(self) -> bool:
        """It does nothing unless all of it can be done, and nobody else has written to those files."""
        workspace = self.check.job.context.workspace
        now = {edit.path: edit for edit in await edits_in(workspace, ())}
        present = {path: edit.old for path, edit in self._edits.items()} | {path: e.new for path, e in now.items()}
        wanted = {path: edit.old for path, edit in now.items()} | {path: e.new for path, e in self._edits.items()}
        paths = [path for path in wanted if wanted[path] != present[path]]
        if not paths or any(
            edit.path in paths and not edit.is_plain for edit in (*now.values(), *self._edits.values())
        ):
            return False
        if not await to_thread.run_sync(_hold, workspace.disk, {path: present[path] for path in paths}):
            return False
        async with workspace.editing(workspace.disk / path for path in paths):
            await workspace.put(encoded({path: wanted[path] for path in paths}))
        return True


def _hold(root: Path, files: Files) -> bool:
    return all(
        not (root / path).exists() if data is None else (root / path).is_file() and (root / path).read_bytes() == data
        for path, data in encoded(files).items()
    )
