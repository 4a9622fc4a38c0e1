"""A session's trajectory: on request, and as a file after each task if the operator named a folder for them."""

import time
from collections.abc import Sequence
from dataclasses import replace

from ossbridge.events import Record, TaskEnded
from ossbridge.receipt import Receipt
from ossbridge.settings import Settings
from ossbridge.store.exports import ExportFormat, export
from ossbridge.store.sessions import Session
from ossbridge.warning import TaskWarning
from ossbridge.workspace.git import Repository


def trajectory(session: Session, records: Sequence[Record], format: ExportFormat, settings: Settings) -> str:
    repository = Repository.around(session.cwd, session.cwd) if format == "rlog" else None
    return export(session, records, format, settings, repository.commit_at(session.created) if repository else "")


def save_trajectory(settings: Settings, session: Session, records: Sequence[Record], receipt: Receipt) -> Receipt:
    """One file for the session, named for its start in UTC and replaced whole.

    `receipt` is about to follow `records` in the log. It comes back with a warning if the file could not be written.
    """
    assert settings.trajectory_dir
    path = settings.trajectory_dir / time.strftime(f"%Y%m%d/%H%M%S-{session.id}.rlog", time.gmtime(session.created))
    text = trajectory(session, [*records, Record(len(records), time.time(), TaskEnded(receipt))], "rlog", settings)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".tmp")
        draft.touch(0o600)
        draft.write_text(text, "utf-8")
        draft.replace(path)
    except OSError as error:
        warning = TaskWarning("trajectory", f"The trajectory was not saved: {error}. Check the trajectory_dir setting.")
        return replace(receipt, warnings=(*receipt.warnings, warning))
    return receipt
