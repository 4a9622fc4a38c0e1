"""The tools of one task, and the way of a call through them: prepare, show, permit, run, record."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from ossbridge.errors import Blocked, ToolError
from ossbridge.events import Notice, OutputDelta, ToolCall, ToolFinished, ToolStarted
from ossbridge.model.messages import Message, ToolSpec
from ossbridge.text import clip, one_line
from ossbridge.tools.base import Action, Context, Grant, Outcome, Tool
from ossbridge.tools.files import file_tools
from ossbridge.tools.folder_instructions import folder_instructions
from ossbridge.tools.policy import Gate
from ossbridge.tools.shell import shell_tools
from ossbridge.warning import TaskWarning
from ossbridge.workspace.commands.masking import MASK
from ossbridge.workspace.diff.excerpt import for_the_log

GPT_OSS_VOCABULARY = ("print_tree", "search", "open_file", "apply_patch", "exec")
COMMON_VOCABULARY = ("list_dir", "grep_search", "read_file", "write_file", "edit_file", "run_command")


@cache
def _built_in() -> dict[str, Tool]:
    return {tool.spec.name: tool for tool in (*file_tools(), *shell_tools())}


class Toolbox:
    """Declares one vocabulary, and accepts both."""

    def __init__(self, gate: Gate, context: Context, extras: Iterable[Tool] = (), *, gpt_oss: bool) -> None:
        added = {tool.spec.name: tool for tool in extras}
        self._gate = gate
        self._context = context
        self._tools = _built_in() | added
        self._declared = [*(GPT_OSS_VOCABULARY if gpt_oss else COMMON_VOCABULARY), *added]

    def offered(self) -> tuple[ToolSpec, ...]:
        """What the model is told of, in the mode of this moment."""
        tools = (self._tools[name] for name in self._declared)
        return tuple(tool.spec for tool in tools if self._gate.rule(tool.access) != "no")

    def accepted(self) -> tuple[ToolSpec, ...]:
        """Every tool that a call may name, those of the model's own vocabulary first."""
        return tuple(self._tools[name].spec for name in (*self._declared, *self._tools))

    def reminder(self, messages: Sequence[Message]) -> str:
        """Of the jobs and previews that the conversation no longer mentions, as after a compaction."""
        running = self._context.workspace.runner.still_running()
        return "\n".join(sentence for sentence in running if not any(sentence in each.text for each in messages))

    async def call(self, call: ToolCall, output_limit: int) -> ToolFinished:
        """Whatever goes wrong in a tool is a result that the model reads. Raises `Blocked` if the model gives up."""
        emit = self._gate.journal.emit
        started, instructions, revision = None, "", self._context.workspace.revision
        secrets = self._context.workspace.secrets
        try:
            if secrets.replacements and MASK in str(call.arguments):
                raise ToolError(f"{MASK} only stands for a value that you may not see. Leave those lines as they are.")
            context = replace(self._context, output_limit=output_limit)
            action = await self._tools[call.name].prepare(call.arguments, context)
            started = ToolStarted(call, action.kind, action.title, action.locations, secrets.masked(action.diffs))
            await emit(started, await for_the_log(started))
            outcome = await self._run(action, started)
            instructions = folder_instructions(action, context, self._gate.journal.records)
        except (ToolError, OSError) as error:
            outcome = Outcome(f"Error: {error}", ok=False)
            if started is None:
                await emit(ToolStarted(call, "other", one_line(f"{call.name} {call.arguments.get('path', '')}")))
        if put_back := self._context.workspace.take_warnings():
            outcome = replace(
                outcome, output="\n".join((outcome.output, *put_back)), warnings=(*outcome.warnings, *put_back)
            )
        for warning in outcome.warnings:
            await emit(Notice.of(warning))
        # Tools cut their own output with a better hint; the slack is for that hint.
        output = (clip(secrets.masked(outcome.output), output_limit + 500) or "(no output)") + instructions
        finished = ToolFinished(
            call.id,
            output,
            outcome.ok,
            outcome.exit_code,
            outcome.uneventful and not instructions,
            self._context.workspace.revision != revision,
        )
        await emit(finished)
        if outcome.gave_up:
            raise Blocked(outcome.gave_up)
        return finished

    async def _run(self, action: Action, started: ToolStarted) -> Outcome:
        gate = self._gate

        async def show(text: str) -> None:
            await gate.journal.emit(OutputDelta(started.call.id, text))

        confinement = await gate.admit(started, action.access, action.scope, trusted=action.trusted)
        outcome = await action.run(Grant(confinement, show))
        if not outcome.blocked:
            return outcome
        reason = f"The sandbox stopped it. {outcome.blocked} It would run again, outside the sandbox."
        if confinement == "write" and not await gate.ask(started, reason, action.scope):
            again = await action.run(Grant("none", show))
            return replace(again, warnings=outcome.warnings + again.warnings)
        warning = TaskWarning(
            "sandbox_blocked", f"The sandbox stopped `{one_line(action.title, 160)}`. {outcome.blocked}"
        )
        return replace(outcome, warnings=(*outcome.warnings, warning))
