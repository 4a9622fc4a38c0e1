"""Fills in what a request leaves out, and refuses what its caller may not have."""

from collections.abc import Sequence
from pathlib import Path

from ossbridge.errors import BadInput
from ossbridge.events import AgentChosen, Record, TaskStarted
from ossbridge.host import Host
from ossbridge.settings import LOCAL_AGENT, MODES, Mode, Settings
from ossbridge.store.sessions import Session
from ossbridge.tasks.request import TaskRequest, workspace_root


def root_for(request: TaskRequest, session: Session | None, settings: Settings, host: Host) -> Path:
    cwd = request.cwd or (session and session.cwd)
    if not cwd:
        raise BadInput("`cwd` is missing. Give the absolute path of the project's folder.")
    root = workspace_root(cwd, settings.allowed_roots if host.remote else ())
    if session and root != session.cwd:
        raise BadInput(f"Session {session.id} works in {session.cwd}. Leave `cwd` out, or start a new session.")
    return root


def mode_for(asked: Mode | None, settings: Settings, host: Host) -> Mode:
    """A default above a remote caller's ceiling is lowered to it; a mode that it asks for is refused."""
    mode = asked or settings.mode or host.default_mode
    if mode not in MODES:
        raise BadInput(f"There is no mode {mode!r}. The modes are: {', '.join(MODES)}.")
    if not host.remote or MODES.index(mode) <= MODES.index(settings.max_mode):
        return mode
    if asked:
        raise BadInput(
            f"Mode {asked} is above this server's max_mode, {settings.max_mode}. "
            "Ask for less, or have the operator raise max_mode in ossbridge's settings."
        )
    return settings.max_mode


def with_defaults(request: TaskRequest, records: Sequence[Record]) -> TaskRequest:
    """A session keeps its agent, model and effort. A mode is never kept, and neither is an escalation."""
    previous = None
    for record in records:
        if isinstance(record.event, TaskStarted):
            candidate = record.event
        elif isinstance(record.event, AgentChosen) and not (candidate.question and previous):
            # Only options that worked are kept, and a question in between changes none.
            previous = candidate
    agent = LOCAL_AGENT if request.question else request.agent or (previous.agent if previous else LOCAL_AGENT)
    kept = previous if previous and previous.agent == agent else None
    model, effort = request.model or (kept and kept.model), request.effort or (kept and kept.effort)
    return request.model_copy(update={"agent": agent, "model": model, "effort": effort})
