"""Stored events to and from their rows."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter

from ossbridge import events
from ossbridge.events import StoredEvent

TYPES: dict[str, type[StoredEvent]] = {
    "task_started": events.TaskStarted,
    "agent_chosen": events.AgentChosen,
    "agent_session": events.AgentSession,
    "steer": events.Steer,
    "reply": events.Reply,
    "tool_started": events.ToolStarted,
    "tool_finished": events.ToolFinished,
    "round_usage": events.RoundUsage,
    "notice": events.Notice,
    "checked": events.Checked,
    "compacted": events.Compacted,
    "rewound": events.Rewound,
    "undone": events.Undone,
    "task_ended": events.TaskEnded,
}
NAMES = {kind: name for name, kind in TYPES.items()}


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(TYPES[name])


def encode(event: StoredEvent) -> tuple[str, str]:
    """The event's type name, and its fields as JSON."""
    name = NAMES[type(event)]
    return name, _adapter(name).dump_json(event).decode()


def decode(name: str, body: str) -> StoredEvent:
    event: StoredEvent = _adapter(name).validate_json(body)
    return event
