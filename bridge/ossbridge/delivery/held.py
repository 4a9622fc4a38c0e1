"""The held store, where work stays until it is applied or discarded."""

from collections.abc import Sequence
from dataclasses import replace

import anyio
from anyio import to_thread

from ossbridge.delivery.destination import Destination, Landing, Undoing, chosen, is_named, undo_receipt
from ossbridge.errors import BadInput
from ossbridge.events import Undone
from ossbridge.receipt import Receipt
from ossbridge.receipts.stored import merges
from ossbridge.text import one_line
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import ChangeSet, named
from ossbridge.workspace.changes.report import report

DISCARDED = TaskWarning("discarded", "This was unapplied work. It was discarded, and no file in `cwd` was touched.")


class HeldStore(Destination):
    async def land(self, landing: Landing) -> None:
        """A private workspace has put its work here already."""

    async def undo(self, undoing: Undoing) -> Receipt | None:
        """Discard what the task added to the unapplied work. That of the tasks before it stays."""
        unapplied, journal, seq = self.workspaces.unapplied(self.session.id), undoing.journal, undoing.seq
        held = unapplied.load()
        stages = [stage for stage in (*held.earlier, held) if stage.seq >= seq] if held else []
        if not (held and stages and stages[0].seq == seq):
            return None
        own = stages[0].own
        if not any(is_named(path, undoing.paths) for path in own):
            return None
        refuse_unchanged(held.changes.narrow(own.__contains__), undoing.paths)
        paths = {path for path in own if is_named(path, undoing.paths)}
        rest = held.taken_back(seq, paths | own.intersection(chosen(held.changes, undoing.paths)))
        gone = rest.changes.invert().compose(held.changes)
        changes = (await to_thread.run_sync(report, gone, unapplied.blobs)).changes
        still_own = {stage.seq for stage in (*rest.earlier, rest) if stage.own}
        with anyio.CancelScope(shield=True):
            await self.save(rest)
            for stage in reversed(stages):
                is_partial = stage.seq in still_own or bool(merges(journal.store, self.session.id, stage.seq))
                names = tuple(change.path for change in changes)
                await journal.emit(Undone(stage.seq, names, partial=is_partial, discarded=True))
        return replace(undo_receipt(undoing, changes, [DISCARDED]), applied=False)


def refuse_unchanged(changes: ChangeSet, paths: Sequence[str]) -> None:
    """Raise `BadInput` if the unapplied work has no change in one of `paths`."""
    for path in paths:
        if not any(is_named(changed, [path]) for changed in changes):
            shown = named(changes.files)
            raise BadInput(f"The unapplied work has no change in `{one_line(path, 200)}`. It has these: {shown}.")
