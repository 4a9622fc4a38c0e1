"""What a task changed, as the harness saw it, and how to take that back.

Around each command a `Snapshot` of the workspace is brought up to date; around each edit, only the edited paths are
read. What differs goes into the task's `Ledger`, and the contents into the `Vault`, which all processes share.
"""

from ossbridge.workspace.changes.allowed import AllowedPaths
from ossbridge.workspace.changes.changes import Changes
from ossbridge.workspace.changes.report import Report, named
from ossbridge.workspace.changes.tracker import Tracker, Watched

__all__ = ["AllowedPaths", "Changes", "Report", "Tracker", "Watched", "named"]
