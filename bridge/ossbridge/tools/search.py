"""Shows the lines that match a query, as `path:line:text`."""

from pathlib import Path

from ossbridge.errors import ToolError
from ossbridge.text import one_line, scrub
from ossbridge.tools.base import Action, Arguments, Context, Outcome
from ossbridge.tools.lookup import reading, roots_of
from ossbridge.tools.read import current_text
from ossbridge.workspace.files import grep

DEFAULT_RESULTS = 50
MAX_RESULTS = 1000
MAX_QUERY_CHARACTERS = 1000
HINT_CHARACTERS = 100


class Search(Arguments):
    path: str = ""
    query: str
    max_results: int | None = None


async def search(arguments: Search, context: Context) -> Action:
    query = scrub(arguments.query).strip("\r\n")
    if not query or len(query) > MAX_QUERY_CHARACTERS or any(character in query for character in "\r\n\0"):
        raise ToolError(f"The query must be one line of text, of 1 to {MAX_QUERY_CHARACTERS:,} characters.")
    wanted = min(max(0, arguments.max_results or 0) or DEFAULT_RESULTS, MAX_RESULTS)

    async def run(path: Path) -> Outcome:
        roots = roots_of(context)
        if roots.is_copy and path in roots.root.parents:
            raise ToolError(
                f"{path} cannot be searched from a private copy. Search the project, or a folder beside it."
            )
        content = None if roots.on_disk(path).is_dir() else (await current_text(context, path)).shown
        hits = await grep.search(roots, path, query, wanted + 1, content)
        if not hits:
            skipped = " Ignored, binary and very large files were not searched." if content is None else ""
            return Outcome(f"No matches.{skipped}", uneventful=True)
        return Outcome("\n".join(_listing(context, hits, wanted)))

    return reading(context, arguments.path, "search", f"Search for `{one_line(query, 60)}` in", run)


def _listing(context: Context, hits: list[grep.Hit], wanted: int) -> list[str]:
    roots = roots_of(context)
    lines: list[str] = []
    room = context.output_limit - HINT_CHARACTERS
    for hit in hits[:wanted]:
        line = f"{roots.show(roots.from_disk(Path(hit.path)))}:{hit.line}:{hit.excerpt}"
        if (room := room - len(line) - 1) < 0:
            break
        lines.append(line)
    if len(lines) < len(hits):
        more = ", or raise max_results" if len(lines) == wanted < MAX_RESULTS else ""
        lines.append(f"[There are more matches. Narrow the path or the query{more}.]")
    return lines
