"""The web under both vocabularies. Each also takes the other's arguments, which its schema does not show."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import AliasChoices, Field, StringConstraints
from pydantic.json_schema import SkipJsonSchema

from ossbridge.events import Record
from ossbridge.settings import Settings
from ossbridge.tools.base import Action, Context, Tool, ToolArguments, tool
from ossbridge.tools.web.browser import Browser, Visit

MOST_RESULTS = 20
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class WebSearch(ToolArguments):
    query: Words
    max_results: int = 10


class WebFetch(ToolArguments):
    url: str = Field("", description="Leave it out to stay on the last page")
    line_start: int = Field(-1, validation_alias=AliasChoices("line_start", "loc"))
    pattern: str = Field("", description="List the lines that contain this text, instead of showing the page")
    cursor: SkipJsonSchema[int] = -1
    num_lines: SkipJsonSchema[int] = -1
    view_source: SkipJsonSchema[bool] = False


class BrowserSearch(ToolArguments):
    query: Words
    topn: int = 10


class BrowserOpen(ToolArguments):
    id: int | str = Field("", description="A link's number, or a URL")
    cursor: int = -1
    loc: int = Field(-1, validation_alias=AliasChoices("loc", "line_start"))
    num_lines: int = -1
    view_source: bool = False
    pattern: SkipJsonSchema[str] = ""


class BrowserFind(ToolArguments):
    pattern: Words
    cursor: int = -1


def web_tools(settings: Settings, records: Sequence[Record], *, trained: bool) -> list[Tool]:
    """`trained` gives the three tools of GPT-OSS's own browser."""
    browser = Browser(settings, records, numbered=trained)

    async def search(given: WebSearch | BrowserSearch, context: Context) -> Action:
        count = given.max_results if isinstance(given, WebSearch) else given.topn
        return browser.search(given.query, min(count, MOST_RESULTS) if count > 0 else 10, context.output_limit)

    async def visit(given: WebFetch | BrowserOpen | BrowserFind, context: Context) -> Action:
        match given:
            case WebFetch():
                asked = Visit(
                    given.url, given.cursor, given.line_start, given.num_lines, given.pattern, given.view_source
                )
            case BrowserOpen():
                asked = Visit(str(given.id), given.cursor, given.loc, given.num_lines, given.pattern, given.view_source)
            case BrowserFind():
                asked = Visit(cursor=given.cursor, pattern=given.pattern)
        return browser.visit(asked, context.output_limit)

    if not trained:
        reads = "Read a web page as Markdown, a part at a time, or find text in it."
        searcher = tool("web_search", "Search the web.", WebSearch, search, "web")
        return [searcher, tool("web_fetch", reads, WebFetch, visit, "web")]
    finds = "Find text in page `cursor`, by default the last."
    opens = "Open a URL, or link `id` of page `cursor`, from line `loc`. Without `id`, scroll that page."
    opener = tool("browser.open", opens, BrowserOpen, visit, "web", "browser.open")
    # The one union among our tools: the model was trained on it, and the harmony wire can render it.
    opener.spec.parameters["properties"]["id"]["type"] = ["integer", "string"]
    return [
        tool("browser.search", "Search the web.", BrowserSearch, search, "web", "browser.search"),
        opener,
        tool("browser.find", finds, BrowserFind, visit, "web", "browser.find"),
    ]
