"""Reading and saving through an editor, which may lose on the way what it does not show: a BOM, CRLF, odd bytes."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import anyio
import anyio.to_thread

from ossbridge.host import Editor
from ossbridge.workspace.files import atomic
from ossbridge.workspace.files.atomic import FileEntry
from ossbridge.workspace.files.content import BOM, MAX_FILE_BYTES, Text, Unreadable, normalised

UNDO_SECONDS = 10


async def unsaved(editor: Editor | None, path: Path, saved: Text | None) -> Text | None:
    """The editor's text, in the conventions of the file on disk, if it differs from that."""
    if editor is None or (saved and not saved.is_utf8):
        return None
    buffer = await editor.read(path)
    # An editor may answer with an empty text for a file that it does not know.
    if not buffer or len(buffer) > MAX_FILE_BYTES:
        return None
    if saved is None:
        return Text(normalised(buffer))
    return None if normalised(buffer.removeprefix(BOM)) == saved.shown else saved.rewritten(buffer)


async def save(
    editor: Editor | None, entries: Mapping[Path, FileEntry | None], before: Mapping[Path, Text]
) -> list[Path]:
    """Write all of `entries` or none. Returns the files whose text the editor changed as it saved them.

    The editor is offered those that are in `before`, which holds their text as it stands.
    """
    remaining = dict(entries)
    originals: dict[Path, FileEntry | None] = {}
    reformatted = []
    try:
        for path, entry in entries.items():
            if not (editor and entry and path in before and (text := _plain(entry))):
                continue
            originals[path] = atomic.load(path)
            if not await editor.write(path, text.raw):
                continue
            saved = atomic.load(path)
            if saved and saved != originals[path] and (kept := _plain(saved)) and kept.shown != text.shown:
                reformatted.append(path)
                entry = FileEntry(text.rewritten(kept.shown).encode(), entry.mode)
            remaining[path] = entry
            if saved and saved.data == entry.data and entry.mode in (None, saved.mode):
                del remaining[path]
        await anyio.to_thread.run_sync(atomic.commit, remaining)
    except BaseException:
        if editor and originals:
            with anyio.CancelScope(shield=True):
                await _take_back(editor, originals, before)
        raise
    return reformatted


async def _take_back(editor: Editor, originals: Mapping[Path, FileEntry | None], before: Mapping[Path, Text]) -> None:
    """Unsaved work goes back into the buffer. The editor saves it as it does so, and that must not be overwritten."""
    restored: dict[Path, FileEntry | None] = {}
    for path, entry in originals.items():
        if entry or before[path].raw:
            restored[path] = FileEntry(before[path].encode(), entry.mode if entry else None)
            with anyio.move_on_after(UNDO_SECONDS), suppress(Exception):
                await editor.write(path, before[path].raw)
        else:
            restored[path] = None
    await anyio.to_thread.run_sync(atomic.commit, restored)


def _plain(entry: FileEntry) -> Text | None:
    """The entry's text, if an editor can hold it without loss."""
    with suppress(Unreadable):
        if not entry.is_link and (text := Text.decode(entry.data)).is_utf8:
            return text
    return None
