"""`ossbridge cancel`: stop a task that runs in any process."""

import click

from ossbridge import Bridge
from ossbridge_cli.flags import ID_HELP, json_option, session_argument
from ossbridge_cli.receipts import exit_code, print_receipt
from ossbridge_cli.runtime import on_a_bridge
from ossbridge_cli.session_ids import resolve


@click.command(epilog=ID_HELP)
@session_argument()
@json_option
@on_a_bridge
async def command(bridge: Bridge, session_id: str | None, as_json: bool) -> int:
    """Stop a session's task and print its receipt.

    The task may run in any process. Its changes stay until `ossbridge undo`, and the session can go on. A task that
    has ended is left as it is.
    """
    receipt = await bridge.cancel(resolve(bridge, session_id))
    print_receipt(receipt, as_json=as_json)
    return exit_code(receipt) if receipt.status == "running" else 0
