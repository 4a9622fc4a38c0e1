"""The tool for dev servers that the user can open."""

import re
from typing import Literal

from pydantic import Field

from ossbridge.errors import ToolError
from ossbridge.text import tail
from ossbridge.tools.base import Action, Context, Grant, Outcome, Tool, ToolArguments, tool
from ossbridge.tools.shell import visible

USUAL_NAME = "app"
_LOG_AT_START = 1_500


class PreviewArguments(ToolArguments):
    action: Literal["start", "stop", "list", "logs"]
    name: str = ""
    command: str = Field("", description="For start: a bash command, such as npm run dev")


async def _preview(arguments: PreviewArguments, context: Context) -> Action:
    name, previews = arguments.name.strip(), context.workspace.runner.previews

    async def listing(grant: Grant) -> Outcome:
        ended = [f"The preview {each.name} does not run: {each.ending}." for each in previews if each.ending]
        return Outcome("\n".join([*previews.describe(), *ended]) or "No preview runs.")

    async def logs(grant: Grant) -> Outcome:
        preview = previews.get(name)
        ending = f"\n[It does not run: {preview.ending}.]" if preview.ending else ""
        return Outcome((tail(preview.log, context.output_limit).rstrip() or "It has printed nothing.") + ending)

    async def stop(grant: Grant) -> Outcome:
        preview = previews.get(name)
        await preview.stop()
        return Outcome(f"The preview {preview.name} has stopped.")

    match arguments.action:
        case "start":
            return _start(name or USUAL_NAME, arguments.command.strip(), context)
        case "list":
            return Action("other", "List previews", "read", listing)
        case "logs":
            return Action("other", f"Read the log of the preview {previews.get(name).name}", "read", logs)
        case "stop":
            return Action("other", f"Stop the preview {previews.get(name).name}", "read", stop)


def _start(name: str, command: str, context: Context) -> Action:
    if not re.fullmatch(r"\w[\w .-]{0,39}", name):
        raise ToolError("A preview's name is a word or two, such as web or api.")
    if not command:
        raise ToolError("To start a preview, give the command that runs the server.")

    async def run(grant: Grant) -> Outcome:
        result = await context.workspace.start_preview(name, ["bash", "-c", command], grant.confinement)
        started = next((each for each in context.workspace.runner.previews if each.name == name), None)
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


def preview_tool() -> Tool:
    description = "Start a dev server for the user's browser, and get its URL. Also stop, list, logs."
    return tool("preview", description, PreviewArguments, _preview, "command")
