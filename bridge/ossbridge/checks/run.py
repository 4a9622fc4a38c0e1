"""One run of a check. Whoever runs a check does it here, so that all agree on what a pass is."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Self

from anyio import to_thread
from anyio.lowlevel import checkpoint

from ossbridge.checks.pipelines import excused
from ossbridge.checks.reporting import JUNIT_NAME, JUNIT_NOTE, report_of, with_variables
from ossbridge.events import Checked
from ossbridge.findings import CheckReport, Finding, listed
from ossbridge.receipt import CheckResult
from ossbridge.workspace.commands.excerpt import telling_part
from ossbridge.workspace.commands.runner import CommandResult, Confinement
from ossbridge.workspace.workspace import Workspace

OUTPUT_CHARACTERS = 3_000
READ_CHARACTERS = 200_000
"""How much of the output is kept in memory."""
_NEGATED = re.compile(r"(?:^|[;&|(\n])\s*!\s+(?!grep|rg |git |test |\[)")


@dataclass(frozen=True)
class CheckRun:
    command: str
    process: CommandResult
    report: CheckReport

    @classmethod
    def logged(cls, checked: Checked) -> Self:
        result = checked.result
        process = CommandResult(result.exit_code, result.output)
        return cls(result.command, process, checked.report or CheckReport(summary=result.summary))

    @property
    def passed(self) -> bool:
        """`pytest; echo done` exits with 0 and does not pass. `! pytest` asks for the failure that it prints."""
        says_failed = self.report.failed and not _NEGATED.search(self.command)
        return self.process.exit_code == 0 and not self.process.timed_out and not says_failed

    def improves_on(self, other: "CheckRun") -> bool:
        """Whether it is nearer to a pass. A count that fell because less was looked at is no improvement."""
        if self.passed or other.passed:
            return not other.passed
        ours, theirs = self.report, other.report
        is_known = bool(ours.complete and ours.findings and theirs.formats) and not self.process.timed_out
        return is_known and ours.rank < theirs.rank and not ours.lost_since(theirs)

    def regressions(self, before: "CheckRun") -> list[Finding]:
        """Return what newly fails, and the tests that have gone. Where nothing can be read, the exit code decides."""
        new = [] if self.passed else self.report.new_since(before.report)
        stops_sooner = self.process.timed_out or self.report.rank[:2] > before.report.rank[:2]
        if not (self.passed or new) and (before.passed or stops_sooner or not self.report.findings):
            output = telling_part(self.process.output, OUTPUT_CHARACTERS)
            return [Finding("", "the command fails", text=f"It exits with code {self.process.exit_code}:\n{output}")]
        # A run that stopped at a new failure has lost no tests, but only not come to them.
        return new if new and not self.report.complete else [*new, *self.report.lost_since(before.report)]

    def result(self, before: "CheckRun | None" = None) -> CheckResult:
        """Return this run as a receipt shows it, beside the run that came before the work."""
        report, old = self.report, before.report if before else CheckReport()
        result = CheckResult(self.command, self.passed, self.process.exit_code, "", report.summary, old.summary)
        new = report.new_since(old) if before and (before.passed or old.formats) else None
        if report.formats or (self.passed and old.formats):
            result = replace(result, remaining=report.remaining)
            if new is not None:
                result = replace(result, new=len(new), fixed=len(report.fixed_since(old)) if report.complete else None)
        if self.passed:
            return result
        first = f"New:\n{listed(new, OUTPUT_CHARACTERS // 2)}\n\nAll:\n" if new and len(new) < report.remaining else ""
        output = first + telling_part(self.process.output, OUTPUT_CHARACTERS - len(first))
        if self.process.timed_out:
            output += "\n[Stopped at the time limit, the check_seconds setting.]"
        return replace(result, output=output.strip(), format=None if report.formats else "unknown")


async def run_check(
    workspace: Workspace,
    command: str,
    *,
    seconds: float,
    confinement: Confinement = "write",
    on_output: Callable[[str], Awaitable[None]] = lambda text: checkpoint(),
) -> CheckRun:
    with workspace.runner.temp_folder() as temp:
        process = await workspace.run(
            with_variables(command, workspace.disk, temp / JUNIT_NAME),
            workdir=workspace.root,
            confinement=confinement,
            seconds=seconds,
            limit=READ_CHARACTERS,
            on_output=on_output,
            is_check=True,
        )
        process = excused(process)
        report = await to_thread.run_sync(report_of, command, process, workspace, temp / JUNIT_NAME)
    return CheckRun(command, replace(process, output=JUNIT_NOTE.sub("", process.output)), report)
