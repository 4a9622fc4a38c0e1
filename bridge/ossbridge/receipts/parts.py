"""The parts of a task that a caller can page through."""

import json
from collections.abc import Callable, Sequence

from ossbridge.events import Record
from ossbridge.receipt import Receipt
from ossbridge.receipts.brief import Part, transcript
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
