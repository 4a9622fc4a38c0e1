"""`ossbridge wait`: follow a task that runs in any process."""

import sys

import click

from ossbridge import Bridge, Settings
from ossbridge_cli.flags import json_option, wait_option
from ossbridge_cli.progress import TerminalHost
from ossbridge_cli.receipts import exit_code, print_receipt
from ossbridge_cli.runtime import interrupts, with_bridge


@click.command()
@click.argument("session_id", metavar="ID")
@wait_option("Give up after this long. Default: wait for the end.")
@json_option
def command(session_id: str, wait_seconds: float | None, as_json: bool) -> None:
    """Wait for a session's task and print its receipt.

    The task may run in any process. Ctrl-C ends the waiting, not the task. The exit code is 0 only if the task
    completed, and 3 if it is still running.
    """

    async def work(bridge: Bridge) -> int:
        with interrupts() as stop:
            with TerminalHost() as host:
                ended = await stop.unless_stopped(lambda: bridge.wait(session_id, wait_seconds, host.doing))
            receipt = ended or await bridge.wait(session_id, 0)
            print_receipt(receipt, as_json=as_json)
            return exit_code(receipt, stop.received)

    sys.exit(with_bridge(Settings.load(), work))
