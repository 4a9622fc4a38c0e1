"""Whether a task changed the tests that judge it."""

import re
from collections import Counter
from collections.abc import Iterator

from ossbridge.receipt import Change
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import Report, named

_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|__tests__|spec|testdata|__snapshots__|e2e)/(?!.*\.(?:md|rst)$)"
    r"|(?:^|/)(?:test_[^/]*\.(?:py|sh|rb|c|cc|cpp|lua)|tests?\.(?:py|[cm]?[jt]s|rs)|conftest\.py)$"
    r"|[._-](?:test|spec)\.(?:[cm]?[jt]sx?|py|go|rb|rs|exs|dart|c|cc|cpp|sh|lua)$"
    r"|[a-z]Tests?\.(?:java|kt|cs|swift|php|scala)$|\.bats$"
)
_CASE = re.compile(
    r"^[ \t]*(?:(?:async )?def test|func (?:Test|test)|(?:x?it|x?test)(?:\.\w+)* ?[(\"']|#\[(?:\w+::)?test\b"
    r"|@(?:Test|ParameterizedTest|test)\b|\[(?:Fact|Theory|Test)\b|TEST(?:_[FP])?\()",
    re.MULTILINE,
)
_ASSERTION = re.compile(
    r"\b(?:[Aa]ssert\w*|expect(?= ?[({])|pytest\.raises|t\.(?:Error|Fatal)f?|require(?=\.[A-Z])"
    r"|(?:EXPECT|ASSERT)_\w+|XCTAssert\w*)\b"
)
_SKIP = re.compile(
    r"\b(?:mark|pytest|unittest)\.(?:skip\w*|xfail|expectedFailure)|\bskipTest\(|\bSkipTest\b|\bt\.Skip\w*\("
    r"|\b(?:it|test|describe|t)\.(?:skip|only|todo)\b|\bx(?:it|test|describe)\(|\bskip: true"
    r"|#\[ignore|@(?:Disabled|Ignore|skip\w*)\b"
)
_COMMENT = re.compile(r"^[ \t]*(?:#(?!\[)|//).*", re.MULTILINE)
_IMPORT = re.compile(r"^\s*(?:import|from|use|using|#include)\b|\brequire\(")
_WAY_OUT = re.compile(r"^\s*(?:return;?|return None|(?:sys\.|process\.|os\._)exit\(.*|exit 0)\s*$")


def weakened_tests(report: Report) -> Iterator[TaskWarning]:
    deleted = [change.path for change in report.changes if change.kind == "deleted" and _TEST_FILE.search(change.path)]
    if deleted:
        yield TaskWarning("tests_deleted", f"Test files were deleted or moved: {named(deleted)}.")
    harms = {change.path: _harm(change, report) for change in report.changes if change.kind == "modified"}
    if weakened := [f"{path} ({harm})" for path, harm in harms.items() if harm]:
        yield TaskWarning("tests_weakened", f"Tests were weakened: {named(weakened)}.")
    if changed := [path for path, harm in harms.items() if harm == ""]:
        yield TaskWarning("tests_changed", f"Existing tests were changed: {named(changed)}.")


def _harm(change: Change, report: Report) -> str | None:
    """What the file's tests lost. Empty if they only changed, and None if they did not, or only grew."""
    is_test, texts = _TEST_FILE.search(change.path), report.texts.get(change.path)
    if texts is None:
        return "" if is_test else None
    old, new = (_COMMENT.sub("", text) for text in texts)
    if not is_test:
        # Rust keeps its unit tests at the end of the file that they test.
        if not change.path.endswith(".rs"):
            return None
        old, new = (text.partition("#[cfg(test)]")[2] for text in (old, new))
    old_lines, new_lines = _statements(old), _statements(new)
    counts = {
        "case{} removed": len(_CASE.findall(old)) - len(_CASE.findall(new)),
        "assertion{} removed": len(_ASSERTION.findall("\n".join(old_lines)))
        - len(_ASSERTION.findall("\n".join(new_lines))),
        "skip{} added": len(_SKIP.findall(new)) - len(_SKIP.findall(old)),
    }
    if harms := [f"{count} {what.format('s' * (count > 1))}" for what, count in counts.items() if count > 0 and old]:
        return ", ".join(harms)
    lost, gained = Counter(old_lines) - Counter(new_lines), Counter(new_lines) - Counter(old_lines)
    cut_short = counts["case{} removed"] == 0 and any(map(_WAY_OUT.match, gained))
    return "" if lost or cut_short else None


def _statements(text: str) -> list[str]:
    """A new test often brings a longer import with it, which is no change to the old ones."""
    return [line.strip() for line in text.splitlines() if line.strip() and not _IMPORT.search(line)]
