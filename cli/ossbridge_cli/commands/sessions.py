"""`ossbridge sessions`: past and running work."""

import time
from contextlib import closing
from dataclasses import asdict
from datetime import datetime

import click
from rich.text import Text

from ossbridge import Session, SessionReader, Settings
from ossbridge_cli.flags import cwd_option
from ossbridge_cli.receipts import STATUS_STYLES
from ossbridge_cli.terminal import print_json, print_table, styled

AGES = ((60, 1, "s"), (3600, 60, "min"), (86_400, 3600, "h"), (7 * 86_400, 86_400, "d"))


@click.command()
@cwd_option("Only the sessions of this workspace, such as `.`.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=20, metavar="N", help="How many to list. Default: 20.")
@click.option("--json", "as_json", is_flag=True, help="Print the list as JSON.")
def command(cwd: str | None, limit: int, as_json: bool) -> None:
    """List sessions, the most recently active first.

    They include those that came over MCP and ACP.
    """
    with closing(SessionReader(Settings.load())) as reader:
        found = reader.sessions(cwd, limit + 1)
    if as_json:
        print_json([_fields(session) for session in found[:limit]])
    elif found:
        print_table(("ID", "STATUS", "ACTIVE", "FOLDER", "FIRST PROMPT"), [_row(session) for session in found[:limit]])
    else:
        click.echo(f"No sessions {'in that folder' if cwd else 'yet'}. Start one with `ossbridge run PROMPT`.")
    if len(found) > limit:
        click.echo("There are more: raise --limit to see them.", err=True)


def _fields(session: Session) -> dict[str, object]:
    kept = {name: value for name, value in asdict(session).items() if name in ("title", "status", "created", "updated")}
    return {"session_id": session.id, "cwd": str(session.cwd), **kept, **({"undone": True} if session.undone else {})}


def _row(session: Session) -> tuple[Text, ...]:
    ending = (session.status, STATUS_STYLES[session.status]) if session.status else ""
    status = ("undone", "yellow") if session.undone else ending
    return tuple(map(styled, (session.id, status, _age(session.updated), session.cwd.name, session.title)))


def _age(when: float) -> str:
    seconds = max(time.time() - when, 0)
    ages = (f"{seconds // unit:.0f} {name} ago" for below, unit, name in AGES if seconds < below)
    return next(ages, f"{datetime.fromtimestamp(when):%Y-%m-%d}")
