"""How test runners and compilers word a summary, a failure and a success. A new wording is one row."""

import re
from typing import Literal

Sign = Literal["summary", "failure", "error"]
"""A `failure` has the form that a known tool gives it. An `error` only has such a word in it, as many a log does."""

LINE_START = 400
"""A sign is looked for in this many characters of a line."""


def _any_of(*forms: str) -> re.Pattern[str]:
    return re.compile("|".join(forms))


_SUMMARY = _any_of(
    r"=* ?(?:\d+ (?:passed|failed|skipped|errors?|deselected|x?passed|xfailed|warnings?)\b|no tests ran)",  # pytest
    r"Ran \d+ tests? in |OK(?: \(.*\))?$|FAILED \(\w|NO TESTS RAN",  # unittest
    r"\s*(?:Tests?|Test Suites|Test Files):?\s+\d+ (?:passed|failed|skipped|todo|total)",  # Jest, Vitest
    r"[#ℹ] (?:tests|pass|fail|skipped) \d+$|\s+\d+ (?:passing|failing|pending)\b",  # node --test, Mocha
    r"test result: |error: could not compile |error: test failed",  # cargo
    r"(?:ok|FAIL)\s*\t\S|FAIL$",  # go
    r"Found \d+ errors?\b|Success: no issues found|All checks passed|✖ \d+ problems?",  # mypy, tsc, ruff, ESLint
    r"(?:\[\w+\] )?(?:Tests run: \d+.*Skipped: \d+$|BUILD (?:FAIL|SUCCESS))|\d+ tests? completed",  # Maven, Gradle
    r"\d+ (?:examples?|runs|tests?), \d+ |\d+% tests passed|(?:Passed|Failed)! +- ",  # RSpec, CTest, dotnet
)
_FAILURE = _any_of(
    r"E {3}|_{3,} .+ _{3,}$|(?:FAILED|ERROR) \S+(?:::|\.py\b)",  # pytest
    r"Traceback \(most recent call last\)|(?:FAIL|ERROR): \w+ \(|Fatal Python error",  # Python, unittest
    r"\s*(?:Uncaught |Caused by: |Exception in thread \S+ )?(?:[\w$]+\.)*(?:[A-Z]\w*)?(?:Error|Exception)(?:$|:| \[)",
    r"\s*(?:● (?!Console)|FAIL +\S|[✕✖×✗] |not ok \d)",  # Jest, Vitest, TAP
    r"thread .* panicked at |---- .* stdout ----|error(?:\[\w+\])?: ",  # Rust
    r"\s*--- FAIL: |panic: |fatal error: |\S+\.go:\d+:\d+: ",  # Go
    r"\S+?(?::\d+){1,2}:? (?:- )?(?:fatal )?error\b|\S+\(\d+,\d+\): error\b",  # gcc, javac, mypy, tsc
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
