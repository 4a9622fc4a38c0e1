"""The caller's command that decides whether the task is done."""

import secrets
from dataclasses import dataclass

from anyio.lowlevel import checkpoint

from ossbridge.errors import BadInput
from ossbridge.events import Activity, Checked, Notice, OutputDelta, TaskStarted, ToolCall, ToolFinished, ToolStarted
from ossbridge.providers.base import Job
from ossbridge.receipt import CheckResult
from ossbridge.receipts.earlier import EarlierWork
from ossbridge.receipts.missing import is_named, missing_from
from ossbridge.receipts.runs import summary_of
from ossbridge.settings import Mode
from ossbridge.store.journal import latest_task
from ossbridge.text import one_line, tail
from ossbridge.tools.policy import Denied
from ossbridge.workspace.commands.excerpt import telling_part
from ossbridge.workspace.commands.runner import CommandResult, Confinement
from ossbridge.workspace.withheld import withheld_warning
from ossbridge.workspace.workspace import Workspace

OUTPUT_CHARACTERS = 3_000
READ_CHARACTERS = 200_000
"""What the summary is made from. The lines that cargo and go sum up in are spread through the output."""
NOTHING_CHANGED = "You have changed none of the project's files since it last ran. Only a tool call changes a file. "


@dataclass
class Check:
    """A command like any other, but that a person is asked about it only once in a task and mode."""

    command: str
    job: Job
    earlier: EarlierWork
    window: int | None
    """The agent's, in tokens."""
    _before: str = ""
    _last: CommandResult | None = None
    _unconfined_in: Mode | None = None
    """The mode in which it was let out of the sandbox."""

    async def baseline(self) -> str:
        """Run it before any model time is spent, and refuse it if it could never pass here. Returns what to tell."""
        result = await self._run(baseline=True)
        if result.blocked:
            raise BadInput(f"{self._refusal} in the sandbox. {result.blocked}\n{tail(result.output, 600)}")
        if result.exit_code and (missing := missing_from(self.command, result.output)):
            started = latest_task(self.job.journal.records)[0].event
            assert isinstance(started, TaskStarted)
            if not is_named(missing, f"{self.earlier.prompts}\n{started.prompt}"):
                raise BadInput(
                    f"{self._refusal}: there is no `{one_line(missing)}`. Correct the check or install that. "
                    "If the task is to write it, name it in the prompt."
                )
        verdict = self._verdict(result)
        self._before = (self.earlier.baseline(self.command) or verdict).summary
        told = f"This check will be run when you answer, and must pass:\n$ {self.command}\n"
        if verdict.passed:
            return f"{told}It passes now."
        failure = telling_part(verdict.output, min(OUTPUT_CHARACTERS, (self.window or 10**6) // 6))
        return f"{told}It fails now, with exit code {verdict.exit_code}:\n{failure}".rstrip()

    async def run(self) -> CheckResult:
        return self._verdict(await self._run(baseline=False))

    async def name_what_it_lacked(self) -> None:
        """When the work has ended: a failure that was mended needs no explaining."""
        if self._last and self._last.exit_code:
            settings, folder = self.job.context.settings, self.job.context.workspace.disk
            if warning := await withheld_warning(settings, folder, self.command, self._last.output):
                await self.job.journal.emit(Notice.of(warning))

    async def run_in(self, workspace: Workspace) -> CheckResult:
        """On other files than the task's own, so the log does not hear of it."""
        gate = self.job.gate
        call = ToolCall(f"check{secrets.token_hex(4)}", "check", {"command": self.command})
        started = ToolStarted(call, "execute", f"Check: {self.command}")
        await self.job.journal.emit(Activity(started.title))
        try:
            confinement = "none" if self._unconfined_in == gate.mode else await gate.admit(started, "command")
        except Denied:
            raise self._not_allowed() from None
        result = await self._execute(call.id, confinement, workspace)
        if result.blocked and confinement == "write" and not await gate.ask(started, _outside(result)):
            result = await self._execute(call.id, "none", workspace)
        return self._verdict(result)

    def _not_allowed(self) -> BadInput:
        gate = self.job.gate
        cure = "Use mode auto" if gate.sandboxed else "No sandbox works here (see `ossbridge doctor`): mend that"
        return BadInput(f"{self._refusal}: {gate.mode} mode did not allow it. {cure}, or approve it when asked.")

    @property
    def _refusal(self) -> str:
        return f"The check `{one_line(self.command, 160)}` cannot run"

    async def _run(self, *, baseline: bool) -> CommandResult:
        gate, emit = self.job.gate, self.job.journal.emit
        call = ToolCall(f"check{secrets.token_hex(4)}", "check", {"command": self.command})
        started = ToolStarted(call, "execute", f"Check: {self.command}")
        await emit(started)
        mode = gate.mode
        try:
            confinement = "none" if self._unconfined_in == mode else await gate.admit(started, "command")
        except Denied:
            await emit(ToolFinished(call.id, "Not allowed.", ok=False))
            raise self._not_allowed() from None
        result = await self._execute(call.id, confinement)
        if baseline and result.blocked and confinement == "write":
            if not await gate.ask(started, _outside(result)):
                confinement = "none"
                result = await self._execute(call.id, confinement)
        elif result.blocked:
            await emit(Notice(f"The sandbox stopped the check. {result.blocked}", kind="sandbox_blocked"))
        self._last = result
        self._unconfined_in = mode if confinement == "none" else None
        verdict = self._verdict(result)
        await emit(
            ToolFinished(call.id, telling_part(result.output, OUTPUT_CHARACTERS), verdict.passed, result.exit_code)
        )
        await emit(Checked(verdict, baseline))
        return result

    async def _execute(self, call_id: str, confinement: Confinement, other: Workspace | None = None) -> CommandResult:
        context, emit = self.job.context, self.job.journal.emit
        result = await (other or context.workspace).run(
            ["bash", "-c", self.command],
            workdir=context.root,
            confinement=confinement,
            seconds=context.settings.check_seconds,
            limit=READ_CHARACTERS,
            on_output=lambda text: checkpoint() if other else emit(OutputDelta(call_id, text)),
            is_check=True,
        )
        for warning in result.warnings:
            await emit(Notice.of(warning))
        return result

    def _verdict(self, result: CommandResult) -> CheckResult:
        passed = result.exit_code == 0 and not result.timed_out
        output = "" if passed else telling_part(result.output, OUTPUT_CHARACTERS)
        if result.timed_out:
            output += f"\n[Stopped after {self.job.context.settings.check_seconds:g} s, the check_seconds setting.]"
        return CheckResult(
            self.command, passed, result.exit_code, output.strip(), summary_of(result.output), self._before
        )


def _outside(result: CommandResult) -> str:
    return f"The sandbox stopped the check. {result.blocked} It would run outside the sandbox."


def failure_report(result: CheckResult, *, idle: bool = False) -> str:
    """What the agent is told. An `idle` one has changed nothing since the run before, whatever it believes."""
    return (
        f"The task is not done: its check failed with exit code {result.exit_code}.\n"
        f"$ {result.command}\n{result.output}\n"
        f"{NOTHING_CHANGED * idle}Find the cause and fix it, without weakening the check or the tests."
    )
