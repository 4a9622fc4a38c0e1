"""What the reader of one format is given, and what it returns."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

from ossbridge.findings.locator import FileLocator
from ossbridge.findings.report import Finding

DETAIL_LINES = 6
DETAIL_CHARACTERS = 600
_LINE_NUMBER = re.compile(r"(?<=\bline )\d+|(?<=\w):\d+:\d+\b|(?<=\.\w\w):\d+\b")
_STACK_OR_RULE = re.compile(r"\s*(?:at |❯ |\d+ +\||[-=:⎯^~|_ ]*$)")


@dataclass(frozen=True)
class RunOutput:
    text: str
    """The output, without colours."""
    files: FileLocator
    command: str = ""
    exit_code: int | None = None
    junit: bytes = b""
    """The report that pytest wrote."""

    def test(self, name: str, file: str = "", line: str | int | None = None, details: str = "") -> Finding:
        file = file and self.files.locate(file)
        place = f" ({file}:{line})" if file and line else ""
        text = _with_details(f"{name} fails{place}", details)
        return Finding(file, name, int(line) if line else None, text, is_test=True)

    def diagnostic(self, printed: str, line: str | None, message: str, details: str = "") -> Finding:
        file, message = printed and self.files.locate(printed), " ".join(message.split())
        text = ":".join(filter(None, (file or printed, line, f" {message}"))).lstrip()
        name = f"{file or printed}: {_LINE_NUMBER.sub('', message)}"
        return Finding(file, name, int(line) if line else None, _with_details(text, details))


@dataclass(frozen=True)
class Reading:
    summary: str
    findings: Sequence[Finding] = ()
    counted: int = 0
    """How many failures the tool says there are, where the summary does not count tests."""
    stopped_early: bool = False
    ran: Sequence[str] | None = ()
    """The tests that passed or failed, or None if the tool ran some that it does not name."""


@dataclass(frozen=True)
class Format:
    name: str
    read: Callable[[RunOutput], Reading | None]
    """Returns None for output that is not this tool's."""
    totals: Sequence[re.Pattern[str]] = ()
    """The lines that sum up a run. An excerpt of a long output keeps these first."""
    failures: Sequence[re.Pattern[str]] = ()
    """The lines that begin a failure. An excerpt keeps these next."""
    rest: Callable[[str], str] = str
    """Returns what later formats may read: the output without this tool's findings and what it only quotes."""


def lines(pattern: str) -> re.Pattern[str]:
    """Compile a pattern that matches at the start of any line."""
    return re.compile(f"^(?:{pattern})", re.MULTILINE)


def without_groups(pattern: str) -> str:
    """Remove the names of a pattern's groups, so that it can be joined with another that has the same."""
    return re.sub(r"\(\?P<\w+>", "(?:", pattern)


def sections(heading: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Yield each match with the text up to the next."""
    matches = list(heading.finditer(text))
    for match, following in zip_longest(matches, matches[1:]):
        yield match, text[match.end() : following.start() if following else None]


def line_in(file: str, text: str) -> str | None:
    """The first line of that file which a stack names."""
    found = re.search(rf"{re.escape(file.rpartition('/')[2])}:(\d{{1,9}})", text)
    return found[1] if found else None


def _with_details(heading: str, details: str) -> str:
    telling = (line.strip() for line in details[: 8 * DETAIL_CHARACTERS].split("\n") if not _STACK_OR_RULE.match(line))
    return "\n  ".join([heading, *islice(telling, DETAIL_LINES)])[: len(heading) + DETAIL_CHARACTERS]
