"""`ossbridge export`."""

from typing import get_args

import click

from ossbridge import Bridge, ExportFormat
from ossbridge_cli.flags import ID_HELP, session_argument
from ossbridge_cli.runtime import on_a_bridge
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
@on_a_bridge
async def command(bridge: Bridge, session_id: str | None, format: ExportFormat) -> None:
    """Write a session's trajectory to stdout."""
    click.echo(bridge.export(resolve(bridge, session_id), format).encode(), nl=False)
