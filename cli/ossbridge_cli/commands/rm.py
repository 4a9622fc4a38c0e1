"""`ossbridge rm`: delete sessions."""

import click

from ossbridge import Bridge
from ossbridge_cli import completion
from ossbridge_cli.flags import moment_option
from ossbridge_cli.runtime import on_a_bridge
from ossbridge_cli.session_ids import resolve
from ossbridge_cli.terminal import counted, printable


@click.command(epilog="Example: ossbridge rm --older-than 30d")
@click.argument("session_ids", nargs=-1, metavar="[ID]...", shell_complete=completion.session_ids)
@moment_option("--older-than", "All sessions, in any folder, that have been idle since then: 30d, 2w or a date.")
@click.option("-f", "--force", is_flag=True, help="Also those with unapplied work, which is then lost.")
@on_a_bridge
async def command(bridge: Bridge, session_ids: tuple[str, ...], older_than: float | None, force: bool) -> int:
    """Delete sessions and give their space back.

    A batch goes with its items. Your files stay as they are, and the sessions' tasks can no longer be undone. A
    session that runs is always kept. The exit code is 1 if any was kept.
    """
    if bool(session_ids) == (older_than is not None):
        raise click.UsageError("Give either ids or --older-than.")
    if older_than is None:
        chosen = [resolve(bridge, given) for given in session_ids]
    else:
        chosen = [session.id for session in bridge.idle_sessions(older_than)]
    removal = await bridge.remove(chosen, force=force)
    for problem in removal.problems:
        click.echo(printable(problem), err=True)
    click.echo(f"Removed {counted(len(removal.removed), 'session')}.")
    return bool(removal.problems)
