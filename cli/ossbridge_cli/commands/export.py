"""`ossbridge export`."""

from typing import get_args

import click

from ossbridge import Bridge, ExportFormat, Settings
from ossbridge_cli.flags import ID_HELP, session_argument
from ossbridge_cli.runtime import with_bridge
from ossbridge_cli.session_ids import resolve


@click.command(epilog=ID_HELP)
@session_argument()
@click.option(
    "--format",
    type=click.Choice(get_args(ExportFormat)),
    default="rlog",
    show_default=True,
    help="rlog/1 and ATIF v1.8 have known secrets redacted; jsonl is the log as it is stored.",
)
def command(session_id: str | None, format: ExportFormat) -> None:
    """Write a session's trajectory to stdout."""

    async def export(bridge: Bridge) -> str:
        return bridge.export(resolve(bridge, session_id), format)

    click.echo(with_bridge(Settings.load(), export).encode(), nl=False)
