import json

from support.scripted import hang, say, write


def embedded(uri, content):
    return {"type": "resource", "resource": {"uri": uri, "text": content}}


def test_mentions_stay_in_their_sentence_and_their_text_follows(editor, model, project):
    model.play(say("Seen."))

    editor.prompt(
        "Compare ",
        embedded(f"{(project / 'my file.py').as_uri()}?symbol=f#L10:11", "```\nx = 1\n"),
        " with",
        {"type": "resource_link", "name": "b", "uri": (project / "b.py").as_uri() + "#L3"},
        "and ",
        embedded("zed:///agent/thread/1", "Earlier talk"),
        ".",
    )

    assert model.last_message() == (
        "Compare my file.py (lines 10-11) with b.py (line 3) and zed:///agent/thread/1.\n\n"
        "my file.py (lines 10-11):\n````\n```\nx = 1\n````\n\n"
        "zed:///agent/thread/1:\n```\nEarlier talk\n```"
    )


def test_attachments_are_cut_to_the_window_and_both_sides_are_told(model, start, project):
    model.window = 8192
    editor = start()
    editor.new_with_models(project)
    model.play(say("Seen."))
    long = "".join(f"line {number}\n" for number in range(1, 50_000))

    said = editor.reply_to("Read", embedded((project / "long").as_uri(), long), embedded("file:///short", "whole"))

    sent = model.last_message()
    last = int(sent.split("\n```\n[Cut")[0].rsplit(" ", 1)[1])
    assert f"It goes on at line {last + 1}.]" in sent
    assert sent.endswith("/short:\n```\nwhole\n```")
    assert 8000 < len(sent) < 8400
    assert "long is too long for the model's window" in said
    assert "short" not in said


def test_commands_are_announced_after_the_session_and_again_at_the_first_prompt(editor, model):
    assert editor.messages[0]["result"]["sessionId"] == editor.session
    editor.until(lambda message: len(editor.updates("available_commands_update")) == 2)
    model.play(say("It is a path."))

    assert editor.reply_to("/usr/bin/env is what?") == "It is a path."

    offers = editor.updates("available_commands_update")
    names = [[command["name"] for command in offer["availableCommands"]] for offer in offers]
    assert names == [["apply", "compact", "context", "rewind", "undo", "check"]] * 3


def test_context_counts_the_parts_without_asking_the_model(editor, model):
    def rows():
        cells = (line.split("|") for line in editor.reply_to("/context").splitlines()[2:6])
        return {name.strip(): int(tokens.replace(",", "")) for _, name, tokens, _ in cells}

    empty = rows()
    model.play(say("Noted."))
    editor.prompt("word " * 2000)
    full = rows()

    assert empty["Messages"] < 20 < min(empty["System prompt"], empty["Tools"])
    assert 2000 < full["Messages"] < 3000
    assert full["Total"] == full["System prompt"] + full["Tools"] + full["Messages"]
    assert len(model.requests) == 1


def test_rewind_lists_the_prompts_and_forgets_from_the_chosen_one(editor, model, project):
    assert "no earlier prompt" in editor.reply_to("/rewind")
    model.play(say("A."), say("B."), say("C."))
    editor.prompt("One")
    editor.prompt("Two")

    assert "1. One\n2. Two" in editor.reply_to("/rewind")
    assert "1. One\n2. Two" in editor.reply_to("/rewind 3")
    editor.prompt("/rewind 2")
    editor.prompt("Three")

    assert [message["content"] for message in model.requests[-1]["messages"][1:]] == ["One", "A.", "Three"]
    editor.open("load", editor.session, project)
    assert editor.said("user_message_chunk") == "OneThree"


def test_undo_restores_the_files(editor, model, project):
    (project / "a").write_text("old\n")
    model.play(write("a", "new\n"), say("Done."))
    editor.prompt("Go")

    assert "modified a" in editor.reply_to("/undo")
    assert (project / "a").read_text() == "old\n"
    assert "to undo" in editor.reply_to("/undo")


def test_work_in_a_private_copy_arrives_on_apply(editor, model, project):
    (project / "a").write_text("old\n")
    editor.set("mode", "auto")
    editor.set("apply", "manual")
    model.play(write("a", "new\n"), say("Done."))

    assert "/apply" in editor.reply_to("Go")
    assert (project / "a").read_text() == "old\n"
    editor.prompt("/apply")
    assert (project / "a").read_text() == "new\n"


def test_a_check_binds_every_later_task_until_it_is_removed(editor, model, project):
    editor.set("mode", "bypassPermissions")
    assert "No check is set" in editor.reply_to("/check")
    assert "test -e done" in editor.reply_to("/check test -e done")
    model.otherwise = say("All done!")

    assert "**The check still fails (exit 1).**" in editor.reply_to("Go")
    model.play(write("done", "x"))
    assert "**The check passed.**" in editor.reply_to("Really")

    editor.prompt("/check off")
    (project / "done").unlink()
    assert editor.reply_to("Go") == "All done!"


def test_compaction_has_its_own_updates_where_the_client_takes_them(model, start, project, monkeypatch):
    monkeypatch.setenv("OSSBRIDGE_KEEP_RECENT_TOKENS", "0")
    plain, modern = start(), start({"session": {"compaction": {}}})
    for editor in (plain, modern):
        editor.new(project)
        model.play(say("- Long" * 2000), say("Short."), say("The gist."))
        editor.prompt("One")
        editor.prompt("Two")
        editor.prompt("/compact keep the names")
        assert "keep the names" in json.dumps(model.requests[-1])
        *_, before, after = editor.updates("usage_update")
        assert after["used"] < before["used"]

    assert "Compacted the conversation from" in plain.said()
    assert plain.updates("compaction_update") == []
    assert "Compact" not in modern.said()
    begun, ended = modern.updates("compaction_update")
    assert (begun["status"], ended["status"], begun["compactionId"]) == (
        "in_progress",
        "completed",
        ended["compactionId"],
    )
    assert "The gist." in ended["summary"][0]["text"]

    model.play(say("- Long" * 2000), say("Short."), hang())
    modern.prompt("Three")
    modern.prompt("Four")
    turn = modern.begin("/compact")
    modern.until(lambda message: len(modern.updates("compaction_update")) == 3)
    modern.cancel()
    assert modern.result(turn)["stopReason"] == "cancelled"
    assert modern.updates("compaction_update")[-1]["status"] == "cancelled"


def test_the_auto_compact_option_decides_when_a_task_compacts(model, start, project):
    model.window = 16_384
    model.otherwise = say("Noted.")
    editor = start({"session": {"compaction": {}}})
    editor.new(project)
    for _ in range(3):
        editor.prompt("word " * 2400)
    assert editor.updates("compaction_update") == []

    editor.set("auto_compact", "50")
    editor.prompt("Go on")

    assert editor.updates("compaction_update")[-1]["status"] == "completed"
