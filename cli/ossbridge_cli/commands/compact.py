"""`ossbridge compact`: shorten a session's conversation."""

import click

from ossbridge import Bridge, Settings, events
from ossbridge_cli.flags import text_argument
from ossbridge_cli.progress import TerminalHost
from ossbridge_cli.runtime import with_bridge
from ossbridge_cli.terminal import print_json


@click.command(epilog='Example: ossbridge compact 3f2a9c1b7d4e "Keep the list of failing tests"')
@click.argument("session_id", metavar="ID")
@text_argument("instruction", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print the sizes on stdout, as JSON.")
def command(session_id: str, instruction: str | None, as_json: bool) -> None:
    """Summarise the older part of a session, to free context.

    INSTRUCTION says what the summary must keep. The log keeps everything.
    """

    async def work(bridge: Bridge) -> events.Compacted:
        with TerminalHost() as host:
            await host.doing("Compacting the conversation")
            return await bridge.compact(session_id, instruction or "")

    done = with_bridge(Settings.load(), work)
    if as_json:
        print_json({"session_id": session_id, "tokens_before": done.tokens_before, "tokens_after": done.tokens_after})
    else:
        click.echo(f"The conversation had {done.tokens_before:,} tokens, and now has {done.tokens_after:,}.")
