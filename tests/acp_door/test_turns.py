import json

import psutil
import pytest

from support.editor import PERMISSION, ZED, Refused, choose, wait_for
from support.scripted import Failure, call, count_tokens, hang, say, shell, write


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
    asked = editor.calls(PERMISSION)[0]["toolCall"]
    diff = {"type": "diff", "path": str(project / "a.txt"), "oldText": "old\n", "newText": "new\n"}
    assert (asked["toolCallId"], asked["title"], asked["content"][0]) == (edit["toolCallId"], edit["title"], diff)
    last = editor.updates("tool_call_update")[-1]
    assert last["status"] == "completed"
    assert "new" in last["content"][0]["content"]["text"]
    assert editor.updates("session_info_update")[0]["title"] == "Change a.txt"
    assert len(model.requests) == 4


def test_each_mode_asks_for_just_what_it_should(editor, model, project):
    expected = {
        "plan": ([], False),
        "default": (["edit", "execute"], True),
        "acceptEdits": (["execute"], True),
        "auto": ([], True),
        "bypassPermissions": ([], True),
    }
    for mode, (questions, written) in expected.items():
        since = len(editor.messages)
        editor.request("session/set_mode", sessionId=editor.session, modeId=mode)
        model.play(write(f"{mode}.txt", "x"), shell("true"), say("Done."))
        editor.prompt("Go")
        asked = [params["toolCall"]["kind"] for params in editor.calls(PERMISSION, since)]
        assert (mode, asked, (project / f"{mode}.txt").exists()) == (mode, questions, written)


def test_a_rejection_or_a_useless_answer_changes_nothing_and_always_allow_is_remembered(editor, model, project):
    def refuse(params):
        raise Refused({"code": -32603, "message": "no"})

    useless = (lambda params: {"outcome": {"outcome": "cancelled"}}), (lambda params: {"outcome": 7}), refuse
    for handler in (choose("reject_once"), choose("made up"), *useless):
        editor.handlers[PERMISSION] = handler
        model.play(shell("echo x >> log"), say("I could not."))
        assert editor.prompt("Go") == "end_turn"
        assert editor.updates("tool_call_update")[-1]["status"] == "failed"
        assert "Not done" in model.last_message()
    assert not (project / "log").exists()

    since = len(editor.messages)
    editor.handlers[PERMISSION] = choose("allow_always")
    for _ in range(2):
        model.play(shell("echo x >> log"), say("Done."))
        editor.prompt("Go")
    assert (project / "log").read_text() == "x\nx\n"
    assert len(editor.calls(PERMISSION, since)) == 1


def test_a_change_of_mode_reaches_the_running_task(editor, model, project):
    editor.handlers[PERMISSION] = lambda params: None
    model.play(write("a", "1"), write("b", "2"), say("Done."))
    turn = editor.begin("Go")
    question = editor.until(lambda message: message.get("method") == PERMISSION)

    assert editor.set("mode", "acceptEdits")["mode"] == "acceptEdits"
    editor.post(id=question["id"], result=choose("allow_once")(None))

    assert editor.result(turn)["stopReason"] == "end_turn"
    assert (project / "b").exists()
    assert len(editor.calls(PERMISSION)) == 1
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "acceptEdits"


def test_cancel_stops_a_question_a_command_or_the_model_and_the_session_goes_on(editor, model, project):
    def cancelled(turn):
        editor.cancel()
        assert editor.result(turn)["stopReason"] == "cancelled"
        return editor.updates("tool_call_update")[-1]["status"]

    editor.handlers[PERMISSION] = lambda params: None
    model.play(write("never", "x"))
    turn = editor.begin("One")
    question = editor.until(lambda message: message.get("method") == PERMISSION)
    assert cancelled(turn) == "failed"
    editor.post(id=question["id"], result=choose("allow_once")(None))

    editor.set("mode", "bypassPermissions")
    model.play(shell("echo started; sleep 600"))
    turn = editor.begin("Two")
    editor.until(lambda message: '"in_progress"' in json.dumps(message))
    assert cancelled(turn) == "failed"
    assert not [p for p in psutil.Process(editor.process.pid).children(recursive=True) if p.name() == "sleep"]

    model.play(hang())
    turn = editor.begin("Three")
    wait_for(lambda: len(model.requests) == 3)
    cancelled(turn)

    editor.cancel()
    model.play(say("Still here."))
    assert editor.reply_to("Four") == "Still here."
    assert not (project / "never").exists()


def test_a_cancel_in_the_same_write_as_its_prompt_counts(editor, model):
    model.otherwise = hang()
    lines, write_now = [], editor.write
    editor.write = lines.append
    turn = editor.begin("Go")
    editor.cancel()
    editor.write = write_now
    write_now(b"".join(lines))

    assert editor.result(turn)["stopReason"] == "cancelled"


def test_cancelling_the_request_stops_its_task(editor, model):
    model.play(hang(), say("Next."))
    turn = editor.begin("Go")
    wait_for(lambda: model.requests)

    editor.post(method="$/cancel_request", params={"requestId": turn})

    with pytest.raises(Refused) as refusal:
        editor.result(turn)
    assert refusal.value.code == -32800
    assert editor.reply_to("Again") == "Next."


def test_prompts_sent_together_take_turns(editor, model):
    model.play(say("First."), say("Second."))
    turns = [editor.begin("One"), editor.begin("Two")]

    assert [editor.result(turn)["stopReason"] for turn in turns] == ["end_turn", "end_turn"]
    assert [message["content"] for message in model.requests[1]["messages"][1:]] == ["One", "First.", "Two"]


def test_a_server_failure_is_an_error_with_its_cause(editor, model):
    model.play(Failure(400, {"error": {"message": "the GPU fell off the bus"}}), say("Back."))

    with pytest.raises(Refused, match="the GPU fell off the bus") as refusal:
        editor.prompt("Go")

    assert refusal.value.code == -32603
    assert list(refusal.value.data) == ["details"]
    assert "the GPU fell off the bus" in refusal.value.data["details"]
    assert editor.reply_to("Again") == "Back."


def test_a_limit_has_its_own_stop_reason_and_says_why(model, start, project):
    model.window = 4096
    editor = start()
    editor.new(project)
    (project / "a").write_text("a\n")
    model.otherwise = call("open_file", path="a")
    assert editor.prompt("Go round in circles") == "max_turn_requests"

    editor.new(project)
    assert editor.prompt("word " * 10_000) == "max_tokens"
    assert "does not fit the model's window" in editor.said()


def test_usage_after_each_round_is_what_the_context_holds_and_cost_adds_up(model, start, project, monkeypatch):
    monkeypatch.setenv("OSSBRIDGE_PRICE_INPUT", "1000000")
    monkeypatch.setenv("OSSBRIDGE_PRICE_OUTPUT", "0")
    editor = start()
    editor.new(project)
    model.play(write("a", "1"), write("b", "2"), say("Done."))

    editor.prompt("Go")

    updates, sent = editor.updates("usage_update"), [count_tokens(request) for request in model.requests]
    assert [update["size"] for update in updates] == [model.window] * 3
    assert all(0 <= update["used"] - tokens < 100 for update, tokens in zip(updates, sent, strict=True))
    assert updates[-1]["cost"] == {"amount": pytest.approx(sum(sent)), "currency": "USD"}


def test_output_streams_into_zeds_terminal_once_and_up_to_a_cap(model, join, project):
    editor = join(ZED)

    def terminal(key, since):
        metas = (update.get("_meta", {}) for update in editor.updates("tool_call_update", since=since))
        return [meta[key] for meta in metas if key in meta]

    model.play(shell("echo one; until [ -e go ]; do sleep 0.05; done; echo two; exit 3"), say("It failed."))
    turn = editor.begin("Go")
    editor.until(lambda message: terminal("terminal_output", 0))
    (project / "go").touch()
    editor.result(turn)

    (started,) = editor.updates("tool_call")
    name = started["toolCallId"]
    assert started["content"] == [{"type": "terminal", "terminalId": name}]
    assert [block["type"] for block in editor.calls(PERMISSION)[0]["toolCall"]["content"]] == ["content"]
    assert editor.updates("tool_call_update")[0]["content"] == started["content"]
    assert started["_meta"] == {"terminal_info": {"terminal_id": name, "cwd": str(project)}}
    assert [piece["data"] for piece in terminal("terminal_output", 0)] == ["one\n", "two\n"]
    assert terminal("terminal_exit", 0) == [{"terminal_id": name, "exit_code": 3, "signal": None}]

    since = len(editor.messages)
    model.play(shell("for i in $(seq 20); do seq 3000; sleep 0.1; done; echo The end"), say("Counted."))
    editor.prompt("Count")
    shown = "".join(piece["data"] for piece in terminal("terminal_output", since))
    assert "The end" in shown[-1000:]
    assert len(shown) < 250_000


def test_a_small_edit_to_a_large_file_shows_only_the_part_that_differs(editor, model, project):
    (project / "big.txt").write_text("".join(f"line {number}\n" for number in range(100_000)))
    model.play(call("edit_file", path="big.txt", old_string="line 54321\n", new_string="changed\n"), say("Done."))

    editor.prompt("Go")

    diff = editor.calls(PERMISSION)[0]["toolCall"]["content"][0]
    assert diff["oldText"] == "".join(f"line {number}\n" for number in range(54318, 54325))
    assert diff["newText"] == diff["oldText"].replace("line 54321", "changed")


def test_a_warning_is_a_notice_for_clients_that_show_them_and_text_for_the_rest(editor, model, start, project):
    modern = start({"session": {"notices": {}}})
    modern.new(project)
    for client in (editor, modern):
        client.handlers[PERMISSION] = choose("reject_once")
        model.play(write("a", "1"), say("I could not."))
        client.prompt("Go")

    assert editor.updates("notice") == []
    assert editor.said().count("**Warning:** Denied") == 1
    assert modern.said() == "I could not."
    assert [(n["severity"], n["title"][:6]) for n in modern.updates("notice")] == [("warning", "Denied")]


def test_a_task_that_has_to_wait_says_why(editor, model, project):
    model.play(hang())
    editor.begin("First")
    wait_for(lambda: model.requests)

    editor.new(project)
    editor.begin("Second")

    editor.until(lambda message: editor.said())
    assert editor.said() == "Waiting for another task in this workspace\n\n"
