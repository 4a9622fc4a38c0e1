"""Where a task's work lands. A new destination is a file here and an entry in `DESTINATIONS`."""

from ossbridge.delivery.branch import Branch
from ossbridge.delivery.destination import Destination
from ossbridge.delivery.folder import Folder
from ossbridge.events import TaskStarted
from ossbridge.store.sessions import Session
from ossbridge.workspace.workspaces import Workspaces

DESTINATIONS: tuple[type[Destination], ...] = (Branch, Folder)
"""The first that takes a task is its destination. Until its work lands there, `Hold` has it."""


def destination_for(started: TaskStarted, session: Session, workspaces: Workspaces) -> Destination:
    return next(kind for kind in DESTINATIONS if kind.takes(started))(started, session, workspaces)
