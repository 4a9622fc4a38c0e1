"""Edits that are worked out in memory, shown for approval, and only then written, all together."""

import errno
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import anyio.to_thread

from ossbridge.errors import ToolError
from ossbridge.events import FileDiff, Location, ToolKind
from ossbridge.text import one_line
from ossbridge.tools import buffers, feedback
from ossbridge.tools.base import Action, Context, Grant, Outcome
from ossbridge.tools.lookup import editor_for, explained
from ossbridge.tools.texts import Texts
from ossbridge.warning import TaskWarning
from ossbridge.workspace.files import atomic, notebook, paths
from ossbridge.workspace.files.atomic import FileEntry
from ossbridge.workspace.files.content import Text
from ossbridge.workspace.files.paths import Roots

MAX_FILES = 100


@dataclass(frozen=True)
class NamedPath:
    """A path as the model wrote it."""

    name: str
    removed: bool = False
    """The name itself is to go, so a link is not followed."""

    def resolve(self, roots: Roots) -> Path:
        return roots.resolve_entry(self.name) if self.removed else roots.resolve(self.name)


class PendingEdits:
    """Some files as they were found, and as they would be. A later step sees what an earlier one did."""

    def __init__(self, context: Context, targets: Sequence[NamedPath]) -> None:
        if len(set(targets)) > MAX_FILES:
            raise ToolError(f"One call may change {MAX_FILES} files at most. Split it.")
        self._context = context
        self._roots = context.workspace.roots
        self._paths = {target: target.resolve(self._roots) for target in dict.fromkeys(targets)}
        self._found: dict[Path, FileEntry | None] = {}
        self._wanted: dict[Path, FileEntry | None] = {}
        self._unsaved: set[Path] = set()
        self._origins: dict[Path, Path] = {}
        self._texts = Texts()
        self.notes: list[str] = []

    async def text(self, name: str) -> Text:
        """What the model sees of the file."""
        path = self._paths[NamedPath(name)]
        entry = await self._existing(path)
        with explained(self._roots, path):
            text = await anyio.to_thread.run_sync(self._texts.decode, entry)
        return await anyio.to_thread.run_sync(notebook.seen, path.name, text)

    async def put(self, name: str, text: Text) -> None:
        """`text` is an edit of what `text()` gave."""
        path = self._paths[NamedPath(name)]
        old = await self._current(path)
        self._wanted[path] = await anyio.to_thread.run_sync(self._texts.edited, name, path, old, text)

    async def write(self, name: str, content: str) -> None:
        if name.endswith("/"):
            raise ToolError(f"{name} names a folder. Give a file's path; its folders are made as needed.")
        path = self._paths[NamedPath(name)]
        old = await self._current(path)
        self._wanted[path] = await anyio.to_thread.run_sync(self._texts.written, name, path, old, content)
        if self._roots.holds(path):
            before = await anyio.to_thread.run_sync(self._texts.shown, path, old)
            self.notes += filter(None, [feedback.loss_note(name, before or "", content)])

    async def delete(self, name: str) -> None:
        path = self._paths[NamedPath(name, removed=True)]
        await self._existing(path, link=True)
        self._wanted[path] = None

    async def move(self, name: str, to: str) -> None:
        source, destination = self._paths[NamedPath(name)], self._paths[NamedPath(to)]
        entry = await self._existing(source)
        await self._current(destination)
        # Where case is ignored, two spellings are one file, and to write one and delete the other would lose it.
        if source != destination and str(source).casefold() == str(destination).casefold():
            with suppress(OSError):
                if self._roots.on_disk(source).samefile(self._roots.on_disk(destination)):
                    raise ToolError(f"{name} and {to} are one file here. Rename it with a command.")
        if source != destination:
            self._wanted[destination], self._origins[destination] = entry, source
            await self.delete(name)

    async def action(self, kind: ToolKind, verb: str, work: Callable[[], Awaitable[None]]) -> Action:
        """Run `work`, which makes the edits in memory, and return the action that would write them."""
        touched = list(dict.fromkeys(self._paths.values()))
        if refusal := next(filter(None, map(self._refusal, touched)), ""):
            raise ToolError(f"{refusal} No file was changed.")
        title = f"{verb} {one_line(', '.join(self._roots.show(path) for path in touched), 200)}"
        guarded = sorted({str(path) for target, path in self._paths.items() if self._is_guarded(target, path)})
        action = Action(kind, title, "edit", self._run, scope="editing files in the workspace")
        if guarded:
            action = replace(action, access="edit_outside", scope=f"editing {', '.join(guarded)}")
        try:
            await work()
        except ToolError as error:
            failure = ToolError(f"{error}\nNo file was changed.")
            if all(self._roots.holds(path) for path in touched):
                raise failure from None

            # Even the fact that a line does not match tells of a file that the model may not be allowed to read.
            async def fail(grant: Grant) -> Outcome:
                raise failure

            return replace(action, run=fail, locations=tuple(Location(str(path)) for path in touched))
        return await anyio.to_thread.run_sync(self._with_diffs, action)

    def _with_diffs(self, action: Action) -> Action:
        shown = self._texts.shown
        diffs = [
            FileDiff(str(path), shown(path, self._found[path]), shown(path, new))
            for path, new in self._changes().items()
        ]
        return replace(action, diffs=tuple(diffs), locations=tuple(map(_location, diffs)))

    async def _run(self, grant: Grant) -> Outcome:
        if not (changes := self._changes()):
            return Outcome(
                "\n".join(["Nothing changed: the new text is the same as the old.", *self.notes]), uneventful=True
            )
        await self._verify()
        texts = {
            path: self._texts.of(self._found[path] or FileEntry(b""))
            for path in changes
            if editor_for(self._context, path)
        }
        before = {path: text for path, text in texts.items() if text and text.is_utf8}
        try:
            # The user's unsaved work is saved first, or the task would be credited with it and undo would take it out.
            unsaved = {path: self._found[path] for path in changes if path in self._unsaved}
            if unsaved:
                await buffers.save(self._context.editor, unsaved, before)
                self._found |= {path: atomic.load(path) for path in unsaved}
            entries = {self._roots.on_disk(path): entry for path, entry in changes.items()}
            async with self._context.workspace.editing(list(entries)):
                reformatted = await buffers.save(self._context.editor, entries, before)
        except OSError as error:
            name = self._roots.show(self._roots.from_disk(Path(error.filename or next(iter(changes)))))
            left = ", ".join(await self._altered())
            state = f"These could not be put back: {left}." if left else "No file was changed."
            raise ToolError(f"{name} could not be written: {error.strerror}. {state}") from None
        lines = []
        for path, entry in changes.items():
            verb = "Deleted" if entry is None else "Updated" if self._found[path] else "Created"
            formatted = " The editor reformatted it: read it before you edit it again." if path in reformatted else ""
            lines.append(f"{verb} {self._roots.show(path)}.{formatted}")
        faults, warnings = await anyio.to_thread.run_sync(self._review, changes)
        return Outcome("\n".join([*lines, *faults, *warnings, *self.notes]), warnings=tuple(warnings))

    def _review(self, changes: Mapping[Path, FileEntry | None]) -> tuple[list[str], list[TaskWarning]]:
        """The syntax that was broken, and the encodings that were relied on."""
        faults, warnings = [], []
        for path, entry in changes.items():
            if after := self._texts.of(entry):
                name = self._roots.show(path)
                before = self._texts.of(self._found[self._origins.get(path, path)]) or Text("")
                faults.append(feedback.syntax_note(name, before.shown, after.shown))
                warnings.append(feedback.encoding_warning(name, before, after))
        return list(filter(None, faults)), list(filter(None, warnings))

    async def _verify(self) -> None:
        """Refuse the edits if the files have changed. Approval may take minutes, and is for the files as they were."""
        moved = [target.name for target, path in self._paths.items() if target.resolve(self._roots) != path]
        stale = moved or await self._altered()
        if stale:
            raise ToolError(f"{stale[0]} has changed since this edit was made. No file was changed. Read it again.")
        for path, entry in self._changes().items():
            # Replacing a file needs no right to write to it, so the system would not refuse.
            file = self._roots.on_disk(path)
            if entry and os.path.exists(file) and not (os.access(file, os.W_OK) and file.stat().st_mode & 0o222):
                raise ToolError(f"{self._roots.show(path)} is read-only. No file was changed.")

    async def _altered(self) -> list[str]:
        """The files that are no longer as they were found."""
        return [self._roots.show(path) for path, old in self._found.items() if await self._load(path) != old]

    def _changes(self) -> dict[Path, FileEntry | None]:
        return {path: entry for path, entry in self._wanted.items() if entry != self._found[path]}

    def _refusal(self, path: Path) -> str:
        """Why nobody can allow this task to change `path`. Empty if it may be allowed."""
        if self._roots.is_copy and not self._roots.holds(path):
            return f"{path} is outside the project, which this task may not leave."
        if overlay := self._roots.overlay_of(path):
            return f"What is changed in {self._roots.show(overlay)} is not kept, and only a command can change it."
        return self._context.workspace.refusal(path)

    def _is_guarded(self, target: NamedPath, path: Path) -> bool:
        settings = self._context.settings
        ours = (Path(os.path.realpath(folder)) for folder in (settings.config_dir, settings.state_dir))
        # The name as it was written counts too: `app/.claude` may be a link to an innocent one.
        written = Path(target.name.removeprefix(str(self._roots.root))).parts
        return (
            self._roots.is_protected(path)
            or any(part.casefold() in paths.PROTECTED for part in written)
            or any(self._roots.holds(folder) and path.is_relative_to(folder) for folder in ours)
        )

    async def _existing(self, path: Path, *, link: bool = False) -> FileEntry:
        entry = await self._current(path, link=link)
        with explained(self._roots, path):
            if entry is None:
                raise FileNotFoundError
        return entry

    async def _current(self, path: Path, *, link: bool = False) -> FileEntry | None:
        if path not in self._found:
            self._found[path] = await self._load(path)
        entry = self._wanted.get(path, self._found[path])
        with explained(self._roots, path):
            if entry and entry.is_link and not link:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        return entry

    async def _load(self, path: Path) -> FileEntry | None:
        with explained(self._roots, path):
            entry = await anyio.to_thread.run_sync(atomic.load, self._roots.on_disk(path))
        editor = editor_for(self._context, path)
        if editor is None or (not (saved := self._texts.of(entry)) and entry):
            return entry
        buffer = await buffers.unsaved(editor, path, saved)
        if not buffer:
            return entry
        self._unsaved.add(path)
        return FileEntry(buffer.encode(), entry.mode if entry else None)


def _location(diff: FileDiff) -> Location:
    """Return the location of the first line that changes."""
    if diff.old is None or diff.new is None:
        return Location(diff.path)
    pairs = zip(diff.old.split("\n"), diff.new.split("\n"), strict=False)
    return Location(diff.path, next((number for number, (old, new) in enumerate(pairs, 1) if old != new), None))
