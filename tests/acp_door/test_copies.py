"""What the editor is told of work in private copies."""

from ossbridge import Bridge
from support.scripted import call, say, write


def test_the_paths_beside_a_conflict_are_applied_and_the_rest_is_discarded(editor, model, project):
    def edit_meanwhile(body):
        (project / "a").write_text("mine\n")
        return say("Done.")

    editor.set("mode", "auto")
    editor.set("apply", "on_success")
    model.play(write("a", "x\n"), write("b", "x\n"), edit_meanwhile, call("report_blocked", reason="No."))
    editor.prompt("Go")
    assert "Applied" not in editor.reply_to("/apply a")
    assert editor.reply_to("/apply b").startswith("Applied in part.")
    assert editor.reply_to("/undo").strip().endswith("was discarded:\n```\na\n```")
    assert [(project / name).read_text() for name in "ab"] == ["mine\n", "x\n"]

    since = len(editor.messages)
    editor.open("load", editor.session, project)
    assert "*Applied: b*" in editor.said(since=since)


async def test_a_partial_batch_is_replayed_with_the_items_that_reached_the_files(model, start, project, monkeypatch):
    monkeypatch.setenv("OSSBRIDGE_PARALLEL", "1")
    model.play(write("a", "x\n"))
    model.otherwise = say("Done.")
    async with Bridge() as bridge:
        batch = await bridge.run("Write {item}", cwd=project, each=["a", "b"], check="test -f {item}")
    editor = start()
    editor.open("load", batch.session_id, project)
    assert "The work of 1 of 2 items was merged" in editor.said()
    assert "unchanged" not in editor.said()


def test_the_check_of_the_project_is_shown_and_lets_the_tries_count(model, start, project, home):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(f'check_attempts = 1\n[projects."{project}"]\ncheck = "test -f b"\n')
    editor = start()
    editor.new_with_models(project)
    assert "```\ntest -f b\n```" in editor.reply_to("/check")
    editor.set("mode", "auto")
    editor.set("best_of", "2")
    model.play(write("a", "x\n"), say("Done."), write("b", "x\n"), say("Done."))
    editor.prompt("Go")
    assert [path.name for path in project.iterdir()] == ["b"]
