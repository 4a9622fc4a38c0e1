"""HTML to Markdown, as a script that imports nothing of ours, so that it starts quickly.

Its input is a line of JSON and then the page. Its output is the JSON of [title, text, links].
"""

import json
import re
import sys
from typing import Any
from urllib.parse import urldefrag, urljoin, urlsplit

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

UNSEEN = ("script", "style", "template", "svg", "iframe", "title")
MOST_CHARACTERS = 8_000_000
"""Of text, and of links: a long base URL, repeated for each link, can make them far larger than the page."""


class Converter(MarkdownConverter):
    def __init__(self, url: str, base: str, numbered: bool) -> None:
        super().__init__(heading_style="ATX", bullets="-", escape_underscores=False, escape_asterisks=False)
        self.links: dict[str, int] = {}
        self._url = urldefrag(url).url
        self._base = base
        self._numbered = numbered
        self._room = MOST_CHARACTERS

    def convert_a(self, el: Tag, text: str, parent_tags: Any) -> str:
        label, target = " ".join(text.split()), urldefrag(_joined(self._base, el.get("href"))).url
        if not label or "_noformat" in parent_tags or target in ("", self._url) or len(target) > self._room:
            return text
        self._room -= len(target)
        number, host = self.links.setdefault(target, len(self.links)), urlsplit(target).hostname
        where = "" if host == urlsplit(self._url).hostname else f"†{host}"
        return text.replace(text.strip(), f"【{number}†{label}{where}】" if self._numbered else f"[{label}]({target})")

    def convert_img(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"[image: {el['alt']}]" if el.get("alt") else ""


def convert(html: bytes, url: str, charset: str, numbered: bool) -> tuple[str, str, list[str]]:
    soup = BeautifulSoup(html, "html.parser", from_encoding=charset or None)
    title, base = soup.title.get_text() if soup.title else "", soup.find("base")
    for unseen in soup.find_all(UNSEEN):
        unseen.extract()
    converter = Converter(url, _joined(url, base and base.get("href")) or url, numbered)
    try:
        text = converter.convert_soup(soup)
    except RecursionError:  # Thousands of tags that were never closed.
        text = soup.get_text("\n")
    return title, re.sub(r"\n\s*\n", "\n\n", text[:MOST_CHARACTERS]).strip(), list(converter.links)


def _joined(base: str, href: object) -> str:
    """Empty unless it is a link to the web."""
    try:
        target = urljoin(base, href.strip()) if isinstance(href, str) else ""
        return target if urlsplit(target).scheme in ("http", "https") else ""
    except ValueError:
        return ""


if __name__ == "__main__":
    order = json.loads(sys.stdin.buffer.readline())
    json.dump(convert(sys.stdin.buffer.read(), **order), sys.stdout)
