import json

from ossbridge import Answer
from support.hosts import Watcher
from support.scripted import call, say


async def test_a_model_finds_reads_and_patches_a_file(bridge, model, project):
    (project / "app.py").write_bytes(b"# caf\xe9\r\nlimit = 1\r\n")
    patch = "*** Begin Patch\n*** Update File: app.py\n@@\n # café\n-limit = 1\n+limit = 2\n*** End Patch"
    model.play(
        call("repo_browser.print_tree", path="", depth=3),
        call("repo_browser.search", path="", query="limit", max_results=20),
        call("repo_browser.open_file", path="app.py", line_start=1, line_end=200, line_numbers=True),
        call("repo_browser.apply_patch", patch=patch),
        say("Done."),
    )
    host = Watcher(Answer(allow=True))
    await bridge.run("Raise the limit", cwd=project, mode="default", host=host)
    results = [model.last_message(request) for request in range(1, 5)]
    assert results == ["app.py", "app.py:2:limit = 1", "1:# café\n2:limit = 1", "Updated app.py."]
    assert [diff.new for question in host.questions for diff in question.action.diffs] == ["# café\nlimit = 2\n"]
    assert (project / "app.py").read_bytes() == b"# caf\xe9\r\nlimit = 2\r\n"


async def test_without_permission_nothing_of_an_outside_file_reaches_the_model(bridge, model, project):
    (project.parent / "secret").write_text("key = hunter2\n")
    model.play(
        call("open_file", path="../secret"),
        call("search", path="..", query="key"),
        call("edit_file", path="../secret", old_string="key = hunter3", new_string="x"),
        call("edit_file", path="../secret", old_string="key", new_string="x"),
        say("I could not."),
    )
    await bridge.run("Look around", cwd=project)
    assert "hunter2" not in json.dumps(model.requests)
    assert [model.last_message(request)[:15] for request in range(1, 5)] == ["Error: Not done"] * 4
    assert (project.parent / "secret").read_text() == "key = hunter2\n"


async def test_an_edit_outside_the_allowed_paths_is_refused_whole_before_anyone_is_asked(bridge, model, project):
    (project / "src").mkdir()
    (project / "src/a").write_text("1\n")
    (project / "src/link").symlink_to("../other")
    bodies = ["*** Add File: src/b\n+1\n*** Add File: other\n+1", "*** Update File: src/a\n*** Move to: other"]
    model.play(
        *(call("apply_patch", patch=f"*** Begin Patch\n{body}\n*** End Patch") for body in bodies),
        call("write_file", path="src/link", content="1\n"),
        call("write_file", path="src/a", content="2\n"),
        say("Done."),
    )
    host = Watcher(Answer(allow=True))
    receipt = await bridge.run("Go", cwd=project, mode="default", host=host, allowed_paths=["src/"])
    refusal = "Error: other is outside the paths that this task may change (src/). No file was changed."
    assert [model.last_message(request) for request in range(1, 5)] == [refusal] * 3 + ["Updated src/a."]
    assert ([change.path for change in receipt.changes], len(host.questions)) == (["src/a"], 1)


async def test_a_search_takes_another_name_for_its_filter_and_a_workdir_the_projects_own(bridge, model, project):
    (project / "src").mkdir()
    for name in ("src/a.cpp", "src/a.py"):
        (project / name).write_text("hit\n")
    listing = call("exec", cmd=["ls"], workdir=f"{project.name}/src")
    model.play(call("grep", pattern="hit", glob="*.cpp"), listing, say("Seen."))
    await bridge.run("Look", cwd=project, mode="bypassPermissions", apply="direct")
    assert model.last_message(1) == "src/a.cpp:1:hit" and model.last_message(2).startswith("a.cpp\na.py")
