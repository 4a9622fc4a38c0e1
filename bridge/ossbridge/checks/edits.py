"""A task's work as plain texts, which is what the experiments take apart."""

import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from anyio import to_thread

from ossbridge.workspace.changes.report import MAX_COMPARED_BYTES
from ossbridge.workspace.changes.state import State, as_file
from ossbridge.workspace.code.parsing import language_of
from ossbridge.workspace.copy import CopyWorkspace
from ossbridge.workspace.files.content import Text, Unreadable
from ossbridge.workspace.workspace import Workspace

Files = Mapping[str, str | None]
"""The text that each path is to hold, or None for no file."""


@dataclass(frozen=True)
class FileEdit:
    """One changed file. Its texts turn back into the very same bytes, and are None where it does not exist."""

    path: str
    old: str | None
    new: str | None
    is_plain: bool = True
    """False if the texts cannot bring the file back: for a link, a very large file or a change of its mode."""

    @property
    def only_adds(self) -> bool:
        """Whether all the old lines are still there, in their order."""
        lines = iter((self.new or "").splitlines())
        return all(line in lines for line in (self.old or "").splitlines())


async def edits_in(workspace: Workspace, earlier: Sequence[int]) -> tuple[FileEdit, ...]:
    """Return the work of this task and those earlier ones, without the files that only the check wrote."""
    steps, content = await workspace.work(earlier), workspace.blobs.content

    def edit(path: str) -> FileEdit:
        states = as_file(steps[path].before), as_file(steps[path].after)
        kept = [content(state) if state and state.size <= MAX_COMPARED_BYTES else None for state in states]
        old, new = map(_text, states, kept)
        is_kept = all(
            data is not None and stat.S_ISREG(state.mode) for state, data in zip(states, kept, strict=True) if state
        )
        return FileEdit(path, old, new, is_kept and len({bool(state and state.mode & 0o111) for state in states}) == 1)

    def read() -> tuple[FileEdit, ...]:
        own = sorted(steps.keys() - workspace.changed_by_check)
        return tuple(one for one in map(edit, own) if one.old != one.new)

    return await to_thread.run_sync(read)


async def version_of(workspace: Workspace) -> int:
    """Return a number that differs whenever the files do, leaving aside the reports that a check writes."""
    steps = await workspace.work()
    reports = {path for path in workspace.changed_by_check if not language_of(path)}
    states = ((path, step.after) for path, step in steps.items() if path not in reports)
    copied = workspace.copied if isinstance(workspace, CopyWorkspace) else ""
    return hash((copied, frozenset((path, state and (state.mode, state.digest)) for path, state in states)))


def _text(state: State | None, data: bytes | None) -> str | None:
    if state and data is None:
        # A judge that is too large to put back becomes this note, so the experiment fails and a person looks.
        return f"{state.size} bytes: {state.digest.hex()}"
    return None if data is None else data.decode(errors="surrogateescape")


def as_shown(text: str | None) -> str:
    """Return an edit's text as a reader sees it, whatever its encoding and line endings. A binary file gives none."""
    with suppress(Unreadable):
        return Text.decode((text or "").encode(errors="surrogateescape")).shown
    return ""


def encoded(files: Files) -> dict[str, bytes | None]:
    return {path: None if text is None else text.encode(errors="surrogateescape") for path, text in files.items()}
