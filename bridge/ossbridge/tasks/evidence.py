"""What a caller would want to know before it trusts a task's result."""

from pathlib import Path

from ossbridge.events import TaskStarted
from ossbridge.workspace.changes import Report


async def doubts(root: Path, task: TaskStarted, answer: str, report: Report) -> list[str]:
    """Warnings, as sentences. `answer` is the final answer, and empty if there was none."""
    return []
