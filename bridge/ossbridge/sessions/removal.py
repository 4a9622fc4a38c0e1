"""Deleting sessions to get their space back, without losing work that exists nowhere else."""

from collections.abc import Sequence
from dataclasses import dataclass

from ossbridge.errors import BridgeError, SessionBusy, StoreError
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.store.sessions import Session


@dataclass(frozen=True)
class Removal:
    removed: tuple[str, ...]
    """The ids of the sessions that are gone, without those of their items and tries."""
    problems: tuple[str, ...]
    """A sentence for each session that was kept, and for space that could not be given back."""


async def remove(keeper: SessionKeeper, sessions: Sequence[Session], *, force: bool) -> Removal:
    """Delete each session with its items and tries, or leave it whole. One that must stay does not stop the others."""
    removed, problems = [], []
    named = {session.id: session for session in sessions}
    for session in named.values():
        if session.parent in named:
            continue
        if session.parent and keeper.store.exists(session.parent):
            problems.append(f"Session {session.id} is part of session {session.parent}. Remove that one.")
            continue
        try:
            await keeper.delete_log(session, force=force)
            removed.append(session.id)
        except SessionBusy:
            problems.append(f"Session {session.id} is running. Wait for it, or cancel it.")
        except BridgeError as error:
            problems.append(str(error))
    if removed:
        try:
            await keeper.workspaces.changes.prune()
            await keeper.store.database.shrink()
        except StoreError as error:
            problems.append(f"The space was not given back. {error}")
    return Removal(tuple(removed), tuple(problems))
