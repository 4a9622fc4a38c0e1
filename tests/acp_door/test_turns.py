from support.scripted import call, say, shell, write


def test_a_task_streams_thoughts_calls_and_text_and_asks_with_the_diff(editor, model, project):
    (project / "a.txt").write_text("old\n")
    model.play(
        call("open_file", path="a.txt", reasoning="Look first."),
        write("a.txt", "new\n"),
        shell("cat a.txt"),
        say("It now says new, as you asked."),
    )

    assert editor.reply_to("Change a.txt") == "It now says new, as you asked."

    assert editor.said("agent_thought_chunk") == "Look first."
    assert (project / "a.txt").read_text() == "new\n"
    read, edit, command = editor.updates("tool_call")
    assert [read["kind"], edit["kind"], command["kind"]] == ["read", "edit", "execute"]
    assert read["locations"][0]["path"] == str(project / "a.txt")
    asked = editor.calls("session/request_permission")[0]["toolCall"]
    diff = {"type": "diff", "path": str(project / "a.txt"), "oldText": "old\n", "newText": "new\n"}
    assert (asked["toolCallId"], asked["title"], asked["content"][0]) == (edit["toolCallId"], edit["title"], diff)
    last = editor.updates("tool_call_update")[-1]
    assert last["status"] == "completed"
    assert "new" in last["content"][0]["content"]["text"]
    assert editor.updates("session_info_update")[0]["title"] == "Change a.txt"
    assert len(model.requests) == 4
