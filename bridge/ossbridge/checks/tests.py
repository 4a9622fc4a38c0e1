"""The tests in a change: whole test files, and the doctests and test modules inside other files."""

import os
import re
import time
from collections.abc import Iterable

from ossbridge.checks.edits import FileEdit
from ossbridge.workspace.code.tests import is_test_file
from ossbridge.workspace.diff.lines import differences, split

_DOCTEST = re.compile(
    rb"^[ \t]*>>> .*(?:(?<!\"\"\"|\'\'\')(?<!\"\"\"\r)\n(?![ \t]*(?:\"\"\"|\'\'\'|```))[ \t]*\S.*)*", re.M
)
_RUST = re.compile(
    rb"^([ \t]*)#\[(?:cfg\(test\)|(?:\w+::)?test)\](?:\s*#\[.*\])*\s*(?:pub |async )*(?:mod|fn) .*\{\r?$(?s:.*?)^\1\}"
    rb"|^[ \t]*//[/!] ```.*\n(?:[ \t]*//.*\n)*?.*```",
    re.M,
)
EMBEDDED = {".py": _DOCTEST, ".md": _DOCTEST, ".rst": _DOCTEST, ".txt": _DOCTEST, ".rs": _RUST}
"""For each kind of file that is no test file, what a test in it looks like."""
_ASSERTION = re.compile(
    r"^(?!\s*(?:import|from|use)\b)[^#/\n]{0,300}?"
    r"(?:assert|expect\(|\.raises\(|\bt\.(?:Error|Fatal)|>>> |\bexit [1-9])",
    re.M | re.I,
)
_SKIP = re.compile(r"[.@](?:skip\w*|xfail|expectedFailure|only|Skip\w*|Disabled)\b|#\[ignore|\bx(?:it|describe)\(")


def strength(text: str | None) -> int:
    """Count the lines that assert something, less the skips. It is rough, and only ever compared."""
    return len(_ASSERTION.findall(text or "")) - len(_SKIP.findall(text or ""))


def gain(edits: Iterable[FileEdit], *, doctests: bool = False) -> int:
    """Return by how much these edits raise the strength of the tests, so that a test which only moved is no loss.

    In most projects a line with `>>>` is an example that nothing runs, so it counts only with `doctests`.
    """
    edits = [one for one in edits if doctests or is_test_file(one.path) or one.path.endswith(".rs")]
    return sum(strength(tests_in(one.path, one.new)) - strength(tests_in(one.path, one.old)) for one in edits)


def with_tests_of(path: str, donor: str | None, base: str | None) -> str | None:
    """Return the version `base` of a file, with the tests as they are in its version `donor`."""
    if is_test_file(path):
        return donor
    if donor is None or base is None or not (tests := _test_lines(path, donor)):
        return base
    given, lines = split(_bytes(donor)), split(_bytes(base))
    own_tests = _test_lines(path, base)
    for span in reversed(differences(given, lines, time.thread_time() + 1)):
        written = [number for number in range(span.start, span.end) if given[number].strip()]
        own = [number for number in range(span.new_start, span.new_end) if lines[number].strip()]
        if tests.issuperset(written) if written else own_tests.issuperset(own):
            lines[span.new_start : span.new_end] = given[span.start : span.end]
    return b"".join(lines).decode(errors="surrogateescape")


def tests_in(path: str, text: str | None) -> str:
    if not text or is_test_file(path):
        return text or ""
    lines = split(_bytes(text))
    return b"".join(lines[number] for number in sorted(_test_lines(path, text))).decode(errors="replace")


def _test_lines(path: str, text: str) -> set[int]:
    pattern, data = EMBEDDED.get(os.path.splitext(path)[1]), _bytes(text)
    numbers, line, at = set[int](), 0, 0
    for test in pattern.finditer(data) if pattern else ():
        line, at = line + data.count(b"\n", at, test.start()), test.start()
        numbers.update(range(line, line + len(split(test[0]))))
    return numbers


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
