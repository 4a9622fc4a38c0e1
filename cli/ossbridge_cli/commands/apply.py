"""`ossbridge apply`: bring work from a private copy into the folder."""

import click

from ossbridge import Bridge, kind_of
from ossbridge_cli.flags import ID_HELP, json_option, paths_argument, session_argument
from ossbridge_cli.progress import TerminalHost
from ossbridge_cli.receipts import print_receipt
from ossbridge_cli.runtime import on_a_bridge
from ossbridge_cli.session_ids import id_and_paths, resolve


@click.command(epilog=ID_HELP)
@session_argument()
@paths_argument
@json_option
@on_a_bridge
async def command(bridge: Bridge, session_id: str | None, paths: tuple[str, ...], as_json: bool) -> int:
    """Merge a session's unapplied work into its folder.

    With PATH, as the receipt spells it, only those files or folders. On a conflict nothing is written, the work is
    kept, and the exit code is 1.
    """
    given, chosen = id_and_paths(session_id, paths)
    session = resolve(bridge, given)
    with TerminalHost() as host:
        receipt = await bridge.apply(session, chosen, host=host)
    print_receipt(receipt, as_json=as_json)
    # A task stays `conflict` when only its other paths have been merged.
    in_part = "applied_in_part" in map(kind_of, receipt.warnings)
    return not in_part and "conflict" in (receipt.status, *(item.status for item in receipt.items))
