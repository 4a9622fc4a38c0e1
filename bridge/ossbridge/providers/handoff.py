"""Tells an agent what happened in the session while it was not the one at work."""

from collections.abc import Sequence

from ossbridge.events import AgentChosen, Checked, Record, Reply, TaskEnded, TaskStarted, ToolFinished, ToolStarted
from ossbridge.text import clip, one_line, tail

HANDOFF_CHARACTERS = 8_000


def handoff(records: Sequence[Record], agent: str, *, fresh: bool) -> str:
    """What `agent` has missed, or nothing. `records` is the conversation before the agent is chosen."""
    lines: list[str] = []
    titles: dict[str, str] = {}
    current, prompt = agent, ""
    for record in records:
        match event := record.event:
            case TaskStarted():
                prompt = f"The user asked: {clip(event.prompt, 2000)}"
            case AgentChosen():
                current = event.agent
                if current == agent and not fresh:
                    lines.clear()
                elif prompt:
                    lines.append(prompt)
                prompt = ""
            case _ if current == agent and not fresh:
                pass
            case ToolStarted():
                titles[event.call.id] = one_line(event.title, 160)
            case ToolFinished():
                lines.append(f"- {titles.get(event.call_id, 'a tool call')}{'' if event.ok else ' (failed)'}")
            case Reply() if event.text and not event.call:
                lines.append(f"{current} said: {clip(event.text, 1500)}")
            case Checked() if not event.baseline:
                lines.append(f"The check {'passed' if event.result.passed else 'failed'}.")
            case TaskEnded() if event.receipt.changes:
                lines.append(f"Files changed: {one_line(', '.join(c.path for c in event.receipt.changes), 600)}")
    if not lines:
        return ""
    story = tail("\n".join(lines), HANDOFF_CHARACTERS)
    return f"Background: this happened earlier in the session, and its edits are in the files.\n{story}"
