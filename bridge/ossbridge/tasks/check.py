"""The caller's command that decides whether the task is done."""

import re
import secrets
from dataclasses import dataclass

from ossbridge.errors import BadInput
from ossbridge.events import Checked, Notice, OutputDelta, ToolCall, ToolFinished, ToolStarted
from ossbridge.providers.base import Job
from ossbridge.receipt import CheckResult
from ossbridge.settings import Mode
from ossbridge.text import one_line, tail
from ossbridge.tools.policy import Denied
from ossbridge.workspace.commands.runner import CommandResult, Confinement

OUTPUT_CHARACTERS = 3_000
_NO_SUCH_PROGRAM = re.compile(r"^bash: (?:line \d+: )?(\S+): command not found$", re.MULTILINE)


@dataclass
class Check:
    """A command like any other, but that a person is asked about it only once in a task and mode."""

    command: str
    job: Job
    _unconfined_in: Mode | None = None
    """The mode in which it was let out of the sandbox."""

    async def baseline(self) -> None:
        """Run it before any model time is spent, and refuse it if it could never pass here."""
        result = await self._run(baseline=True)
        if result.blocked:
            raise BadInput(f"{self._refusal} in the sandbox. {result.blocked}\n{tail(result.output, 600)}")
        if result.exit_code == 127 and (missing := _NO_SUCH_PROGRAM.search(result.output)):
            raise BadInput(f"{self._refusal}: there is no `{missing[1]}` on PATH. Install it, or give its path.")
        if result.exit_code == 0:
            await self.job.journal.emit(
                Notice("The check passed before any work, so its passing now proves less.", kind="check_passed_before")
            )

    async def run(self) -> CheckResult:
        return self._verdict(await self._run(baseline=False))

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
            cure = "Use mode auto" if gate.sandboxed else "No sandbox works here (see `ossbridge doctor`): mend that"
            raise BadInput(
                f"{self._refusal}: {mode} mode did not allow it. {cure}, or approve it when asked."
            ) from None
        result = await self._execute(call.id, confinement)
        if baseline and result.blocked and confinement == "write":
            reason = f"The sandbox stopped the check. {result.blocked} It would run outside the sandbox."
            if not await gate.ask(started, reason):
                confinement = "none"
                result = await self._execute(call.id, confinement)
        elif result.blocked:
            await emit(Notice(f"The sandbox stopped the check. {result.blocked}", kind="sandbox_blocked"))
        self._unconfined_in = mode if confinement == "none" else None
        verdict = self._verdict(result)
        await emit(ToolFinished(call.id, tail(result.output, OUTPUT_CHARACTERS), verdict.passed, result.exit_code))
        await emit(Checked(verdict, baseline))
        return result

    async def _execute(self, call_id: str, confinement: Confinement) -> CommandResult:
        context, emit = self.job.context, self.job.journal.emit
        result = await context.workspace.run(
            ["bash", "-c", self.command],
            workdir=context.root,
            confinement=confinement,
            seconds=context.settings.check_seconds,
            limit=OUTPUT_CHARACTERS * 2,
            on_output=lambda text: emit(OutputDelta(call_id, text)),
        )
        for warning in result.warnings:
            await emit(Notice.of(warning))
        return result

    def _verdict(self, result: CommandResult) -> CheckResult:
        passed = result.exit_code == 0 and not result.timed_out
        output = "" if passed else tail(result.output, OUTPUT_CHARACTERS)
        if result.timed_out:
            output += f"\n[Stopped after {self.job.context.settings.check_seconds:g} s, the check_seconds setting.]"
        return CheckResult(self.command, passed, result.exit_code, output.strip())


def failure_report(result: CheckResult) -> str:
    """What the agent is told."""
    return (
        f"The task is not done: its check failed with exit code {result.exit_code}.\n"
        f"$ {result.command}\n{result.output}\n"
        "Find the cause and fix it, without weakening the check or the tests."
    )
