"""What the shell offers on Tab."""

import click
from click.shell_completion import CompletionItem

OFFERED = 50


def session_ids(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """The latest sessions, or once something is typed all that begin so, a batch's items included."""
    from ossbridge import Bridge, BridgeError, Session, Settings
    from ossbridge_cli.runtime import with_bridge
    from ossbridge_cli.terminal import printable

    async def work(bridge: Bridge) -> list[Session]:
        return bridge.matching_sessions(typed)[:OFFERED] if typed else bridge.sessions(limit=OFFERED)

    try:
        return [CompletionItem(one.id, help=printable(one.title)) for one in with_bridge(Settings.load(), work)]
    except BridgeError:
        # It would be printed into the line that is being typed. The command itself will report it.
        return []


def files(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]


def folders(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="dir")]
