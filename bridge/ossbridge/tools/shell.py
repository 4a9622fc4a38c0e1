"""The tools that run commands."""

import shlex

from ossbridge.tools.base import Action, Arguments, Context, Grant, Outcome, Tool, tool


class Exec(Arguments):
    cmd: list[str]


async def _exec(arguments: Exec, context: Context) -> Action:
    async def run(grant: Grant) -> Outcome:
        async with context.tracker.watching():
            result = await context.commands.run(
                arguments.cmd,
                root=context.root,
                workdir=context.root,
                confinement=grant.confinement,
                seconds=120,
                limit=context.output_limit,
                on_output=grant.on_output,
            )
        return Outcome(result.output, result.exit_code == 0, result.exit_code, False, result.blocked, result.warnings)

    return Action("execute", shlex.join(arguments.cmd), "command", run)


def shell_tools() -> tuple[Tool, ...]:
    return (tool("exec", "Run a command.", Exec, _exec, "command", "container.exec"),)
