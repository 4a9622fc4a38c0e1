"""The way to give up. A model that may stop is far less likely to cheat."""

from ossbridge.tools.base import Action, Context, Grant, Outcome, Tool, ToolArguments, tool


class ReportBlocked(ToolArguments):
    reason: str


async def _prepare(arguments: ReportBlocked, context: Context) -> Action:
    async def run(grant: Grant) -> Outcome:
        return Outcome(
            "The task has ended, and the user has your reason.",
            gave_up=arguments.reason.strip() or "No reason was given.",
        )

    return Action("other", "Report that the task is blocked", "read", run)


def report_blocked() -> Tool:
    return tool("report_blocked", "Stop if the task cannot be done as asked.", ReportBlocked, _prepare, "read")
