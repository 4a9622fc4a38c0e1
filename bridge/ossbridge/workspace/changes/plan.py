"""What is to be taken back: all of a task, or a part that can stand alone."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from ossbridge.text import scrub
from ossbridge.workspace.changes.changeset import NO_CHANGES, ChangeSet
from ossbridge.workspace.changes.moves import Move, and_above, identity, in_order, lies_in
from ossbridge.workspace.changes.state import as_file, is_folder


@dataclass(frozen=True)
class UndoPlan:
    steps: ChangeSet
    moves: tuple[Move, ...]
    """In the order in which to take them back."""

    @classmethod
    def of(cls, steps: ChangeSet, moves: Iterable[Move] = ()) -> Self:
        """Plan the undo of the steps and moves. A renamed file whose content was not kept counts as a move too."""
        places = {identity(state): path for path, step in steps.items() if (state := as_file(step.after))}
        renamed = [
            Move(path, places[identity(state)], state, step.after)
            for path, step in steps.items()
            if (state := as_file(step.before)) and not state.digest and places.get(identity(state), path) != path
        ]
        return cls(steps, tuple(in_order((*moves, *renamed))))

    @property
    def not_kept(self) -> list[str]:
        """Return the files that cannot be restored."""
        origins = {move.origin for move in self.moves}
        states = ((path, as_file(step.before)) for path, step in self.steps.items() if path not in origins)
        return [path for path, state in states if state and not state.digest]

    @property
    def ends(self) -> set[str]:
        """Return both ends of each move."""
        return {path for move in self.moves for path in (move.origin, move.place)}

    @property
    def paths(self) -> set[str]:
        return self.steps.keys() | self.ends

    def part(self, paths: Collection[str]) -> "UndoPlan":
        """Return the plan for exactly these paths. A move goes back whole, with every move that it touches."""
        chosen = UndoPlan(NO_CHANGES, ())
        while True:
            ends = chosen.ends
            above = {each for path in (*paths, *ends) for each in and_above(path)}
            touched = {end for end in self.ends if end in above or lies_in(end, ends)}
            moves = tuple(move for move in self.moves if move.origin in touched or move.place in touched)
            if moves == chosen.moves:
                break
            chosen = UndoPlan(NO_CHANGES, moves)
        return UndoPlan(self.steps.narrow(lambda path: path in paths or lies_in(path, ends)), moves)

    def under(self, paths: Collection[str]) -> "UndoPlan":
        """Return the plan for all in these paths, spelt as in a receipt, and for the folders made or removed above."""
        part = self.part({path for path in (*self.steps, *self.ends) if lies_in(scrub(path), paths)})
        above = {each for path in (*part.steps, *part.ends) for each in and_above(path)}
        steps = self.steps.items()
        came_or_went = {path for path, s in steps if not s.before or (is_folder(s.before) and not is_folder(s.after))}
        wanted = part.steps.keys() | (above & came_or_went)
        return UndoPlan(self.steps.narrow(wanted.__contains__), part.moves)

    def without(self, other: "UndoPlan") -> "UndoPlan":
        return UndoPlan(self.steps.without(other.steps), tuple(move for move in self.moves if move not in other.moves))
