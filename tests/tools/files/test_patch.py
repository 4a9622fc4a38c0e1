import pytest

BODY = "*** Update File: f\n@@\n-old\n+new"
PATCH = f"*** Begin Patch\n{BODY}\n*** End Patch"
TWINS = (
    "class A:\n    def run(self):\n        return 1\n\n"
    "class B:\n    def run(self):\n        return 1\n\n    def run_all(self):\n        return 1\n"
)
BUMP = "-        return 1\n+        return 2"


@pytest.mark.parametrize(
    "patch",
    [
        f"\n\n{PATCH}\n\n",
        f"<<EOF\n{PATCH}\nEOF\n",
        f"apply_patch <<'PATCH'\n{PATCH}\nPATCH",
        f"```diff\n{PATCH}\n```",
        f"{PATCH}\n*** End Patch",
        f"*** Begin Patch ***\n{BODY}\n*** End Patch ***",
        f"{BODY}\n*** End Patch",
        f"*** Begin Patch\n{BODY}\n+*** End Patch",
        PATCH.replace("\n", "\r\n"),
        PATCH.replace("@@\n", ""),
        PATCH.replace("@@", "@@ -1,1 +1,1 @@ stale"),
        PATCH.replace("@@", "--- a/f\n+++ b/f\n@@ -1 +1 @@"),
        PATCH.replace("@@", "@@ ... @@"),
        PATCH.replace("+new", "+new\n\n"),
        PATCH.replace("+new", "+new\n "),
        PATCH.replace("+new", "+new\n@@"),
        PATCH.replace("+new", "+new\n*** End of File"),
        PATCH.replace("+new", "+new\n\\ No newline at end of file"),
        PATCH.replace("Begin Patch", "Begin Patch\n*** Environment ID: x"),
        "\n".join("    " + line for line in PATCH.split("\n")),
        PATCH.replace("new", "mid") + "\n" + PATCH.replace("old", "mid"),
    ],
)
async def test_slips_with_one_meaning_are_forgiven(tools, patch):
    tools.make({"f": "old\n"})
    assert await tools.ok("apply_patch", patch=patch) == "Updated f."
    assert tools.files() == {"f": b"new\n"}


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ("", "cut short"),
        (f"*** Begin Patch\n{BODY}", "cut short"),
        ("*** Begin Patch\n*** End Patch", "names no file"),
        (PATCH.replace("Update File: f", "Update File:"), "names no path"),
        (PATCH.replace("Update", "Change"), "Line 2 of the patch, `*** Change File: f`, is not a file's header"),
        (PATCH.replace("+new", "new"), "Line 5 of the patch, `new`, must begin with a space"),
        (PATCH.replace("-old\n+new", " old"), "no line that begins with"),
        (PATCH.replace("Update", "Add"), "must begin with `+`"),
        (PATCH.replace("Update", "Delete"), "takes no lines"),
        (PATCH.replace("+new", "+new\n@@\n-old\n+other"), "Two hunks change the same lines"),
        (PATCH.replace("@@\n-old", "@@ def absent"), "names `def absent` after `@@`, which was not found"),
        (PATCH.replace("-old\n+new", "-older\n+old"), "Its new lines are there already"),
        (PATCH.replace("+new", "+new\n*** Delete File: absent"), "absent does not exist"),
        (PATCH.replace("+new", "+new\n*** Add File: f/g\n+x"), "Not a directory"),
        (PATCH.replace("+new", "+new\n*** Add File: g\n+x\n*** Add File: g/h\n+x"), "could not be written"),
        (PATCH.replace("+new", "+new" + "".join(f"\n*** Add File: {n}" for n in range(100))), "100 files at most"),
        (PATCH.replace("new", "x" * 1_000_000), "1,000,000 characters at most"),
    ],
    ids=lambda value: value[-30:],
)
async def test_a_bad_patch_is_refused_with_its_cause_and_changes_nothing(tools, project, patch, message):
    tools.make({"f": "old\n"})
    assert message in await tools.refused("apply_patch", patch=patch)
    assert ([path.name for path in project.iterdir()], tools.files()) == (["f"], {"f": b"old\n"})


@pytest.mark.parametrize(
    ("before", "hunks", "after"),
    [
        pytest.param("a \na\n", "-a\n+b", "a \nb\n", id="exact before loose"),
        pytest.param("a  \n  a\n", "-a\n+b", "b\n  a\n", id="right-trimmed before trimmed"),
        pytest.param("k \t\nold\n", " k\n-old\n+new", "k \t\nnew\n", id="loose context is kept"),
        pytest.param("“a” – b\nx\n", ' "a" \u2011 b\n-x\n+y', "“a” – b\ny\n", id="lookalikes"),
        pytest.param("a\n\nb\n", " a\n\n-b\n+c", "a\n\nc\n", id="an empty line is context"),
        pytest.param("x\ny\nx\n", "-x\n+z\n*** End of File", "x\ny\nz\n", id="end of file"),
        pytest.param("x\ny\nx\n", "@@ -3 +3 @@\n-x\n+z", "x\ny\nz\n", id="a number picks among equals"),
        pytest.param("x\ny\nx\n", " y\n@@\n-x\n+z", "x\ny\nz\n", id="a hunk that only points"),
        pytest.param("a\nb\nc\n", "-c\n+C\n@@\n-a\n+A", "A\nb\nC\n", id="out of order"),
        pytest.param("a\nb\nc\n", "-a\n+A\n b\n@@\n b\n-c\n+C", "A\nb\nC\n", id="shared context"),
        pytest.param("[a]\nx\n[b]\nx\n[c]\nx\n", "@@ [b]\n-x\n+y", "[a]\nx\n[b]\ny\n[c]\nx\n", id="section"),
        pytest.param("a\nb\n", "@@ a\n+new", "a\nnew\nb\n", id="new lines go under their anchor"),
        pytest.param("a\nb\n", "@@ a\n a\n+new", "a\nnew\nb\n", id="anchor repeated as context"),
        pytest.param("a\nb\n", "+new", "a\nb\nnew\n", id="or else to the end"),
        pytest.param("", "+new", "new\n", id="empty file"),
        pytest.param("a", "+b", "a\nb", id="no last newline"),
        pytest.param("a", "+", "a\n\n", id="no last newline, empty line added"),
        pytest.param(
            "def a:\n x\ndef b:\n y\n x\n",
            "-y\n+z\n@@ def a:\n- x\n+ w",
            "def a:\n w\ndef b:\n z\n x\n",
            id="an anchor above the last hunk",
        ),
        pytest.param("a\r\nb", " a\n-b", "a", id="no last newline, last line removed"),
        pytest.param("    a\n", "-a\n+if b:\n+    a", "    if b:\n        a\n", id="indented more"),
        pytest.param("a\n", "-  a\n+  if b:\n+      a", "if b:\n    a\n", id="indented less"),
        pytest.param("\ta\n", "-    a\n+    if b:\n+        a", "\tif b:\n\t\ta\n", id="tabs"),
        pytest.param("    a\n", "    a\n+    b", "    a\n    b\n", id="context without its space"),
        pytest.param("*** End Patch\nx\n", " *** End Patch\n-x\n+y", "*** End Patch\ny\n", id="a file on patches"),
    ],
)
async def test_where_a_hunk_goes(tools, before, hunks, after):
    tools.make({"f": before})
    outcome = await tools.patch(f"*** Update File: f\n@@\n{hunks}")
    assert tools.files() == {"f": after.encode()}, outcome.output


@pytest.mark.parametrize(
    ("anchors", "line"),
    [("@@ class A:", 3), ("@@ class B\n@@ def run", 7), ("@@ class B:\n@@     def run(self):", 7), ("@@ run_all", 10)],
)
async def test_anchors_choose_among_equal_places(tools, anchors, line):
    tools.make({"f": TWINS})
    await tools.patch(f"*** Update File: f\n{anchors}\n{BUMP}")
    assert await tools.ok("search", query="return 2") == f"f:{line}:        return 2"


@pytest.mark.parametrize(
    ("anchors", "lines"),
    [("@@", "3, 7, 10"), ("@@ def run(self):", "3, 7"), ("@@ class B:", "7, 10"), ("@@ -4 +4 @@", "3, 7, 10")],
)
async def test_a_hunk_that_fits_in_several_places_is_refused(tools, anchors, lines):
    tools.make({"f": TWINS})
    outcome = await tools.patch(f"*** Update File: f\n{anchors}\n{BUMP}")
    assert f"f: Hunk 1 fits in several places (lines {lines})." in outcome.output
    assert tools.files() == {"f": TWINS.encode()}


async def test_an_anchor_whose_block_lacks_the_lines_does_not_choose_among_later_places(tools):
    tools.make({"f": f"def first():\n    pass\n{TWINS}"})
    assert "several places" in (await tools.patch(f"*** Update File: f\n@@ def first():\n{BUMP}")).output


async def test_a_miss_shows_the_nearest_real_lines(tools):
    tools.make({"f": "pass\n" * 50 + "for row in rows:\n    # Skip the\n    # header.\n    use(row)\n" + "pass\n" * 50})
    outcome = await tools.patch("*** Update File: f\n-for row in rows:\n-    # Skip the header.\n-    use(row)\n+x")
    assert "51:for row in rows:\n52:    # Skip the\n53:    # header.\n54:    use(row)" in outcome.output
    assert "Line 52 is not `# Skip the header.`" in outcome.output
    assert "51:for row in rows:" in (await tools.patch("*** Update File: f\n-for r in rows:\n+x")).output


async def test_operations_see_each_other_and_are_described_before_they_run(tools, project):
    tools.make({"a": "1\n2\n", "gone": b"\0", "old": "x\n"})
    body = (
        "*** Update File: a\n-2\n+two\n*** Delete File: gone\n*** Update File: old\n*** Move to: sub/new\n"
        "*** Add File: b\n+1\n\n+3\n*** Update File: b\n-3\n+three"
    )
    action = await tools.prepare("apply_patch", patch=f"*** Begin Patch\n{body}\n*** End Patch")
    assert [(diff.path.removeprefix(f"{project}/"), diff.old, diff.new) for diff in action.diffs] == [
        ("a", "1\n2\n", "1\ntwo\n"),
        ("gone", "(not shown: 1 bytes)\n", None),
        ("sub/new", None, "x\n"),
        ("old", "x\n", None),
        ("b", None, "1\n\nthree\n"),
    ]
    assert (action.locations[0].line, tools.tracked, set(tools.files())) == (2, [], {"a", "gone", "old"})
    assert (await tools.run(action)).output == "Updated a.\nDeleted gone.\nCreated sub/new.\nDeleted old.\nCreated b."
    assert tools.files() == {"a": b"1\ntwo\n", "sub/new": b"x\n", "b": b"1\n\nthree\n"}
    assert [str(path) for path in tools.tracked] == [diff.path for diff in action.diffs]
