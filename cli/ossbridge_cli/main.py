"""The `ossbridge` command. Each subcommand is a module in `commands`, imported only when it is used.

Nothing here imports ossbridge at the top: until `main` runs, Ctrl-C would end in a traceback.
"""

import errno
import importlib
import logging
import os
import pkgutil
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ossbridge_cli import commands

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class Subcommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            if ctx.resilient_parsing:  # The shell is completing a line.
                return None
            raise click.NoSuchCommand(cmd_name, possibilities=self.list_commands(ctx), ctx=ctx)
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self._outline(ctx).format_commands(ctx, formatter)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        outline = self._outline(ctx)
        return outline.shell_complete(click.Context(outline, **self.context_settings), incomplete)

    def _outline(self, ctx: click.Context) -> click.Group:
        """The commands' names and help alone. Listing the real ones would import every one."""
        return click.Group(commands=[*map(_outline_of, self.list_commands(ctx))], params=self.params)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        except Exception as error:
            from ossbridge import BridgeError
            from ossbridge_cli.terminal import printable

            if isinstance(error, BridgeError):
                raise click.ClickException(printable(str(error))) from None
            # Every file of our own has its own error, so a disk that is full here is the one behind `>`.
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                sys.stdout = None  # Or Python would try again on its way out.
                raise click.ClickException("Cannot write the output: its disk is full. Make room.") from None
            raise


def _outline_of(name: str) -> click.Command:
    """The help of a command, read from its source."""
    import ast

    tree = ast.parse(Path(commands.__path__[0], f"{name}.py").read_bytes())
    functions = (node for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    function = next(node for node in functions if node.name == "command")
    return click.Command(name, help=ast.get_docstring(function))


@click.group(cls=Subcommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ossbridge", prog_name="ossbridge")
def main() -> None:
    """A coding agent for your own GPT-OSS server, offered over MCP, ACP and the command line.

    Start with `ossbridge doctor`, then `ossbridge run PROMPT` or `ossbridge setup CLIENT`.
    """
    # After `>&-`, the next file to be opened would pass for that stream, and the event loop aborts on closing it.
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    logging.basicConfig(format="ossbridge: %(message)s")
