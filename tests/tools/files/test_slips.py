"""A slip with one meaning costs no round, and one with several changes nothing."""

import json

import pytest

SOURCE = """\
import os


def load(path):
    text = read(path)

    for line in text:
        if line:
            print(line)
    return 1


def save(path):
    check(path)
    write(path, "a\\n")
    return 2
"""
BUMP = "-    return 2\n+    return 3"


@pytest.fixture
def patched(tools, project):
    async def apply(hunks, before=SOURCE):
        tools.make({"f": before})
        outcome = await tools.patch(f"*** Update File: f\n{hunks}")
        assert outcome.ok or (project / "f").read_text() == before
        return outcome.output, (project / "f").read_text() if outcome.ok else None

    return apply


@pytest.mark.parametrize(
    "hunk",
    [
        f"     return 1\n def save(path):\n     check(path)\n{BUMP}",
        f" def save(path):\n{BUMP}",
        f" def save(path):\n     ...\n{BUMP}",
        f" import os\n...\n{BUMP}",
        f" def save(file):\n     verify(path)\n{BUMP}",
        f"@@ def absent():\n{BUMP}",
        "@@ class Saver:\n@@ def save\n-    return 2\n+    return 3",
        ' 15:    write(path, "a\\n")\n-16:    return 2\n+16:    return 3',
        f'15:    write(path, "a\\n")\n{BUMP}',
        f'     write(path, \\"a\\\\n\\")\n{BUMP}',
        f"     return 2\n{BUMP}",
        f'     check(path)\n     write(path, "a\\n")\n{BUMP}\n import os',
    ],
)
async def test_a_near_miss_is_applied_and_shown(patched, hunk):
    output, after = await patched(hunk)
    assert after == SOURCE.replace("return 2", "return 3"), output
    assert output.endswith('It now reads:\n14:    check(path)\n15:    write(path, "a\\n")\n16:    return 3')


@pytest.mark.parametrize(
    ("hunk", "old", "new"),
    [
        ("@@ def save(path):\n-import os\n+import sys", "import os", "import sys"),
        ('-    write(path, \\"a\\\\n\\")\n+    write(path, \\"b\\\\n\\")', '"a', '"b'),
        ('-    write(path, "a\\\\n")\n+    write(path, "b\\n")', '"a', '"b'),
        ('     write(path, \\"a\\\\n\\")\n-    return 2\n+    return \\"b\\"', "return 2", 'return "b"'),
        (" 14:    check(file)\n-    return 2\n+16:    return 3", "return 2", "return 3"),
        (" def save(file):\n     check(path)\n+    log()", "check(path)\n", "check(path)\n    log()\n"),
        ("-    text = read(path)\n+    text = 1\n-    for line in text:", "read(path)\n\n    for line in text:", "1\n"),
    ],
)
async def test_other_near_misses(patched, hunk, old, new):
    output, after = await patched(hunk)
    assert after == SOURCE.replace(old, new), output


async def test_a_patch_that_was_escaped_twice_is_decoded(tools):
    tools.make({"f": 'a = "\\n"\n'})
    patch = '*** Begin Patch\n*** Update File: f\n-a = "\\n"\n+b = "\\n"\n*** End Patch'
    await tools.ok("apply_patch", patch=json.dumps(patch)[1:-1])
    assert tools.files() == {"f": b'b = "\\n"\n'}


async def test_context_that_may_have_been_meant_as_a_new_line_is_named(patched):
    output, _ = await patched(f"     flush_everything()\n{BUMP}")
    assert "`flush_everything()` is not in the file, and was not added" in output


@pytest.mark.parametrize(
    ("before", "hunk"),
    [
        pytest.param(SOURCE, " def save(path):\n-    return 4\n+    return 3", id="no such - line"),
        pytest.param(SOURCE, "-    check(path)\n-    ...\n-    return 2", id="dots among the - lines"),
        pytest.param(SOURCE, f" def load(path):\n{BUMP}", id="context names another function"),
        pytest.param(SOURCE, f" def load(file):\n     ...\n{BUMP}", id="misremembered, it still does"),
        pytest.param(SOURCE, f"             print(line)\n{BUMP}", id="context is in another function"),
        pytest.param(SOURCE, "-    return 1\n+    pass\n     check(path)", id="context below is"),
        pytest.param(SOURCE, f"{BUMP}\n     check(path)", id="context on the wrong side"),
        pytest.param(SOURCE, "@@ def save(path):\n-    return 1\n+    pass", id="the anchor has a line like it"),
        pytest.param(SOURCE, " def save(path):\n+    log()\n     return 2", id="new lines between distant context"),
        pytest.param(SOURCE, "     text = read(path)\n+    log()\n     for line in text:", id="which side of a blank"),
        pytest.param("a\\b\nx\n", " a\\\\b\n-x\n+c\\\\d", id="new lines that may be doubled too"),
        pytest.param("def a:\n p\n q\n one\ndef b:\n p\n q\n two\n", " def a:\n  p\n  q\n- two", id="shared context"),
        pytest.param("a\nx\nb\nx\n", " aa\n-x\n+y", id="two places"),
        pytest.param("a\nx\nb\nx\n", "@@ absent\n-x\n+y", id="two places and no anchor"),
        pytest.param("[a]\nn = 1\n[b]\nsize = 2\n", " [a]\n-size = 2\n+size = 3", id="another section"),
        pytest.param("one\nnew\ntwo\nold\n", " one\n-old\n+new", id="sent twice"),
        pytest.param("one\nlimit = 10\ntwo\nlimit = 1\n", " one\n-limit = 1\n+x", id="a twin by the context"),
    ],
)
async def test_what_may_mean_another_place_is_refused(patched, before, hunk):
    output, after = await patched(hunk, before)
    assert after is None, output


@pytest.mark.parametrize(
    ("before", "hunk", "after"),
    [
        ("1:a\n2:b\na\nb\n", " 1:a\n-2:b\n+2:c", "1:a\n2:c\na\nb\n"),
        ("a\nb\n", " 1:a\n-2:b\n+404:c", "a\n404:c\n"),
        ("a\\\\b\na\\b\n", "-a\\\\b\n+c\\\\d", "c\\\\d\na\\b\n"),
        ("x\n...\nx\n", " ...\n-x\n+y", "x\n...\ny\n"),
    ],
)
async def test_what_only_looks_like_a_slip_is_taken_as_written(patched, before, hunk, after):
    assert (await patched(hunk, before))[1] == after


@pytest.mark.parametrize(
    ("hunk", "lines"),
    [
        ("-print(line)\n+log(line)\n+print(line)\n return 1", {8: [(12, "log(line)"), (12, "print(line)")]}),
        ("-print(line)\n+if a:\n+    b\n return 1", {8: [(12, "if a:"), (16, "b")]}),
        ("-if line:\n-print(line)\n+if a:\n+b", {7: [(8, "if a:")], 8: [(12, "b")]}),
        ("-print(line)\n+a\n-return 1\n+b", {8: [(12, "a")], 9: [(4, "b")]}),
        (
            "-    if line:\n-      print(line)\n+    if a:\n+      b\n+      c",
            {7: [(8, "if a:")], 8: [(12, "b"), (12, "c")]},
        ),
        (" if line:\n-            print(line)\n+            b", {8: [(12, "b")]}),
        (" if line:\n+    b", {7: [(8, "if line:"), (12, "b")]}),
        ("-if line:\n-print(line)\n+a\n+b\n+c", None),
        (" print(line)\n+a\n return 1", None),
        ("-print(line)\n+            a", None),
        ("-            return 1\n+            a\n+    b", None),
    ],
)
async def test_new_lines_are_indented_like_those_that_they_replace_or_refused(patched, hunk, lines):
    output, after = await patched(hunk)
    if lines is None:
        assert (after, "indentation" in output) == (None, True)
    else:
        rows = [row for index, line in enumerate(SOURCE.split("\n")) for row in lines.get(index, [(0, line)])]
        assert after == "\n".join(" " * depth + line for depth, line in rows), output


async def test_broken_syntax_is_told_at_once_and_until_it_is_mended(tools):
    tools.make({"a.py": "def f(x):\n    return x\n", "old.py": "print 'a'\nx = 1\n"})
    broken = await tools.patch("*** Update File: a.py\n-def f(x):\n+def f(x:")
    assert broken.output.startswith(
        "Updated a.py.\na.py no longer parses. Line 1: a syntax error begins here.\n1:def f(x:"
    )
    assert "still does not parse" in await tools.ok("edit_file", path="a.py", old_string="(x:", new_string="(x,:")
    assert await tools.ok("edit_file", path="a.py", old_string=",:", new_string="):") == "Updated a.py."
    assert "b.json does not parse. Line 1" in await tools.ok("write_file", path="b.json", content="{")
    moved = await tools.patch("*** Update File: old.py\n*** Move to: new.py\n-x = 1\n+x = 2")
    assert moved.output == "Created new.py.\nDeleted old.py."


@pytest.mark.parametrize(
    ("before", "old", "new", "after", "told"),
    [
        ("x = '5\u00a0km' + a\n", "'5 km' + a", "'5 km' + b", "x = '5\u00a0km' + b\n", "U+00A0 NO-BREAK SPACE"),
        ("a\u200bb = 1\u200b\n", "ab = 1", "ab = 2", "a\u200bb = 2\u200b\n", "U+200B ZERO WIDTH SPACE"),
        ("re-run = 1\n", "re\u2011run = 1", "re\u2011run = 2", "re-run = 2\n", "U+2011"),
        ("cafe\u0301 = 1\n", "café = 1", "café = 2", "cafe\u0301 = 2\n", "U+0301"),
        ("a  \nb = 1\n", "a\nb = 1", "a\nb = 2", "a  \nb = 2\n", "spaces at the ends"),
        ("\tif a:\n\t\tb\n", "    if a:\n        b", "    if a:\n        c", "\tif a:\n\t\tc\n", "2:\t\tc"),
        ("a\nb\n", "1:a\n2:b", "1:a\n2:c", "a\nc\n", "2:c"),
    ],
)
async def test_edit_file_sees_past_what_the_model_cannot(tools, before, old, new, after, told):
    tools.make({"f": before})
    assert told in await tools.ok("edit_file", path="f", old_string=old, new_string=new)
    assert tools.files() == {"f": after.encode()}


async def test_edit_file_prefers_an_exact_match_and_does_not_choose_among_loose_ones(tools):
    tools.make({"f": "a\u00a0b\na b\na\u2009b\n"})
    assert await tools.ok("edit_file", path="f", old_string="a b", new_string="c") == "Updated f."
    assert "(lines 1, 3)" in await tools.refused("edit_file", path="f", old_string="a b", new_string="c")
    await tools.ok("edit_file", path="f", old_string="a b", new_string="c", replace_all=True)
    assert tools.files() == {"f": b"c\nc\nc\n"}


async def test_a_json_value_as_content_is_written_as_json(tools):
    await tools.ok("write_file", path="a.json", content={"é": [True, None]})
    await tools.ok("write_file", path="b.json", content=["x"])
    assert "one string" in await tools.refused("write_file", path="c.py", content=["import os", "os.sync()"])
    assert "one string" in await tools.refused("write_file", path="a.json", content=None)
    assert tools.files() == {
        "a.json": '{\n  "é": [\n    true,\n    null\n  ]\n}\n'.encode(),
        "b.json": b'[\n  "x"\n]\n',
    }


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize(
    ("text", "end"),
    [("a = 1\n" * 9000, None), ("a = 1\n" * 9, 3), ("a" * 9000 + "\nb\n", None)],
    ids=["page", "range", "long line"],
)
async def test_a_read_that_is_written_back_is_refused(tools, text, end, numbered):
    tools.make({"f": text})
    lines = (await tools.ok("read_file", path="f", line_end=end)).split("\n")
    content = "\n".join(line if numbered else line.split(":", 1)[-1] for line in lines)
    assert "is a notice of ours" in await tools.refused("write_file", path="f", content=content)
    assert tools.files() == {"f": text.encode()}


async def test_line_numbers_that_are_written_back_are_refused(tools):
    tools.make({"f": "a\nb\nc\n"})
    assert "without them" in await tools.refused("write_file", path="f", content="1:a\n2:b\n3:d\n")
    await tools.ok("write_file", path="f", content="1:x\n2:y\n")


@pytest.mark.parametrize(
    "mark",
    [
        *("# ... rest of the file unchanged ...", "// ... existing code ...", "...", "# ...", "/* ... */"),
        *("# rest of the code remains the same", "<!-- remaining sections unchanged -->", "[rest of file]"),
        *("# (other functions omitted)", "... (12 more lines)", "    # existing code here", "# Rest unchanged."),
    ],
)
async def test_a_line_that_stands_for_the_rest_is_refused(tools, mark):
    tools.make({"f.py": SOURCE})
    assert "would lose the lines" in await tools.refused("write_file", path="f.py", content=f"import sys\n\n{mark}\n")
    assert not (await tools.patch(f"*** Add File: f.py\n+import sys\n+{mark}")).ok
    await tools.ok("write_file", path="f.py", content=f"{SOURCE}{mark}\n")


@pytest.mark.parametrize(
    "line",
    [
        "    ...",
        "    # The rest of the file is parsed lazily.",
        "    # Other files are left unchanged by this.",
        "    f(*rest)",
        "    ...rest,",
        "    ...existing,",
        "    ...other",
    ],
)
async def test_a_stub_or_an_honest_comment_is_no_such_line(tools, line):
    tools.make({"f.py": SOURCE})
    await tools.ok("write_file", path="f.py", content=f"def load(path):\n{line}\n")


async def test_a_bare_name_finds_its_one_file(tools):
    tools.make({"src/app/cart.py": "a\n", "x/util.py": "", "y/util.py": "", "out/cart.py": "", ".gitignore": "out\n"})
    assert await tools.ok("open_file", path="cart.py") == "[src/app/cart.py]\n1:a"
    assert (await tools.patch("*** Update File: app/cart.py\n-a\n+b")).output == "Updated src/app/cart.py."
    assert await tools.ok("edit_file", path="cart.py", old_string="b", new_string="c") == "Updated src/app/cart.py."
    assert "x/util.py, y/util.py?" in await tools.refused("open_file", path="util.py")
    assert "does not exist" in await tools.refused("open_file", path="art.py")
    assert not (await tools.patch("*** Delete File: cart.py")).ok
    assert (
        await tools.patch("*** Add File: cart.py\n+c\n*** Update File: cart.py\n-c\n+d")
    ).output == "Created cart.py."
    assert await tools.ok("open_file", path="cart.py") == "1:d"


@pytest.mark.parametrize(("old", "new", "told"), [(6, 2, True), (6, 3, False), (3, 1, False), (500, 1, True)])
async def test_a_write_that_leaves_little_of_a_file_shows_what_it_held(tools, old, new, told):
    tools.make({"f.txt": "".join(f"old {number}\n" for number in range(old))})
    output = await tools.ok("write_file", path="f.txt", content="new\n" * new)
    assert (f"had these {old} lines" in output, "old 2" in output, "old 99" in output) == (told, told, False)


@pytest.mark.parametrize(("count", "shown"), [(3, True), (300, False)])
async def test_a_miss_that_is_like_no_line_shows_a_short_file_whole(tools, count, shown):
    tools.make({"f.txt": "".join(f"{number}\n" for number in range(count))})
    refusal = await tools.refused("edit_file", path="f.txt", old_string="def total(items):", new_string="x")
    assert ("1:0\n2:1\n3:2" in refusal, "Read the file again" in refusal) == (shown, not shown)
