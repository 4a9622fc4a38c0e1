"""A group's work as one commit for each item, for a destination that keeps them apart."""

from dataclasses import replace

from ossbridge.delivery.destination import SUBJECT_CHARACTERS, Commit, commits_of_items
from ossbridge.groups.whole import Piece
from ossbridge.store.journal import Journal
from ossbridge.workspace.changes import ChangeSet


class CommitPlan:
    def __init__(self, journal: Journal, held: ChangeSet) -> None:
        """Begin with the work that an earlier task of the group holds."""
        of_items = commits_of_items(journal.store, journal.session_id, held)
        rest = held.without([path for commit in of_items for path in commit.changes])
        self.in_order = [Commit("Earlier work", None, rest), *of_items]

    def add(self, piece: Piece, changes: ChangeSet) -> None:
        """A later pass over a file goes into the commit of the earlier one, unless another has touched it since."""
        name, line = piece.child.name, piece.child.request.prompt.strip().partition("\n")[0]
        # An item's name must survive the cut of a long subject. A subtask's name is that line itself.
        kept = line[: SUBJECT_CHARACTERS - 1]
        is_named = name in kept or name.startswith(kept)
        commit = Commit(line if is_named else f"{name}: {line}", piece.check, changes)
        for index, earlier in reversed(list(enumerate(self.in_order))):
            if earlier.subject == commit.subject and piece.child.request.progress:
                self.in_order[index] = replace(commit, changes=earlier.changes.compose(changes))
                return
            if earlier.changes.keys() & changes:
                break
        self.in_order.append(commit)
