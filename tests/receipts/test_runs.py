"""`outputs/` holds what the real tools printed for a few small tests, with the folder's name replaced."""

from pathlib import Path

import pytest

from ossbridge.findings import Counts, counts_of, summary_of
from ossbridge.receipts.test_commands import is_test_command

RUNS = {
    "pytest": ("1 failed, 2 passed, 1 skipped, 1 xfailed", Counts(2, 1, 2, 3)),
    "pytest-quiet": ("2 passed, 3 deselected", Counts(2, 0, 0, 2)),
    "pytest-subtests": ("1 passed, 2 subtests failed", Counts(1, 0, 0, 1)),
    "pytest-broken": ("1 error", Counts(0, 1, 0, 0)),
    "pytest-none": ("no tests ran", Counts()),
    "unittest": ("Ran 5 tests: FAILED (failures=1, skipped=1, expected failures=1)", Counts(2, 1, 2, 3)),
    "unittest-subtests": ("Ran 1 test: FAILED (failures=2)", Counts(0, 2, 0, 1)),
    "jest": ("Tests: 1 failed, 1 skipped, 2 passed, 4 total", Counts(2, 1, 1, 3)),
    "jest-broken": ("Tests: 1 passed, 1 total; 1 test file failed", Counts(1, 0, 0, 1)),
    "vitest": ("Tests 1 failed | 2 passed | 1 skipped (4)", Counts(2, 1, 1, 3)),
    "vitest-broken": ("Tests 1 passed (1); 1 test file failed", Counts(1, 0, 0, 1)),
    "mocha": ("2 passing, 1 pending, 1 failing", Counts(2, 1, 1, 3)),
    "node": ("2 passed, 1 failed, 1 skipped", Counts(2, 1, 1, 3)),
    "cargo": ("test result: ok. 4 passed; 0 failed; 1 ignored", Counts(4, 0, 1, 4)),
    "cargo-failed": ("test result: FAILED. 3 passed; 1 failed; 1 ignored", Counts(3, 1, 1, 4)),
    "go": ("FAIL: 1 package ok, 1 package failed", None),
    "go-verbose": ("FAIL: 2 passed, 1 failed, 1 skipped, 1 package ok, 1 package failed", Counts(2, 1, 1, 3)),
    "mypy": ("Found 1 error in 1 file (checked 1 source file)", None),
    "mypy-clean": ("Success: no issues found in 1 source file", None),
}


def output(name):
    return (Path(__file__).parent / "outputs" / f"{name}.txt").read_text("utf-8")


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.parametrize("line", ["{}\n", "{}\r\n", "\x1b[1;31m{}\x1b[0m\n"], ids=["plain", "crlf", "coloured"])
def test_a_real_run_is_summed_up_whatever_follows_it(name, line):
    summary = summary_of("".join(map(line.format, [*output(name).splitlines(), "make: *** [test] Error 1"])))
    assert (summary, counts_of(summary)) == RUNS[name]


@pytest.mark.parametrize(
    ("text", "summary", "counts"),
    [
        (output("pytest-quiet") * 2, "4 passed, 6 deselected", Counts(4, 0, 0, 4)),
        (output("mypy") + output("node"), f"{RUNS['node'][0]} / {RUNS['mypy'][0]}", Counts(2, 1, 1, 3)),
        ("--- Captured stdout call ---\n9 passed in 1s\n1 failed in 61.00s (0:01:01)", "1 failed", Counts(0, 1, 0, 1)),
        ("building\nFound 3 errors.\n\n", "Found 3 errors.", None),
        ("x" * 9_000, "x" * 199 + "…", None),
        ("", "", None),
    ],
)
def test_several_runs_add_up_and_any_other_output_gives_its_last_line(text, summary, counts):
    assert (summary_of(text), counts_of(summary)) == (summary, counts)


@pytest.mark.parametrize(
    "command",
    [
        "pytest",
        "cd app && CI=1 .venv/bin/python -X dev -m pytest -q 2>&1 | tail -5",
        "bash -lc 'uv run --with httpx pytest tests/'",
        "timeout 60 python3 -m unittest discover",
        "python tests/test_calc.py",
        "python manage.py test",
        "npm run test:unit",
        "npm test -- --watch=false",
        "npx --yes vitest run",
        "node --test",
        "cargo +nightly test",
        "go test ./...",
        "make -j4 test",
        "./gradlew :app:test",
        "cat > a.py <<'EOF'\nit's\nEOF\npytest",
    ],
)
def test_a_command_that_runs_tests(command):
    assert is_test_command(command)


@pytest.mark.parametrize(
    "command",
    [
        "",
        "pip install pytest",
        "cat tests/test_calc.py",
        "grep -r 'x; pytest' .",
        "test -f a.py",
        "pytest --version",
        "python -m pytest --collect-only",
        "python app.py test",
        "npm install jest",
        "cargo build",
        "cat > run.sh <<EOF\npytest\nEOF",
        "echo 'open",
    ],
)
def test_a_command_that_only_looks_like_it(command):
    assert not is_test_command(command)
