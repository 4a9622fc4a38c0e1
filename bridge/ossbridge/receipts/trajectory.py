"""Writes a session's rlog file after each task, if the operator named a folder for them."""

import time
from collections.abc import Sequence
from dataclasses import replace

from ossbridge.events import Record, TaskEnded
from ossbridge.receipt import Receipt
from ossbridge.settings import Settings
from ossbridge.store.exports import export
from ossbridge.store.sessions import Session
from ossbridge.warning import TaskWarning


def save_trajectory(settings: Settings, session: Session, records: Sequence[Record], receipt: Receipt) -> Receipt:
    """One file for the session, named for its start in UTC and replaced whole.

    `receipt` is about to follow `records` in the log. It comes back with a warning if the file could not be written.
    """
    assert settings.trajectory_dir
    path = settings.trajectory_dir / time.strftime(f"%Y%m%d/%H%M%S-{session.id}.rlog", time.gmtime(session.created))
    text = export(session, [*records, Record(len(records), time.time(), TaskEnded(receipt))], "rlog", settings)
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
