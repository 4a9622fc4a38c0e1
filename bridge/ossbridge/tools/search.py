"""Shows the lines that match a query, as `path:line:text`, and the files that it names."""

import os
import re
import time
from contextlib import suppress
from itertools import accumulate, takewhile
from pathlib import Path
from typing import Annotated

import anyio
import anyio.to_thread
from pydantic import WithJsonSchema

from ossbridge.errors import BadInput, ToolError
from ossbridge.text import first_few, one_line
from ossbridge.tools.base import Action, Context, Outcome, ToolArguments
from ossbridge.tools.definitions import definitions
from ossbridge.tools.lookup import LOOKUP_SECONDS, reading
from ossbridge.tools.read import current_text
from ossbridge.workspace.files import grep
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.globs import ignore_lines
from ossbridge.workspace.ignore import Ignores
from ossbridge.workspace.ignore_rules import Rules

DEFAULT_RESULTS = 50
MAX_RESULTS = 1000
MAX_QUERY_CHARACTERS = 1000
HINT_CHARACTERS = 100
MOST_SHARE = 10
"""Lines of one file, where not all matches fit and `max_results` is no more than the default."""
RESULTS_ELSEWHERE = 10
SECONDS_ELSEWHERE = 5
NAMED_FOLDERS = 5

_FILE_NAME = re.compile(r"[\w./*-]*\.(?:\w{1,4}|\*|\{[\w,]+\})")
_GLOB = re.compile(r"(?=.*[*{])[\w./*?{,}\[\]-]+")
_BETWEEN_PATTERNS = re.compile(r"\s*[,|]\s*(?![^{]*\})|\s+(?=[*!])")


class SearchArguments(ToolArguments):
    path: str = ""
    query: str
    max_results: int | None = None
    include: Annotated[str | list[str], WithJsonSchema({"type": "string"})] = ""


async def search(arguments: SearchArguments, context: Context) -> Action:
    roots, start, patterns = context.workspace.roots, arguments.path, arguments.include
    if "*" in start and not patterns and not os.path.lexists(roots.on_disk(roots.resolve(start))):
        start, patterns = "", start
    query = arguments.query.strip("\r\n") or ("*" if patterns else "")
    if not query or len(query) > MAX_QUERY_CHARACTERS or any(character in query for character in "\r\n\0"):
        raise ToolError(f"The query must be one line of text, of 1 to {MAX_QUERY_CHARACTERS:,} characters.")
    wanted = min(max(0, arguments.max_results or 0) or DEFAULT_RESULTS, MAX_RESULTS)

    async def run(path: Path) -> Outcome:
        if roots.is_copy and path in roots.root.parents:
            raise ToolError(
                f"{path} cannot be searched from a private copy. Search the project, or a folder beside it."
            )
        return await _Searcher(context, path, query, wanted, patterns).run()

    return await reading(context, start, "search", f"Search for `{one_line(query, 60)}` in", run)


class _Searcher:
    """One search. Where the path holds no match, it goes on to wherever else the model may have meant."""

    def __init__(self, context: Context, path: Path, query: str, wanted: int, patterns: str | list[str]) -> None:
        self._context, self._roots = context, context.workspace.roots
        self._path, self._query, self._wanted = path, query, wanted
        self._patterns = _BETWEEN_PATTERNS.split(patterns.strip()) if isinstance(patterns, str) else patterns
        self._include = self._filter(self._patterns) if any(self._patterns) else bool

    async def run(self) -> Outcome:
        roots, path = self._roots, self._path
        if not roots.on_disk(path).is_dir():
            content = (await current_text(self._context, path)).shown
            found = await grep.search(roots, path, self._query, self._wanted, content)
            return await self._shown(found) if found else await self._elsewhere("")
        found = [] if self._query == "*" else await self._lines_in(path, self._wanted)
        if found and not _FILE_NAME.fullmatch(self._query):
            return await self._shown(found)
        files, folders = await anyio.to_thread.run_sync(self._contents)
        if not found:
            found, folders = await self._behind_links(folders)
        names = await self._named(files)
        if found or names:
            return await self._shown(found, names)
        notes = " Ignored, binary and very large files were not searched."
        if any(self._patterns):
            notes += f" Nor were files other than {one_line(', '.join(self._patterns))}."
        if folders:
            listed = first_few(list(map(roots.show, folders)), NAMED_FOLDERS)
            notes += f" To search these links or other checkouts, give one as the path: {listed}"
        return await self._elsewhere(notes)

    async def _lines_in(self, folder: Path, count: int) -> list[grep.Matches]:
        return await grep.search(self._roots, folder, self._query, count, include=self._include)

    async def _shown(self, found: list[grep.Matches], names: str = "") -> Outcome:
        limit = self._context.output_limit
        listing = "\n".join(filter(None, [names, _listing(self._roots, found, self._wanted, limit - len(names))]))
        return Outcome(listing + await definitions(self._context, self._query, found, limit - len(listing)))

    async def _elsewhere(self, notes: str) -> Outcome:
        """Looking in the rest of the project is a courtesy, so it neither fails nor takes long."""
        roots = self._roots
        if self._path != roots.root and roots.holds(self._path):
            with anyio.move_on_after(SECONDS_ELSEWHERE), suppress(ToolError):
                found = await self._lines_in(roots.root, RESULTS_ELSEWHERE)
                if found:
                    listing = _listing(roots, found, RESULTS_ELSEWHERE, self._context.output_limit // 2)
                    return Outcome(f"No matches in {roots.show(self._path)}. Elsewhere in the project:\n{listing}")
        return Outcome(f"No matches.{notes}", uneventful=True)

    async def _behind_links(self, folders: list[Path]) -> tuple[list[grep.Matches], list[Path]]:
        """The matches in linked folders of the project, as pnpm makes them, and the folders that stay unsearched."""
        roots, left = self._roots, list(folders)
        found: dict[str, grep.Matches] = {}
        with anyio.move_on_after(SECONDS_ELSEWHERE):
            for link in folders:
                target = roots.resolve(str(link))
                if target != link and roots.holds(target) and len(found) < self._wanted:
                    found |= {each.path: each for each in await self._lines_in(target, self._wanted)}
                    left.remove(link)
        return list(found.values()), left

    def _contents(self) -> tuple[list[str], list[Path]]:
        """The files under the path, and the folders that a search does not enter. Blocks."""
        roots, deadline = self._roots, time.thread_time() + LOOKUP_SECONDS
        files, folders = [], []
        leaves = Ignores(roots.disk, roots.on_disk(self._path)).leaves()
        for entry in takewhile(lambda _: time.thread_time() < deadline, leaves):
            if os.path.isdir(entry.path):
                folders.append(roots.from_disk(Path(entry.path)))
            elif self._include(entry.path) and "\n" not in entry.path:
                files.append(entry.path)
        return files, folders

    async def _named(self, files: list[str]) -> str:
        """The files whose names the query matches: as a glob, or else as it matches a line."""
        roots, query = self._roots, self._query
        start = f"{str(roots.on_disk(self._path)).rstrip('/')}/"
        is_glob = _GLOB.fullmatch(query)
        named = await anyio.to_thread.run_sync(list, filter(self._filter([query]), files)) if is_glob else []
        if not named:
            lines = "\n".join(file.removeprefix(start) for file in files)
            for matches in await grep.search(roots, self._path, query, len(files), lines):
                named = [files[hit.line - 1] for hit in matches.hits]
        rows = [roots.show(roots.from_disk(Path(file))) for file in named[: self._wanted]]
        sizes = accumulate(len(row) + 1 for row in rows)
        rows = [row for row, size in zip(rows, sizes, strict=True) if size <= self._context.output_limit // 2]
        more = [f"[{len(named) - len(rows):,} more files]"] if len(named) > len(rows) else []
        return "\n".join(["Files with such a name:", *rows, *more]) if named else ""

    def _filter(self, patterns: list[str]) -> grep.Filter:
        """A pattern may begin at the project or at the searched folder, and `.py` or `py` is `*.py`."""
        roots = self._roots
        globs = [re.sub(r"^(!?)\./", r"\1/", each.replace(f"{roots.root}/", "/")) for each in patterns]
        globs += [f"*.{each.lstrip('.')}" for each in globs if re.fullmatch(r"\.?\w+", each)]
        only_excludes = all(each.startswith("!") for each in globs)
        if only_excludes:
            globs.insert(0, "*")
        bases = {roots.on_disk(self._path), roots.disk}
        try:
            rules = {str(base): Rules(str(base), "\n".join(ignore_lines(g, base) for g in globs)) for base in bases}
        except BadInput as error:
            raise ToolError(str(error)) from None

        def includes(path: str) -> bool:
            readings = (each.covers(path, is_folder=False) for base, each in rules.items() if path.startswith(base))
            return all(readings) if only_excludes else any(readings)

        return includes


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
