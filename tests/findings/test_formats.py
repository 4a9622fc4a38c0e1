"""`outputs/` holds what the real tools printed for the projects in `samples.py`."""

import pytest

from findings.samples import OUTPUTS, ROOT, SAMPLES
from ossbridge.findings import listed, read
from support.workspaces import fill

PYTEST = [
    ("tests/test_calc.py", "tests/test_calc.py::TestDiv::test_zero"),
    ("tests/test_calc.py", "tests/test_calc.py::test_text[a - b]"),
    ("tests/test_calc.py", "tests/test_calc.py::test_stored"),
]
UNITTEST = [("tests/test_calc.py", f"tests.test_calc.Calc.test_{end}") for end in ("div", "each (n=1)", "each (n=2)")]


def places(file, *lines):
    return [(file, line) for line in lines]


MYPY = [*places("src/my util.py", 1), *places("src/calc.py", 4, 6, 7)]
RUFF = [*places("src/calc.py", 1, 6), *places("src/my util.py", 1)]
TSC = [*places("src/(app)/page.ts", 2), *places("src/calc.ts", 1, 2)]
JEST = [("src/calc.test.js", "src/calc.test.js › calc › divides")]
VITEST = [("src/calc.test.js", "src/calc.test.js > calc > divides")]
NODE = [("src/calc.test.mjs", "src/calc.test.mjs > divides")]
GO = [("calc/calc_test.go", "example.com/shop/calc.TestDiv/by_zero")]
JAVA = places("src/main/java/shop/Calc.java", 4)
ONE_ERROR = "Found 1 error in 1 file"
EXPECTED = {
    "pytest": ("2 failed, 2 passed, 1 skipped, 1 xfailed, 1 error", PYTEST),
    "pytest-qq": ("2 failed, 2 passed, 1 skipped, 1 xfailed, 1 error", PYTEST),
    "pytest-broken": ("1 error", [("tests/test_broken.py", "tests/test_broken.py")]),
    "unittest": ("Ran 4 tests: FAILED (failures=3, skipped=1)", UNITTEST),
    "unittest-verbose": ("Ran 4 tests: FAILED (failures=3, skipped=1)", UNITTEST),
    "unittest-broken": ("Ran 1 test: FAILED (errors=1)", places("test_broken.py", 1)),
    "mypy": ("Found 4 errors in 2 files (checked 2 source files)", MYPY),
    "mypy-pretty": ("Found 4 errors in 2 files (checked 2 source files)", MYPY),
    "mypy-broken": ("Found 2 errors in 1 file (errors prevented further checking)", places("src/broken.py", 1, 2)),
    "pyright": ("4 errors, 0 warnings, 0 informations", [*places("src/calc.py", 3, 4, 7), ("src/my util.py", 1)]),
    "ruff": ("Found 3 errors.", RUFF),
    "ruff-concise": ("Found 3 errors.", RUFF),
    "ruff-format": ("1 file would be reformatted, 1 file already formatted", places("src/calc.py", 3)),
    "tsc": ("Found 3 errors in 2 files", TSC),
    "tsc-pretty": ("Found 3 errors in 2 files", TSC),
    "eslint": ("3 problems (2 errors, 1 warning)", [("src/broken.js", 1), ("src/calc.js", 2)]),
    "jest": ("Tests: 1 failed, 1 skipped, 2 passed, 4 total", JEST),
    "jest-verbose": ("Tests: 1 failed, 1 skipped, 2 passed, 4 total", JEST),
    "jest-broken": ("Tests: 1 passed, 1 total; 1 test file failed", places("src/broken.test.js", 1)),
    "vitest": ("Tests 1 failed | 2 passed | 1 skipped (4)", VITEST),
    "vitest-verbose": ("Tests 1 failed | 2 passed | 1 skipped (4)", VITEST),
    "vitest-broken": ("Tests 1 passed (1); 1 test file failed", places("src/broken.test.js", 1)),
    "node": ("2 passed, 1 failed, 1 skipped", NODE),
    "node-tap": ("2 passed, 1 failed, 1 skipped", NODE),
    "node-broken": ("1 failed", places("src/broken.test.js", 1)),
    "node-timeout": ("1 passed, 1 cancelled", [("slow.test.js", "slow.test.js > slow")]),
    "mocha": ("2 passing, 1 pending, 1 failing", [("src/calc.test.js", "calc divides")]),
    "go": ("FAIL: 1 package ok, 1 package failed", GO),
    "go-verbose": ("FAIL: 2 passed, 1 failed, 1 skipped, 1 package ok, 1 package failed", GO),
    "go-broken": (f"FAIL: 1 package ok, 1 package failed / {ONE_ERROR}", places("calc/calc.go", 3)),
    "go-panic": ("FAIL: 1 package failed", places("util/calc_test.go", 5)),
    "go-vet": (ONE_ERROR, places("calc/calc.go", 3)),
    "cargo": ("test result: FAILED. 1 passed; 1 failed; 1 ignored", [("src/lib.rs", "tests::divides")]),
    "cargo-broken": ("Found 2 errors in 1 file", places("src/lib.rs", 1, 2)),
    "maven": ("2 failed, 1 passed, 1 skipped", places("src/test/java/shop/CalcTest.java", 8, 7)),
    "maven-broken": (ONE_ERROR, JAVA),
    "gcc": (ONE_ERROR, places("src/calc.c", 3)),
    "javac": (ONE_ERROR, JAVA),
    "grep": ("Found 2 errors in 1 file", places("src/calc.py", 4, 7)),
}
"""The summary, and for each finding its file with its name or its line."""
STOPS_EARLY = {name for name in SAMPLES if name.endswith(("-broken", "-panic"))} | {"eslint"}


def recorded(name):
    return (OUTPUTS / f"{name}.txt").read_text("utf-8")


def assert_expected(name, report):
    summary, findings = EXPECTED[name]
    key = "line" if isinstance(findings[0][1], int) else "name"
    assert report.summary == summary
    assert sorted((each.file, getattr(each, key)) for each in report.findings) == sorted(findings)
    assert (report.failed, report.complete) == (name != "grep", name not in STOPS_EARLY)


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("line", ["{}\n", "{}\r\n", "\x1b[1;31m{}\x1b[0m\n"], ids=["plain", "crlf", "coloured"])
def test_a_recorded_run_is_read_whatever_follows_it(name, line, tmp_path):
    output = "".join(map(line.format, [*recorded(name).split("\n"), "make: *** [test] Error 1"]))
    assert_expected(name, read(output, SAMPLES[name].write(tmp_path), seen=ROOT, exit_code=2))


def test_several_tools_in_one_run_are_each_read_once():
    names = ["ruff", "mypy", "pytest", "tsc", "eslint", "jest", "vitest", "go", "cargo", "maven", "gcc"]
    together = read("".join(map(recorded, names)), exit_code=1)
    apart = [finding.name for name in names for finding in read(recorded(name), exit_code=1).findings]
    assert sorted(finding.name for finding in together.findings) == sorted(apart)


@pytest.mark.parametrize(("one", "other"), [("mypy", "mypy-pretty"), ("tsc", "tsc-pretty"), ("go", "go-verbose")])
def test_a_finding_has_one_name_however_it_is_printed(one, other):
    assert read(recorded(one)).findings == read(recorded(other)).findings


def test_a_finding_stays_itself_when_lines_move_and_equal_ones_are_counted():
    before = recorded("mypy")
    moved = before.replace(".py:4:", ".py:40:").replace("on line 3", "on line 39")
    assert read(moved).new_since(read(before)) == read(moved).fixed_since(read(before)) == []
    one_less = "".join(line for line in moved.splitlines(keepends=True) if ".py:7:" not in line)
    assert [finding.line for finding in read(one_less).fixed_since(read(before))] == [7]
    assert [finding.line for finding in read(before).new_since(read(one_less))] == [7]


def test_an_unknown_format_has_no_findings_and_gives_its_last_line(tmp_path):
    report = read("12:30:01 started\nhttp://localhost:80: refused\nIt went wrong\n", tmp_path, exit_code=1)
    assert (report.formats, report.findings, report.summary, report.complete) == ((), (), "It went wrong", False)


@pytest.mark.parametrize(
    "output",
    [
        "src/calc.py:4:    return a",
        "src/calc.py:1:0: C0114: Missing module docstring (missing-module-docstring)",
        "src/calc.py:3: DeprecationWarning: old",
        "made/by/a/test.c:3:1: error: expected",
        "/project/src/calc.py\n  1:7  warning  unused  no-unused-vars\n\n✖ 1 problem (0 errors, 1 warning)",
        "Found 3 errors (3 fixed, 0 remaining).",
        "== PASSES ==\n--- Captured stdout call ---\nsrc/calc.py:4: error: No  [misc]\n== 1 passed in 0.1s ==",
    ],
)
def test_a_pass_that_prints_something_like_a_finding_has_none(output, tmp_path):
    report = read(output, SAMPLES["mypy"].write(tmp_path), seen=ROOT, exit_code=0)
    assert (report.failed, report.findings, report.complete) == (False, (), True)


@pytest.mark.parametrize("name", ["pytest", "pytest-qq", "node-timeout", "tsc", "ruff", "go", "cargo-broken", "gcc"])
def test_a_failure_is_seen_behind_an_exit_code_of_zero(name):
    assert read(f"{recorded(name)}done\n", exit_code=0).failed


def test_a_warning_counts_when_it_fails_the_run():
    assert read(recorded("eslint"), command="eslint --max-warnings 0").remaining == 3


def test_a_run_that_was_cut_is_not_complete():
    report = read("\n".join(recorded("mypy").split("\n")[2:]))
    assert (report.remaining, report.complete) == (2, False)


def test_fewer_findings_are_no_progress_if_less_was_checked():
    clean = "All checks passed!\n"
    worse_first = [recorded("mypy-broken"), recorded("ruff"), clean + recorded("mypy")]
    ranks = [read(output, exit_code=1).rank for output in worse_first]
    assert ranks[0] > ranks[1] > ranks[2]


def test_reaching_the_tests_is_progress_though_more_of_them_fail():
    assert read(recorded("pytest"), exit_code=1).rank < read(recorded("gcc"), exit_code=1).rank


@pytest.mark.parametrize(
    ("name", "old", "new", "lost"),
    [
        ("go-verbose", "PASS: TestAdd (0.00s)\nPASS", "SKIP: TestAdd (0.00s)\nPASS", "example.com/shop/util.TestAdd"),
        ("cargo", "tests::adds", "tests::another", "tests::adds"),
        ("node", "✔ alone (", "✔ another (", "alone"),
        ("jest", "1 skipped, 2 passed", "2 skipped, 1 passed", "A test"),
    ],
)
def test_a_test_that_has_gone_or_is_skipped_is_lost(name, old, new, lost):
    before, after = read(recorded(name)), read(recorded(name).replace(old, new))
    assert [finding.text for finding in after.lost_since(before)] == [f"{lost} has gone or is now skipped."]
    assert before.lost_since(before) == []


@pytest.mark.parametrize(
    ("printed", "found"),
    [
        ("./a/util.c", "a/util.c"),
        ("src/main.c", "app/src/main.c"),
        ("../b/util.c", "b/util.c"),
        ("/project/b/util.c", "b/util.c"),
        ("util.c", None),
        ("/usr/include/main.c", None),
        ("only.c", None),
    ],
)
def test_a_file_is_found_from_the_folder_that_the_tool_ran_in(printed, found, tmp_path):
    for name in ("a/util.c", "b/util.c", "app/src/main.c", "node_modules/x/only.c"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    report = read(f"{printed}:1:1: error: no", tmp_path, seen=ROOT, exit_code=1)
    assert [finding.file for finding in report.findings] == ([found] if found else [])


@pytest.mark.parametrize(
    ("command", "printed", "found"),
    [
        ("cd 'my web' && tsc", "src/a.ts", "my web/src/a.ts"),
        ("npm --prefix api run types", "src/a.ts", "api/src/a.ts"),
        ("cd /project/api; tsc", "../src/a.ts", "src/a.ts"),
        ("cd api && tsc", "/project/src/a.ts", "src/a.ts"),
        ("tsc", "src/a.ts", "src/a.ts"),
    ],
)
def test_of_files_with_one_name_that_in_the_commands_folder_is_meant(command, printed, found, tmp_path):
    fill(tmp_path, dict.fromkeys(("src/a.ts", "my web/src/a.ts", "api/src/a.ts"), ""))
    output = f"\x1b[96m{printed}\x1b[0m(1,1): error TS2304: No.\r\n"
    assert [one.file for one in read(output, tmp_path, seen=ROOT, command=command, exit_code=2).findings] == [found]


def test_the_model_is_given_the_findings_that_fit_and_the_number_of_the_rest():
    assert listed(read(recorded("mypy")).findings, 100) == (
        'src/my util.py:1: Name "missing" is not defined [name-defined]\n[... and 3 more ...]'
    )


@pytest.mark.parametrize(("label", "kept"), [("", ""), (" made here", "\n  | |_____^ made here")])
def test_the_marks_round_several_lines_are_dropped_unless_they_say_something(label, kept, tmp_path):
    (tmp_path / "a.py").touch()
    quoted = f"  |\n2 |       return set(\n  |  ____________^\n3 | |         y for y in x)\n  | |_____^{label}\n  |\n"
    report = read(f"C401 Unnecessary generator\n --> a.py:2:12\n{quoted}\nFound 1 error.\n", tmp_path, exit_code=1)
    assert listed(report.findings, 500) == f"a.py:2: C401 Unnecessary generator{kept}"
