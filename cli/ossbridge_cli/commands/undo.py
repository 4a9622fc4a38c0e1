"""`ossbridge undo`."""

import click

from ossbridge import Settings
from ossbridge_cli.flags import json_option
from ossbridge_cli.receipts import print_receipt
from ossbridge_cli.runtime import with_bridge


@click.command()
@click.argument("session_id", metavar="ID")
@json_option
def command(session_id: str, as_json: bool) -> None:
    """Restore the files that a session's latest task changed.

    Run it again to go one task further back. It refuses if those files have changed since, and keeps a copy of
    whatever it overwrites.
    """
    receipt = with_bridge(Settings.load(), lambda bridge: bridge.undo(session_id))
    print_receipt(receipt, as_json=as_json)
