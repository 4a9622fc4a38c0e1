"""`ossbridge apply`: bring work from a private copy into the folder."""

import sys

import click

from ossbridge import Bridge, Receipt, Settings
from ossbridge_cli.flags import json_option
from ossbridge_cli.progress import TerminalHost
from ossbridge_cli.receipts import print_receipt
from ossbridge_cli.runtime import with_bridge


@click.command()
@click.argument("session_id", metavar="ID")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@json_option
def command(session_id: str, paths: tuple[str, ...], as_json: bool) -> None:
    """Merge a session's unapplied work into its folder.

    With PATH, as the receipt spells it, only those files or folders. On a conflict nothing is written, the work is
    kept, and the exit code is 1.
    """

    async def work(bridge: Bridge) -> Receipt:
        with TerminalHost() as host:
            return await bridge.apply(session_id, paths, host=host)

    receipt = with_bridge(Settings.load(), work)
    print_receipt(receipt, as_json=as_json)
    sys.exit("conflict" in (receipt.status, *(item.status for item in receipt.items)))
