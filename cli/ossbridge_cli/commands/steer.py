"""`ossbridge steer`: a message for a task that runs in any process."""

import click

from ossbridge import Settings
from ossbridge_cli.flags import json_option, read_prompt, session_argument, text_argument
from ossbridge_cli.receipts import print_receipt
from ossbridge_cli.runtime import with_bridge
from ossbridge_cli.session_ids import resolve


@click.command(epilog='Example: ossbridge steer 3f2a9c1b7d4e "Leave the migrations alone"')
@session_argument(required=True)
@text_argument("message")
@json_option
def command(session_id: str, message: str, as_json: bool) -> None:
    """Send a message to a running task.

    Its model reads MESSAGE before its next request. A MESSAGE of - is read from stdin.
    """
    text = read_prompt(message)
    receipt = with_bridge(Settings.load(), lambda bridge: bridge.steer(resolve(bridge, session_id), text))
    print_receipt(receipt, as_json=as_json)
