"""Shows the definition that a search hit, which saves the model the turn in which it would open the file."""

import re
from pathlib import Path

import anyio.to_thread

from ossbridge.tools.base import Context
from ossbridge.tools.read import current_text
from ossbridge.workspace.code.outline import Part, parts_of
from ossbridge.workspace.code.parsing import language_of
from ossbridge.workspace.files.content import lines_of
from ossbridge.workspace.files.grep import Matches

MAX_DEFINITIONS = 3
"""With more, the query does not say which one is wanted."""
MAX_LINES = 60
PARSED_FILES = 10
LINE_CHARACTERS = 240


async def definitions(context: Context, query: str, found: list[Matches], room: int) -> str:
    """The numbered lines of what the query names, in at most `room` characters. Empty if it names none, or many."""
    names = set(re.findall(r"\w+", re.sub(r"\\\w", " ", query)))
    # Only keywords, or Go's receiver, stand before the name in a definition.
    header = re.compile(rf"[\w\s*]*(?:\([^()]*\)[\w\s]*)?\b(?:{'|'.join(names)})\b")
    likely = [each for each in found if language_of(each.path) and any(header.match(hit.excerpt) for hit in each.hits)]
    roots, blocks = context.workspace.roots, []
    for matches in likely[:PARSED_FILES]:
        path = roots.from_disk(Path(matches.path))
        text = (await current_text(context, path)).shown
        parts = await anyio.to_thread.run_sync(parts_of, matches.path, text)
        hit_lines = {hit.line - 1 for hit in matches.hits}
        for part in parts:
            if part.name not in names or part.header not in hit_lines:
                continue
            indexes = _indexes(part, parts)
            if indexes[-1] > part.header:
                blocks.append(_block(f"{part.full_name} in {roots.show(path)}", lines_of(text), indexes))
    if len(blocks) > MAX_DEFINITIONS:
        return ""
    shown = ""
    for block in blocks:
        if len(shown + block) <= room:
            shown += block
    return shown


def _indexes(part: Part, parts: list[Part]) -> list[int]:
    """The lines to show. A class is shown with only the first line of each method."""
    methods = [each.header for each in parts if each.name and each.owner == part.full_name and part.kind == "class"]
    return [*part.lines, *methods]


def _block(title: str, lines: list[str], indexes: list[int]) -> str:
    rows = [f"{index + 1}:{lines[index][:LINE_CHARACTERS]}" for index in indexes[:MAX_LINES]]
    if len(indexes) > MAX_LINES:
        first, following = indexes[0] + 1, indexes[MAX_LINES] + 1
        rows.append(f"[Lines {first}-{following - 1} of {len(lines)}. Go on with line_start={following}.]")
    return "\n".join([f"\n\n{title}:", *rows])
