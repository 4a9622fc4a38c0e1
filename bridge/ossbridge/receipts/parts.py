"""The parts of a task that a caller can page through."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ossbridge import events
from ossbridge.events import Record
from ossbridge.receipt import Receipt
from ossbridge.receipts.brief import Part
from ossbridge.receipts.steps import steps_of


def text_of(part: Part, receipt: Receipt, records: Callable[[], Sequence[Record]]) -> str:
    match part:
        case "diff":
            return receipt.diff
        case "answer":
            return receipt.answer if receipt.data is None else json.dumps(receipt.data, ensure_ascii=False)
        case "steps":
            return "".join(f"{step}\n" for step in steps_of(records()))
    return transcript(records())


def transcript(task: Sequence[Record]) -> str:
    """Return a task as plain text, with all that `brief` may cut but the diff. The text only grows at its end."""
    return "".join(f"{line}\n" for record in task for line in _lines(record))


def _lines(record: Record) -> Iterator[str]:
    match event := record.event:
        case events.TaskStarted():
            yield f"[user] {event.prompt}"
        case events.AgentChosen():
            yield f"[agent] {event.agent} ({event.model})"
        case events.Steer() | events.Notice(slip=None):
            yield f"[ossbridge] {event.text}"
        case events.Reply() if event.text:
            yield f"[model] {event.text}"
        case events.ToolStarted():
            yield f"[call] {event.title}"
        case events.ToolFinished():
            yield f"[{'result' if event.ok else 'error'}] {event.output}"
        case events.TaskEnded():
            yield f"[receipt]\n{replace(event.receipt, diff='', answer='').to_text()}"
