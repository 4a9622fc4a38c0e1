"""`ossbridge wait`: follow a task that runs in any process."""

import click

from ossbridge import Bridge
from ossbridge_cli.flags import ID_HELP, json_option, quiet_option, session_argument, wait_option
from ossbridge_cli.progress import TerminalHost
from ossbridge_cli.receipts import exit_code, print_receipt
from ossbridge_cli.runtime import interrupts, on_a_bridge
from ossbridge_cli.session_ids import resolve


@click.command(epilog=ID_HELP)
@session_argument()
@wait_option("Give up after this long. Default: wait for the end.")
@quiet_option
@json_option
@on_a_bridge
async def command(
    bridge: Bridge, session_id: str | None, wait_seconds: float | None, quiet: bool, as_json: bool
) -> int:
    """Wait for a session's task and print its receipt.

    The task may run in any process. Ctrl-C ends the waiting, not the task. The exit code is 0 only if the task
    completed, and 3 if it is still running.
    """
    session = resolve(bridge, session_id)
    with interrupts() as stop:
        with TerminalHost(quiet=quiet) as host:
            ended = await stop.unless_stopped(lambda: bridge.wait(session, wait_seconds, host.doing))
        receipt = ended or await bridge.wait(session, 0)
        print_receipt(receipt, as_json=as_json, quiet=quiet)
        return exit_code(receipt, stop.received)
