"""`ossbridge cancel`: stop a task that runs in any process."""

import sys

import click

from ossbridge import Settings
from ossbridge_cli.flags import json_option
from ossbridge_cli.receipts import exit_code, print_receipt
from ossbridge_cli.runtime import with_bridge


@click.command()
@click.argument("session_id", metavar="ID")
@json_option
def command(session_id: str, as_json: bool) -> None:
    """Stop a session's task and print its receipt.

    The task may run in any process. Its changes stay until `ossbridge undo`, and the session can go on. A task that
    has ended is left as it is.
    """
    receipt = with_bridge(Settings.load(), lambda bridge: bridge.cancel(session_id))
    print_receipt(receipt, as_json=as_json)
    sys.exit(exit_code(receipt) if receipt.status == "running" else 0)
