"""`ossbridge undo`."""

import click

from ossbridge import Settings
from ossbridge_cli.flags import json_option
from ossbridge_cli.receipts import print_receipt
from ossbridge_cli.runtime import with_bridge


@click.command()
@click.argument("session_id", metavar="ID")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@json_option
def command(session_id: str, paths: tuple[str, ...], as_json: bool) -> None:
    """Restore the files that a session's latest task changed, or only these paths, named as in its receipt.

    Run it again to go one task further back. Later work in those files stays, and a conflict with it is refused. A
    copy is kept of whatever it overwrites.
    """
    receipt = with_bridge(Settings.load(), lambda bridge: bridge.undo(session_id, paths))
    print_receipt(receipt, as_json=as_json)
