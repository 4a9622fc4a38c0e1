"""`ossbridge issues`: the backlog of a workspace."""

import os
from collections.abc import Callable
from typing import TypeVar

import click

from ossbridge import Backlog, Bridge, Settings
from ossbridge_cli.backlog import print_issues
from ossbridge_cli.runtime import with_bridge
from ossbridge_cli.tasks import read_prompt

T = TypeVar("T")

cwd_option = click.option("--cwd", metavar="FOLDER", default=".", help="The workspace. Default: the current folder.")


def _with_backlog(cwd: str, use: Callable[[Backlog], T]) -> T:
    async def work(bridge: Bridge) -> T:
        return use(bridge.backlog(os.path.realpath(os.path.expanduser(cwd))))

    return with_bridge(Settings.load(), work)


@click.group()
def command() -> None:
    """Keep a workspace's backlog, which `ossbridge run --with-issues` works through."""


@command.command()
@click.argument("text")
@click.option("--check", metavar="COMMAND", help="A shell command that must pass for the issue to count as done.")
@cwd_option
def add(text: str, check: str | None, cwd: str) -> None:
    """Add an issue and print its id. TEXT says what to do; - reads it from stdin."""
    text = read_prompt(text)
    click.echo(_with_backlog(cwd, lambda backlog: backlog.add(text, check)).id)


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print the issues as JSON, with their receipts.")
@cwd_option
def list_issues(as_json: bool, cwd: str) -> None:
    """List the issues, oldest first. `ossbridge show SESSION --diff` has a blocked one's changes."""
    nothing = "This workspace has no issues. Add one with `ossbridge issues add TEXT`."
    print_issues(_with_backlog(cwd, Backlog.issues), as_json=as_json, nothing=nothing)


@command.command()
@click.argument("issue_id", metavar="ID", type=int)
@cwd_option
def remove(issue_id: int, cwd: str) -> None:
    """Remove an issue. Its session stays."""
    _with_backlog(cwd, lambda backlog: backlog.remove(issue_id))
