"""What is kept of a long output."""

import re
import shutil
import subprocess
import sys

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ossbridge.workspace.commands import excerpt_file
from ossbridge.workspace.commands.excerpt import plain, telling_part
from ossbridge.workspace.commands.output import Output

WORDS = ["red", "green", "blue", "plum", "teal", "grey", "pink"]


def chatter(lines):
    """No two neighbours are alike, so none is folded."""
    return "".join(f"{WORDS[number % 7]} step {number}\n" for number in range(lines))


def holds_true(excerpt, whole):
    """Each line stands where the notes say that it does, and together they account for all."""
    lines, number = whole.splitlines(), 1
    for line in excerpt.splitlines():
        if note := re.fullmatch(r"\[\.\.\. lines? (\d+)(?:-(\d+))? cut.*", line):
            assert int(note[1]) == number
            number = int(note[2] or note[1])
        elif within := re.fullmatch(r"(.*)\[\.\.\. ([\d,]+) characters cut \.\.\.\](.*)", line):
            assert lines[number - 1].startswith(within[1]) and lines[number - 1].endswith(within[3])
            assert len(within[1]) + int(within[2].replace(",", "")) + len(within[3]) == len(lines[number - 1])
        else:
            assert line == lines[number - 1]
        number += 1
    return number - 1 == len(lines)


async def streamed(text, limit, folder=None, piece=50_000):
    async def unwatched(text):
        pass

    data, output = text.encode(), Output(limit, unwatched, folder)
    send, receive = anyio.create_memory_object_stream(len(data))
    with send:
        for start in range(0, len(data), piece):
            send.send_nowait(data[start : start + piece])
    with receive:
        await output.read(receive)
    return output.text(), output.saved


FAILURES = {
    "python": "Traceback (most recent call last):\n  File \"a.py\", line 3, in f\n    g()\nKeyError: 'x'\n",
    "jest": "  ● sums › adds\n\n    expect(received).toBe(expected)\n\n    Expected: 3\n    Received: 4\n",
    "vitest": " FAIL  a.test.ts > adds\nAssertionError: expected 4 to be 3\n ❯ a.test.ts:5:17\n",
    "cargo": "thread 'adds' panicked at src/lib.rs:9:5:\nassertion `left == right` failed\n  left: 4\n right: 3\n",
    "rustc": "error[E0308]: mismatched types\n --> src/lib.rs:2:5\n  |\n2 |     1.0\n  |     ^^^ expected `i32`\n",
    "go": "    a_test.go:9: got 4, want 3\n--- FAIL: TestAdd (0.00s)\n",
    "gcc": "a.c:4:3: error: unknown type name 'foo'\n    4 |   foo x;\n      |   ^~~\n",
    "tsc": "src/a.ts(3,7): error TS2322: Type 'string' is not assignable to type 'number'.\n",
    "java": 'Exception in thread "main" java.lang.IllegalStateException: no\n\tat A.main(A.java:3)\n',
    "unknown": "deploy: permission denied for table users\n",
}
SUMMARIES = [
    "=========== 1 failed, 41 passed in 0.52s ===========",
    "1 failed, 41 passed in 0.52s",
    "Ran 42 tests in 0.003s",
    "FAILED (failures=1)",
    "Tests:       1 failed, 41 passed, 42 total",
    "      Tests  1 failed | 41 passed (42)",
    "# pass 41",
    "test result: ok. 41 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s",
    "ok  \texample.com/a\t0.002s",
    "Found 2 errors in 1 file (checked 9 source files)",
]


@pytest.mark.parametrize("tool", FAILURES)
async def test_a_failure_in_the_middle_is_kept_whole(tool):
    whole = chatter(6000) + FAILURES[tool] + chatter(6000)
    excerpt, _ = await streamed(whole, 1500)
    assert FAILURES[tool] in excerpt and len(excerpt) <= 1500
    assert excerpt.startswith("red step 0\n") and excerpt.endswith(" step 5999\n") and holds_true(excerpt, whole)


@pytest.mark.parametrize("summary", SUMMARIES)
async def test_a_summary_is_kept_among_more_failures_than_fit(summary):
    failures = "".join(FAILURES.values()) * 60
    excerpt, _ = await streamed(f"{failures}{chatter(3000)}{summary}\n{chatter(3000)}{failures}", 600)
    assert summary in excerpt.splitlines()


def test_a_real_verbose_run_keeps_its_traceback_before_a_long_log(project):
    (project / "test_a.py").write_text(
        "import pytest\n"
        "@pytest.mark.parametrize('n', range(150))\n"
        "def test_error_is_handled(n): pass\n"
        "def total(prices):\n    return sum(prices) / len(prices)\n"
        "def test_total():\n"
        f"    for n in range(900): print('ERROR retrying', {WORDS}[n % 7])\n"
        "    total([])\n"
    )
    argv = [sys.executable, "-m", "pytest", "-v", "--color=yes", "--disable-plugin-autoload"]
    whole = subprocess.run(argv, cwd=project, capture_output=True, text=True).stdout
    excerpt = telling_part(whole, 2000)
    for line in (">       return sum(prices) / len(prices)", "E       ZeroDivisionError", "test_a.py:5: Zero"):
        assert line in excerpt
    assert "1 failed, 150 passed" in excerpt and excerpt.count("PASSED") <= 3 and holds_true(excerpt, plain(whole))


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_a_real_node_run_keeps_its_one_failure(project):
    (project / "a.test.js").write_text(
        "const test = require('node:test'), assert = require('assert');\n"
        "for (let n = 0; n < 200; n++) test(`case ${n}`, () => assert.strictEqual(n == 99 ? 'odd' : 'even', 'even'));"
    )
    whole = subprocess.run(["node", "--test"], cwd=project, capture_output=True, text=True).stdout
    excerpt = telling_part(whole, 2000)
    assert "case 99" in excerpt and "'odd'" in excerpt and "pass 199" in excerpt and "fail 1" in excerpt


def test_logging_above_a_heading_does_not_crowd_out_a_later_failures_diff():
    logging = "".join(f"  console.log\n    {WORDS[number % 7]}\n\n      at a.test.js:2:55\n\n" for number in range(200))
    diff = "  ● sums › compares\n\n- Expected\n+ Received\n\n  {\n-   a: 1,\n+   a: 2,\n-   b: 1,\n+   b: 2,\n  }\n"
    whole = f"{logging} FAIL  ./a.test.js\n{FAILURES['jest']}\n{diff}{logging}Tests: 2 failed, 2 total\n"
    assert FAILURES["jest"] in (excerpt := telling_part(whole, 900)) and diff in excerpt


def test_one_repeated_error_does_not_crowd_out_another():
    whole = (chatter(7) + "OSError: busy\n") * 300 + "KeyError: 'rare'\n" + chatter(500)
    assert "KeyError: 'rare'" in telling_part(whole, 1500)


WARNINGS = {
    "rustc": "warning: unused variable: `v{0}`\n --> src/a.rs:{0}:9\n  |\n{0} |     let v{0} = source();\n"
    "  |         ^^\n  = help: if this is intentional, prefix it with an underscore\n\n",
    "gcc": "a.c:{0}:7: warning: unused variable ‘v{0}’\n    {0} |   int v{0} = source();\n      |       ^~~~~~~~~\n",
}


@pytest.mark.parametrize("tool", WARNINGS)
def test_a_repeated_warning_keeps_only_its_message_and_place(tool):
    other = WARNINGS[tool].format(77).replace("unused variable", "shadowed name")
    whole = "".join(map(WARNINGS[tool].format, range(1, 30))) + other + FAILURES[tool]
    assert telling_part(whole, len(whole)) == whole
    excerpt = telling_part(whole, len(whole) - 1)
    assert excerpt.count("source()") == 3 and other in excerpt and FAILURES[tool] in excerpt
    assert all(f":{line}:" in excerpt for line in range(1, 30)) and holds_true(excerpt, whole)


def test_an_indented_failure_after_a_repeated_warning_is_not_taken_for_its_source():
    failure = "        AssertionError: expected the total to be 3, and it was 4\n"
    whole = "".join(map(WARNINGS["gcc"].format, range(1, 30))) + failure
    assert failure in telling_part(whole, len(whole) - 1)


def test_a_real_run_loses_its_table_of_cases_and_repeated_reports_but_no_failure(project):
    cases = "".join(f"    '{WORDS[number % 7]}{number}',\n" for number in range(40))
    (project / "test_a.py").write_text(
        f"import pytest\n@pytest.mark.parametrize('word', [\n{cases}])\n"
        "def test_word(word):\n    assert word not in ('red0', 'red7')\n"
        "@pytest.mark.parametrize('small', [1])\ndef test_one(small):\n    first = 0\n    raise KeyError\n"
        "def test_two():\n    second = 0\n    raise KeyError\n"
        + "".join(f"def test_{word}(absent): pass\n" for word in WORDS)
    )
    argv = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload"]
    whole = subprocess.run(argv, cwd=project, capture_output=True, text=True).stdout
    excerpt = telling_part(whole, len(whole) - 1)
    assert "plum17" not in excerpt and excerpt.count("available fixtures") == 1
    assert excerpt.count("fixture 'absent' not found") == 7 and holds_true(excerpt, whole)
    for kept in ("word = 'red0'", "word = 'red7'", "def test_word(word)", "'small', [1]", "first = 0", "second = 0"):
        assert kept in excerpt


def test_like_lines_are_folded_only_when_the_output_does_not_fit():
    whole = "start\n" + "".join(f"retry {number} of 50\n" for number in range(50)) + "end\n"
    assert telling_part(whole, len(whole)) == whole
    assert telling_part(whole, len(whole) - 1) == (
        "start\nretry 0 of 50\nretry 1 of 50\n[... lines 4-50 cut, like the one above ...]\nretry 49 of 50\nend\n"
    )


@pytest.mark.parametrize(
    ("printed", "left"),
    [
        ("\x1b[1;31mred\x1b[0m \x1b]8;;file:///a\x1b\\link\x1b]8;;\x07\x1b(B\n", "red link\n"),
        ("10%\r50%\r100%\ndone\r\n", "100%\ndone\n"),
        ("wait\x1b[2K\x1b[1Gready\n", "ready\n"),
        ("a\n   ━━━━━━━━━━━━━━ 1.2/1.2 MB 9.1 MB/s eta 0:00:00\nb\n", "a\nb\n"),
        ("a\n100%|██████████| 9/9 [00:01<00:00, 8.1it/s]\n", "a\n"),
        ("########## 50% of tests\n━━━━━━━━\nread at 9 MB/s\n", "########## 50% of tests\n━━━━━━━━\nread at 9 MB/s\n"),
    ],
)
async def test_colours_and_progress_bars_go_however_the_bytes_arrive(printed, left):
    assert (await streamed(printed, 1000, piece=1))[0] == telling_part(printed, 1000) == left


async def test_one_enormous_line_keeps_its_ends_and_a_true_count():
    whole = "begin" + "x" * 900_000 + "end"
    excerpt, _ = await streamed(whole, 1000)
    assert excerpt.startswith("beginx") and excerpt.endswith("xend") and holds_true(excerpt, whole)


REPORTS = "".join([*FAILURES.values(), *WARNINGS.values(), "___ test_a ___\nE   KeyError\n"])
LINES = st.sampled_from([*REPORTS.splitlines(), *SUMMARIES, *WORDS, "", "a PASSED", "x" * 700])


@settings(deadline=None, max_examples=60)
@given(st.lists(st.tuples(LINES, st.integers(1, 12)), min_size=1), st.integers(100, 3000), st.integers(100, 3000))
def test_an_excerpt_fits_and_counts_truly_also_when_cut_again(runs, limit, second_limit):
    whole = "".join(f"{line}\n" * count for line, count in runs)
    once = telling_part(whole, limit)
    twice = telling_part(once, second_limit)
    assert len(once) <= limit and len(twice) <= second_limit
    assert holds_true(once, whole) and holds_true(twice, whole)


async def test_the_whole_is_saved_only_if_it_was_cut_and_under_a_name_of_its_content(tmp_path):
    whole, folder = chatter(9000), tmp_path / "logs"
    assert (await streamed("short\n", 1000, folder))[1] is None and not folder.exists()
    excerpt, saved = await streamed(f"\x1b[32m{whole}", 1000, folder)
    assert saved.read_text() == whole and await streamed(whole, 1000, folder, piece=999) == (excerpt, saved)
    assert list(folder.iterdir()) == [saved]


async def test_the_oldest_files_make_room_and_a_folder_that_cannot_be_written_costs_only_the_file(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(excerpt_file, "FOLDER_BYTES", 20_000)
    files = [(await streamed(chatter(lines), 1000, tmp_path / "logs"))[1] for lines in (1000, 1001)]
    assert [file.exists() for file in files] == [False, True]
    excerpt, saved = await streamed(chatter(1000), 1000, files[1] / "under a file")
    assert saved is None and holds_true(excerpt, chatter(1000))
