"""Sums up real use. It reads only a few fields of a few events, through an index of their own."""

import json
import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from ossbridge.store.database import Database
from ossbridge.store.schema import COUNTED
from ossbridge.text import scrub
from ossbridge.warning import UNKNOWN_KIND

_EVENTS = f"""
    SELECT session_id, time, type, CASE type
        WHEN 'task_ended' THEN json_extract(
            body, '$.receipt.session_id', '$.receipt.status', '$.receipt.model', '$.receipt.usage',
            '$.receipt.attempts', '$.receipt.applied', '$.receipt.changes[0].kind', '$.receipt.items[0].status',
            '$.warning_kinds', '$.receipt.warnings[0]')
        WHEN 'checked' THEN json_extract(body, '$.baseline', '$.result.passed')
        WHEN 'reply' THEN json_extract(body, '$.slips')
        WHEN 'notice' THEN json_array(substr(json_extract(body, '$.kind'), 6))
        ELSE json_extract(body, '$.task', '$.partial') END,
        CASE type WHEN 'task_ended' THEN (
            SELECT max(seq) FROM tasks WHERE tasks.session_id = events.session_id AND tasks.seq < events.seq) END
    FROM events INDEXED BY counted WHERE {COUNTED} AND time >= ? ORDER BY session_id, seq
"""
_OF_REAL_USE = """
    SELECT id, cwd, parent FROM sessions WHERE parent IS NULL OR EXISTS (SELECT 1 FROM tasks WHERE session_id = parent)
"""
"""An evaluation's session has no task of its own."""


@dataclass
class Stats:
    """A group counts as its items, and the tries of a task count as that one task."""

    tasks: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    models: Counter[str] = field(default_factory=Counter)
    projects: Counter[str] = field(default_factory=Counter)
    checked: int = 0
    """The tasks whose check ran on their work."""
    passed_first: int = 0
    """The tasks that passed their check at the first attempt of the first try."""
    with_tries: int = 0
    tries: int = 0
    undone: int = 0
    unapplied: int = 0
    """The sessions that have work which is neither applied nor discarded."""
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    warnings: Counter[str] = field(default_factory=Counter)
    """By kind, how many tasks had one."""
    slips: Counter[str] = field(default_factory=Counter)

    def to_dict(self) -> dict[str, Any]:
        return {
            name: dict(value.most_common()) if isinstance(value, Counter) else value
            for name, value in vars(self).items()
        }


def stats(database: Database, since: float, counts: Callable[[Path], bool]) -> Stats:
    """Sum up the tasks that ended after the Unix time `since`, in the projects for which `counts` is true."""
    found, sessions = Stats(), {row[0]: row[1:] for row in database.execute(_OF_REAL_USE)}
    for session_id, rows in groupby(database.execute(_EVENTS, since), key=lambda row: row[0]):
        cwd, parent = sessions.get(session_id, (None, None))
        if cwd and counts(Path(os.fsdecode(cwd))):
            events = [(kind, json.loads(fields), start) for _, _, kind, fields, start in rows]
            _add_session(found, session_id, scrub(os.fsdecode(cwd)), events, is_item=bool(parent))
    return found


def _add_session(
    found: Stats, session_id: str, project: str, events: list[tuple[str, Any, int]], *, is_item: bool
) -> None:
    checks: list[bool] = []
    slips: list[str] = []
    counted: set[int] = set()
    unapplied = False
    for kind, fields, start in events:
        match kind, fields:
            case "checked", [is_baseline, passed] if not is_baseline:
                checks.append(passed)
            case "reply" | "notice", _:
                slips += fields
            case "applied" | "undone", [task, is_partial] if not is_partial:
                unapplied = False
                if kind == "undone" and task in counted:
                    counted.remove(task)
                    found.undone += 1
            case "task_ended", [owner, status, model, usage, tries, applied, changed, is_group, kinds, has_warnings]:
                # A fork's log holds the tasks of the session that it was copied from.
                if owner == session_id:
                    counted.add(start)
                    # The finished work of an item is its group's.
                    unapplied = applied is False and bool(changed) and not (is_item and status == "completed")
                if owner == session_id and not is_group:
                    found.tasks += 1
                    found.statuses[status] += 1
                    found.models[model or "none"] += 1
                    found.projects[project] += 1
                    found.checked += bool(checks)
                    found.passed_first += bool(checks and checks[0] and (tries or 1) == 1)
                    found.with_tries += bool(tries)
                    found.tries += tries or 0
                    found.warnings.update(set(kinds or [UNKNOWN_KIND] * bool(has_warnings)))
                    found.slips.update(slips)
                    _add_usage(found, usage or {})
                checks, slips = [], []
    found.unapplied += unapplied


def _add_usage(found: Stats, usage: Mapping[str, int]) -> None:
    found.input_tokens += usage.get("input_tokens", 0)
    found.cached_tokens += usage.get("cached_tokens", 0)
    found.output_tokens += usage.get("output_tokens", 0)
