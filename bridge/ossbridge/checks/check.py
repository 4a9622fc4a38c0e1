"""The caller's command that decides whether a task is done, run with that task's permissions."""

import secrets
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

from ossbridge.checks.edits import Files, encoded, version_of
from ossbridge.checks.missing import is_named, missing_from
from ossbridge.checks.run import OUTPUT_CHARACTERS, CheckRun, run_check
from ossbridge.errors import BadInput
from ossbridge.events import Activity, Checked, Notice, OutputDelta, ToolCall, ToolFinished, ToolStarted
from ossbridge.findings import listed
from ossbridge.providers.base import Job
from ossbridge.receipt import CheckResult
from ossbridge.settings import Mode
from ossbridge.text import one_line, tail
from ossbridge.tools.policy import Denied
from ossbridge.workspace.code.parsing import language_of
from ossbridge.workspace.commands.excerpt import telling_part
from ossbridge.workspace.withheld import withheld_warning
from ossbridge.workspace.workspace import Workspace

NOTHING_CHANGED = "You have changed none of the project's files since it last ran. Only a tool call changes a file. "
FLAKY = (
    "The check failed and then passed on the same files. It is flaky, or rests on something that is not in the diff."
)
KEEPS_REWRITING = "The check rewrites the task's code each time it runs, so it has not tested the final files."


@dataclass
class Check:
    """A command like any other, except that a person is asked about it only once in a task and mode."""

    is_regression: ClassVar[bool] = False
    command: str
    job: Job
    before: CheckRun | None = None
    """The run before any of the work, which an earlier, unfinished task may have made."""
    focus: str = ""
    """A file. The task is to mend the findings in it, and the check need not pass if their total falls."""
    last: CheckRun | None = None
    """The latest run on the task's own files."""
    doubts: list[str] = field(default_factory=list)
    """What the runs themselves say against the latest pass."""
    _failed_on: set[int] = field(default_factory=set)
    """The versions of the files on which it has failed."""
    _has_run: bool = False
    _unconfined_in: Mode | None = None
    """The mode in which it was let out of the sandbox."""

    async def run_first(self, prompt: str, known: CheckRun | None = None) -> CheckRun:
        """Run it before any model time is spent, unless that run is `known`. Raises `BadInput` if it cannot run."""
        run = self.last = known or await self._run_as_call()
        await self.job.journal.emit(Checked(run.result(), True, self.is_regression, run.report))
        output = run.process.output
        if run.process.blocked:
            raise BadInput(f"{self._refusal} in the sandbox. {run.process.blocked}\n{tail(output, 600)}")
        missing = None if run.passed else missing_from(self.command, output)
        if missing and not is_named(missing, prompt):
            raise BadInput(
                f"{self._refusal}: there is no `{one_line(missing)}`. Correct the check or install that. "
                "If the task is to write it, name it in the prompt."
            )
        self.before = self.before or run
        return run

    async def run(self) -> CheckResult:
        """Run it on the task's files, and log the result."""
        return await self.log(await self._run_until_settled())

    async def log(self, run: CheckRun) -> CheckResult:
        """Make this the run that stands for the task's files."""
        self.last, result = run, self.result_of(run)
        await self.job.journal.emit(Checked(result, regression=self.is_regression))
        return result

    def result_of(self, run: CheckRun) -> CheckResult:
        return run.result(self.before)

    def is_as_good(self, run: CheckRun) -> bool:
        """Whether a run on other files does as well as the latest on the task's own."""
        assert self.last
        return run.passed or not (self.last.passed or self.last.improves_on(run) or not run.report.complete)

    @property
    def has_progressed(self) -> bool:
        return bool(self.focus and self.before and self.last and self.last.improves_on(self.before))

    @property
    def left_in_focus(self) -> str:
        """The latest run's findings that are the agent's to mend: the new ones, and then those in its file."""
        assert self.before and self.last
        new = self.last.report.new_since(self.before.report)
        old = [one for one in self.last.report.findings if one.file == self.focus and one not in new]
        return listed([*new, *old], OUTPUT_CHARACTERS)

    def announcement(self, window: int | None) -> str:
        """Return what an agent with a window of that many tokens is told after the first run."""
        assert self.last
        if self.focus:
            told = f"Mend what this check finds in {self.focus}, and add nothing new:\n$ {self.command}\n"
            return told + self.left_in_focus
        told = f"This check will be run when you answer, and must pass:\n$ {self.command}\n"
        if self.last.passed:
            return f"{told}It passes now."
        result = self.last.result()
        failure = telling_part(result.output, min(OUTPUT_CHARACTERS, (window or 10**6) // 6))
        return f"{told}It fails now{_how(result)}:\n{failure}".rstrip()

    def complaint(self, *, idle: bool = False) -> str:
        """Return what the agent is told of the latest run, which has failed."""
        assert self.last
        result = self.result_of(self.last)
        shown = self.left_in_focus if self.focus and self.last.report.complete else ""
        return failure_report(replace(result, output=shown or result.output), idle=idle)

    async def run_in(self, workspace: Workspace) -> CheckRun:
        """Run it on other files than the task's own. The log does not hear of it."""
        call = self._call()
        await self.job.journal.emit(Activity(call.title))
        return await self._run(call, workspace, shown=False)

    async def run_with(self, files: Files) -> CheckRun:
        """Run it on a scratch copy of the task's files, in which these are replaced."""
        async with self.job.context.workspace.scratch() as scratch:
            await scratch.put(encoded(files))
            return await self.run_in(scratch)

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

    async def _run_until_settled(self) -> CheckRun:
        """A check such as `pytest && ruff --fix` has not tested the code that it leaves, so it runs once more."""
        self.doubts = []
        run = await self._run_as_call()
        if run.passed and any(map(language_of, run.process.changed)):
            run = await self._run_as_call()
            own = self.job.context.workspace.changed_by_agent.intersection(run.process.changed)
            if any(map(language_of, own)):
                self.doubts.append(KEEPS_REWRITING)
        if blocked := run.process.blocked:
            await self.job.journal.emit(Notice(f"The sandbox stopped the check. {blocked}", kind="sandbox_blocked"))
        return run

    async def _run_as_call(self) -> CheckRun:
        call, emit, workspace = self._call(), self.job.journal.emit, self.job.context.workspace
        await workspace.stop_jobs()
        version = await version_of(workspace)
        await emit(call)
        try:
            run = await self._run(call, workspace, shown=True)
        except BadInput:
            await emit(ToolFinished(call.call.id, "Not allowed.", ok=False))
            raise
        output = telling_part(run.process.output, OUTPUT_CHARACTERS)
        await emit(ToolFinished(call.call.id, output, run.passed, run.process.exit_code))
        if not run.passed:
            self._failed_on.add(version)
        elif version in self._failed_on and not self.is_regression:
            self.doubts.append(FLAKY)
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
        if run.process.blocked and confinement == "write" and not self._has_run:
            reason = f"The sandbox stopped the check. {run.process.blocked} It would run outside the sandbox."
            refusal = await gate.ask(call, reason)
            if not refusal:
                confinement = "none"
                run = await start(confinement=confinement)
                warnings += run.process.warnings
        self._has_run = True
        self._unconfined_in = mode if confinement == "none" else None
        for warning in warnings:
            await emit(Notice.of(warning))
        return run


def _how(result: CheckResult) -> str:
    return f" with exit code {result.exit_code}" if result.exit_code else ""


def failure_report(result: CheckResult, *, idle: bool = False) -> str:
    """Return what the agent is told. An `idle` one has changed nothing since the run before, whatever it believes."""
    return (
        f"The task is not done: its check failed{_how(result)}.\n"
        f"$ {result.command}\n{result.output}\n"
        f"{NOTHING_CHANGED * idle}Find the cause and fix it, without weakening the check or the tests."
    )
