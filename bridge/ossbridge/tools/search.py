"""Shows the lines that match a query, as `path:line:text`."""

from contextlib import suppress
from itertools import accumulate
from pathlib import Path

import anyio

from ossbridge.errors import ToolError
from ossbridge.text import one_line, scrub
from ossbridge.tools.base import Action, Arguments, Context, Outcome
from ossbridge.tools.lookup import reading
from ossbridge.tools.read import current_text
from ossbridge.workspace.files import grep
from ossbridge.workspace.files.paths import Roots

DEFAULT_RESULTS = 50
MAX_RESULTS = 1000
MAX_QUERY_CHARACTERS = 1000
HINT_CHARACTERS = 100
MOST_SHARE = 10
"""Lines of one file, where not all matches fit and `max_results` is no more than the default."""
RESULTS_ELSEWHERE = 10
SECONDS_ELSEWHERE = 5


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
        roots = context.workspace.roots
        if roots.is_copy and path in roots.root.parents:
            raise ToolError(
                f"{path} cannot be searched from a private copy. Search the project, or a folder beside it."
            )
        content = None if roots.on_disk(path).is_dir() else (await current_text(context, path)).shown
        if found := await grep.search(roots, path, query, wanted, content):
            return Outcome(_listing(roots, found, wanted, context.output_limit))
        if path != roots.root and roots.holds(path) and (elsewhere := await _elsewhere(roots, query)):
            listing = _listing(roots, elsewhere, RESULTS_ELSEWHERE, context.output_limit // 2)
            return Outcome(f"No matches in {roots.show(path)}. Elsewhere in the project:\n{listing}")
        skipped = " Ignored, binary and very large files were not searched." if content is None else ""
        return Outcome(f"No matches.{skipped}", uneventful=True)

    return await reading(context, arguments.path, "search", f"Search for `{one_line(query, 60)}` in", run)


async def _elsewhere(roots: Roots, query: str) -> list[grep.Matches]:
    """A courtesy, so it neither fails nor takes long."""
    with anyio.move_on_after(SECONDS_ELSEWHERE), suppress(ToolError):
        return await grep.search(roots, roots.root, query, RESULTS_ELSEWHERE)
    return []


def _listing(roots: Roots, found: list[grep.Matches], wanted: int, limit: int) -> str:
    """Everything if it fits. Otherwise each file gets the same share, so that none crowds out the rest."""
    names = [roots.show(roots.from_disk(Path(matches.path))) for matches in found]
    shares = [wanted] if len(found) == 1 else [wanted, *range(max(MOST_SHARE, wanted // 5), grep.FAIR_SHARE - 1, -1)]
    for share in shares:
        lines, is_whole = _lines(names, found, share, wanted, limit - HINT_CHARACTERS)
        if is_whole:
            return "\n".join(lines)
    more = ", or raise max_results" if wanted < MAX_RESULTS and len(lines) >= wanted else ""
    return "\n".join([*lines, f"[There are more matches. Narrow the path or the query{more}.]"])


def _lines(names: list[str], found: list[grep.Matches], share: int, wanted: int, room: int) -> tuple[list[str], bool]:
    """With at most `share` matches of each file, and whether every file got its share."""
    lines: list[str] = []
    for name, matches in zip(names, found, strict=True):
        rows = [f"{name}:{hit.line}:{hit.excerpt}" for hit in matches.hits[: min(share, wanted)]]
        room -= len(f"[{matches.count:,} more in {name}]") + 1 if matches.count > 1 else 0
        kept = [row for row, size in zip(rows, accumulate(len(row) + 1 for row in rows), strict=True) if size <= room]
        lines += kept
        if kept and matches.count > len(kept):
            lines.append(f"[{matches.count - len(kept):,} more in {name}]")
        if len(kept) < min(share, matches.count):
            return lines, False
        wanted, room = wanted - len(kept), room - sum(len(row) + 1 for row in kept)
    return lines, True
