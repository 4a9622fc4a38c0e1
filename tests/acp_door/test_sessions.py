import json
import signal
import socket
from datetime import datetime

import anyio
import pytest

from support.editor import ZED, Refused, stored_status, text, wait_for
from support.mcp_clients import stdio, use
from support.scripted import call, hang, say, shell, write

IN_PLACE = {"apply": "direct", "best_of": "1"}


def values(opened):
    return {option["id"]: option["currentValue"] for option in opened["configOptions"]}


def kinds(editor):
    wanted = ("user_message_chunk", "agent_thought_chunk", "agent_message_chunk", "tool_call", "tool_call_update")
    return [update["sessionUpdate"] for update in editor.updates(*wanted)]


@pytest.fixture
def editor(alone):
    return alone


def test_a_task_delegated_over_mcp_opens_with_its_whole_history(model, start, project):
    model.models.append("gpt-oss-120b")
    model.play(call("write_file", reasoning="Write it.", path="a", content="1\n"), shell("cat a"), say("Written."))

    async def delegate():
        async with stdio(env={"OSSBRIDGE_MAX_MODE": "bypassPermissions"}) as client:
            options = {"model": "gpt-oss-120b", "effort": "high", "mode": "bypassPermissions"}
            return await use(client, "run_task", prompt="Make a", cwd=project, **options)

    session = anyio.run(delegate)["session_id"]
    editor = start(ZED)

    (listed,) = editor.request("session/list")["sessions"]
    opened = editor.open("load", session, project)

    assert (listed["sessionId"], listed["cwd"], listed["title"]) == (session, str(project), "Make a")
    assert datetime.fromisoformat(listed["updatedAt"]).tzinfo
    calls = ["tool_call", "tool_call_update"] * 2
    assert kinds(editor) == ["user_message_chunk", "agent_thought_chunk", *calls, *["agent_message_chunk"] * 3]
    said = [editor.said(f"{kind}_chunk") for kind in ("user_message", "agent_thought", "agent_message")]
    ending = "\n\n*Applied: a*\n\n\n\n**The work was merged into your files.**\n\n"
    assert said == ["Make a", "Write it.", f"Written.{ending}"]
    assert editor.updates("tool_call")[0]["content"][0]["newText"] == "1\n"
    assert "1\n" in editor.updates("tool_call_update")[1]["_meta"]["terminal_output"]["data"]
    assert len(editor.updates("usage_update")) == 1
    assert (
        values(opened)
        == {"mode": "default", "model": "gpt-oss-120b", "effort": "high", "auto_compact": "80"} | IN_PLACE
    )


def test_options_reach_the_model_and_outlive_the_process_and_resume_replays_nothing(model, start, project):
    model.models.append("other-model")
    editor = start()
    opened = editor.new_with_models(project, systemPrompt={"mode": "append", "content": [text("Answer in French.")]})
    assert (
        values(opened)
        == {"mode": "default", "model": "gpt-oss-20b", "effort": "medium", "auto_compact": "80"} | IN_PLACE
    )
    assert opened["modes"]["currentModeId"] == "default"
    assert editor.set("model", "other-model")["effort"] == "off"
    chosen = {
        "mode": "auto",
        "model": "other-model",
        "effort": "low",
        "auto_compact": "off",
        "apply": "manual",
        "best_of": "2",
    }
    for option, value in chosen.items():
        editor.set(option, value)
    model.play(say("Oui."), say("Yes."))
    editor.prompt("One")
    editor.close()

    later = start()
    assert values(later.open("resume", editor.session, project)) == chosen
    assert kinds(later) == []
    later.prompt("Two")

    assert [(request["model"], request["reasoning_effort"]) for request in model.requests] == [
        ("other-model", "low")
    ] * 2
    assert "Answer in French." in model.requests[0]["messages"][0]["content"]
    assert [message["content"] for message in model.requests[1]["messages"][1:]] == ["One", "Oui.", "Two"]


def test_a_fork_goes_its_own_way_and_a_deleted_session_is_gone(editor, model, project, tmp_path):
    model.play(say("A."), say("B."), say("C."))
    editor.prompt("Shared")
    original = editor.session
    copy = editor.session = editor.open("fork", original, project)["sessionId"]
    editor.prompt("In the copy")
    editor.session = original
    editor.prompt("In the original")

    assert [message["content"] for message in model.requests[1]["messages"][1:]] == ["Shared", "A.", "In the copy"]
    assert "In the copy" not in json.dumps(model.requests[2])
    assert [s["sessionId"] for s in editor.request("session/list", cwd=str(project))["sessions"]] == [original, copy]
    assert editor.request("session/list", cwd=str(tmp_path))["sessions"] == []

    for _ in range(2):
        assert editor.request("session/delete", sessionId=copy) == {}
    assert [s["sessionId"] for s in editor.request("session/list")["sessions"]] == [original]
    with pytest.raises(Refused, match="There is no session"):
        editor.open("load", copy, project)


def test_the_list_comes_in_pages(editor, model, project):
    model.play(say("Done."))
    editor.prompt("Go")
    made = {editor.session, *(editor.open("fork", editor.session, project)["sessionId"] for _ in range(104))}

    first = editor.request("session/list")
    second = editor.request("session/list", cursor=first["nextCursor"])

    assert (len(first["sessions"]), len(second["sessions"]), "nextCursor" in second) == (100, 5, False)
    assert {session["sessionId"] for session in first["sessions"] + second["sessions"]} == made


def test_closing_cancels_the_turn_and_keeps_the_history(editor, model, project):
    model.play(hang())
    turn = editor.begin("Wait")
    wait_for(lambda: model.requests)

    editor.request("session/close", sessionId=editor.session)

    assert editor.result(turn)["stopReason"] == "cancelled"
    with pytest.raises(Refused, match="is not open"):
        editor.prompt("Hello")
    editor.open("load", editor.session, project)
    assert (editor.said("user_message_chunk"), editor.said().strip()) == ("Wait", "*The task was cancelled.*")


def test_a_session_that_runs_elsewhere_can_be_read_but_is_busy_and_is_left_running(editor, model, start, project):
    model.play(hang())
    editor.begin("Wait")
    wait_for(lambda: model.requests)
    other = start()

    other.open("load", editor.session, project)

    assert "still running" in other.said()
    with pytest.raises(Refused, match=editor.session) as refusal:
        other.prompt("Me too")
    assert refusal.value.code == -32602
    other.request("session/close", sessionId=editor.session)
    assert stored_status(editor.session) == "running"


@pytest.mark.parametrize("ending", ["end of input", signal.SIGTERM, signal.SIGKILL])
def test_a_task_is_left_interrupted_when_the_agent_ends(editor, model, start, project, ending):
    editor.handlers["session/request_permission"] = lambda params: None
    model.play(write("a", "1"), say("On we go."))
    editor.begin("Go")
    editor.until(lambda message: message.get("method") == "session/request_permission")

    if ending != "end of input":
        editor.process.send_signal(ending)
        editor.process.wait(60)

    assert editor.close() == (-9 if ending == signal.SIGKILL else 0)
    assert (stored_status(editor.session), len(model.requests)) == ("interrupted", 1)
    later = start()
    later.open("load", editor.session, project)
    assert later.updates("tool_call_update")[-1]["status"] == "failed"
    assert later.said().count("The task was interrupted.") == 1
    assert later.reply_to("Go on") == "On we go."


def test_paths_are_shown_as_the_editor_opened_them_and_another_folder_is_pointed_out(model, start, project, tmp_path):
    (link := tmp_path / "link").symlink_to(project)
    editor = start()
    editor.new(link)
    model.play(write("a", "1"), say("Done."), say("Hello."))
    editor.prompt("Go")
    assert editor.updates("tool_call")[0]["content"][0]["path"] == str(link / "a")
    assert editor.said() == "Done."

    editor.request("session/close", sessionId=editor.session)
    editor.open("resume", editor.session, tmp_path)
    assert f"This session works in {project}, not in {tmp_path}." in editor.reply_to("Hello")


def test_a_silent_server_does_not_hold_up_a_new_session(start, project, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("GPT_OSS_SERVER_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        editor = start()

        assert values(editor.new(project))["model"] == "default"
        assert editor.close() == 0
