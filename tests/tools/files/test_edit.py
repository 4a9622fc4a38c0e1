import errno
import os
import signal
import subprocess
import sys

import pytest

WAYS = {
    "apply_patch": {"patch": "*** Begin Patch\n*** Update File: f\n caf\ufffd\n-old\n+new\n+more\n*** End Patch"},
    "edit_file": {"path": "f", "old_string": "caf\ufffd\nold\n", "new_string": "caf\ufffd\nnew\nmore\n"},
    "write_file": {"path": "f", "content": "top\ncaf\ufffd\nnew\nmore\nend"},
}
THREE_FILES = "*** Update File: a\n-1\n+2\n*** Add File: new/deep/b\n+2\n*** Update File: c\n-1\n+2\n*** Delete File: d"


@pytest.mark.parametrize("way", WAYS)
async def test_every_edit_leaves_all_other_bytes_the_run_bit_and_links(tools, project, way):
    tools.make({"real": b"\xef\xbb\xbftop\rcaf\xe9\r\nold\r\nend"})
    (project / "real").chmod(0o751)
    (project / "f").symlink_to("real")
    await tools.ok(way, **WAYS[way])
    assert tools.files() == {"f": "real", "real": b"\xef\xbb\xbftop\rcaf\xe9\r\nnew\r\nmore\r\nend"}
    assert (project / "real").stat().st_mode & 0o777 == 0o751


async def test_an_edit_that_would_lose_stray_bytes_is_refused(tools):
    tools.make({"f": b"\xef\xbb\xbfa = 'caf\xe9'\n"})
    assert "stray bytes" in await tools.refused("edit_file", path="f", old_string="'caf\ufffd'", new_string="caf\ufffd")
    await tools.ok("edit_file", path="f", old_string="a =", new_string="name =")
    assert tools.files() == {"f": b"\xef\xbb\xbfname = 'caf\xe9'\n"}


async def test_edit_file_wants_one_place_unless_told_otherwise(tools):
    tools.make({"f": "x = 1\r\ny = 1\nzzz\n"})
    assert "(lines 1, 2)" in await tools.refused("edit_file", path="f", old_string="= 1", new_string="= 2")
    assert "(lines 3, 3)" in await tools.refused("edit_file", path="f", old_string="zz", new_string="z")
    assert "2:y = 1" in await tools.refused("edit_file", path="f", old_string="y  = 1", new_string="")
    refusal = await tools.refused("edit_file", path="f", old_string="", new_string="a")
    assert "To add text, give the line before it" in refusal and "To create a file, use write_file" in refusal
    assert (await tools.call("edit_file", path="f", old_string="x", new_string="x")).uneventful
    assert "2 places" in await tools.ok("edit_file", path="f", old_string="1", new_string="2", replace_all=True)
    assert tools.files() == {"f": b"x = 2\r\ny = 2\nzzz\n"}


async def test_a_new_file_is_written_as_given(tools, project):
    assert await tools.ok("write_file", path="a/b/run.bat", content="x\r\n\ud800") == "Created a/b/run.bat."
    assert "names a folder" in await tools.refused("write_file", path="c/", content="")
    assert tools.files() == {"a/b/run.bat": "x\r\n\ufffd".encode()}
    (project / "usual").touch()
    assert (project / "a/b/run.bat").stat().st_mode == (project / "usual").stat().st_mode


async def test_deleting_or_moving_a_link_spares_its_target(tools, project):
    tools.make({"real": "1\n"})
    (project / "real").chmod(0o755)
    for name in ("a", "b"):
        (project / name).symlink_to("real")
    await tools.patch("*** Delete File: a\n*** Update File: b\n*** Move to: c\n-1\n+2")
    assert (tools.files(), (project / "c").stat().st_mode & 0o777) == ({"real": b"1\n", "c": b"2\n"}, 0o755)


async def test_an_edit_does_not_reach_through_a_hard_link(tools, project, tmp_path):
    tools.make({"../cache": "1\n"})
    os.link(tmp_path / "cache", project / "f")
    await tools.ok("write_file", path="f", content="2\n")
    assert (tools.files(), (tmp_path / "cache").read_text()) == ({"f": b"2\n"}, "1\n")


async def test_a_read_only_file_is_left_alone(tools, project):
    tools.make({"f": "1\n"})
    (project / "f").chmod(0o444)
    assert "f is read-only" in await tools.refused("write_file", path="f", content="2\n")


@pytest.mark.parametrize("nameless", [True, False])
@pytest.mark.parametrize(("step", "count"), [("fsync", 1), ("fsync", 3), ("replace", 2), ("replace", 3), ("unlink", 1)])
async def test_a_write_that_fails_midway_changes_nothing(tools, project, monkeypatch, nameless, step, count):
    tools.make(before := {"a": b"1\n", "c": b"1\n", "d": b"1\n"})
    real, calls = getattr(os, step), []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == count:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(*arguments)

    monkeypatch.setattr(os, step, failing)
    if not nameless:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    assert "No space left on device. No file was changed." in (await tools.patch(THREE_FILES)).output
    assert (tools.files(), (project / "new").exists()) == (before, False)


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="only Linux has files without a name")
def test_a_kill_while_writing_leaves_the_old_file_and_no_litter(tools, project):
    tools.make({"f": "old\n"})
    script = (
        "import os, pathlib; from ossbridge.workspace.files import atomic\n"
        "os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
        "atomic.commit({pathlib.Path('f').resolve(): atomic.FileEntry(b'new')})"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=project).returncode == -signal.SIGKILL
    assert tools.files() == {"f": b"old\n"}


async def test_a_failure_that_cannot_be_taken_back_says_what_is_left(tools, monkeypatch):
    tools.make({"a": "1\n", "c": "1\n", "d": "1\n"})
    replace = os.replace

    def broken(*arguments):
        raise OSError(errno.EIO, "Input/output error")

    def once(*arguments):
        monkeypatch.setattr(os, "replace", broken)
        replace(*arguments)

    monkeypatch.setattr(os, "replace", once)
    assert (await tools.patch(THREE_FILES)).output.endswith("These could not be put back: a.")


SUM = "int sum() {\n    int a = 1;\n    if (a) {\n        a -= b;\n    }\n    return a;\n}\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    int a = 1;", "    int a = 1;\n+    int b = 2;"),
        ("    int a = 1;\n", "+    int a = 1;\n+    int b = 2;\n"),
        ("-    int a = 1;", "+    int a = 1;\n+    int b = 2;"),
        ("int sum() {\n    int a = 1;", " int sum() {\n-    int a = 1;\n+    int a = 1;\n+    int b = 2;"),
    ],
)
async def test_a_diffs_marks_are_not_written(tools, old, new):
    tools.make({"a.cpp": SUM})
    assert "a diff's marks" in await tools.ok("edit_file", path="a.cpp", old_string=old, new_string=new)
    await tools.ok("write_file", path="b.py", content="+if a:\n+\n+    b()\n")
    assert tools.files() == {"a.cpp": SUM.replace("1;", "1;\n    int b = 2;").encode(), "b.py": b"if a:\n\n    b()\n"}


@pytest.mark.parametrize(
    ("name", "before", "old", "new"),
    [
        ("a.cpp", SUM, "-= b", "+ b"),
        ("a.cpp", SUM, "a -= b;", "a = a\n            + b;\n++a;"),
        ("a.md", "Steps:\n", "Steps:", "Steps:\n+ one"),
        ("a.py", 'DIFF = """\n-old\n"""\n', "-old", "-old\n+new"),
        ("a.sh", "patch <<E\nE\n", "<<E", "<<E\n@@ -0 +1 @@\n+new"),
    ],
)
async def test_a_plus_that_is_meant_is_written(tools, name, before, old, new):
    tools.make({name: before})
    await tools.ok("edit_file", path=name, old_string=old, new_string=new)
    assert tools.files() == {name: before.replace(old, new).encode()}


async def test_lines_that_lost_indentation_unevenly_keep_the_files(tools):
    tools.make({"a.cpp": SUM})
    old = "int a = 1;\n  if (a) {\n       a -= b;\n}"
    await tools.ok("edit_file", path="a.cpp", old_string=old, new_string=old.replace("-= b;", "+= b;\n       a++;"))
    assert tools.files() == {"a.cpp": SUM.replace("-= b;", "+= b;\n        a++;").encode()}


async def test_indentation_that_cannot_be_made_out_is_named_as_the_cause(tools):
    tools.make({"a.py": "if a:\n    b()\nc()\n"})
    refusal = await tools.refused(
        "edit_file", path="a.py", old_string="if a:\nb()\nc()", new_string="if a:\nb()\nx()\nc()"
    )
    assert "at line 1, but with other indentation" in refusal and "2:    b()" in refusal


async def test_a_path_may_begin_with_the_projects_own_folder(tools, project):
    tools.make({"src/a.py": "1\n", "top.py": "1\n"})
    for start in (project.name, str(project).lstrip("/")):
        assert await tools.ok("open_file", path=f"{start}/src/a.py") == "[src/a.py]\n1:1"
    assert "top.py" in await tools.ok("print_tree", path=project.name)
    await tools.ok("edit_file", path=f"{project.name}/top.py", old_string="1", new_string="2")
    await tools.patch(f"*** Add File: {project.name}/src/b.py\n+3\n*** Delete File: {project.name}/src/a.py")
    assert tools.files() == {"src/b.py": b"3\n", "top.py": b"2\n"}


async def test_a_package_may_be_named_after_the_project(tools, project):
    tools.make({"src/a.py": "1\n", "top.py": "1\n"})
    for name in ("top.py", "src/a.py"):
        await tools.ok("write_file", path=f"{project.name}/{name}", content="2\n")
    assert [tools.files()[name] for name in ("src/a.py", "top.py", f"{project.name}/src/a.py")] == [b"1\n"] * 2 + [
        b"2\n"
    ]
