"""One run of a check. Whoever runs a check does it here, so that all agree on what a pass is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from anyio.lowlevel import checkpoint

from ossbridge.receipt import CheckResult
from ossbridge.receipts.runs import summary_of
from ossbridge.workspace.commands.excerpt import telling_part
from ossbridge.workspace.commands.runner import CommandResult, Confinement
from ossbridge.workspace.workspace import Workspace

OUTPUT_CHARACTERS = 3_000
READ_CHARACTERS = 200_000
"""What the summary is made from. The lines that cargo and go sum up in are spread through the output."""


@dataclass(frozen=True)
class CheckRun:
    command: str
    process: CommandResult

    @property
    def passed(self) -> bool:
        return self.process.exit_code == 0 and not self.process.timed_out

    def result(self, before: CheckResult | None = None) -> CheckResult:
        """Return this run as a receipt shows it, beside the run that came before the work."""
        output = "" if self.passed else telling_part(self.process.output, OUTPUT_CHARACTERS)
        if self.process.timed_out:
            output += "\n[Stopped at the time limit, the check_seconds setting.]"
        summary = summary_of(self.process.output)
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
    process = await workspace.run(
        ["bash", "-c", command],
        workdir=workspace.root,
        confinement=confinement,
        seconds=seconds,
        limit=READ_CHARACTERS,
        on_output=on_output,
        is_check=True,
    )
    return CheckRun(command, process)
