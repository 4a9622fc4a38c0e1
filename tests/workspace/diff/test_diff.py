import json
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ossbridge import Change
from ossbridge.workspace.changes import report
from ossbridge.workspace.diff.lines import differences, merge
from support.workspaces import fill, sh, working

LINES = st.lists(st.integers(0, 30).map(b"%d\n".__mod__), max_size=40)


@given(LINES, LINES, st.sampled_from([1, 9]), st.sampled_from([0, math.inf]))
def test_the_differences_turn_the_old_lines_into_the_new(old, new, times, deadline):
    old, new = old * times, new * times
    result = list(old)
    for span in reversed(differences(old, new, deadline)):
        result[span.start : span.end] = new[span.new_start : span.new_end]
    assert result == new


def test_edits_merge_unless_they_overlap_or_touch():
    assert merge(b"a\nb\nc\n", b"A\nb\nc\n", b"a\nb\nC\nd\n") == b"A\nb\nC\nd\n"
    assert merge(b"a\nb\nc\n", b"new\na\nb\nC\n", b"a\nb\nC\n") == b"new\na\nb\nC\n"
    assert merge(b"a\nb\nc\n", b"A\nb\nc\n", b"a\nB\nc\n") is None
    first, second = b"def f():\n    one()\n", b"def g():\n    two()\n"
    assert merge(first + second, first, first + second + b"    three()\n") is None
    assert merge(b"a\nb\n", b"A\nb\n", b"other\nb\n") is None
    assert merge(b"a\n", b"a\none\n", b"a\nother\n") is None


async def test_scattered_edits_in_a_long_file_give_a_short_diff_that_applies(project):
    lines = [f"line {number}\n" if number % 3 else "}\n" for number in range(30_000)]
    fill(project, {"long": (original := "".join(lines))})
    for index in random.Random(0).sample(range(1, 30_000, 3), 200):
        lines[index] = "edited\n"
    async with working(project) as work:
        await work.write("long", "".join(lines))
        found = await work.report()
    assert found.changes == (Change("long", "modified", 200, 200),)
    sh(project, "git apply -R", input=found.diff.encode())
    assert (project / "long").read_text() == original


async def test_a_diff_past_its_limit_leaves_whole_files_out_and_says_which(project, monkeypatch):
    monkeypatch.setattr(report, "MAX_DIFF_CHARACTERS", 1000)
    async with working(project) as work:
        await work.run("seq 1000 > long; echo 1 > short; head -c 200000 /dev/zero > binary")
        found = await work.report()
    assert found.changes == (Change("binary", "added"), Change("long", "added", 1000), Change("short", "added", 1))
    assert [change.counted for change in found.changes] == [False, True, True]
    assert (
        found.diff
        == "diff --git a/short b/short\nnew file mode 100644\n--- /dev/null\n+++ b/short\n@@ -0,0 +1 @@\n+1\n"
    )
    assert found.warnings == ("The diff leaves out what is too large for it: binary, long.",)


def notebook(source, picture="", indent=1):
    outputs = [{"output_type": "display_data", "data": {"image/png": picture}, "metadata": {}}]
    cell = {"cell_type": "code", "metadata": {}, "outputs": outputs, "source": [source]}
    return json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=indent).encode()


@pytest.mark.parametrize(
    ("name", "old", "new", "shown"),
    [
        ("a.txt", "été = 1\n".encode("utf-16"), "été = 2\n".encode("utf-16"), "# -été = 1\n# +été = 2\n"),
        ("a.ipynb", notebook("x = 1", "A" * 5000), notebook("x = 2", "B" * 5000), "# -x = 1\n# +x = 2\n"),
        ("a.ipynb", notebook("x = 1", "A" * 5000), notebook("x = 2", "A" * 5000), '+    "x = 2"\n'),
    ],
    ids=["UTF-16", "a notebook that was run", "a notebook that was edited"],
)
async def test_a_patch_that_cannot_be_read_comes_with_one_that_can(project, name, old, new, shown):
    fill(project, {name: old})
    async with working(project) as work:
        await work.write(name, new)
        await work.write("z", b"\0")
        found = await work.report()
    assert (shown in found.diff, "as the file reads" in found.diff) == (True, shown.startswith("#"))
    assert (found.changes[0], found.changes[0].counted) == (Change(name, "modified", 1, 1), True)
    assert found.texts[name][1] == new.decode("utf-16" if name == "a.txt" else "utf-8")
    sh(project, "git apply -R", input=found.diff.encode())
    assert (project / name).read_bytes() == old
