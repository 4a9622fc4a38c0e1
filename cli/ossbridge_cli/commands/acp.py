"""`ossbridge acp`: the agent for editors, and the set-up that they can run for it."""

import click

from ossbridge import Settings
from ossbridge_cli.flags import launch_option
from ossbridge_cli.serving import importing_an_sdk
from ossbridge_cli.stdio import serve_stdio


@click.command()
@launch_option
@click.option("--setup", is_flag=True, help="Ask where the model server is, try it, save the answer and exit.")
# An editor that runs the set-up appends `acp --setup` to the agent's command line.
@click.argument("repeated", required=False, type=click.Choice(["acp"]), metavar="", expose_value=False)
def command(launch: bool | None, setup: bool) -> None:
    """Serve ACP on stdio, for Zed and other editors.

    `ossbridge setup zed` registers it in Zed.
    """
    settings = Settings.load(launch=launch)
    if setup:
        from ossbridge_cli.first_start import choose_server

        choose_server(settings)
        return
    with importing_an_sdk():
        from ossbridge_acp.lines import MAX_MESSAGE_BYTES, serve_lines

    serve_stdio(settings, serve_lines, MAX_MESSAGE_BYTES)
