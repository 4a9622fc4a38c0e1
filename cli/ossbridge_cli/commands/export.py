"""`ossbridge export`."""

from typing import get_args

import click

from ossbridge import Bridge, ExportFormat, Settings
from ossbridge_cli.runtime import with_bridge


@click.command()
@click.argument("session_id", metavar="ID")
@click.option(
    "--format",
    type=click.Choice(get_args(ExportFormat)),
    default="rlog",
    show_default=True,
    help="rlog/1 and ATIF v1.8 have known secrets redacted; jsonl is the log as it is stored.",
)
def command(session_id: str, format: ExportFormat) -> None:
    """Write a session's trajectory to stdout."""

    async def export(bridge: Bridge) -> str:
        return bridge.export(session_id, format)

    click.echo(with_bridge(Settings.load(), export).encode(), nl=False)
