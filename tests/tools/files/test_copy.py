"""The file tools in a workspace whose files are not where the model believes them to be."""

from pathlib import Path

import pytest

from ossbridge.workspace.commands.layout import Layout, Overlay


class UnusableEditor:
    async def read(self, path):
        raise AssertionError(f"read {path}")

    async def write(self, path, text):
        raise AssertionError(f"wrote {path}")


@pytest.fixture(autouse=True)
def copy(tools, project, tmp_path):
    tools.make({"src/f": "user\n", "theirs": "user\n", "deps/a": "old\n", "deps/b": "old\n"})
    before = tools.files()
    tools.disk = tmp_path / "copies/hidden"
    tools.make({"src/f": "copy\n", ".git/HEAD": ""})
    (tools.disk / "absolute").symlink_to(project / "src")
    (tools.disk / "around").symlink_to(f"../{project.name}/src/f")
    (tmp_path / "door").symlink_to(project)
    tools.use(editor=UnusableEditor())
    yield tools.disk
    assert tools.files(project) == before


@pytest.mark.parametrize(
    "name",
    [
        *("src/f", "{root}/src/f", "/{root}/src/f", "{disk}/src/f", "absolute/f", "around"),
        *("../{root.name}/src/f", "../door/src/f", "absent/../absolute/../src/f"),
    ],
)
async def test_every_way_to_a_file_reaches_the_copy_and_names_the_workspace(tools, project, copy, name):
    path = name.format(root=project, disk=copy)
    assert await tools.ok("open_file", path=path) == "1:copy"
    assert await tools.ok("search", path=path, query="copy") == "src/f:1:copy"
    assert await tools.ok("print_tree", path=path) == "src/f is a file of 5 bytes."
    action = await tools.prepare("edit_file", path=path, old_string="copy", new_string="new")
    assert (action.title, action.access) == ("Edit src/f", "edit")
    assert [each.path for each in (*action.diffs, *action.locations)] == [str(project / "src/f")] * 2
    assert (await tools.run(action)).output == "Updated src/f."
    assert ((copy / "src/f").read_text(), tools.tracked) == ("new\n", [copy / "src/f"])


async def test_folders_are_listed_and_searched_in_the_copy(tools, project):
    assert await tools.ok("search", query="copy|user", path=str(project)) == "src/f:1:copy"
    assert await tools.ok("print_tree") == f"absolute -> {project}/src\naround -> ../{project.name}/src/f\nsrc/\n  f"
    assert "theirs" not in await tools.ok("print_tree", path="..")
    assert "private copy" in await tools.refused("search", query="user", path="..")


async def test_files_are_made_moved_and_deleted_in_the_copy(tools, project):
    body = f"*** Add File: {project}/theirs\n+x\n*** Update File: absolute/f\n*** Move to: g\n*** Delete File: around"
    assert (await tools.patch(body)).output == "Created theirs.\nCreated g.\nDeleted src/f.\nDeleted around."
    assert tools.files() == {"theirs": b"x\n", "g": b"copy\n", "absolute": f"{project}/src", ".git/HEAD": b""}


async def test_errors_speak_of_the_copy_without_naming_it(tools, copy):
    (copy / "loop").symlink_to("loop")
    (copy / "src/f").chmod(0o444)
    assert await tools.refused("open_file", path="theirs") == "theirs does not exist."
    assert await tools.refused("open_file", path="src/F") == "src/F does not exist. Did you mean src/f?"
    assert await tools.refused("open_file", path="loop") == "loop leads through too many symbolic links."
    assert (await tools.refused("write_file", path="src/f", content="")).startswith("src/f is read-only")
    assert (await tools.patch("*** Add File: g\n+x\n*** Add File: g/h\n+x")).output.startswith("g could not be written")


async def test_what_is_outside_can_be_read_but_not_edited(tools, project):
    (project.parent / "beside").write_text("real\n")
    assert await tools.ok("open_file", path="../beside") == "1:real"
    assert "outside the project" in await tools.refused("write_file", path="../beside", content="x")


async def test_an_overlay_is_read_through_to_the_users_folder_and_never_edited(tools, project, copy):
    overlay = Overlay(Path("deps"), project / "deps", copy / "deps", copy.parent / "work")
    tools.layout = Layout(project, copy, overlays=(overlay,))
    tools.make({"deps/b": "installed\n"})
    assert [await tools.ok("open_file", path=f"deps/{name}") for name in "ab"] == ["1:old", "1:installed"]
    assert await tools.ok("print_tree", path="deps") == "a\nb"
    assert (await tools.ok("search", path="deps", query="old")).startswith("deps/a:1:old")
    for name in "abc":
        assert "deps is not kept" in await tools.refused("write_file", path=f"deps/{name}", content="x")


async def test_a_protected_link_in_the_copy_still_protects(tools, project, copy):
    (copy / ".claude").symlink_to(project / "src")
    assert (await tools.prepare("write_file", path="src/f", content="x")).access == "edit_outside"
