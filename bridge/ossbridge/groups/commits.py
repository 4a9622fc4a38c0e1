"""A group's work as one commit for each item, for a destination that keeps them apart."""

from dataclasses import replace

from ossbridge.delivery.destination import Commit
from ossbridge.groups.whole import Piece
from ossbridge.receipts.items import ItemStates
from ossbridge.workspace.changes import ChangeSet


class Commits:
    def __init__(self, held: ChangeSet, items: ItemStates) -> None:
        """Begin with the work that an earlier task of the group holds, split as far as the items' files tell."""
        self.in_order: list[Commit] = []
        for name, item in items.items():
            if item.ended and item.place == "held":
                self.in_order.append(Commit(name, None, held.narrow(item.ended.paths.__contains__)))
                held = held.without(item.ended.paths)
        self.in_order.insert(0, Commit("Earlier work", None, held))

    def add(self, piece: Piece, changes: ChangeSet) -> None:
        """A later pass over a file goes into the commit of the earlier one, unless another has touched it since."""
        name, line = piece.child.name, piece.child.request.prompt.strip().partition("\n")[0]
        # An item's name must survive the cut of a long subject. A subtask's name is that line itself.
        is_named = name in line[:60] or name.startswith(line[:60])
        commit = Commit(line if is_named else f"{name}: {line}", piece.check, changes)
        for index, earlier in reversed(list(enumerate(self.in_order))):
            if earlier.subject == commit.subject and piece.child.request.progress:
                self.in_order[index] = replace(commit, changes=earlier.changes.compose(changes))
                return
            if earlier.changes.keys() & changes:
                break
        self.in_order.append(commit)
