"""Shows a file's lines, numbered."""

from pathlib import Path

import anyio.to_thread

from ossbridge.errors import ToolError
from ossbridge.tools.base import Action, Context, Outcome, ToolArguments
from ossbridge.tools.buffers import unsaved
from ossbridge.tools.lookup import editor_for, reading
from ossbridge.workspace.files.content import Text, lines_of, read_bytes
from ossbridge.workspace.files.notebook import seen

MAX_LINE_CHARACTERS = 2000
HINT_CHARACTERS = 100


class ReadArguments(ToolArguments):
    path: str
    line_start: int | None = None
    line_end: int | None = None


async def read(arguments: ReadArguments, context: Context) -> Action:
    async def run(path: Path) -> Outcome:
        text = await current_text(context, path)
        return await anyio.to_thread.run_sync(_page, text, arguments, context.output_limit)

    line = arguments.line_start if 0 < (arguments.line_start or 0) < 2**31 else None
    return await reading(context, arguments.path, "read", "Read", run, line)


async def current_text(context: Context, path: Path) -> Text:
    """The file as the user sees it: with unsaved changes, and a notebook by its cells."""
    editor, file = editor_for(context, path), context.workspace.roots.on_disk(path)
    try:
        saved = await anyio.to_thread.run_sync(lambda: Text.decode(read_bytes(file)))
    except FileNotFoundError:
        text = await unsaved(editor, path, None)
        if text is None:
            raise
    else:
        text = await unsaved(editor, path, saved) or saved
    return await anyio.to_thread.run_sync(seen, path.name, text)


def _page(text: Text, arguments: ReadArguments, limit: int) -> Outcome:
    lines = lines_of(text.shown)
    if not lines:
        return Outcome("(The file is empty.)")
    first, last = _range(arguments, len(lines))
    room = limit - HINT_CHARACTERS
    # A line that is asked for alone may fill the page.
    width = max(1, min(room - HINT_CHARACTERS, MAX_LINE_CHARACTERS if first < last else room))
    page: list[str] = []
    for number in range(first, last + 1):
        line = lines[number - 1]
        if len(line) > width:
            line = f"{line[:width]}[... {len(line) - width:,} more characters; search in the file to see others]"
        page.append(f"{number}:{line}")
        room -= len(page[-1]) + 1
        if room < 0 and number > first:
            page[-1] = f"[Lines {first}-{number - 1} of {len(lines)}. Go on with line_start={number}.]"
            break
    else:
        if last < len(lines):
            page.append(f"[The file has {len(lines)} lines.]")
    return Outcome("\n".join(page))


def _range(arguments: ReadArguments, count: int) -> tuple[int, int]:
    """A negative number counts from the end, and 0 is as good as none."""
    start, end = arguments.line_start or 1, arguments.line_end or count
    first, last = (max(1, count + 1 + number) if number < 0 else number for number in (start, end))
    if first > count:
        raise ToolError(f"line_start is {first}, but the file ends at line {count}.")
    if last < first:
        raise ToolError(f"line_end ({last}) is before line_start ({first}). Both are line numbers.")
    return first, min(last, count)
