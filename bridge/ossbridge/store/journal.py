"""One session's log, open for writing."""

import logging
from collections.abc import Iterable

from ossbridge.events import (
    Activity,
    CompactionStarted,
    Event,
    LiveEvent,
    Record,
    Rewound,
    ToolStarted,
)
from ossbridge.host import Host
from ossbridge.store.sessions import Sessions
from ossbridge.text import one_line, scrub

logger = logging.getLogger(__name__)


class Journal:
    """Stores each event, then shows it to the host. Its owner holds the session's lock."""

    def __init__(self, sessions: Sessions, session_id: str, host: Host) -> None:
        self.session_id = session_id
        self.records = sessions.records(session_id)
        self.activity = ""
        self._sessions = sessions
        self.host = host

    async def emit(self, event: Event) -> None:
        event = scrub(event)
        if not isinstance(event, LiveEvent):
            self.records.append(self._sessions.append(self.session_id, len(self.records), event))
        self.activity = activity_of(event) or self.activity
        try:
            await self.host.observe(event)
        except Exception:
            # The task belongs to the Bridge: it outlives a front end that has lost its client.
            logger.warning("The front end failed to show a %s event.", type(event).__name__, exc_info=True)


def activity_of(event: Event) -> str | None:
    """The line of progress that an event stands for, if any."""
    match event:
        case Activity(text=text) | ToolStarted(title=text):
            return one_line(text, 200)
        case CompactionStarted():
            return "Compacting the conversation"
        case _:
            return None


def conversation(records: Iterable[Record]) -> list[Record]:
    """The records that no rewind has taken back."""
    kept: list[Record] = []
    for record in records:
        if isinstance(record.event, Rewound):
            while kept and kept[-1].seq >= record.event.task:
                kept.pop()
        else:
            kept.append(record)
    return kept
