"""`ossbridge ask`: one read-only question."""

import sys
from typing import Any

import click

from ossbridge_cli.flags import task_options, text_argument
from ossbridge_cli.tasks import Invocation

EXAMPLES = """\b
Examples:
  ossbridge ask "Where are retries handled?"
  pytest 2>&1 | ossbridge ask "Why does it fail?" --file -
"""


@click.command(epilog=EXAMPLES)
@text_argument("prompt")
@task_options("ask")
def command(prompt: str, **flags: Any) -> None:
    """Ask about the code, changing nothing.

    The answer cites path:line, and the receipt warns of a citation that does not exist. A PROMPT of - is read from
    stdin.
    """
    sys.exit(Invocation.of(flags | {"question": True}).run(prompt))
