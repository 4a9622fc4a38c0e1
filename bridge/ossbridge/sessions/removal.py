"""Deleting sessions to get their space back, without losing work that exists nowhere else."""

from collections.abc import Sequence
from dataclasses import dataclass

from ossbridge.errors import BadInput, BridgeError, SessionBusy, StoreError
from ossbridge.host import Host
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.store.sessions import Session


@dataclass(frozen=True)
class Removal:
    removed: tuple[str, ...]
    """The ids of the sessions that are gone, without those of their items and tries."""
    problems: tuple[str, ...]
    """A sentence for each session that was kept, and for space that could not be given back."""


async def remove(keeper: SessionKeeper, sessions: Sequence[Session], *, force: bool) -> Removal:
    """Each goes whole, with its items and tries, or stays whole. One's refusal costs no other."""
    removed, problems = [], []
    named = {session.id: session for session in sessions}
    for session in named.values():
        if session.parent in named:
            continue
        try:
            await _remove(keeper, session, force)
            removed.append(session.id)
        except SessionBusy:
            problems.append(f"Session {session.id} is running. Wait for it, or cancel it.")
        except BridgeError as error:
            problems.append(str(error))
    if removed:
        try:
            await keeper.prune()
            await keeper.store.database.shrink()
        except StoreError as error:
            problems.append(f"The space was not given back. {error}")
    return Removal(tuple(removed), tuple(problems))


async def _remove(keeper: SessionKeeper, session: Session, force: bool) -> None:
    store = keeper.store
    if session.parent and store.exists(session.parent):
        raise BadInput(f"Session {session.id} is part of session {session.parent}. Remove that one.")
    async with keeper.hold(session, Host()):
        # Holding keeps the work of a killed task as unapplied. Holding all at once could use up the descriptors.
        for child in store.descendants(session.id):
            async with keeper.hold(child, Host()):
                pass
        async with store.database.writing():
            children = store.descendants(session.id)
            if any(child.status == "running" for child in children):
                raise SessionBusy
            waiting = [one.id for one in (session, *children) if keeper.unapplied(one.id)]
            if waiting and not force:
                where = "" if waiting[0] == session.id else f" in {len(waiting)} of its items, such as {waiting[0]}"
                raise BadInput(f"Session {session.id} has unapplied work{where}. Apply it, undo it, or use --force.")
            for one in (*children, session):
                store.delete(one.id)
