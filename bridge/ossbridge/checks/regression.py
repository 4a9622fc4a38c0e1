"""The user's whole suite, which may be slow and may fail already. Only what newly fails in it counts."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import ClassVar

from anyio import to_thread

from ossbridge.checks.baselines import KeptBaseline
from ossbridge.checks.check import Check
from ossbridge.checks.edits import edits_in, version_of
from ossbridge.checks.run import OUTPUT_CHARACTERS, CheckRun
from ossbridge.errors import BridgeError
from ossbridge.findings import Finding, listed
from ossbridge.receipt import CheckResult

STOPS_EARLY = "The regression check stops early, as it did before the work, so it cannot show that nothing broke."


@dataclass
class RegressionCheck(Check):
    is_regression: ClassVar[bool] = True
    earlier: Sequence[int] = ()
    """The unfinished tasks whose changes are part of the work."""
    _on_old_code: list[CheckRun] = field(default_factory=list)
    _tried: set[Finding] = field(default_factory=set)
    _passed_on: int | None = None

    def regressions(self, run: CheckRun) -> list[Finding]:
        """Return what fails in `run`, or has gone from it, and did not in any run on the old code."""
        assert self.before
        found = run.regressions(self.before)
        for old in self._on_old_code:
            # If the old code gives no findings either, the copy is at fault, and that excuses nothing.
            still = run.regressions(old) if old.passed or old.report.findings else found
            found = [one for one in found if one in still]
        return found

    def is_as_good(self, run: CheckRun) -> bool:
        return not self.regressions(run)

    def result_of(self, run: CheckRun) -> CheckResult:
        result, found = run.result(self.before), self.regressions(run)
        new = None if result.new is None else len(found)
        return replace(result, passed=not found, new=new, output=listed(found, OUTPUT_CHARACTERS))

    def complaint(self, *, idle: bool = False) -> str:
        assert self.last
        return (
            f"The task is not done: your change broke something that worked before.\n$ {self.command}\n"
            f"{self.result_of(self.last).output}\nMend that too, without weakening the tests."
        )

    async def run_first(self, prompt: str, known: CheckRun | None = None) -> CheckRun:
        """Reuse the run of an earlier task, if that was on the same files."""
        context = self.job.context
        kept = await KeptBaseline.of(context.workspace, self.command, context.settings.cache_dir)
        if kept and not known:
            known = await to_thread.run_sync(kept.load)
        run = await super().run_first(prompt, known)
        if kept and not known:
            await to_thread.run_sync(kept.save, run)
        return run

    async def run_on_merged_files(self) -> CheckResult:
        """For work that is about to land on other files than it began with, to which no earlier run applies."""
        run = await self.run_in(self.job.context.workspace)
        self.before = run if run.passed else await self._run_on_old_code()
        return self.result_of(run) if self.before else run.result()

    async def run(self) -> CheckResult:
        """Run it, unless it has passed on these very files. A new failure is tried on the old code too."""
        version = await version_of(self.job.context.workspace)
        if self.last is None or version != self._passed_on:
            self.last = await self._run_until_settled()
        if not self.has_tried(self.last):
            self.excuse(self.last, await self._run_on_old_code())
        result = await self.log(self.last)
        self._passed_on = version if result.passed else None
        return result

    async def log(self, run: CheckRun) -> CheckResult:
        if _stops_early(run):
            self.doubts = [STOPS_EARLY]
        return await super().log(run)

    def has_tried(self, run: CheckRun) -> bool:
        """Whether all that newly fails in `run` has been tried on the old code."""
        return self._tried.issuperset(self.regressions(run))

    def excuse(self, run: CheckRun, on_old_code: CheckRun | None) -> None:
        """Note that the new failures of `run` were tried. Those that the old code has too no longer count."""
        self._tried.update(self.regressions(run))
        self._on_old_code += filter(None, [on_old_code])

    async def _run_on_old_code(self) -> CheckRun | None:
        edits = await edits_in(self.job.context.workspace, self.earlier)
        # Without a sandbox there is no copy, and the first run has to do.
        with suppress(BridgeError, OSError):
            return await self.run_with({edit.path: edit.old for edit in edits})
        return None


def _stops_early(run: CheckRun) -> bool:
    """Most runners go on after a file that does not load, and then the other tests still show something."""
    if run.passed or run.report.complete:
        return False
    counts = run.report.counts
    return not (counts and counts.passed) or bool(re.search(r" (?:-x|--maxfail|--bail|--?failfast)\b", run.command))
