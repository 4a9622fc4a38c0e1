import pytest

from ossbridge import Settings


@pytest.fixture(autouse=True)
def layout(tools, project):
    tools.make({"f": "1\n", "config/claude/settings.json": "", "../outside/secret": "key = hunter2\n"})
    (project / "out").symlink_to("../outside")
    (project / "dangling").symlink_to("../outside/new")
    (project / ".claude").symlink_to("config/claude")
    (project / "config/.codex").symlink_to("../plain")
    (project / "loop").symlink_to("loop")


@pytest.mark.parametrize(
    ("path", "reading", "editing"),
    [
        ("f", "read", "edit"),
        ("../project/f", "read", "edit"),
        (".gitignore", "read", "edit"),
        (".github/workflows/ci.yml", "read", "edit"),
        ("../project-2/f", "read_outside", "edit_outside"),
        ("out/secret", "read_outside", "edit_outside"),
        ("absent/../out/secret", "read_outside", "edit_outside"),
        ("dangling", "read_outside", "edit_outside"),
        ("~/f", "read_outside", "edit_outside"),
        (".git/hooks/pre-commit", "read", "edit_outside"),
        ("sub/.GIT/config", "read", "edit_outside"),
        (".Mcp.json", "read", "edit_outside"),
        (".vscode/tasks.json", "read", "edit_outside"),
        ("config/claude/settings.json", "read", "edit_outside"),
        ("config/.codex/config.toml", "read", "edit_outside"),
        ("own/config.toml", "read", "edit_outside"),
    ],
)
async def test_access_follows_where_a_path_really_leads(tools, project, home, monkeypatch, path, reading, editing):
    monkeypatch.setenv("HOME", str(home))
    tools.use(settings=Settings.load(home=project / "own"))
    for name in ("open_file", "print_tree", "search"):
        assert (await tools.prepare(name, path=path, query="x")).access == reading
    assert (await tools.prepare("write_file", path=path, content="x")).access == editing
    move = f"*** Begin Patch\n*** Update File: f\n*** Move to: {path}\n*** End Patch"
    assert (await tools.prepare("apply_patch", patch=move)).access == editing


async def test_a_link_loop_does_not_smuggle_a_path_out(tools):
    assert "too many symbolic links" in await tools.refused("open_file", path="loop/../out/secret")
    assert "too many symbolic links" in await tools.refused("open_file", path="loop/../f")
    assert (await tools.prepare("open_file", path="absent/../f")).access == "read"


async def test_always_allow_covers_the_workspace_but_only_the_named_place_outside(tools, tmp_path):
    edits = [await tools.prepare("write_file", path=path, content="x") for path in ("f", "g", "out/a", "out/b")]
    assert edits[0].scope == edits[1].scope
    assert len({edit.scope for edit in edits}) == 3
    assert (await tools.prepare("open_file", path="out/secret")).scope == f"reading in {tmp_path.resolve()}/outside"


async def test_a_miss_outside_says_nothing_until_it_is_allowed(tools):
    action = await tools.prepare("edit_file", path="out/secret", old_string="key = hunter", new_string="x")
    miss = await tools.prepare("edit_file", path="out/secret", old_string="key = hunter3", new_string="x")
    assert (miss.access, miss.title, miss.scope) == (action.access, action.title, action.scope)
    assert "1:key = hunter2" in (await tools.run(miss)).output


@pytest.mark.parametrize("name", ["f", "new"])
async def test_an_edit_is_refused_if_the_file_changed_while_it_waited(tools, project, name):
    action = await tools.prepare("write_file", path=name, content="the model's\n")
    tools.make({name: "the user's\n"})
    assert f"{name} has changed since" in (await tools.run(action)).output
    assert (project / name).read_text() == "the user's\n"


@pytest.mark.parametrize("name", ["open_file", "search", "write_file"])
async def test_a_path_that_was_turned_outside_while_it_waited_is_refused(tools, project, tmp_path, name):
    tools.make({"sub/secret": "key = hunter2\n"})
    action = await tools.prepare(name, path="sub/secret", query="key", content="x")
    (project / "sub").rename(project / "was")
    (project / "sub").symlink_to("../outside")
    outcome = await tools.run(action)
    assert not outcome.ok and "hunter2" not in outcome.output
    assert (tmp_path / "outside/secret").read_text() == "key = hunter2\n"
