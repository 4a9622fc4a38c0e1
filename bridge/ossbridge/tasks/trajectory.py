"""Writes a session's rlog file after each task, if the operator named a folder for them."""

import time
from collections.abc import Sequence

from ossbridge.events import Record
from ossbridge.settings import Settings
from ossbridge.store.exports import export
from ossbridge.store.sessions import Session


def save_trajectory(settings: Settings, session: Session, records: Sequence[Record]) -> None:
    """One file for the session, named for its start in UTC and replaced whole. May raise `OSError`."""
    assert settings.trajectory_dir
    name = time.strftime(f"%Y%m%d/%H%M%S-{session.id}.rlog", time.gmtime(session.created))
    path = settings.trajectory_dir / name
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".tmp")
    draft.touch(0o600)
    draft.write_text(export(session, records, "rlog", settings), "utf-8")
    draft.replace(path)
