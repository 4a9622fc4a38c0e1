import json
import re
import sys
from urllib.parse import parse_qs, urlsplit

import pytest

from ossbridge import Answer, Settings
from ossbridge.model.harmony import render
from ossbridge.tools.web.tools import web_tools
from support.hosts import Watcher
from support.scripted import call

pytestmark = pytest.mark.offline

GUIDE = """<html><head><title>The  guide</title><style>p {color: red}</style></head><body><script>spy()</script>
<h1 id="top">Set up<a href="#top">¶</a></h1><p>Call <code>my_tool</code>, then <a href="next#b">go on</a> or
<a href="http://other.test/">leave</a>.</p>
<img src="data:image/png;base64,AAAA" alt="A plan"><pre>if x:\n    y()</pre>"""
LONG = "\n".join(f"Line {number} of the log" for number in range(3000))
RESULTS = {"results": [{"title": "Guide", "url": "http://docs.test/guide", "content": "How to\nset up"}, {"url": 1}]}


@pytest.fixture(autouse=True)
def site(web):
    web.page("/guide", GUIDE, "text/html; charset=utf-8")
    web.page("/next", LONG, "text/plain")
    web.page("/search", json.dumps(RESULTS), "application/json")


@pytest.fixture
def trained(monkeypatch):
    """The tools of the harmony wire, for a scripted model that speaks chat."""
    monkeypatch.setattr("ossbridge.tools.web.tools.web_tools", lambda *given, trained: web_tools(*given, trained=True))


async def test_the_web_is_off_until_the_operator_turns_it_on(web, model):
    await web.browse(call("web_fetch", url="http://docs.test/guide"), web=None)
    assert "web_" not in json.dumps(model.requests[0]["tools"])
    assert web.requests == []


async def test_a_page_arrives_as_markdown(web):
    [page] = await web.browse(call("web_fetch", url="http://docs.test/guide"))
    assert page.startswith("[0] The guide (http://docs.test/guide)\n")
    assert re.sub(r"(?m)^L\d+: ", "", page.split("\n\n", 1)[1]) == (
        "# Set up¶\n\nCall `my_tool`, then [go on](http://docs.test/next) or\n[leave](http://other.test/).\n\n"
        "[image: A plan]\n\n```\nif x:\n    y()\n```"
    )


async def test_paging_and_finding_need_one_download_and_one_question(web):
    host, url = Watcher(Answer(True)), "http://docs.test/next"
    calls = (
        call("web_fetch", url=url),
        call("web_fetch", url=url, line_start=2990),
        call("web_fetch", pattern="LINE 1234 "),
    )
    first, last, found = await web.browse(*calls, host=host, web="on")
    assert "L0: Line 0 " in first
    assert len(first) <= 8000
    assert "**viewing lines [2990 - 2999] of 2999**" in last
    assert "match at L1234\nL1: Line 1234 of the log" in found
    assert ([question.scope for question in host.questions], len(web.requests)) == (["pages on docs.test"], 1)


async def test_nothing_is_sent_without_permission(web):
    await web.browse(
        call("web_search", query="secret plans"), call("web_fetch", url="http://docs.test/guide"), web="on"
    )
    assert (len(web.receipt.warnings), web.requests) == (2, [])


@pytest.mark.parametrize("vocabulary", ["trained", "common"])
async def test_gpt_oss_browses_in_its_own_way_under_either_vocabulary(vocabulary, web, request):
    if vocabulary == "trained":
        request.getfixturevalue("trained")
    results, guide, log, found, there, back = await web.browse(
        call("browser.search", query="a&b=c #d", topn=5, source="news"),
        call("browser.open", id=0, cursor=0),
        call("browser.open", id=0, loc=10, num_lines=2),
        call("browser.find", pattern="Line 2500", cursor=2),
        call("browser.open", id=0),
        call("browser.open", id=-1, cursor=1, loc=2, num_lines=-1, view_source=False),
    )
    assert parse_qs(urlsplit(web.requests[0][1]).query) == {"q": ["a&b=c #d"], "format": ["json"]}
    assert "L1: http://docs.test/guide\nL2: How to set up" in results
    assert ("【0†go on】 or\nL3: 【1†leave†other.test】" in guide) == (vocabulary == "trained")
    assert log.endswith("of 2999**\n\nL10: Line 10 of the log\nL11: Line 11 of the log")
    assert "match at L2500" in found
    assert "L2500: Line 2500" in there
    assert back.startswith("[5] The guide (http://docs.test/guide)\n**viewing lines [2 - ")
    assert len(web.requests) == 3


async def test_the_trained_browser_takes_the_common_names_and_shows_source(web, trained):
    found, source = await web.browse(
        call("web_fetch", url="http://docs.test/guide", pattern="my_tool"),
        call("browser.open", view_source=True),
    )
    assert "【0†match at L2】" in found
    assert "<script>spy()" in source


def test_the_harmony_wire_declares_the_browser_as_a_namespace_of_the_system_message():
    specs = [tool.spec for tool in web_tools(Settings(web="on"), [], trained=True)]
    system = render.head("", specs, "medium")
    assert re.findall(r"namespace \w+ \{|type \w+|developer", system) == [
        "namespace browser {",
        "type search",
        "type open",
        "type find",
    ]
    assert "id?: number | string," in system


async def test_cursors_keep_their_meaning_in_another_process(web, trained):
    await web.browse(call("browser.search", query="log"), call("browser.open", id="http://docs.test/next"))
    calls = (
        call("browser.open", cursor=1, loc=7),
        call("browser.open", cursor=0, id=0),
        call("browser.open", cursor=9),
    )
    scrolled, stale, unknown = await web.browse(*calls, session_id=web.receipt.session_id)
    assert scrolled.startswith("[2] Untitled (http://docs.test/next)\n**viewing lines [7 - ")
    assert "no longer open" in stale
    assert "no page [9]" in unknown


async def test_pages_as_sites_really_send_them(web):
    web.pages.clear()
    web.page("/latin", '<meta charset="windows-1252"><p>café'.encode("cp1252"))
    web.page("/unclosed", "<div>" * 3000 + "deep down")
    web.page("/one-line", "word " * 78 + "over the break " + "x" * 50_000, "application/json")
    web.page("/paper", b"%PDF", "application/pdf")
    web.page("/gone", "", status=410)
    calls = [call("web_fetch", url=f"http://docs.test{path}") for path in web.pages]
    calls += [call("web_fetch", pattern="over the break"), call("web_fetch", url="http://nowhere.test")]
    expected = ("café", "deep down", "of 126**", "is application/pdf", "HTTP 410", "match at L0", "was not found")
    for result, part in zip(await web.browse(*calls), expected, strict=True):
        assert part in result


async def test_a_searxng_that_refuses_json_gets_the_cure_into_the_receipt(web):
    web.page("/search", "Forbidden", status=403)
    await web.browse(call("web_search", query="x"), search_url=f"{web.url}/search/")
    assert "Add json to `search.formats`" in web.receipt.warnings[0]


async def test_a_search_passes_searxngs_limiter_or_names_it(web):
    web.page("/search", "Too Many Requests", status=429)
    await web.browse(call("web_search", query="x"))
    assert "`pass_ip`" in web.receipt.warnings[0]
    assert web.headers["Accept-Language"]
    assert ("text/html" in web.headers["Accept"], "gzip" in web.headers["Accept-Encoding"]) == (True, True)


async def test_engines_that_failed_are_told_from_no_result(web):
    async def search(results, failed):
        web.page("/search", json.dumps({"results": results, "unresponsive_engines": failed}), "application/json")
        [output] = await web.browse(call("web_search", query="x"))
        return output, len(web.receipt.warnings)

    failed = [["brave", "too many requests"]]
    output, warnings = await search([], failed)
    assert ("brave (too many requests)" in output, "No results" in output, warnings) == (True, False, 1)
    output, warnings = await search([], [])
    assert ("No results." in output, warnings) == (True, 0)
    output, warnings = await search([{"url": "http://docs.test/a"}], failed)
    assert ("docs.test/a" in output, warnings) == (True, 0)


async def test_the_library_finding_nothing_is_no_failure(web, monkeypatch):
    def search(*_, **__):
        raise RuntimeError("engine down")

    engine = type("Engine", (), {"name": "ours", "provider": "ours", "search": lambda *_, **__: []})
    monkeypatch.setattr("ddgs.ddgs.DDGS._get_engines", lambda *_: [engine()])
    [nothing] = await web.browse(call("web_search", query="x"), search_url=None)
    engine.search = search
    [failure] = await web.browse(call("web_search", query="x"), search_url=None)
    assert ("No results." in nothing, "Error" in nothing) == (True, False)
    assert failure == "Error: The search failed: engine down"


async def test_without_searxng_the_optional_library_searches(web, monkeypatch):
    def text(self, query, max_results):
        return [{"title": f"{query} {max_results}", "href": "http://docs.test/guide", "body": "Found"}]

    monkeypatch.setattr("ddgs.DDGS", type("DDGS", (), {"text": text}))
    [results] = await web.browse(call("web_search", query="guide", max_results=3), search_url=None)
    assert "0. guide 3\nL1: http://docs.test/guide\nL2: Found" in results
    monkeypatch.setitem(sys.modules, "ddgs", None)
    await web.browse(call("web_search", query="guide"), search_url=None)
    assert "Web search is not set up" in web.receipt.warnings[0]
