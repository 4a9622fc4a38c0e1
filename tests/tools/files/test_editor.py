import errno
import os

import pytest

from ossbridge import Host
from support.scripted import call, say


class LossyEditor:
    """As bad as a real one: it drops CRLF and the BOM, reads a missing file as empty, and may format as it saves."""

    def __init__(self):
        self.buffers = {}
        self.written = []
        self.format = str
        self.saves = True

    async def read(self, path):
        on_disk = path.read_text("utf-8-sig", "replace") if path.exists() else ""
        return self.buffers.get(path.name, on_disk)

    async def write(self, path, text):
        self.written.append(path.name)
        self.buffers.pop(path.name, None)
        if self.saves:
            path.write_text(self.format(text.removeprefix("\ufeff").replace("\r\n", "\n")))
        return True


@pytest.fixture
def editor(tools):
    tools.use(editor=(editor := LossyEditor()))
    return editor


async def test_unsaved_text_is_read_searched_and_edited_and_the_files_conventions_stay(tools, editor):
    tools.make({"f": b"\xef\xbb\xbfa\r\n"})
    editor.buffers["f"] = "a\ntyped\n"
    assert await tools.ok("open_file", path="f") == "1:a\n2:typed"
    assert await tools.ok("search", path="f", query="typed") == "f:2:typed"
    await tools.ok("edit_file", path="f", old_string="a\n", new_string="b\n")
    assert (editor.written, tools.files()) == (["f", "f"], {"f": b"\xef\xbb\xbfb\r\ntyped\r\n"})


async def test_undo_takes_out_the_edit_but_not_the_users_unsaved_work(bridge, model, project, editor):
    (project / "f").write_text("1\n")
    editor.buffers["f"] = "1\ntyped\n"
    model.play(call("edit_file", path="f", old_string="1", new_string="2"), say("Done."))
    host = Host()
    host.editor = editor
    receipt = await bridge.run("Count on", cwd=project, host=host)
    assert [(change.added, change.removed) for change in receipt.changes] == [(1, 1)]
    await bridge.undo(receipt.session_id)
    assert (project / "f").read_text() == "1\ntyped\n"


async def test_a_missing_file_is_not_taken_for_an_empty_one(tools, editor):
    assert "does not exist" in await tools.refused("open_file", path="f")
    assert await tools.ok("write_file", path="f", content="x\n") == "Created f."
    assert editor.written == ["f"]


async def test_what_an_editor_would_damage_or_does_not_hold_goes_past_it(tools, editor):
    tools.make({"f": b"caf\xe9 1\n", "../outside": "1\n"})
    for path in ("f", "../outside"):
        await tools.ok("edit_file", path=path, old_string="1", new_string="2")
    assert (editor.written, tools.files()) == ([], {"f": b"caf\xe9 2\n"})


async def test_an_edit_that_the_editor_did_not_save_still_reaches_the_disk(tools, editor):
    tools.make({"f": "1\n"})
    editor.saves = False
    await tools.ok("write_file", path="f", content="2\n")
    assert tools.files() == {"f": b"2\n"}


async def test_the_model_is_told_of_format_on_save(tools, editor):
    tools.make({"f": b"x\r\n"})
    editor.format = str.upper
    assert "The editor reformatted it" in await tools.ok("write_file", path="f", content="y\n")
    assert tools.files() == {"f": b"Y\r\n"}


async def test_typing_while_an_edit_waits_is_not_overwritten(tools, editor):
    tools.make({"f": "1\n"})
    action = await tools.prepare("write_file", path="f", content="2\n")
    editor.buffers["f"] = "typed\n"
    assert "has changed since" in (await tools.run(action)).output
    assert editor.written == []


async def test_a_failure_takes_back_what_went_through_the_editor_and_keeps_unsaved_work(tools, editor, monkeypatch):
    tools.make({"a": "1\n", "gone": ""})
    editor.buffers["a"] = "1\ntyped\n"
    unlink = os.unlink

    def failing(path):
        if path.name == "gone":
            raise OSError(errno.EACCES, "Permission denied")
        unlink(path)

    monkeypatch.setattr(os, "unlink", failing)
    outcome = await tools.patch("*** Update File: a\n-1\n+2\n*** Add File: b\n+new\n*** Delete File: gone")
    assert "gone could not be written" in outcome.output
    assert tools.files() == {"a": b"1\ntyped\n", "gone": b""}
