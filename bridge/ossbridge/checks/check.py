"""The caller's command that decides whether a task is done, run with that task's permissions."""

import secrets
from dataclasses import dataclass
from functools import partial

from ossbridge.checks.missing import is_named, missing_from
from ossbridge.checks.run import OUTPUT_CHARACTERS, CheckRun, run_check
from ossbridge.errors import BadInput
from ossbridge.events import Activity, Checked, Notice, OutputDelta, ToolCall, ToolFinished, ToolStarted
from ossbridge.providers.base import Job
from ossbridge.receipt import CheckResult
from ossbridge.settings import Mode
from ossbridge.text import one_line, tail
from ossbridge.tools.policy import Denied
from ossbridge.workspace.commands.excerpt import telling_part
from ossbridge.workspace.withheld import withheld_warning
from ossbridge.workspace.workspace import Workspace

NOTHING_CHANGED = "You have changed none of the project's files since it last ran. Only a tool call changes a file. "


@dataclass
class Check:
    """A command like any other, except that a person is asked about it only once in a task and mode."""

    command: str
    job: Job
    before: CheckResult | None = None
    """The run before any of the work, which an earlier, unfinished task may have made."""
    last: CheckRun | None = None
    """The latest run on the task's own files."""
    _unconfined_in: Mode | None = None
    """The mode in which it was let out of the sandbox."""

    async def run_first(self, prompt: str) -> CheckRun:
        """Run it before any model time is spent. Raises `BadInput` if it could never pass here."""
        run = await self._run_as_call()
        await self.job.journal.emit(Checked(run.result(), baseline=True))
        output = run.process.output
        if run.process.blocked:
            raise BadInput(f"{self._refusal} in the sandbox. {run.process.blocked}\n{tail(output, 600)}")
        missing = None if run.passed else missing_from(self.command, output)
        if missing and not is_named(missing, prompt):
            raise BadInput(
                f"{self._refusal}: there is no `{one_line(missing)}`. Correct the check or install that. "
                "If the task is to write it, name it in the prompt."
            )
        self.before = self.before or run.result()
        return run

    async def run(self) -> CheckResult:
        """Run it on the task's files, and log the result."""
        run = await self._run_as_call()
        if blocked := run.process.blocked:
            await self.job.journal.emit(Notice(f"The sandbox stopped the check. {blocked}", kind="sandbox_blocked"))
        await self.job.journal.emit(Checked(result := run.result(self.before)))
        return result

    async def run_in(self, workspace: Workspace) -> CheckRun:
        """Run it on other files than the task's own. The log does not hear of it."""
        call = self._call()
        await self.job.journal.emit(Activity(call.title))
        return await self._run(call, workspace, shown=False)

    async def name_what_it_lacked(self) -> None:
        """Warn of withheld variables when the work has ended, since a failure that was mended needs no explaining."""
        if not self.last or self.last.passed:
            return
        context = self.job.context
        warning = await withheld_warning(
            context.settings, context.workspace.disk, self.command, self.last.process.output
        )
        if warning:
            await self.job.journal.emit(Notice.of(warning))

    @property
    def _refusal(self) -> str:
        return f"The check `{one_line(self.command, 160)}` cannot run"

    def _call(self) -> ToolStarted:
        call = ToolCall(f"check{secrets.token_hex(4)}", "check", {"command": self.command})
        return ToolStarted(call, "execute", f"Check: {self.command}")

    async def _run_as_call(self) -> CheckRun:
        call, emit = self._call(), self.job.journal.emit
        await emit(call)
        try:
            run = self.last = await self._run(call, self.job.context.workspace, shown=True)
        except BadInput:
            await emit(ToolFinished(call.call.id, "Not allowed.", ok=False))
            raise
        output = telling_part(run.process.output, OUTPUT_CHARACTERS)
        await emit(ToolFinished(call.call.id, output, run.passed, run.process.exit_code))
        return run

    async def _run(self, call: ToolStarted, workspace: Workspace, *, shown: bool) -> CheckRun:
        gate, emit, mode = self.job.gate, self.job.journal.emit, self.job.gate.mode
        try:
            confinement = "none" if self._unconfined_in == mode else await gate.admit(call, "command")
        except Denied:
            cure = "Use mode auto" if gate.sandboxed else "No sandbox works here (see `ossbridge doctor`): mend that"
            raise BadInput(
                f"{self._refusal}: {mode} mode did not allow it. {cure}, or approve it when asked."
            ) from None
        start = partial(run_check, workspace, self.command, seconds=self.job.context.settings.check_seconds)
        if shown:
            start = partial(start, on_output=lambda text: emit(OutputDelta(call.call.id, text)))
        run = await start(confinement=confinement)
        warnings = run.process.warnings
        # Only a first run may ask to leave the sandbox. What stops a later one is the model's doing.
        if run.process.blocked and confinement == "write" and self.last is None:
            reason = f"The sandbox stopped the check. {run.process.blocked} It would run outside the sandbox."
            refusal = await gate.ask(call, reason)
            if not refusal:
                confinement = "none"
                run = await start(confinement=confinement)
                warnings += run.process.warnings
        self._unconfined_in = mode if confinement == "none" else None
        for warning in warnings:
            await emit(Notice.of(warning))
        return run


def announcement(run: CheckRun, window: int | None) -> str:
    """Return what an agent with a window of that many tokens is told of the check's first run."""
    told = f"This check will be run when you answer, and must pass:\n$ {run.command}\n"
    if run.passed:
        return f"{told}It passes now."
    result = run.result()
    failure = telling_part(result.output, min(OUTPUT_CHARACTERS, (window or 10**6) // 6))
    return f"{told}It fails now, with exit code {result.exit_code}:\n{failure}".rstrip()


def failure_report(result: CheckResult, *, idle: bool = False) -> str:
    """Return what the agent is told. An `idle` one has changed nothing since the run before, whatever it believes."""
    return (
        f"The task is not done: its check failed with exit code {result.exit_code}.\n"
        f"$ {result.command}\n{result.output}\n"
        f"{NOTHING_CHANGED * idle}Find the cause and fix it, without weakening the check or the tests."
    )
