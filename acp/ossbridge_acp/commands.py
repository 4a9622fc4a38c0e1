"""Slash commands: ours, and the prompts of attached MCP servers."""

import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import anyio
from acp import schema

from ossbridge import LOCAL_AGENT, BadInput, BridgeError, UndoRefused, conversation, events, one_line
from ossbridge_acp.content import fenced
from ossbridge_acp.prompt import compose
from ossbridge_acp.thread import StopReason, Thread

SLASH = re.compile(r"\s*/(\S+)(.*)", re.DOTALL)
RESEND_SECONDS = 0.25
"""Some clients are not ready for a session's updates until a moment after they have its id."""


@dataclass(frozen=True)
class Command:
    run: Callable[[Thread, str], Awaitable[str]]
    """Given what follows the name; returns Markdown for the user."""
    description: str
    hint: str = ""


async def answer(thread: Thread, blocks: Sequence[object]) -> StopReason:
    """Carry out a prompt. Text that only looks like a command, such as a path, goes to the model."""
    prompt = compose(blocks, thread.folder, thread.options.window)
    if not thread.prompted:
        thread.prompted = True
        await _offer(thread)
    text = prompt.text
    if slash := SLASH.fullmatch(text):
        name, rest = slash[1], slash[2].strip()
        if name in COMMANDS:
            if words := await COMMANDS[name].run(thread, rest):
                await thread.view.say(words)
            return "end_turn"
        if any(attached.name == name for attached in await thread.bridge.attached_prompts(thread.id)):
            text = await thread.bridge.attached_prompt(thread.id, name, rest)
    for warning in prompt.warnings:
        await thread.view.show(events.Notice(warning))
    return await thread.run(text)


async def announce(thread: Thread) -> None:
    """Tell the client of the commands, and then of whatever was too slow for the session's opening."""
    await _offer(thread)
    await anyio.sleep(RESEND_SECONDS)
    await _offer(thread)
    await refresh(thread)
    await thread.models.settled()
    if not thread.closed:
        await thread.show_options()


async def refresh(thread: Thread) -> None:
    """A server may connect late, or change its prompts."""
    with suppress(BridgeError):
        if not thread.closed and (attached := await thread.bridge.attached_prompts(thread.id)) != thread.attached:
            thread.attached = attached
            await _offer(thread)


async def _offer(thread: Thread) -> None:
    offers = [_offered(name, command.description, command.hint) for name, command in COMMANDS.items()]
    offers += [
        _offered(p.name, p.description, " ".join(p.arguments)) for p in thread.attached if p.name not in COMMANDS
    ]
    if not thread.closed:
        await thread.view.send(schema.AvailableCommandsUpdate(available_commands=offers))


def _offered(name: str, description: str, hint: str) -> schema.AvailableCommand:
    takes = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint)) if hint else None
    return schema.AvailableCommand(name=name, description=description, input=takes)


async def _compact(thread: Thread, instruction: str) -> str:
    await thread.bridge.compact(thread.id, instruction, host=thread.host)
    return ""


async def _context(thread: Thread, rest: str) -> str:
    if thread.options.agent != LOCAL_AGENT:
        return f"The {thread.options.agent} agent keeps its own context, and does not say what is in it."
    options = thread.options.for_task()
    usage = await thread.bridge.context(
        thread.id, model=options["model"], mode=options["mode"], system_prompt=thread.system_prompt, host=thread.host
    )
    total = usage.system + usage.tools + usage.messages
    parts = {"System prompt": usage.system, "Tools": usage.tools, "Messages": usage.messages, "Total": total}
    rows = "".join(f"| {name} | {tokens:,} |\n" for name, tokens in parts.items())
    share = f"\nThat is {total / usage.window:.0%} of the window of {usage.window:,}." if usage.window else ""
    return f"| Context | Tokens, estimated |\n|---|--:|\n{rows}{share}"


async def _rewind(thread: Thread, number: str) -> str:
    past = conversation(thread.bridge.records(thread.id))
    prompts = [(r.seq, one_line(r.event.prompt)) for r in past if isinstance(r.event, events.TaskStarted)]
    numbered = {str(index): prompt for index, prompt in enumerate(prompts, 1)}
    if not prompts:
        return "There is no earlier prompt to go back to."
    if number not in numbered:
        listed = "\n".join(f"{index}. {words}" for index, (_, words) in numbered.items())
        return f"Send `/rewind NUMBER` to go back to before one of these prompts:\n{fenced(listed)}"
    await thread.bridge.rewind(thread.id, numbered[number][0], host=thread.host)
    return f"The model has forgotten prompt {number} and all after it. The files are untouched; `/undo` restores those."


async def _undo(thread: Thread, rest: str) -> str:
    if rest:
        raise BadInput("`/undo` takes nothing after it. Send it once for each task to take back.")
    try:
        receipt = await thread.bridge.undo(thread.id, host=thread.host)
    except UndoRefused as refusal:
        return str(refusal)
    files = "\n".join(f"{change.kind} {change.path}" for change in receipt.undone)
    return "\n\n".join([f"Undone. That did this to the files:\n{fenced(files)}", *receipt.warnings])


async def _check(thread: Thread, command: str) -> str:
    if command:
        thread.options.remember("check", "" if command == "off" else command)
    if not thread.options.check:
        return "No check is set. Send `/check COMMAND` to set one."
    return f"A task is done only when this passes. `/check off` removes it.\n{fenced(thread.options.check)}"


COMMANDS = {
    "compact": Command(_compact, "Summarise the older conversation", "what the summary should keep (optional)"),
    "context": Command(_context, "Show where the context's tokens go"),
    "rewind": Command(_rewind, "Take the conversation back to before a prompt", "its number; none lists them"),
    "undo": Command(_undo, "Restore the files that the last task changed"),
    "check": Command(_check, "Set a command that must pass before a task is done", "a command, or off"),
}
