"""`ossbridge mcp`: MCP on stdio. Most clients never call a tool, so all that a call needs is imported at the first."""

import signal
import sys
from functools import partial

import click

import ossbridge
from ossbridge import Settings
from ossbridge_mcp.idle import Idle


@click.command()
# Not the one in `flags`, which imports much that an idle server does not need.
@click.option(
    "--launch", is_flag=True, default=None, help="Use a llama-server that ossbridge starts, in place of your own."
)
def command(launch: bool | None) -> None:
    """Serve MCP on stdio.

    A client starts this; `ossbridge setup` prints its configuration. Tasks that still run when the client leaves are
    left `interrupted`, and can be continued or undone.
    """
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: sys.exit())
    settings, idle = Settings.load(launch=launch), Idle()
    if settings.caller_approvals is None:
        # Whoever started this process can run any command already.
        settings = settings.model_copy(update={"caller_approvals": True})
    if settings.agents:
        ossbridge.Bridge(settings)  # It checks their tables.
    # With `launch`, the model server is started as soon as the tools have been listed.
    if idle.serve(until_listed=settings.launch):
        _hand_over(settings, idle)


def _hand_over(settings: Settings, idle: Idle) -> None:
    from ossbridge_cli.serving import importing_an_sdk
    from ossbridge_cli.stdio import serve_stdio

    with importing_an_sdk():
        from ossbridge_mcp.lines import serve_lines
        from ossbridge_mcp.messages import MAX_MESSAGE_BYTES

    serve_stdio(settings, partial(serve_lines, replay=idle.replay), MAX_MESSAGE_BYTES, idle.unread)
