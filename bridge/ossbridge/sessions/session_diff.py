"""The net change of a session: the work of its tasks that has landed, and was not undone."""

from dataclasses import replace
from pathlib import Path

from ossbridge.receipt import Receipt
from ossbridge.receipts.stored import ended_tasks
from ossbridge.store.sessions import Sessions
from ossbridge.text import scrub
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import ChangeStore
from ossbridge.workspace.commands.masking import Secrets

LEFT_OUT = TaskWarning("unapplied", "This diff leaves out the unapplied work, which the task's own diff has.")


async def with_session_diff(receipt: Receipt, store: Sessions, changes: ChangeStore) -> Receipt:
    """Return `receipt` with the net change of its session up to its task. A fork's begins where it was forked."""
    so_far = [one for one in ended_tasks(store, receipt.session_id) if one.id.number <= (receipt.task or 0)]
    tasks = [one.seq for one in so_far if one.landed() and one.ended.receipt.session_id == receipt.session_id]
    is_undone = any(one.id.number == receipt.task and one.is_undone for one in so_far)
    unapplied = receipt.applied is False and not is_undone
    if unapplied and not tasks:
        return receipt
    net = await changes.net_report(receipt.session_id, tasks)
    warnings = tuple(dict.fromkeys((*receipt.warnings, *net.warnings, *[LEFT_OUT] * unapplied)))
    diff = Secrets.of(Path(receipt.cwd)).masked(net.diff)
    return scrub(replace(receipt, changes=net.changes, diff=diff, warnings=warnings))
