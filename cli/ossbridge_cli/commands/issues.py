"""`ossbridge issues`: the backlog of a workspace."""

import click

from ossbridge import Bridge, Settings
from ossbridge_cli.backlog import print_issues
from ossbridge_cli.flags import cwd_option, read_prompt, text_argument
from ossbridge_cli.runtime import on_a_bridge, with_bridge

workspace_option = cwd_option("The workspace. Default: the current folder.", default=".")


@click.group()
def command() -> None:
    """Keep a workspace's backlog. `ossbridge run --with-issues` works through it."""


@command.command()
@text_argument("text")
@click.option("--check", metavar="COMMAND", help="A shell command that must pass for the issue to count as done.")
@workspace_option
def add(text: str, check: str | None, cwd: str) -> None:
    """Add an issue and print its id. TEXT says what to do; - reads it from stdin."""
    text = read_prompt(text)
    click.echo(with_bridge(Settings.load(), lambda bridge: bridge.backlog(cwd).add(text, check)).id)


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print the issues as JSON, with their receipts.")
@workspace_option
@on_a_bridge
async def list_issues(bridge: Bridge, as_json: bool, cwd: str) -> None:
    """List the issues, oldest first. `ossbridge show SESSION --diff` has a blocked one's changes."""
    nothing = "This workspace has no issues. Add one with `ossbridge issues add TEXT`."
    print_issues(bridge.backlog(cwd).issues(), as_json=as_json, nothing=nothing)


@command.command()
@click.argument("issue_id", metavar="ID", type=int)
@workspace_option
@on_a_bridge
async def remove(bridge: Bridge, issue_id: int, cwd: str) -> None:
    """Remove an issue. Its session stays."""
    await bridge.backlog(cwd).remove(issue_id)
