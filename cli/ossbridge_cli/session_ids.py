"""Which session a command means: the one of an id, of the start of an id, or this folder's latest."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ossbridge import BadInput, Session, SessionReader, UnknownSession
from ossbridge.text import one_line
from ossbridge_cli.flags import absolute
from ossbridge_cli.terminal import printable, short_path

if TYPE_CHECKING:
    from ossbridge import Bridge

MIN_PREFIX = 4
"""As in git. A shorter one would too often match by accident, and `undo` would act on it."""
LISTED = 5


def resolve(bridge: "Bridge | SessionReader", given: str | None) -> str:
    """The whole id. Only None means the latest session: an empty id is a script's variable that was not set."""
    if given is None:
        return announce(latest(bridge, absolute("."))).id
    found = bridge.matching_sessions(given) if given else []
    if not found:
        return bridge.session(given).id
    if len(given) < MIN_PREFIX:
        raise BadInput(f"{given!r} is too short for a session's id. Give at least {MIN_PREFIX} characters.")
    if len(found) > 1:
        lines = "".join(f"\n  {one.id}  {one.title}" for one in found[:LISTED])
        raise BadInput(f"The ids of {len(found)} sessions begin with {given}. Give more of the one you mean:{lines}")
    return found[0].id


def latest(bridge: "Bridge | SessionReader", folder: str | Path) -> Session:
    for session in bridge.sessions(folder, 1):
        return session
    raise UnknownSession(
        f"There is no session in {short_path(folder)} yet. Go to the folder that the task ran in, "
        "or take an id from `ossbridge sessions`."
    )


def announce(session: Session) -> Session:
    line = f"Using this folder's latest session, {session.id}: {one_line(session.title, 60)}"
    click.secho(printable(line), dim=True, err=True)
    return session


def id_and_paths(first: str | None, rest: Sequence[str]) -> tuple[str | None, Sequence[str]]:
    """Of `[ID] [PATH]...`. What could be an id is one, and so is a word that does not look like a path."""
    if first is None or re.fullmatch(f"[0-9a-f]{{{MIN_PREFIX},}}", first):
        return first, rest
    return (None, (first, *rest)) if "/" in first or "." in first or os.path.lexists(first) else (first, rest)
