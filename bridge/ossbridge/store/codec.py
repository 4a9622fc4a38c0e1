"""Stored events to and from their rows."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast, get_args

from pydantic import TypeAdapter
from pydantic.alias_generators import to_snake

from ossbridge.events import StoredEvent, TaskEnded
from ossbridge.receipt import Receipt
from ossbridge.warning import TaskWarning, kind_of

TYPES: dict[str, type[StoredEvent]] = {to_snake(kind.__name__): kind for kind in get_args(StoredEvent)}
"""A row names its event's class, as `task_started` does `TaskStarted`, so such a class is never renamed."""
NAMES = {kind: name for name, kind in TYPES.items()}


@dataclass(frozen=True)
class _Ending:
    """A `TaskEnded` as it is stored. The receipt's warnings stay plain strings, for those who read an export."""

    receipt: Receipt
    warning_kinds: tuple[str, ...] = ()
    refused: bool = False


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(_Ending if name == "task_ended" else TYPES[name])


def encode(event: StoredEvent) -> tuple[str, str]:
    """Return the event's type name, and its fields as JSON."""
    name, stored = NAMES[type(event)], cast(object, event)
    if isinstance(event, TaskEnded):
        stored = _Ending(event.receipt, tuple(map(kind_of, event.receipt.warnings)), event.refused)
    return name, _adapter(name).dump_json(stored).decode()


def decode(name: str, body: str) -> StoredEvent:
    event: StoredEvent | _Ending = _adapter(name).validate_json(body)
    if not isinstance(event, _Ending):
        return event
    warnings = tuple(map(TaskWarning, event.warning_kinds, event.receipt.warnings))
    return TaskEnded(replace(event.receipt, warnings=warnings or event.receipt.warnings), event.refused)
