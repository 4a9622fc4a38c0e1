"""What one line of output is a sign of, for choosing an excerpt: the table of formats, and a few more wordings."""

import re
from typing import Literal

from ossbridge.findings.formats import FORMATS
from ossbridge.findings.run import without_groups

Sign = Literal["summary", "failure", "error"]
"""A `failure` has the form that a known tool gives it. An `error` only has such a word in it, as many a log does."""

LINE_START = 400
"""A sign is looked for in this many characters of a line."""


def _any_of(*forms: str) -> re.Pattern[str]:
    return re.compile("|".join(map(without_groups, forms)))


_SUMMARY = _any_of(
    *(total.pattern for tool in FORMATS for total in tool.totals),
    r"FAIL$|error: could not compile |error: test failed|Found \d+ errors?\b",  # go, cargo, tsc
    r"\d+ (?:examples?|runs|tests?), \d+ |\d+% tests passed|(?:Passed|Failed)! +- ",  # RSpec, CTest, dotnet
    r"\d+ tests? completed",  # Gradle
)
_FAILURE = _any_of(
    *(failure.pattern for tool in FORMATS for failure in tool.failures),
    r"Traceback \(most recent call last\)|Fatal Python error|error(?:\[\w+\])?: ",
    r"\s*(?:Uncaught |Caused by: |Exception in thread \S+ )?(?:[\w$]+\.)*(?:[A-Z]\w*)?(?:Error|Exception)(?:$|:| \[)",
    r"\S+: undefined reference to |g?make(?:\[\d+\])?: \*\*\* ",
)
_ERROR_WORDS = ("error", "fail", "fatal", "exception", "panic", "denied", "not found", "no such file", "segmentation")
_ERROR = re.compile(rf"(?<![\w/.-])(?:{'|'.join(_ERROR_WORDS)}|failed|failure)(?![\w/-]|\.\w)|\bERR!", re.IGNORECASE)

HEADING = _any_of(r"_{3}|Traceback |\s*(?:●|FAIL |[✕✖×✗] )|---- |thread |error(?:\[\w+\])?: ")
"""A failure whose lines all follow it."""
PASSED = _any_of(
    r" PASSED\b|^PASSED |\.\.\. ok$|^\s*(?:[✓✔√] |PASS |ok \d+ |--- PASS: |=== (?:RUN|PAUSE|CONT) )",
    r"^(?:\S+ )?[.s]+ +\[ *\d+%\]$",
)


def sign_of(line: str, *, errors: bool = True) -> Sign | None:
    line = line[:LINE_START]
    if _SUMMARY.match(line):
        return "summary"
    if _FAILURE.match(line):
        return "failure"
    return "error" if errors and _ERROR.search(line) and not PASSED.search(line) else None


def signs_in(text: str) -> set[Sign]:
    """Of many lines. The search for errors is the slow one, and most output has none of their words."""
    lowered = text.lower()
    errors = "err!" in lowered or any(word in lowered for word in _ERROR_WORDS)
    return {sign for line in set(text.split("\n")) if (sign := sign_of(line, errors=errors))}
