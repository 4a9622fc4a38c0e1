"""The client here has the quirks that were measured in Zed."""

from pathlib import Path

import pytest

from support.editor import ZED, Refused
from support.scripted import call, say, shell, write

READ, WRITE = "fs/read_text_file", "fs/write_text_file"


class Buffers(dict):
    """Open buffers by file name. They are never reloaded, and hold LF alone."""

    on_save = staticmethod(lambda text: text)

    def read(self, params):
        path = Path(params["path"])
        return {"content": self.get(path.name, path.read_text("utf-8-sig") if path.exists() else "")}

    def write(self, params):
        path = Path(params["path"])
        self[path.name] = self.on_save(params["content"].replace("\r\n", "\n"))
        path.write_text(self[path.name])
        return {}


@pytest.fixture
def zed(join):
    zed = join(ZED)
    zed.buffers = Buffers()
    zed.handlers |= {READ: zed.buffers.read, WRITE: zed.buffers.write}
    zed.set("mode", "bypassPermissions")
    return zed


def edit(path, old, new):
    return call("edit_file", path=path, old_string=old, new_string=new)


def test_reads_see_an_unsaved_buffer_and_edits_go_through_the_editor(zed, model, project):
    (project / "a.txt").write_text("saved\nrest\n")
    zed.buffers["a.txt"] = "unsaved\nrest\n"
    model.play(call("open_file", path="a.txt"), edit("a.txt", "rest", "more"), write("b.txt", "new\n"), say("Done."))

    zed.prompt("Go")

    assert "unsaved" in model.last_message(1)
    written = [(Path(params["path"]).name, params["content"]) for params in zed.calls(WRITE)]
    assert written == [("a.txt", "unsaved\nrest\n"), ("a.txt", "unsaved\nmore\n"), ("b.txt", "new\n")]
    assert (project / "a.txt").read_text() == "unsaved\nmore\n"
    zed.prompt("/undo")
    assert (project / "a.txt").read_text() == "unsaved\nrest\n"


def test_a_buffer_that_missed_a_commands_edit_is_neither_read_nor_written(zed, model, project):
    (project / "a.txt").write_text(zed.buffers.setdefault("a.txt", "one\n"))
    model.play(call("open_file", path="a.txt"), shell("echo two >> a.txt"), edit("a.txt", "one", "1"), say("Done."))

    zed.prompt("Go")

    assert (project / "a.txt").read_text() == "1\ntwo\n"
    assert zed.calls(WRITE) == []


def test_a_buffer_that_is_about_to_reload_is_not_taken_for_unsaved(zed, model, project):
    def reload_after_reading(params):
        zed.handlers[READ] = zed.buffers.read
        return {"content": "before\n"}

    zed.handlers[READ] = reload_after_reading
    model.play(shell("echo after > a.txt"), call("open_file", path="a.txt"), say("Done."))

    zed.prompt("Go")

    assert "after" in model.last_message()


def test_a_missing_file_is_not_read_as_empty(zed, model):
    model.play(call("open_file", path="missing.txt"), say("It is missing."))
    zed.prompt("Go")
    assert zed.updates("tool_call_update")[-1]["status"] == "failed"


def test_line_endings_a_bom_and_latin_1_survive_an_editor_that_loses_them(zed, model, project):
    files = {"crlf": b"a\r\nb\r\n", "bom": b"\xef\xbb\xbfa\nb\n", "mixed": b"a\nb\r\n", "latin": b"a\nb caf\xe9\n"}
    for name, data in files.items():
        (project / name).write_bytes(data)
        model.play(edit(name, "b", "B"))
    model.play(say("Done."))

    zed.prompt("Go")

    assert {name: (project / name).read_bytes() for name in files} == {
        name: data.replace(b"b", b"B") for name, data in files.items()
    }


def test_formatting_on_save_is_kept(zed, model, project):
    zed.buffers.on_save = lambda text: text.rstrip() + "\n"
    model.play(write("a.txt", "text  "), say("Done."))
    zed.prompt("Go")
    assert (project / "a.txt").read_text() == "text\n"


def test_the_disk_serves_when_the_editor_refuses_does_not_save_or_the_file_is_outside(zed, model, project, tmp_path):
    def refuse(params):
        raise Refused({"code": -32603, "message": "no"})

    (project / "a.txt").write_text("0\n")
    for number, handler in enumerate([refuse, lambda params: {}]):
        zed.handlers |= {READ: refuse, WRITE: handler}
        model.play(edit("a.txt", str(number), str(number + 1)), say("Done."))
        zed.prompt("Go")
    assert (project / "a.txt").read_text() == "2\n"

    since = len(zed.messages)
    model.play(write(str(tmp_path / "outside.txt"), "x\n"), say("Done."))
    zed.prompt("Go")
    assert (tmp_path / "outside.txt").read_text() == "x\n"
    assert zed.calls(WRITE, since) == []
