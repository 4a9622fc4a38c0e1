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


async def test_a_changed_line_keeps_its_stray_bytes_or_the_edit_is_refused(tools):
    tools.make({"f": b"\xef\xbb\xbfa = 'caf\xe9'\nb = '\xe0 \xf9'\n"})
    await tools.ok("edit_file", path="f", old_string="a = 'caf\ufffd'", new_string="name = 'caf\ufffd'")
    assert (
        "unclear which bytes" in (await tools.patch("*** Update File: f\n-b = '\ufffd \ufffd'\n+c = '\ufffd'")).output
    )
    assert tools.files() == {"f": b"\xef\xbb\xbfname = 'caf\xe9'\nb = '\xe0 \xf9'\n"}
    assert "was written as utf-8" in await tools.ok("edit_file", path="f", old_string="name", new_string="größe")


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
        "atomic.commit({pathlib.Path('f').resolve(): atomic.Entry(b'new')})"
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
