"""Slash commands: ours, and the prompts of attached MCP servers."""

import re
import shlex
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import anyio
from acp import schema

from ossbridge import LOCAL_AGENT, BadInput, BridgeError, UndoRefused, conversation, events, kind_of
from ossbridge.text import one_line
from ossbridge_acp.content import fenced
from ossbridge_acp.open_session import OpenSession, StopReason
from ossbridge_acp.prompt import compose

SLASH = re.compile(r"\s*/(\S+)(.*)", re.DOTALL)
RESEND_SECONDS = 0.25
"""Some clients are not ready for a session's updates until a moment after they have its id."""


@dataclass(frozen=True)
class SlashCommand:
    run: Callable[[OpenSession, str], Awaitable[str]]
    """Given what follows the name; returns Markdown for the user."""
    description: str
    hint: str = ""


async def answer(opened: OpenSession, blocks: Sequence[object]) -> StopReason:
    """Carry out a prompt. Text that only looks like a command, such as a path, goes to the model."""
    prompt = compose(blocks, opened.folder, opened.options.window)
    if not opened.prompted:
        opened.prompted = True
        await _offer(opened)
    text = prompt.text
    if slash := SLASH.fullmatch(text):
        name, rest = slash[1], slash[2].strip()
        if name in COMMANDS:
            words = await COMMANDS[name].run(opened, rest)
            if words:
                await opened.view.say(words)
            return "end_turn"
        if any(attached.name == name for attached in await opened.bridge.attached_prompts(opened.id, host=opened.host)):
            text = await opened.bridge.attached_prompt(opened.id, name, rest, host=opened.host)
    for warning in prompt.warnings:
        await opened.view.show(events.Notice(warning))
    return await opened.run(text)


async def announce(opened: OpenSession) -> None:
    """Tell the client of the commands, and then of whatever was too slow for the session's opening."""
    await _offer(opened)
    await anyio.sleep(RESEND_SECONDS)
    await _offer(opened)
    await refresh(opened)
    await opened.models.settled()
    if not opened.closed:
        await opened.show_options()


async def refresh(opened: OpenSession) -> None:
    """Offer the attached servers' prompts again if they have changed, as when a server connects late."""
    if opened.closed:
        return
    with suppress(BridgeError):
        attached = await opened.bridge.attached_prompts(opened.id, host=opened.host)
        if attached != opened.attached:
            opened.attached = attached
            await _offer(opened)


async def _offer(opened: OpenSession) -> None:
    offers = [_offered(name, command.description, command.hint) for name, command in COMMANDS.items()]
    offers += [
        _offered(p.name, p.description, " ".join(p.arguments)) for p in opened.attached if p.name not in COMMANDS
    ]
    if not opened.closed:
        await opened.view.send(schema.AvailableCommandsUpdate(available_commands=offers))


def _offered(name: str, description: str, hint: str) -> schema.AvailableCommand:
    takes = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint)) if hint else None
    return schema.AvailableCommand(name=name, description=description, input=takes)


async def _compact(opened: OpenSession, instruction: str) -> str:
    await opened.bridge.compact(opened.id, instruction, host=opened.host)
    return ""


async def _context(opened: OpenSession, rest: str) -> str:
    if opened.options.agent != LOCAL_AGENT:
        return f"The {opened.options.agent} agent keeps its own context, and does not say what is in it."
    options = opened.options.for_task()
    usage = await opened.bridge.context(
        opened.id, model=options["model"], mode=options["mode"], system_prompt=opened.system_prompt, host=opened.host
    )
    total = usage.system + usage.tools + usage.messages
    parts = {"System prompt": usage.system, "Tools": usage.tools, "Messages": usage.messages, "Total": total}
    rows = "".join(f"| {name} | {tokens:,} |\n" for name, tokens in parts.items())
    share = f"\nThat is {total / usage.window:.0%} of the window of {usage.window:,}." if usage.window else ""
    return f"| Context | Tokens, estimated |\n|---|--:|\n{rows}{share}"


async def _rewind(opened: OpenSession, number: str) -> str:
    log = opened.bridge.records(opened.id, host=opened.host)
    starts = [r.seq for r in log if isinstance(r.event, events.TaskStarted)]
    past = ((r.seq, r.event) for r in conversation(log))
    prompts = [(starts.index(seq) + 1, one_line(e.prompt)) for seq, e in past if isinstance(e, events.TaskStarted)]
    numbered = {str(index): prompt for index, prompt in enumerate(prompts, 1)}
    if not prompts:
        return "There is no earlier prompt to go back to."
    if number not in numbered:
        listed = "\n".join(f"{index}. {words}" for index, (_, words) in numbered.items())
        return f"Send `/rewind NUMBER` to go back to before one of these prompts:\n{fenced(listed)}"
    await opened.bridge.rewind(opened.id, numbered[number][0], host=opened.host)
    return f"The model has forgotten prompt {number} and all after it. The files are untouched; `/undo` restores those."


async def _undo(opened: OpenSession, rest: str) -> str:
    if rest:
        raise BadInput("`/undo` takes nothing after it. Send it once for each task to take back.")
    try:
        receipt = await opened.bridge.undo(opened.id, host=opened.host)
    except UndoRefused as refusal:
        return str(refusal)
    if receipt.applied is False:
        paths = "\n".join(change.path for change in receipt.undone)
        return f"Your files were not touched. The unapplied work on these was discarded:\n{fenced(paths)}"
    files = "\n".join(f"{change.kind} {change.path}" for change in receipt.undone)
    return "\n\n".join([f"Undone. That did this to the files:\n{fenced(files)}", *receipt.warnings])


async def _apply(opened: OpenSession, rest: str) -> str:
    try:
        receipt = await opened.bridge.apply(opened.id, shlex.split(rest), host=opened.host)
    except ValueError as error:
        raise BadInput(f"`/apply` takes paths, in quotes if they hold a space: {error}.") from None
    # A task stays `conflict` when only its other paths have been merged.
    if receipt.status == "conflict" and "applied_in_part" not in map(kind_of, receipt.warnings):
        return receipt.error
    files = "\n".join(f"{change.kind} {change.path}" for change in receipt.changes)
    return "\n\n".join([f"Applied:\n{fenced(files)}" if receipt.applied else "Applied in part.", *receipt.warnings])


async def _check(opened: OpenSession, command: str) -> str:
    if command:
        await opened.options.remember("check", "" if command == "off" else command)
    if check := opened.options.check:
        return f"A task is done only when this passes. `/check off` removes it.\n{fenced(check)}"
    if check := opened.options.project_check:
        return f"A task is done only when this passes. It is set under `[projects]` in config.toml.\n{fenced(check)}"
    return "No check is set. Send `/check COMMAND` to set one."


COMMANDS = {
    "apply": SlashCommand(_apply, "Merge the work from the private copy into the project", "paths (optional)"),
    "compact": SlashCommand(_compact, "Summarise the older conversation", "what the summary should keep (optional)"),
    "context": SlashCommand(_context, "Show where the context's tokens go"),
    "rewind": SlashCommand(_rewind, "Take the conversation back to before a prompt", "its number; none lists them"),
    "undo": SlashCommand(_undo, "Restore the files that the last task changed"),
    "check": SlashCommand(_check, "Set a command that must pass before a task is done", "a command, or off"),
}
