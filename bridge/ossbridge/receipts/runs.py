"""Reads a test run: the line that sums it up, the counts in that line, and whether a command runs tests at all."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ossbridge.receipts.warnings.shell_words import commands_of, without_launchers
from ossbridge.text import one_line

SUMMARY_CHARACTERS = 200
_LINE_CHARACTERS = 400
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)")
_COUNT = re.compile(r"(?<![\d.])(\d{1,9}) ((?:subtests )?[a-z]+)")
_PYTEST_COUNT = r"\d+ (?:subtests )?(?:passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?|rerun)"
_PYTEST = re.compile(rf"^=* ?(no tests ran|{_PYTEST_COUNT}(?:, \d+ [a-z ]+?)*) in [\d.]+ ?s.*$", re.M)
_UNITTEST = re.compile(r"^Ran (\d{1,9}) tests? in [\d.]+s\n(OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$", re.M)
_UNITTEST_COUNT = re.compile(r"([a-z][a-z ]*)=(\d{1,9})")
_JEST = re.compile(r"^Tests: ((?:\d+ [a-z]+, )*\d+ total)$", re.M)
_VITEST = re.compile(r"^Tests (?:((?:\d+ [a-z ]+ \| )*\d+ [a-z ]+) \(\d+\)|no tests)$", re.M)
_CARGO = re.compile(r"^test result: (?:ok|FAILED)\. (\d+ passed; \d+ failed; \d+ ignored)", re.M)
_GO_PACKAGE = re.compile(r"^(ok|FAIL) \S+ (?:[\d.]+s|\(cached\)|\[\w+ failed\])", re.M)
_GO_TEST = re.compile(r"^--- (PASS|FAIL|SKIP): ", re.M)
_MOCHA = re.compile(r"^(\d+ passing) \(\d+m?s?\)$(?:\n(\d+ pending)$)?(?:\n(\d+ failing)$)?", re.M)
_NODE = re.compile(r"^[#ℹ] (pass|fail|skipped|todo) (\d{1,9})$", re.M)
_MYPY = re.compile(r"^(?:Success: no issues found in \d+ source files?|Found \d+ errors? in \d+ files? \(.*\))$", re.M)
_STOPPED_EARLY = re.compile(
    r"during collection|stopping after \d+ failures|_FailedTest|error: test failed, to rerun|Test suite failed to run"
    r"|Failed Suites|\[(?:build|setup) failed\]|^panic: ",
    re.M,
)
_MEANINGS = {
    **dict.fromkeys(("passed", "passing", "xpassed"), "passed"),
    **dict.fromkeys(("failed", "failing"), "failed"),
    **dict.fromkeys(("error", "errors"), "errors"),
    **dict.fromkeys(("skipped", "xfailed", "expected", "ignored", "pending", "todo"), "skipped"),
}
_TEST_COMMAND = re.compile(
    r"(?:pytest|py\.test|unittest|doctest|nose2|tox|nox|jest|vitest|mocha|ava|rspec|phpunit|ctest|bats|prove"
    r"|(?:cargo(?: \+\S+)?|go|dotnet|swift|mix|deno|dart|flutter|zig(?: build)?|bazel|playwright|rails|hatch"
    r"|manage\.py|setup\.py) (?:test|nextest)"
    r"|node (?:-\S+ )*--test"
    r"|(?:npm|pnpm|yarn|bun) (?:(?:-w|--workspace|--prefix|--filter|-C) \S+ |-\S+ )*(?:run )?(?:t|tests?(?::\S+)?)"
    r"|(?:g?make|just|rake|mvnw?|gradlew?|sbt) (?:\S+ )*?(?:\S*:)?(?:tests?(?:[-_]\S+)?|check|verify|spec)"
    r"|(?:test_\S*|\S*[._-](?:test|spec)|(?:run[-_]?)?tests?)\.(?:py|sh|[cm]?[jt]s|rb)"
    r")(?: |$)"
)
_RUNS_NOTHING = {"--version", "--help", "-h", "--collect-only", "--co", "--listTests", "--list", "-list", "--no-run"}


@dataclass(frozen=True)
class Counts:
    passed: int = 0
    failed: int = 0
    """With errors, which may come from a file or a fixture and not from a test."""
    skipped: int = 0
    """With expected failures."""
    ran: int = 0
    """The tests that passed or failed."""


def summary_of(output: str) -> str:
    """The line that sums up a run, without its timing. Several runs of one tool are added up."""
    lines = (" ".join(line[:_LINE_CHARACTERS].split()) for line in _ESCAPE.sub("", output).splitlines())
    text = "\n".join(filter(None, lines))
    found = [summary for read in _READERS if (summary := read(text))]
    return one_line(" / ".join(found) or text.rpartition("\n")[2], SUMMARY_CHARACTERS)


def counts_of(summary: str) -> Counts | None:
    """None unless the line counts tests. That of mypy does not, nor that of `go test` without `-v`."""
    found = [counts for part in summary.split(" / ") if (counts := _counts(part))]
    if not found:
        return None
    rows = ((one.passed, one.failed, one.skipped, one.ran) for one in found)
    return Counts(*map(sum, zip(*rows, strict=True)))


def stopped_early(output: str) -> bool:
    """Whether a failed run says that it did not reach every test."""
    return bool(_STOPPED_EARLY.search(output))


def is_test_command(command: str) -> bool:
    """Whether any part of a shell command runs tests. `cat test_app.py` and `pip install pytest` do not."""
    return any(
        _RUNS_NOTHING.isdisjoint(words) and _TEST_COMMAND.match(" ".join([os.path.basename(words[0]), *words[1:12]]))
        for words in map(without_launchers, commands_of(command))
        if words
    )


def _counts(summary: str) -> Counts | None:
    if match := re.match(r"Ran (\d{1,9}) tests?\b", summary):
        named = Counter({name: int(count) for name, count in _UNITTEST_COUNT.findall(summary)})
        failed = named["failures"] + named["errors"] + named["unexpected successes"]
        skipped = named["skipped"] + named["expected failures"]
        ran = max(int(match[1]) - skipped, 0)
        return Counts(max(ran - failed, 0), failed, skipped, ran)
    if summary in ("no tests ran", "Tests no tests", "Tests: 0 total") or re.match(
        r"\d+ deselected(?!, \d+ x)", summary
    ):
        return Counts()
    total = Counter[str]()
    for count, word in _COUNT.findall(summary):
        if word in _MEANINGS:
            total[_MEANINGS[word]] += int(count)
    if not total or (total.keys() == {"errors"} and not re.fullmatch(r"(?:\d+ warnings?, )?\d+ errors?", summary)):
        return None
    passed, failed = total["passed"], total["failed"]
    return Counts(passed, failed + total["errors"], total["skipped"], passed + failed)


def _added(lines: Iterable[str]) -> Counter[str]:
    total = Counter[str]()
    for line in lines:
        for count, word in _COUNT.findall(line):
            total[word] += int(count)
    return total


def _listed(counts: Counter[str], separator: str = ", ") -> str:
    return separator.join(f"{count} {word}" for word, count in counts.items())


def _pytest(text: str) -> str:
    lines = _PYTEST.findall(text)
    # A test of a plugin runs pytest itself, and that run is printed when the test fails.
    counts = _added(lines[-1:] if "- Captured stdout" in text else lines)
    # pytest counts a subtest that fails as a test, but not one that passes.
    if subtests := min(len(re.findall("^SUBFAIL", text, re.M)), counts["failed"]):
        counts.update({"failed": -subtests, "subtests failed": subtests})
    return _listed(+counts) or ("no tests ran" if lines else "")


def _unittest(text: str) -> str:
    if not (runs := _UNITTEST.findall(text)):
        return ""
    ran, details = sum(int(run[0]) for run in runs), Counter[str]()
    for name, count in _UNITTEST_COUNT.findall(",".join(run[2] for run in runs)):
        details[name] += int(count)
    verdict = "FAILED" if any(run[1] == "FAILED" for run in runs) else runs[-1][1]
    listed = ", ".join(f"{name}={count}" for name, count in details.items())
    return f"Ran {ran} test{'s' * (ran != 1)}: {verdict}" + (f" ({listed})" if listed else "")


def _jest(text: str) -> str:
    counts = _added(_JEST.findall(text))
    if not counts:
        return ""
    counts["total"] = counts.pop("total")
    return f"Tests: {_listed(counts)}{_broken_files(text, counts)}"


def _vitest(text: str) -> str:
    if not (lines := _VITEST.findall(text)):
        return ""
    counts = _added(lines)
    listed = f"{_listed(counts, ' | ')} ({counts.total()})".replace("expected", "expected fail")
    return f"Tests {listed}{_broken_files(text, counts)}" if counts else "Tests no tests"


def _broken_files(text: str, counts: Counter[str]) -> str:
    """A file that does not load fails no test, so that the line alone would read as a pass."""
    files = sum(map(int, re.findall(r"^Test (?:Suites:|Files) (\d{1,9}) failed", text, re.M)))
    return f"; {files} test file{'s' * (files > 1)} failed" if files and not counts["failed"] else ""


def _cargo(text: str) -> str:
    counts = _added(_CARGO.findall(text))
    return f"test result: {'FAILED' if counts['failed'] else 'ok'}. {_listed(counts, '; ')}" if counts else ""


def _go(text: str) -> str:
    if not (packages := Counter(_GO_PACKAGE.findall(text))):
        return ""
    words = {"ok": "ok", "FAIL": "failed"}
    parts = [f"{packages[key]} package{'s' * (packages[key] > 1)} {words[key]}" for key in words if packages[key]]
    # Without -v, only the tests that fail are named.
    if re.search("^=== RUN ", text, re.M):
        tests, words = Counter(_GO_TEST.findall(text)), {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
        parts[:0] = [f"{tests[key]} {word}" for key, word in words.items() if tests[key]]
    return f"{'FAIL' if packages['FAIL'] else 'ok'}: {', '.join(parts)}"


def _mocha(text: str) -> str:
    return _listed(_added(map(" ".join, _MOCHA.findall(text))))


def _node(text: str) -> str:
    words = {"pass": "passed", "fail": "failed"}
    counts = _added(f"{count} {words.get(word, word)}" for word, count in _NODE.findall(text))
    return (_listed(+counts) or "no tests ran") if {"passed", "failed"} <= counts.keys() else ""


def _mypy(text: str) -> str:
    lines: list[str] = _MYPY.findall(text)
    return next((line for line in lines if line.startswith("Found")), lines[-1]) if lines else ""


_READERS: tuple[Callable[[str], str], ...] = (_pytest, _unittest, _jest, _vitest, _cargo, _go, _mocha, _node, _mypy)
