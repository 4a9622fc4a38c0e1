"""One run of a check. Whoever runs a check does it here, so that all agree on what a pass is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from anyio import to_thread
from anyio.lowlevel import checkpoint

from ossbridge.checks.reporting import JUNIT_NOTE, Reporting
from ossbridge.findings import Report
from ossbridge.receipt import CheckResult
from ossbridge.workspace.commands.excerpt import telling_part
from ossbridge.workspace.commands.runner import CommandResult, Confinement
from ossbridge.workspace.workspace import Workspace

OUTPUT_CHARACTERS = 3_000
READ_CHARACTERS = 200_000
"""How much of the output is kept in memory."""


@dataclass(frozen=True)
class CheckRun:
    command: str
    process: CommandResult
    report: Report

    @property
    def passed(self) -> bool:
        return self.process.exit_code == 0 and not self.process.timed_out

    def result(self, before: CheckResult | None = None) -> CheckResult:
        """Return this run as a receipt shows it, beside the run that came before the work."""
        output = "" if self.passed else telling_part(self.process.output, OUTPUT_CHARACTERS)
        if self.process.timed_out:
            output += "\n[Stopped at the time limit, the check_seconds setting.]"
        summary = self.report.summary
        return CheckResult(
            self.command, self.passed, self.process.exit_code, output.strip(), summary, before.summary if before else ""
        )


async def run_check(
    workspace: Workspace,
    command: str,
    *,
    seconds: float,
    confinement: Confinement = "write",
    on_output: Callable[[str], Awaitable[None]] = lambda text: checkpoint(),
) -> CheckRun:
    with workspace.runner.temp_folder() as temp:
        reporting = Reporting(command, workspace.disk, temp)
        process = await workspace.run(
            reporting.wrap(["-c", command]),
            workdir=workspace.root,
            confinement=confinement,
            seconds=seconds,
            limit=READ_CHARACTERS,
            on_output=on_output,
            is_check=True,
        )
        report = await to_thread.run_sync(reporting.read, process, workspace.root)
    return CheckRun(command, replace(process, output=JUNIT_NOTE.sub("", process.output)), report)
