"""What the shell offers on Tab."""

from contextlib import closing

import click
from click.shell_completion import CompletionItem

OFFERED = 50

files = click.Path().shell_complete
folders = click.Path(file_okay=False).shell_complete


def session_ids(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """The latest sessions, or once something is typed all that begin so, a batch's items included."""
    from ossbridge import BridgeError, SessionReader, Settings
    from ossbridge_cli.terminal import printable

    try:
        with closing(SessionReader(Settings.load())) as reader:
            found = reader.matching_sessions(typed)[:OFFERED] if typed else reader.sessions(limit=OFFERED)
        return [CompletionItem(one.id, help=printable(one.title)) for one in found]
    except BridgeError:
        # It would be printed into the line that is being typed. The command itself will report it.
        return []
