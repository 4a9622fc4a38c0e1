"""`ossbridge run`: one task."""

import sys
from typing import Any

import click

from ossbridge_cli.backlog import work_through
from ossbridge_cli.flags import task_options, text_argument
from ossbridge_cli.tasks import Invocation

EXAMPLES = """\b
Examples:
  ossbridge run "Make the failing test pass" --check "pytest -q"
  ossbridge run -c "Now update the docs"
  ossbridge run - --json < task.md
"""


@click.command(epilog=EXAMPLES)
@text_argument("prompt", required=False)
@click.option("--with-issues", is_flag=True, help="Work through the backlog of `ossbridge issues`; PROMPT is guidance.")
@task_options("run")
def command(prompt: str | None, with_issues: bool, **flags: Any) -> None:
    """Run one coding task and print its receipt.

    PROMPT says what to do; - reads it from stdin. Progress goes to stderr. Ctrl-C cancels the task and still prints
    the receipt. The exit code is 0 only if the task completed, and 3 if it is still running.
    """
    if with_issues:
        sys.exit(work_through(Invocation.of(flags), prompt or ""))
    if prompt is None:
        raise click.UsageError("PROMPT is missing. Say what to do, or give - to read it from stdin.")
    sys.exit(Invocation.of(flags).run(prompt))
