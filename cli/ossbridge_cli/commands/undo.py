"""`ossbridge undo`."""

import click

from ossbridge import Bridge
from ossbridge_cli.flags import ID_HELP, json_option, paths_argument, session_argument
from ossbridge_cli.receipts import print_receipt
from ossbridge_cli.runtime import on_a_bridge
from ossbridge_cli.session_ids import id_and_paths, resolve


@click.command(epilog=ID_HELP)
@session_argument()
@paths_argument
@json_option
@on_a_bridge
async def command(bridge: Bridge, session_id: str | None, paths: tuple[str, ...], as_json: bool) -> None:
    """Restore the files that a session's latest task changed.

    With paths, named as in its receipt, only those are restored. Run it again to go one task further back. Later work
    in those files stays, and a conflict with it is refused. A copy is kept of whatever it overwrites.
    """
    given, chosen = id_and_paths(session_id, paths)
    print_receipt(await bridge.undo(resolve(bridge, given), chosen), as_json=as_json)
