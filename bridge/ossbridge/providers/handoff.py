"""Tells an agent what happened in the session while it was not the one at work."""

from collections.abc import Sequence

from ossbridge import events
from ossbridge.settings import LOCAL_AGENT
from ossbridge.text import clip, one_line

HANDOFF_CHARACTERS = 8_000
STEP = "- "
"""Begins the line of a tool call. These are the first to go when the story is too long."""


def handoff(records: Sequence[events.Record], agent: str, *, fresh: bool) -> str:
    """What `agent` has missed, or nothing. `records` is the conversation before the agent is chosen."""
    lines: list[str] = []
    waiting: list[str] = []
    """What the task tells whoever is chosen next, and so is news only to the others."""
    titles: dict[str, str] = {}
    current, present = "", False
    for record in records:
        match event := record.event:
            case events.TaskStarted():
                waiting.append(f"The user asked: {clip(event.prompt, 2000)}")
                current, present = "", False
            case events.Undone():
                waiting.append(f"The user undid the edits to: {one_line(', '.join(event.paths), 600)}")
            case events.AgentChosen():
                lines += waiting
                current, waiting = event.agent, []
                present = current == agent == LOCAL_AGENT
            case events.AgentSession():
                # Being chosen is not enough for another agent: the task may have ended before it was told anything.
                present = present or (event.agent == current == agent and not fresh)
            case events.ToolStarted():
                titles[event.call.id] = one_line(event.title, 160)
            case events.ToolFinished():
                lines.append(f"{STEP}{titles.get(event.call_id, 'a tool call')}{'' if event.ok else ' (failed)'}")
            case events.Reply() if event.text and not event.call:
                lines.append(f"{current} said: {clip(event.text, 1500)}")
            case events.Checked() if not event.baseline:
                lines.append(f"The check {'passed' if event.result.passed else 'failed'}.")
            case events.TaskEnded(receipt=receipt):
                if receipt.changes:
                    lines.append(f"Files changed: {one_line(', '.join(c.path for c in receipt.changes), 600)}")
                if receipt.status != "completed" and current:
                    lines.append(f"That task ended as {receipt.status}.")
                if not current:
                    waiting = waiting[:-1]
                current = ""
        if present:
            lines.clear()
    return f"Background: this happened earlier in the session.\n{_shortened(lines)}" if lines else ""


def _shortened(lines: Sequence[str]) -> str:
    """Without the oldest calls; if that is not enough, without the middle."""
    excess = sum(len(line) + 1 for line in lines) - HANDOFF_CHARACTERS
    kept = []
    for line in lines:
        if excess > 0 and line.startswith(STEP):
            excess -= len(line) + 1
        else:
            kept.append(line)
    return clip("\n".join(kept), HANDOFF_CHARACTERS)
