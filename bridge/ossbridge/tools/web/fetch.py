"""Downloads one page, within limits of size and time, and turns it into text."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import anyio
import httpx2

from ossbridge.errors import ToolError
from ossbridge.http_client import HttpClient
from ossbridge.text import one_line
from ossbridge.tools.web.addresses import PublicTransport
from ossbridge.tools.web.pages import Page
from ossbridge.version import __version__
from ossbridge.workspace.commands.processes import child

MOST_BYTES = 4 * 2**20
MOST_REDIRECTS = 10
SECONDS = 30
"""For the download, and again for the conversion."""
HEADERS = {"User-Agent": f"ossbridge/{__version__}", "Accept": "text/markdown, text/html;q=0.9, */*;q=0.5"}
HTML = ("text/html", "application/xhtml+xml")
TEXT_ENDINGS = ("json", "xml", "javascript", "yaml", "toml", "x-sh")


@dataclass(frozen=True)
class _Download:
    url: str
    body: bytes
    kind: str
    charset: str
    declared_charset: str


def web_url(text: str) -> httpx2.URL:
    text = text.strip()
    try:
        url = httpx2.URL(text if "://" in text else f"https://{text}")
        has_host = url.host and "%" not in url.host
        if url.scheme in ("http", "https") and has_host and not url.userinfo and 0 < (url.port or 1) < 65536:
            return url
    except (httpx2.InvalidURL, UnicodeError):
        pass
    raise ToolError(f"{one_line(text, 200)!r} cannot be fetched. Give an http or https URL, without a login.")


async def fetch(url: httpx2.URL, *, numbered: bool, source: bool = False) -> Page:
    """`numbered` writes links as GPT-OSS's browser does; `source` leaves HTML as it is."""
    try:
        with anyio.fail_after(SECONDS):
            got = await _download(url)
    except (TimeoutError, httpx2.TimeoutException):
        raise ToolError(f"{url.host} did not send the page in time.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise ToolError(f"Cannot fetch {url}: {error or type(error).__name__}.") from None
    note = f"\n\n[Only the first {MOST_BYTES >> 20} MiB of this page were read.]" if len(got.body) >= MOST_BYTES else ""
    if got.kind in HTML and not source:
        title, text, links = await _markdown(got, numbered)
        return Page.of(title, got.url, text + note, tuple(links))
    try:
        text = got.body.decode(got.charset, errors="replace").removeprefix("\ufeff")
    except (LookupError, UnicodeError):
        raise ToolError(f"{got.url} is in {got.charset}, which is no encoding of text.") from None
    if "\0" in text:
        raise ToolError(f"{got.url} is not text, so it cannot be read.")
    return Page.of("", got.url, text + note)


async def read_capped(response: httpx2.Response) -> bytes:
    """Counted after decompression, which httpx2 does a bounded piece at a time."""
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) >= MOST_BYTES:
            break
    return bytes(body[:MOST_BYTES])


async def _download(url: httpx2.URL) -> _Download:
    timeout = httpx2.Timeout(SECONDS, connect=5)
    # No proxy: it would resolve the name itself, out of our sight.
    async with HttpClient(transport=PublicTransport(), headers=HEADERS, timeout=timeout, trust_env=False) as web:
        # The client's own following of redirects reads their bodies, however large.
        for _ in range(MOST_REDIRECTS + 1):
            async with web.stream("GET", url) as response:
                if response.next_request:
                    url = web_url(str(response.next_request.url))
                    continue
                if not response.is_success:
                    raise ToolError(f"{url} answered HTTP {response.status_code}.")
                kind = response.headers.get("Content-Type", "text/plain").split(";")[0].strip().lower()
                if not kind.startswith("text/") and not kind.endswith((*TEXT_ENDINGS, "octet-stream")):
                    raise ToolError(f"{url} is {kind}. Only HTML and text can be read.")
                body = await read_capped(response)
                return _Download(str(url), body, kind, response.encoding or "utf-8", response.charset_encoding or "")
    raise ToolError(f"{url} redirects more than {MOST_REDIRECTS} times.")


async def _markdown(got: _Download, numbered: bool) -> tuple[str, str, list[str]]:
    """In a process of its own, which can be killed: a hostile page can keep any HTML parser busy for hours."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("markdown.py"))]
    order = json.dumps({"url": got.url, "charset": got.declared_charset, "numbered": numbered})
    env = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_", "DYLD_"))}
    with anyio.move_on_after(SECONDS):
        async with child(command, cwd="/", env=env, stderr=subprocess.DEVNULL, contained=True) as process:
            assert process.stdin and process.stdout
            try:
                await process.stdin.send(f"{order}\n".encode() + got.body)
                await process.stdin.aclose()
                title, text, links = json.loads(b"".join([piece async for piece in process.stdout]))
                return title, text, links
            except (anyio.BrokenResourceError, ValueError):
                pass
    raise ToolError(f"{got.url} is too tangled to turn into text.")
