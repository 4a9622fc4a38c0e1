"""What a task takes over from the tasks before it in its session, and from its project's settings."""

from collections.abc import Iterable
from pathlib import Path

from ossbridge.events import AgentChosen, Record, Rewound, TaskStarted
from ossbridge.options import TaskOptions
from ossbridge.settings import LOCAL_AGENT, ProjectSettings, Settings
from ossbridge.store.journal import Journal, conversation


def with_defaults(options: TaskOptions, journal: Journal, settings: Settings, root: Path) -> TaskOptions:
    """Fill in the session's agent, model and effort, and the project's checks. A mode or an escalation is not kept."""
    previous = _previous(journal.records)
    if previous is None or previous.question:
        previous = _previous(journal.whole(TaskStarted, AgentChosen, Rewound))
    agent = options.get("agent") or (previous.agent if previous else LOCAL_AGENT)
    agent = LOCAL_AGENT if options.get("question") else agent
    kept = previous if previous and previous.agent == agent else None
    project = ProjectSettings() if options.get("question") else settings.project(root)
    return options | {
        "agent": agent,
        "check": options.get("check") or project.check,
        "regression_check": options.get("regression_check") or project.regression_check,
        "model": options.get("model") or (kept.model if kept else None),
        "effort": options.get("effort") or (kept.effort if kept else None),
    }


def _previous(records: Iterable[Record]) -> TaskStarted | None:
    """Return the start of the latest task for which an agent was opened. A question counts only as the first."""
    previous = candidate = None
    for record in conversation(records):
        if isinstance(record.event, TaskStarted):
            candidate = record.event
        elif isinstance(record.event, AgentChosen) and candidate and not (candidate.question and previous):
            previous = candidate
    return previous
