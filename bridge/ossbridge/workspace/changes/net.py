"""Joins one step on a file to the next, leaving out what somebody else did in between."""

import stat
from collections.abc import Callable, Sequence
from dataclasses import replace

from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes.ledger import Ledger, Step, real
from ossbridge.workspace.changes.report import Content, Report, named, report
from ossbridge.workspace.changes.state import State, is_folder, same
from ossbridge.workspace.changes.vault import Vault
from ossbridge.workspace.diff.lines import merge

Keep = Callable[[State, bytes], bool]
"""Stores the content of a state that never was on disk. False if there is no room."""


class Contents:
    """Those of the vault, and some more that are held in memory."""

    def __init__(self, vault: Vault) -> None:
        self.made: dict[bytes, bytes] = {}
        self._vault = vault

    def get(self, state: State | None) -> bytes | None:
        return self.made[state.digest] if state and state.digest in self.made else self._vault.content(state)

    def keep(self, state: State, data: bytes) -> bool:
        self.made[state.digest] = data
        return True


def joined(earlier: Step | None, step: Step, content: Content, keep: Keep) -> Step | None:
    """One step for both. None if somebody else changed the same lines between them."""
    if earlier is None or same(earlier.before, earlier.after) or same(earlier.before, step.before):
        return step
    if same(earlier.after, step.before):
        return Step(earlier.before, step.after)
    if is_folder(earlier.after) and is_folder(step.before):
        return Step(earlier.before, step.after)
    original, ours, theirs = earlier.before, earlier.after, step.before
    if not (original and ours and theirs) or len({stat.S_IFMT(one.mode) for one in (original, ours, theirs)}) > 1:
        return None
    # What `theirs` would be had the earlier step not been made.
    base, one, other = map(content, (ours, original, theirs))
    if base is None or one is None or other is None or (merged := merge(base, one, other)) is None:
        return None
    state = replace(theirs, mode=original.mode if theirs.mode == ours.mode else theirs.mode).holding(merged)
    return Step(state, step.after) if keep(state, merged) else None


def net_report(vault: Vault, ledgers: Sequence[Ledger]) -> Report:
    """Of several tasks, the oldest first. It writes nothing."""
    contents = Contents(vault)
    steps: dict[str, Step] = {}
    mixed = set()
    for ledger in ledgers:
        for path, step in ledger.steps().items():
            if (both := joined(steps.get(path), step, contents.get, contents.keep)) is None:
                mixed.add(path)
            steps[path] = both or Step(steps[path].before, step.after)
    found = report(real(steps), {}, contents.get)
    if any(any(ledger.notes().values()) for ledger in ledgers):
        found = replace(found, complete=False)
    if not mixed:
        return found
    sentence = (
        f"Someone else changed the same part of these files between tasks, and the diff has that too: {named(mixed)}."
    )
    return replace(found, warnings=(*found.warnings, TaskWarning("mixed", sentence)))
