"""`ossbridge compact`: shorten a session's conversation."""

import click

from ossbridge import Bridge
from ossbridge_cli.flags import session_argument, text_argument
from ossbridge_cli.progress import TerminalHost
from ossbridge_cli.runtime import on_a_bridge
from ossbridge_cli.session_ids import resolve
from ossbridge_cli.terminal import print_json


@click.command(epilog='Example: ossbridge compact 3f2a9c1b7d4e "Keep the list of failing tests"')
@session_argument(required=True)
@text_argument("instruction", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print the sizes on stdout, as JSON.")
@on_a_bridge
async def command(bridge: Bridge, session_id: str, instruction: str | None, as_json: bool) -> None:
    """Summarise the older part of a session, to free context.

    INSTRUCTION says what the summary must keep. The log keeps everything.
    """
    session = resolve(bridge, session_id)
    with TerminalHost() as host:
        await host.doing("Compacting the conversation")
        done = await bridge.compact(session, instruction or "")
    if as_json:
        print_json({"session_id": session, "tokens_before": done.tokens_before, "tokens_after": done.tokens_after})
    else:
        click.echo(f"The conversation had {done.tokens_before:,} tokens, and now has {done.tokens_after:,}.")
