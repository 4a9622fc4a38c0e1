import json
import signal
import subprocess
import threading

import pytest

from support.hosts import until
from support.scripted import call, hang, say, shell, write

HOSTILE = "\x1b]0;owned\x07\x1b[2J\x9b31m [bold red]x[/oops] \u202e"


def test_a_task_works_in_the_current_folder_with_progress_apart_from_the_receipt(cli, model, project):
    model.play(write("a.txt", "new\n"), say("Wrote it."))
    done = cli("run", "Write it", "--check", "grep new a.txt", "--mode", "bypassPermissions")
    assert done.returncode == 0
    assert (project / "a.txt").read_text() == "new\n"
    assert done.stdout.startswith("Wrote it.\n\nstatus   completed\n")
    assert "check    passed: grep new a.txt" in done.stdout
    assert "failed before any work" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr


def test_a_piped_prompt_is_read_as_saved_and_its_session_continues_from_any_folder(cli, model, project, tmp_path):
    model.play(say("One."), say("Two."))
    first = cli.json("run", "-", "--cwd", "project", input="\ufeffcafé\r\nau lait".encode(), cwd=tmp_path)
    second = cli.json("run", "More", "--session", first["session_id"], cwd=tmp_path)
    assert model.last_message(0) == "café\nau lait"
    assert (second["session_id"], second["cwd"], second["answer"]) == (first["session_id"], str(project), "Two.")


def test_a_task_that_does_not_complete_exits_with_1(cli, model):
    model.otherwise = call("print_tree", path=".", depth=1)
    done = cli("run", "Look", "--max-turns", "1", "--json")
    assert (done.returncode, json.loads(done.stdout)["limit"]) == (1, "max_turns")


def test_ask_cannot_write(cli, model, project):
    model.play(write("a.txt", "x"), say("I could not."))
    assert "plan mode" in " ".join(cli.json("ask", "Write it")["warnings"])
    assert not (project / "a.txt").exists()


@pytest.mark.parametrize(
    ("arguments", "input", "cause"),
    [
        ([" "], b"", "empty"),
        (["-"], "Fix it".encode("utf-16"), "Save it as UTF-8"),
        (["-"], b"x" * 5_000_000, "over 1,000,000 characters"),
        (["Go", "--cwd", "missing"], b"", "is not a folder"),
        (["Go", "--session", "nope", "--wait-seconds", "0"], b"", "There is no session 'nope'"),
        (["Go", "--wait-seconds", "nan"], b"", "must be 0 or more"),
        (["--with-issues", "--wait-seconds", "1"], b"", "Leave out --wait-seconds"),
        ([], b"", "PROMPT is missing"),
    ],
    ids=["empty", "utf-16", "huge", "folder", "session", "wait", "backlog", "none"],
)
def test_bad_input_gets_its_cause_and_no_receipt(cli, arguments, input, cause):
    done = cli("run", *arguments, "--json", input=input)
    assert done.returncode and not done.stdout
    assert cause in done.stderr


def test_the_home_folder_is_never_the_workspace_by_default(cli, project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    assert "--cwd ." in cli("run", "Tidy up").stderr


async def test_ctrl_c_cancels_and_still_prints_the_receipt(cli, model):
    model.play(hang())
    process = cli.start("run", "Go", "--json")
    await until(lambda: model.requests)
    process.send_signal(signal.SIGINT)
    assert json.loads(process.communicate()[0])["status"] == "cancelled"
    assert process.returncode == 130


def test_a_task_goes_on_when_nobody_reads_its_progress(cli, model):
    model.play(write("a.txt", "new\n"), say("Done."))
    process = cli.start("run", "Go", "--json")
    process.stderr.close()
    assert (json.load(process.stdout)["status"], process.wait()) == ("completed", 0)


def test_a_task_outlasts_its_wait_and_another_command_collects_it(cli, model):
    hold = threading.Event()
    model.play(say("At last.", hold=hold))
    started = cli("run", "Go", "--wait-seconds", "0", "--json")
    receipt = json.loads(started.stdout)
    assert (started.returncode, receipt["status"]) == (3, "running")
    hold.set()
    assert cli.json("wait", receipt["session_id"])["answer"] == "At last."


async def test_ctrl_c_in_wait_leaves_the_task_and_cancel_stops_it(cli, bridge, model, project):
    model.play(hang())
    session = await bridge.start("Go", cwd=project)
    await until(lambda: bridge.session(session).activity == "Waiting for the model")
    waiting = cli.on_terminal("wait", session)
    waiting.expect("Waiting for the model")
    waiting.process.send_signal(signal.SIGINT)
    assert (waiting.finish(), bridge.session(session).status) == (130, "running")
    cancelling = cli.start("cancel", session)
    await until(lambda: cancelling.poll() is not None)
    assert (cancelling.returncode, bridge.session(session).status) == (0, "cancelled")


def test_without_a_terminal_the_answer_is_no_even_if_stdin_says_yes(cli, model, project):
    model.play(write("a.txt", "x"), say("Refused."))
    assert "nobody gave it" in cli.json("run", "Go", "--mode", "default", input=b"y\n")["warnings"][-1]
    assert not (project / "a.txt").exists()


def test_a_person_sees_the_diff_or_the_whole_command_and_may_give_a_reason(cli, model, project):
    model.play(write("a.txt", "new\n"), shell(f"echo {'x' * 400}; touch hidden"), say("Done."))
    terminal = cli.on_terminal("run", "-", "--mode", "default", stdin=subprocess.PIPE)
    terminal.process.stdin.write(b"Go")
    terminal.process.stdin.close()
    terminal.expect("Allow?")
    assert "+new" in terminal.text
    terminal.raw = b""
    terminal.type("y")
    terminal.expect("Allow?")
    assert "touch hidden" in terminal.text
    terminal.type("use make")
    assert terminal.finish() == 0
    assert [path.name for path in project.iterdir()] == ["a.txt"]
    assert "use make" in model.last_message()


def test_ctrl_c_at_a_question_cancels(cli, model, project):
    model.play(write("a.txt", "new\n"))
    terminal = cli.on_terminal("run", "Go", "--mode", "default")
    terminal.expect("Allow?")
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.finish() == 130
    assert "cancelled" in terminal.text
    assert not (project / "a.txt").exists()


def test_text_from_a_model_or_a_file_acts_as_neither_escape_nor_markup(cli, model):
    model.play(write("a.txt", HOSTILE), shell("cat a.txt"), say(HOSTILE, reasoning=HOSTILE))
    terminal = cli.on_terminal("run", HOSTILE, "--verbose", "--mode", "bypassPermissions")
    assert terminal.finish() == 0
    listing = cli.on_terminal("sessions")
    listing.finish()
    for shown in (terminal, listing):
        assert not any(bad.encode() in shown.raw for bad in ("\x1b]0", "\x1b[2J", "\x07", "\x9b", "\u202e"))
    assert r"\x1b]0;owned\x07\x1b[2J\x9b31m [bold red]x[/oops] \u202e" in terminal.text


def test_one_changed_line_of_a_repetitive_file_is_shown_as_one(cli, model, project):
    (project / "a.txt").write_text("first\n" + "the same line\n" * 20_000)
    model.play(call("edit_file", path="a.txt", old_string="first", new_string="second"), say("Done."))
    shown = cli("run", "Edit", "--verbose").stderr
    assert "@@ -1,4 +1,4 @@\n-first\n+second\n" in shown
    assert shown.count("the same line") < 20
