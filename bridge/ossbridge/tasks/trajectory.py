"""Writes a session's rlog file after each task, if the operator named a folder for them."""

from collections.abc import Sequence

from ossbridge.events import Record
from ossbridge.settings import Settings
from ossbridge.store.sessions import Session


def save_trajectory(settings: Settings, session: Session, records: Sequence[Record]) -> None:
    """Called only when `trajectory_dir` is set. May raise `OSError`."""
