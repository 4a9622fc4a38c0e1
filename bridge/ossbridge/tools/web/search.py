"""Web search, through the operator's SearXNG or the optional `ddgs` package."""

import json
from dataclasses import dataclass
from typing import Any

import anyio
import httpx2

from ossbridge.errors import ToolError
from ossbridge.http_client import HttpClient
from ossbridge.text import one_line
from ossbridge.tools.web.fetch import HEADERS, SECONDS, read_capped

NO_ENGINE = "Web search is not set up. Set search_url to a SearXNG server, or install ossbridge's `search` extra."
# Its limiter takes a request for a bot's unless it accepts HTML and names a language. `*` leaves that to the server.
SEARXNG_HEADERS = {"User-Agent": HEADERS["User-Agent"], "Accept": "application/json, text/html", "Accept-Language": "*"}
SEARXNG_CURES = {
    403: "Add json to `search.formats` in its settings.yml",
    429: "Its limiter allows four JSON searches an hour. Add this machine to `pass_ip` in its limiter.toml",
}
DDGS_FOUND_NOTHING = "No results found"


class Misconfigured(ToolError):
    """Only the operator can mend it, so it is a warning as well."""


@dataclass(frozen=True)
class SearchResult:
    title: str
    url: str
    snippet: str


async def search(query: str, count: int, searxng: str | None) -> list[SearchResult]:
    with anyio.move_on_after(SECONDS):
        if searxng:
            return _hits(await _searxng(searxng, query), "url", "content")[:count]
        results = await anyio.to_thread.run_sync(_ddgs, query, count, abandon_on_cancel=True)
        return _hits(results, "href", "body")[:count]
    raise ToolError(f"The search did not answer in {SECONDS} s.")


async def _searxng(base: str, query: str) -> list[Any]:
    """The operator chose this address, so it may be a private one. It may hold a login, so no message quotes it."""
    try:
        url = httpx2.URL(base if "://" in base else f"http://{base}")
        url = url.copy_with(path=url.path.rstrip("/").removesuffix("/search") + "/search")
        url = url.copy_merge_params({"q": query, "format": "json"})
        async with (
            HttpClient(headers=SEARXNG_HEADERS, timeout=None, trust_env=False) as web,
            web.stream("GET", url) as response,
        ):
            if not response.is_success:
                cure = SEARXNG_CURES.get(response.status_code, "Check it")
                raise Misconfigured(f"The SearXNG server at search_url answered HTTP {response.status_code}. {cure}.")
            return _results(json.loads(await read_capped(response)))
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise Misconfigured(f"The server at search_url cannot be reached ({type(error).__name__}). Check it.") from None
    except (ValueError, KeyError, TypeError):
        raise Misconfigured("The server at search_url does not answer as SearXNG does. Check that setting.") from None


def _results(answer: Any) -> list[Any]:
    """A search in which engines failed does not show that there is nothing to find."""
    results = list(answer["results"])
    if not results and (failed := answer.get("unresponsive_engines")):
        engines = one_line(", ".join(f"{engine} ({why})" for engine, why, *_ in failed), 300)
        raise Misconfigured(f"The search failed, since engines of the SearXNG server did not answer: {engines}.")
    return results


def _ddgs(query: str, count: int) -> list[Any]:
    try:
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException
    except ImportError:
        raise Misconfigured(NO_ENGINE) from None
    try:
        return DDGS().text(query, max_results=count)
    except DDGSException as error:
        if str(error).startswith(DDGS_FOUND_NOTHING):
            return []
        raise ToolError(f"The search failed: {one_line(str(error), 300)}") from None


def _hits(results: list[Any], url: str, snippet: str) -> list[SearchResult]:
    return [
        SearchResult(
            one_line(str(hit.get("title") or hit[url]), 150), hit[url], one_line(str(hit.get(snippet) or ""), 300)
        )
        for hit in results
        if isinstance(hit, dict) and str(hit.get(url)).startswith(("http://", "https://"))
    ]
