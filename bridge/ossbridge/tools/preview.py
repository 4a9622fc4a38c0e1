"""The tool for dev servers that the user can open."""

import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Literal

from pydantic import Field

from ossbridge.errors import ToolError
from ossbridge.text import tail
from ossbridge.tools.base import Action, Context, Grant, Outcome, Tool, ToolArguments, tool
from ossbridge.tools.shell import visible
from ossbridge.workspace.commands.previews import Previews
from ossbridge.workspace.commands.runner import CommandResult, Confinement

Start = Callable[[str, Sequence[str], Confinement], Awaitable[CommandResult]]
"""The workspace's: by name, argv and confinement."""

USUAL_NAME = "app"
_LOG_AT_START = 1_500


class PreviewArguments(ToolArguments):
    action: Literal["start", "stop", "list", "logs"]
    name: str = ""
    command: str = Field("", description="For start: a bash command, such as npm run dev")


async def _preview(previews: Previews, start: Start, arguments: PreviewArguments, context: Context) -> Action:
    name = arguments.name.strip()

    async def listing() -> str:
        ended = [f"The preview {each.name} does not run: {each.ending}." for each in previews if each.ending]
        return "\n".join([*previews.describe(), *ended]) or "No preview runs."

    async def logs() -> str:
        preview = previews.get(name)
        ending = f"\n[It does not run: {preview.ending}.]" if preview.ending else ""
        return (tail(preview.log, context.output_limit).rstrip() or "It has printed nothing.") + ending

    async def stop() -> str:
        await (preview := previews.get(name)).stop()
        return f"The preview {preview.name} has stopped."

    match arguments.action:
        case "start":
            return _start(previews, start, name or USUAL_NAME, arguments.command.strip(), context)
        case "list":
            return _unasked("List previews", listing)
        case "logs":
            return _unasked(f"Read the log of the preview {previews.get(name).name}", logs)
        case "stop":
            return _unasked(f"Stop the preview {previews.get(name).name}", stop)


def _unasked(title: str, answer: Callable[[], Awaitable[str]]) -> Action:
    async def run(grant: Grant) -> Outcome:
        return Outcome(await answer())

    return Action("other", title, "read", run)


def _start(previews: Previews, start: Start, name: str, command: str, context: Context) -> Action:
    if not re.fullmatch(r"\w[\w .-]{0,39}", name):
        raise ToolError("A preview's name is a word or two, such as web or api.")
    if not command:
        raise ToolError("To start a preview, give the command that runs the server.")

    async def run(grant: Grant) -> Outcome:
        result = await start(name, ["bash", "-c", command], grant.confinement)
        started = next((each for each in previews if each.name == name), None)
        if started and result.exit_code == 0:
            lasts = "also after this task" if started.lasts else "until this task ends"
            lines = [started.describe(), f"It runs {lasts}, for the user and for your commands."]
            lines.append(tail(result.output, _LOG_AT_START).rstrip())
        else:
            why = result.advice or (f"{started.ending.capitalize()}." if started and started.ending else "")
            lines = [tail(result.output, context.output_limit // 2).rstrip(), f"[The preview did not start. {why}]"]
        output = "\n".join(filter(None, [*lines, *(f"[{warning}]" for warning in result.warnings)]))
        return Outcome(output, result.exit_code == 0, blocked=result.blocked, warnings=result.warnings)

    title = f"Preview {name}: {visible(command)}"
    return Action("execute", title, "command", run, scope=f"a preview of exactly {command!r}")


def preview_tool(previews: Previews, start: Start) -> Tool:
    description = "Start a dev server for the user's browser, and get its URL. Also stop, list, logs."
    return tool("preview", description, PreviewArguments, partial(_preview, previews, start), "command")
