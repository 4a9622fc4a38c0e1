"""The `ossbridge` command. Each subcommand is a module in `commands`, imported only when it is used."""

import importlib
import logging
import pkgutil
from typing import Any

import click

from ossbridge import BridgeError, __version__
from ossbridge_cli import commands


class Subcommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BridgeError as error:
            from ossbridge_cli.terminal import printable

            raise click.ClickException(printable(str(error))) from None


@click.group(cls=Subcommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="ossbridge")
def main() -> None:
    """A coding agent for your own GPT-OSS server, offered over MCP, ACP and the command line."""
    logging.basicConfig(format="ossbridge: %(message)s")
