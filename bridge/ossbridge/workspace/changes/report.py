"""Turns a change set into a receipt's changes, a diff and warnings."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ossbridge.receipt import Change
from ossbridge.text import first_few, one_line, scrub
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes.blobs import Blobs
from ossbridge.workspace.changes.changeset import ChangeSet, Step
from ossbridge.workspace.changes.ledger import Ledger, NoteKind
from ossbridge.workspace.changes.merge import join
from ossbridge.workspace.changes.moves import Move
from ossbridge.workspace.changes.plan import UndoPlan
from ossbridge.workspace.changes.snapshot import MAX_PATHS
from ossbridge.workspace.changes.state import State, as_file, is_folder
from ossbridge.workspace.changes.vault import Vault
from ossbridge.workspace.diff.patch import FilePatch, Version, patch, with_view
from ossbridge.workspace.files.notebook import SUFFIX, readable

Kind = Literal["added", "modified", "deleted"]
MAX_DIFF_CHARACTERS = 2_000_000
MAX_COMPARED_BYTES = 8_000_000
MAX_TEXT_CHARACTERS = 32_000_000
DIFF_SECONDS = 3.0
"""This is processor time, so that a busy machine gives the same diff."""
NOT_COMPARED = FilePatch(None, counted=False)
_GONE_AND_COME: tuple[Kind, Kind] = ("deleted", "added")
NOTES: Mapping[NoteKind, str] = {
    "unwatched": f"The workspace has over {MAX_PATHS:,} paths that are not ignored, so what commands changed is "
    "unknown and undo does not cover it. Use a smaller folder as `cwd`, or a .gitignore.",
    "outside": "Undo does not cover edits outside the workspace or in .git: {}.",
    "damaged": "Ignored paths were changed or deleted during the task, and undo cannot restore them: {}.",
    "created": "These ignored paths were created during the task. `changes` does not list them, and undo leaves "
    "them: {}.",
    "moved": "Ignored paths were moved, which undo takes back: {}.",
    "head": "Git's HEAD moved during the task (in {}). Undo restores files, not commits or branches.",
    "mixed": "Someone else changed the same part of these files between the task's edits. The diff and undo cover "
    "only what the task did after that: {}.",
    "uncertain": "The task was cut off during an action, so others may have changed these files since. Undo "
    "takes them back only if you name them: {}.",
}
MIXED = "Someone else changed the same part of these files between tasks, and the diff has that too: {}."
PRUNED = TaskWarning(
    "pruned",
    "The earlier file contents of a task in this session were pruned to make room for newer ones. "
    "Read each task's own diff. A higher undo_megabytes keeps more.",
)
NOT_KEPT = "Undo cannot restore these files, which were too large to keep (see undo_megabytes) or unreadable: {}."


@dataclass(frozen=True)
class ChangeReport:
    changes: tuple[Change, ...] = ()
    diff: str = ""
    warnings: tuple[TaskWarning, ...] = ()
    """What undo will not cover."""
    texts: Mapping[str, tuple[str, str]] = field(default_factory=dict, repr=False)
    """The text before and after, of as many changed files as the limits allow."""
    complete: bool = True
    """False if the task changed, or may have changed, something that `changes` does not list."""


def named(paths: Collection[str]) -> str:
    """Return the first few paths, for a sentence."""
    return first_few([one_line(path, 160) for path in sorted(paths)])


def noted(notes: Mapping[NoteKind, Collection[str]]) -> list[TaskWarning]:
    return [
        TaskWarning(kind, sentence.format(named(notes[kind]))) for kind, sentence in NOTES.items() if notes.get(kind)
    ]


def report(
    steps: ChangeSet, blobs: Blobs, notes: Mapping[NoteKind, list[str]] | None = None, seconds: float = DIFF_SECONDS
) -> ChangeReport:
    deadline = time.thread_time() + seconds
    changes, patches, left_out, texts = [], [], [], {}
    characters = text_characters = 0
    for path, step in steps.items():
        before, after = as_file(step.before), as_file(step.after)
        if not (before or after):
            continue
        found, pair = _compare(path, before, after, blobs, deadline)
        text_characters += sum(map(len, pair or ()))
        if pair and text_characters <= MAX_TEXT_CHARACTERS:
            texts[scrub(path)] = pair
        changes.append(Change(scrub(path), _kind(before, after), found.added, found.removed, counted=found.counted))
        if found.text is None or characters + len(found.text) > MAX_DIFF_CHARACTERS:
            left_out.append(path)
        else:
            characters += len(found.text)
            patches.append(found)
    notes = notes or {}
    notes = {**notes, "uncertain": [path for path in notes.get("uncertain", ()) if path in steps]}
    warnings = noted(notes)
    if lost := UndoPlan.of(steps).not_kept:
        warnings.append(TaskWarning("not_kept", NOT_KEPT.format(named(lost))))
    if left_out:
        warnings.append(TaskWarning("diff_cut", f"The diff leaves out what is too large for it: {named(left_out)}."))
    diff = "".join(found.text or "" for found in sorted(patches, key=lambda found: found.encoded))
    return ChangeReport(tuple(changes), diff, tuple(warnings), texts, len(changes) == len(steps) and not noted(notes))


def net_report(vault: Vault, session_id: str, starts: Sequence[int]) -> ChangeReport:
    """Report on the tasks that began at `starts` as one, without what others did between them."""
    ledgers = [ledger for seq in starts if (ledger := Ledger.find(vault, session_id, seq))]
    blobs, steps, mixed = Blobs(vault), dict[str, Step](), set()
    for ledger in ledgers:
        for path, step in ledger.changes().items():
            if (both := join(steps.get(path), step, blobs)) is None:
                mixed.add(path)
            steps[path] = both or Step(steps[path].before, step.after)
    found = report(ChangeSet(steps), blobs)
    warnings = [*found.warnings, *([TaskWarning("mixed", MIXED.format(named(mixed)))] if mixed else [])]
    if len(ledgers) < len(starts):
        warnings.append(PRUNED)
    is_all_listed = PRUNED not in warnings and not any(noted(ledger.notes()) for ledger in ledgers)
    return replace(found, warnings=tuple(warnings), complete=found.complete and is_all_listed)


def folder_changes(ledger: Ledger) -> tuple[Change, ...]:
    """Return what `report` leaves out: moves of ignored paths, and changes to folders."""
    changes = ledger.changes()
    folders = changes.without(set(changes.files))
    listed = (Change(f"{scrub(path)}/", _kind(step.before, step.after), 0, 0) for path, step in folders.items())
    return (*move_changes(ledger.moves()), *listed)


def move_changes(moves: Iterable[Move]) -> tuple[Change, ...]:
    """Return each move as a deletion and an addition."""
    return tuple(
        Change(scrub(path) + "/" * is_folder(move.mark), kind, counted=False)
        for move in moves
        for path, kind in zip((move.origin, move.place), _GONE_AND_COME, strict=True)
    )


def _kind(before: State | None, after: State | None) -> Kind:
    return "modified" if before and after else "added" if after else "deleted"


def _compare(
    path: str, before: State | None, after: State | None, blobs: Blobs, deadline: float
) -> tuple[FilePatch, tuple[str, str] | None]:
    """Return one file's patch, and its text before and after unless it is binary."""
    if time.thread_time() >= deadline:
        return NOT_COMPARED, None
    old, new = _version(blobs, before), _version(blobs, after)
    if (before and not old) or (after and not new):
        return NOT_COMPARED, None
    found = patch(path, old, new, deadline)
    one, other = old.content if old else b"", new.content if new else b""
    is_notebook = path.lower().endswith(SUFFIX)
    views = _views(path, one, other) if is_notebook or found.encoded or found.text is None else None
    if views:
        found = with_view(found, *views, deadline)
    elif b"\0" in one + other:
        return found, None
    return found, views if views and not is_notebook else (one.decode(errors="replace"), other.decode(errors="replace"))


def _views(path: str, old: bytes, new: bytes) -> tuple[str, str] | None:
    """Return both sides of a notebook, or of text that is not UTF-8, as they read. None for any other file."""
    before, after = (readable(path, data) if data else None for data in (old, new))
    if (before is None and b"\0" in old) or (after is None and b"\0" in new) or before is after is None:
        return None
    return before or old.decode(errors="replace"), after or new.decode(errors="replace")


def _version(blobs: Blobs, state: State | None) -> Version | None:
    """Return None also for a content that was not kept, or is too large to compare."""
    data = blobs.content(state) if state and state.size <= MAX_COMPARED_BYTES else None
    return Version(state.mode, data) if state and data is not None else None
