"""One session's log, open for writing."""

import logging
from collections.abc import Iterable, Sequence
from functools import cached_property

from ossbridge.events import (
    Activity,
    CompactionStarted,
    Event,
    LiveEvent,
    Record,
    Rewound,
    Steer,
    StoredEvent,
    TaskStarted,
    ToolStarted,
    events_in,
)
from ossbridge.host import Host
from ossbridge.store.control import Control
from ossbridge.store.sessions import Sessions
from ossbridge.text import one_line, scrub

logger = logging.getLogger(__name__)

COMPACTING = "Compacting the conversation"
USER_ADDS = "The user adds, while you work:\n"


class Journal:
    """Stores each event, then shows it to the host. Its owner holds the session's lock."""

    def __init__(self, sessions: Sessions, session_id: str, host: Host) -> None:
        self.session_id = session_id
        self.host = host
        self.activity = ""
        self.store = sessions
        self._first = sessions.summarised_before(session_id)
        self.records = sessions.records(session_id, self._first)
        """The log without the tasks that a summary stands in for, so that a long session costs no more to go on."""

    @property
    def next_seq(self) -> int:
        return self._first + len(self.records)

    @property
    def task(self) -> Sequence[Record]:
        """The records of the latest task."""
        return latest_task(self.records)

    @property
    def started(self) -> TaskStarted:
        """The event with which the latest task began."""
        return events_in(self.task[:1], TaskStarted)[0]

    def whole(self, *kinds: type[StoredEvent]) -> list[Record]:
        """Return the log from its beginning, or only its events of these kinds. This slows as the session grows."""
        earlier = self.store.records(self.session_id, 0, self._first, kinds)
        return earlier + [record for record in self.records if not kinds or isinstance(record.event, kinds)]

    @cached_property
    def control(self) -> Control:
        """The control row of the task that this journal's owner has begun."""
        return Control(self.store.database, self.session_id, self.store.get(self.session_id).tasks)

    async def pass_on_messages(self) -> bool:
        """Log, for the agent, what callers have sent to the running task. False if there was nothing."""
        messages = await self.control.receive()
        for message in messages:
            await self.emit(Steer(USER_ADDS + message))
        return bool(messages)

    async def emit(self, event: Event, stored: StoredEvent | None = None) -> None:
        """Store the event unless it is live, and show it to the host. If given, `stored` is logged in its place."""
        event = scrub(event)
        if not isinstance(event, LiveEvent):
            async with self.store.database.writing():
                record = self.store.append(self.session_id, self.next_seq, scrub(stored) if stored else event)
            self.records.append(record)
        self.activity = activity_of(event) or self.activity
        try:
            await self.host.observe(event)
        except Exception:
            # The task belongs to the Bridge: it outlives a front end that has lost its client.
            logger.warning("The front end failed to show a %s event.", type(event).__name__, exc_info=True)


def activity_of(event: Event) -> str | None:
    """Return the line of progress that an event stands for, if any."""
    match event:
        case Activity(text=text) | ToolStarted(title=text):
            return one_line(text, 200)
        case CompactionStarted():
            return COMPACTING
    return None


def conversation(records: Iterable[Record]) -> list[Record]:
    """Return the records that no rewind has taken back."""
    kept: list[Record] = []
    for record in records:
        if isinstance(record.event, Rewound):
            while kept and kept[-1].seq >= record.event.task:
                kept.pop()
        else:
            kept.append(record)
    return kept


def latest_task(records: Sequence[Record]) -> Sequence[Record]:
    """Return the records from the last `TaskStarted` on."""
    for index in reversed(range(len(records))):
        if isinstance(records[index].event, TaskStarted):
            return records[index:]
    return []
