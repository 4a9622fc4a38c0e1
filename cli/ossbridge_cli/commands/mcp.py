"""`ossbridge mcp`: MCP on stdio."""

from functools import partial

import click

from ossbridge import Settings
from ossbridge_cli.flags import launch_option
from ossbridge_cli.serving import importing_an_sdk, serve_until_stopped
from ossbridge_cli.stdio import serve_stdio


@click.command()
@launch_option
def command(launch: bool | None) -> None:
    """Serve MCP on stdio.

    A client starts this; `ossbridge setup` prints its configuration. Tasks that still run when the client leaves are
    left `interrupted`, and can be continued or undone.
    """
    settings = Settings.load(launch=launch)
    with importing_an_sdk():
        from ossbridge_mcp import MAX_MESSAGE_BYTES, serve_lines

    serve_until_stopped(settings, partial(serve_stdio, serve_lines, MAX_MESSAGE_BYTES))
