"""What a task changed, as the harness saw it, and how to write that elsewhere or take it back.

A `ChangeSet` is the value, `merge` fits one to other files, and `write` carries it out. Its contents are in the
`Vault`, which all processes share. The `Tracker` makes change sets: around each command it brings a `Snapshot` of the
workspace up to date, around each edit it reads the edited paths, and what differs goes into the task's `Ledger`.
"""

from ossbridge.workspace.changes.allowed import AllowedPaths
from ossbridge.workspace.changes.changeset import ChangeSet
from ossbridge.workspace.changes.report import ChangeReport, named
from ossbridge.workspace.changes.store import ChangeStore
from ossbridge.workspace.changes.tracker import Tracker, WatchedAction

__all__ = ["AllowedPaths", "ChangeReport", "ChangeSet", "ChangeStore", "Tracker", "WatchedAction", "named"]
