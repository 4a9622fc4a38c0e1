"""`ossbridge apply`: bring work from a private copy into the folder."""

import sys

import click

from ossbridge import Bridge, Receipt, Settings, kind_of
from ossbridge_cli.flags import ID_HELP, json_option, paths_argument, session_argument
from ossbridge_cli.progress import TerminalHost
from ossbridge_cli.receipts import print_receipt
from ossbridge_cli.runtime import with_bridge
from ossbridge_cli.session_ids import id_and_paths, resolve


@click.command(epilog=ID_HELP)
@session_argument()
@paths_argument
@json_option
def command(session_id: str | None, paths: tuple[str, ...], as_json: bool) -> None:
    """Merge a session's unapplied work into its folder.

    With PATH, as the receipt spells it, only those files or folders. On a conflict nothing is written, the work is
    kept, and the exit code is 1.
    """

    async def work(bridge: Bridge) -> Receipt:
        given, chosen = id_and_paths(session_id, paths)
        session = resolve(bridge, given)
        with TerminalHost() as host:
            return await bridge.apply(session, chosen, host=host)

    receipt = with_bridge(Settings.load(), work)
    print_receipt(receipt, as_json=as_json)
    # A task stays `conflict` when only its other paths have been merged.
    in_part = "applied_in_part" in map(kind_of, receipt.warnings)
    sys.exit(not in_part and "conflict" in (receipt.status, *(item.status for item in receipt.items)))
