"""Where a task's work lands. A new destination is a file here and an entry in `DESTINATIONS`."""

from collections.abc import Mapping

from ossbridge.delivery.branch import Branch
from ossbridge.delivery.destination import Destination, Target
from ossbridge.delivery.folder import Folder
from ossbridge.errors import BadInput
from ossbridge.events import TaskStarted
from ossbridge.options import TaskOptions
from ossbridge.store.sessions import Session, Sessions
from ossbridge.workspace.workspaces import Workspaces

DESTINATIONS: Mapping[str, type[Destination]] = {"branch": Branch}
"""By the option that asks for each. Without one it is `Folder`. Until work has landed, `HeldStore` has it."""


def destination_for(started: TaskStarted, session: Session, workspaces: Workspaces) -> Destination:
    return DESTINATIONS.get(started.destination, Folder)(started, session, workspaces)


async def target_of(store: Sessions, session: Session, given: TaskOptions) -> Target:
    """Find where a new task's work is to land. An item follows its group, and a follow-up the task before.

    Raises `BadInput` if it could never land there.
    """
    option = next((name for name in DESTINATIONS if given.get(name)), "")
    if option and given.get("apply") == "direct":
        raise BadInput(f"With `{option}`, the work is done in a private copy. Leave `apply` out, or give manual.")
    last = next((started for started in store.starts(session.parent or session.id) if not started.question), None)
    if session.parent:
        return Target(last.destination, last.target, last.commit) if last else Target()
    if option:
        target = Target(option, str(given.get(option)))
    elif last and last.destination and given.get("apply") != "direct":
        target = Target(last.destination, last.target)
    else:
        return Target()
    try:
        return await DESTINATIONS[target.destination].prepare(store, session, target)
    except BadInput:
        if given.get("question"):
            return Target()
        raise
