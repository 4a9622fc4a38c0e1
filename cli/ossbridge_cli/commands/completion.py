"""`ossbridge completion`: the script that makes Tab work."""

import click
from click.shell_completion import get_completion_class


@click.command(epilog='Example, for ~/.bashrc: eval "$(ossbridge completion bash)"')
@click.argument("shell", metavar="SHELL", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the completion script for bash, zsh or fish.

    It completes commands, flags and session ids.
    """
    script = get_completion_class(shell)
    assert script
    click.echo(script(context.find_root().command, {}, "ossbridge", "_OSSBRIDGE_COMPLETE").source())
