"""A subfolder's `AGENTS.md`, which comes with the first result from there."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from ossbridge.events import Compacted, Record, ToolFinished
from ossbridge.store.journal import conversation
from ossbridge.text import scrub
from ossbridge.tools.base import Action, Context
from ossbridge.workspace import instructions

COMMAND_WORDS = 30
_WORD = re.compile(r"'([^'\s]*(?: [^'\s]+){0,3})'|([\w@./-]{1,300})")


def folder_instructions(action: Action, context: Context, records: Sequence[Record]) -> str:
    """What to add to the action's result: the instructions on the way to its files that the model does not have."""
    limit = min(instructions.MOST_CHARACTERS, context.output_limit // 2)
    news = ""
    for found in instructions.on_the_way_to(context.workspace.roots, _places(action, context.root)):
        text = scrub(f"\n\n{found.told(limit)}")
        # One that finds no room comes with the next result.
        if (not news or len(news + text) <= limit) and not any(text in result for result in _in_view(records)):
            news += text
    return news


def _places(action: Action, root: Path) -> list[Path]:
    """A command's title names its folder, and the files that it works on."""
    if action.kind != "execute":
        return [Path(location.path) for location in action.locations]
    words = (found[1] or found[2] or "" for found in islice(_WORD.finditer(action.title), COMMAND_WORDS))
    return [root / word for word in words if ".." not in word and len(word) <= 300]


def _in_view(records: Sequence[Record]) -> Iterator[str]:
    """The results that no compaction or rewind has taken from the model, the latest first."""
    kept_from, pruned = 0, set[str]()
    for record in reversed(conversation(records)):
        if record.seq < kept_from:
            return
        if isinstance(event := record.event, Compacted):
            kept_from = max(kept_from, event.kept_from)
            pruned.update(event.pruned)
        elif isinstance(event, ToolFinished) and event.call_id not in pruned:
            yield event.output
