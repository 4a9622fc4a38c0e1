"""A compaction on request. It is no task, but any process can see it and cancel it like one."""

from collections.abc import Awaitable, Callable

import anyio

from ossbridge.errors import BridgeError
from ossbridge.events import Compacted
from ossbridge.store.sessions import Session, Sessions
from ossbridge.tasks.task import WATCH_SECONDS

COMPACTING = "Compacting the conversation"


async def watched(sessions: Sessions, session_id: str, compact: Callable[[], Awaitable[Compacted]]) -> Compacted:
    """The caller holds the session."""

    async def watch() -> None:
        while not sessions.cancel_requested(session_id):
            await anyio.sleep(WATCH_SECONDS)
        group.cancel_scope.cancel()

    sessions.request_cancel(session_id, wanted=False)
    sessions.set_activity(session_id, COMPACTING)
    try:
        async with anyio.create_task_group() as group:
            group.start_soon(watch)
            compacted = await compact()
            group.cancel_scope.cancel()
            return compacted
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    finally:
        sessions.set_activity(session_id, "")
    raise BridgeError("The compaction was cancelled. Nothing was lost, and the session can go on.")


def is_compacting(sessions: Sessions, session: Session) -> bool:
    """The activity alone may be what a killed process left."""
    if session.activity != COMPACTING:
        return False
    lock = sessions.lock(session.id)
    free = lock.try_acquire(shared=True)
    lock.release()
    return not free
