"""`ossbridge steer`: a message for a task that runs in any process."""

import click

from ossbridge import Settings
from ossbridge_cli.flags import json_option, read_prompt, text_argument
from ossbridge_cli.receipts import print_receipt
from ossbridge_cli.runtime import with_bridge


@click.command(epilog='Example: ossbridge steer 3f2a9c1b7d4e "Leave the migrations alone"')
@click.argument("session_id", metavar="ID")
@text_argument("message")
@json_option
def command(session_id: str, message: str, as_json: bool) -> None:
    """Send a message to a running task.

    Its model reads MESSAGE before its next request. A MESSAGE of - is read from stdin.
    """
    text = read_prompt(message)
    print_receipt(with_bridge(Settings.load(), lambda bridge: bridge.steer(session_id, text)), as_json=as_json)
