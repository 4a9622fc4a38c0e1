"""Converts between a file's bytes and the text that the model reads and writes."""

import os
from contextlib import suppress
from pathlib import Path

from ossbridge.errors import ToolError
from ossbridge.text import scrub
from ossbridge.tools.writeback import refuse_echoes
from ossbridge.workspace.files import notebook
from ossbridge.workspace.files.atomic import FileEntry
from ossbridge.workspace.files.content import MAX_FILE_BYTES, Text, Unreadable
from ossbridge.workspace.files.notebook import Notebook


class Texts:
    """Remembers each text, so that a file keeps one encoding through all the steps of a call."""

    def __init__(self) -> None:
        self._known: dict[bytes, Text] = {}
        self._by_cells: set[Path] = set()

    def decode(self, entry: FileEntry) -> Text:
        if entry.data not in self._known:
            self._known[entry.data] = Text.decode(entry.data)
        return self._known[entry.data]

    def of(self, entry: FileEntry | None) -> Text | None:
        with suppress(Unreadable):
            if entry and not entry.is_link:
                return self.decode(entry)
        return None

    def shown(self, path: Path, entry: FileEntry | None) -> str | None:
        """Return the file's text as it is shown to whoever approves the edit."""
        if entry is None:
            return None
        if entry.is_link:
            return f"(a link to {os.fsdecode(entry.data)})\n"
        if not (text := self.of(entry)):
            return f"(not shown: {len(entry.data):,} bytes)\n"
        return (notebook.seen(path.name, text) if path in self._by_cells else text).shown

    def edited(self, name: str, path: Path, old: FileEntry | None, new: Text) -> FileEntry:
        before = self.of(old) or Text("")
        return self._entry(name, path, old, new, Notebook.of(path.name, before))

    def written(self, name: str, path: Path, old: FileEntry | None, content: str) -> FileEntry:
        """A file that exists keeps its encoding. It keeps its BOM and line endings, unless `content` has its own."""
        before = self.of(old) or Text("")
        if path.suffix.lower() == notebook.SUFFIX and not Text(content).shown.lstrip().startswith("{"):
            cells = Notebook.of(path.name, before) or Notebook.empty()
            return self._entry(name, path, old, Text(content), cells)
        if before.raw and ("\r" not in content or "\r" in before.raw or not before.is_utf8):
            return self._entry(name, path, old, before.rewritten(content), None)
        return self._entry(name, path, old, Text(scrub(content)), None)

    def _entry(self, name: str, path: Path, old: FileEntry | None, new: Text, cells: Notebook | None) -> FileEntry:
        too_large = ToolError(f"{name} would be larger than {MAX_FILE_BYTES // 10**6} MB. Write it with a command.")
        if len(new.raw) > MAX_FILE_BYTES:
            raise too_large
        refuse_echoes(name, (cells.view if cells else self.of(old) or Text("")).shown, new.shown)
        try:
            if cells:
                new = cells.edited(new.shown)
                self._by_cells.add(path)
            data = new.encode()
        except ToolError as error:
            raise ToolError(f"{name} {error}") from None
        if len(data) > MAX_FILE_BYTES:
            raise too_large
        self._known[data] = new
        return FileEntry(data, old.mode if old else None)
