"""The pages that a task has seen. Each view gets the next cursor, by which later calls name it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ossbridge.errors import ToolError
from ossbridge.events import Record, ToolFinished
from ossbridge.settings import Settings
from ossbridge.text import one_line
from ossbridge.tools.base import Action, Grant, Outcome
from ossbridge.tools.web.fetch import fetch, web_url
from ossbridge.tools.web.pages import MOST_MATCHES, Link, Page, PageLine, shown_in
from ossbridge.tools.web.search import Misconfigured, search
from ossbridge.warning import TaskWarning

KEPT_VIEWS = 32
SCREENFUL = 8_000
"""Characters shown unless a number of lines is asked for. Most of a page is of no use, and all of it costs prefill."""


@dataclass(frozen=True)
class Visit:
    """What to open and what to show of it. Negative numbers are GPT-OSS's way to leave one out."""

    target: str = ""
    """A URL or a link's number. Empty means the page itself."""
    cursor: int = -1
    line: int = -1
    count: int = -1
    pattern: str = ""
    source: bool = False


class Browser:
    """Pages live as long as the task. The log tells which cursors earlier tasks used, and for which URLs."""

    def __init__(self, settings: Settings, records: Sequence[Record], *, numbered: bool) -> None:
        outputs = (record.event.output for record in records if isinstance(record.event, ToolFinished))
        self._urls = dict(filter(None, map(shown_in, outputs)))
        self._pages: dict[int, Page] = {}
        self._sources: set[int] = set()
        self._searched: dict[int, int] = {}
        """The cursor of a list of matches, to that of its page."""
        self._settings = settings
        self._numbered = numbered
        self._trusted = settings.web == "trusted"

    def search(self, query: str, count: int, limit: int) -> Action:
        async def run(grant: Grant) -> Outcome:
            try:
                hits = await search(query, count, self._settings.search_url)
            except Misconfigured as error:
                return Outcome(f"Error: {error}", ok=False, warnings=(TaskWarning("web_search", str(error)),))
            entries = [f"{self._label(n, hit.title)}\n{hit.url}\n{hit.snippet}" for n, hit in enumerate(hits)]
            links = tuple(hit.url for hit in hits)
            page = Page.of(f"Results for `{query}`", "", "\n\n".join(entries) or "No results.", links)
            return Outcome(page.view(self._keep(page), 0, None, limit), uneventful=not hits)

        title = one_line(f"Search the web for {query}", 200)
        return Action("fetch", title, "web", run, scope="web searches", trusted=self._trusted)

    def visit(self, visit: Visit, limit: int) -> Action:
        """A page that is still open is shown again without a request, and so without a question."""
        place = self._place(visit)
        line = visit.line if visit.line >= 0 else place.line if isinstance(place, PageLine) else 0

        def show(page: Page) -> Outcome:
            if visit.pattern.strip():
                return self._matches(page, visit, limit)
            count, room = (visit.count, limit) if visit.count > 0 else (None, min(limit, SCREENFUL))
            return Outcome(page.view(self._keep(page, source=visit.source), line, count, room))

        if isinstance(place, PageLine):
            page = self._pages[place.cursor]

            async def reread(grant: Grant) -> Outcome:
                return show(page)

            doing = f"Find {visit.pattern} in" if visit.pattern else "Read on in"
            return Action("fetch", one_line(f"{doing} {page.url or page.title}", 200), "read", reread)
        url = web_url(place)

        async def download(grant: Grant) -> Outcome:
            return show(await fetch(url, numbered=self._numbered, source=visit.source))

        title, scope = one_line(f"Fetch {url}", 2000), f"pages on {url.raw_host.decode()}"
        return Action("fetch", title, "web", download, scope=scope, trusted=self._trusted)

    def _place(self, visit: Visit) -> Link:
        target = "" if visit.target == "-1" else visit.target.strip()
        if target and not (target.isdecimal() and len(target) < 10):
            return self._open_or_link(target, visit.source)
        cursor = visit.cursor if visit.cursor >= 0 else max(self._urls, default=-1)
        if cursor not in self._urls:
            raise ToolError(
                f"There is no page [{cursor}]." if self._urls else "No page is open. Give a URL, or search."
            )
        if not target and (visit.pattern or visit.cursor < 0):
            # After a find, "the page" still means the one that was searched.
            cursor = self._searched.get(cursor, cursor)
        if not target and self._urls[cursor]:
            source = visit.source or (bool(visit.pattern) and cursor in self._sources)
            return self._open_or_link(self._urls[cursor], source)
        if cursor not in self._pages:
            raise ToolError(f"Page [{cursor}] is no longer open. Open its URL, or search again.")
        if not target:
            return PageLine(cursor, 0)
        links = self._pages[cursor].links
        if int(target) >= len(links):
            raise ToolError(f"Page [{cursor}] has no link {target}. Give a link's number from that page, or a URL.")
        if isinstance(link := links[int(target)], str):
            return self._open_or_link(link, visit.source)
        return link if link.cursor in self._pages else self._open_or_link(self._urls[link.cursor], visit.source)

    def _open_or_link(self, url: str, source: bool) -> Link:
        wanted = str(web_url(url))
        for cursor, page in reversed(self._pages.items()):
            if page.url == wanted and (cursor in self._sources) == source:
                return PageLine(cursor, 0)
        return url

    def _matches(self, page: Page, visit: Visit, limit: int) -> Outcome:
        found = page.find(visit.pattern)
        cursor = next((cursor for cursor, kept in reversed(self._pages.items()) if kept is page), None)
        cursor = self._keep(page, source=visit.source) if cursor is None else cursor
        shown = found[:MOST_MATCHES]
        entries = [f"{self._label(n, f'match at L{line}')}\n{page.lines[line]}" for n, line in enumerate(shown)]
        entries += ["There are more matches. Use a longer pattern."] * (len(found) > MOST_MATCHES)
        links = tuple(PageLine(cursor, max(line - 4, 0)) for line in shown)
        matches = Page.of(f"Matches of `{visit.pattern}` in [{cursor}]", "", "\n\n".join(entries) or "None.", links)
        self._searched[listed := self._keep(matches)] = cursor
        return Outcome(matches.view(listed, 0, None, min(limit, SCREENFUL)), uneventful=not found)

    def _keep(self, page: Page, *, source: bool = False) -> int:
        cursor = max(self._urls, default=-1) + 1
        self._urls[cursor], self._pages[cursor] = page.url, page
        self._pages.pop(cursor - KEPT_VIEWS, None)
        if source:
            self._sources.add(cursor)
        return cursor

    def _label(self, number: int, text: str) -> str:
        return f"【{number}†{text}】" if self._numbered else f"{number}. {text}"
