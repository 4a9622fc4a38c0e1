"""`ossbridge mcp`: MCP on stdio."""

import click

from ossbridge import Settings
from ossbridge_cli.serving import long_lived, serve_until_stopped


@click.command()
@click.option("--launch", is_flag=True, default=None, help="Start a model server when none answers.")
def command(launch: bool | None) -> None:
    """Serve MCP on stdio.

    A client starts this; `ossbridge setup` prints its configuration. Tasks that still run when the client leaves are
    left `interrupted`, and can be continued or undone.
    """
    settings = Settings.load(launch=launch)
    with long_lived():
        from ossbridge_mcp import serve_stdio

    serve_until_stopped(settings, serve_stdio)
