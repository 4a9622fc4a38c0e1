import json
import subprocess
from functools import partial
from itertools import count

import pytest
from click.testing import CliRunner

from ossbridge.store import sessions
from ossbridge_cli.main import main
from support.scripted import say, write


def started(here, *arguments):
    return json.loads(here(*arguments, "--json").stdout)


@pytest.fixture
def alike(monkeypatch):
    """Ids that differ only in their fifth character."""

    class Ids:
        token_hex = partial(lambda numbers, size: f"abcd{next(numbers)}0000000", count(1))

    monkeypatch.setattr(sessions, "secrets", Ids)


def test_continue_takes_the_latest_session_of_this_folder_and_no_other(here, model, project):
    assert "There is no session in" in here("ask", "-c", "More", status=1).stderr
    (project / "other").mkdir()
    model.otherwise = say("Done.")
    _, ours, theirs = (started(here, "run", "Remember 42", "--cwd", cwd)["session_id"] for cwd in (".", ".", "other"))
    done = here("ask", "-c", "Which number?", "--json")
    assert (json.loads(done.stdout)["session_id"], ours in done.stderr) == (ours, True)
    assert "Remember 42" in str(model.requests[-1])
    assert started(here, "run", "--continue", "More", "--cwd", "other")["session_id"] == theirs
    here("run", "-c", "More", "--session", ours, status=2)
    here("run", "-c", "--with-issues", status=2)


@pytest.mark.parametrize("command", ["show", "wait", "cancel", "export", "undo"])
def test_without_an_id_a_command_takes_the_latest_session_and_says_so(here, model, command):
    model.play(write("a.txt", "a\n"), say("Done."))
    session = started(here, "run", "Add a")["session_id"]
    assert "There is no session ''" in here(command, "", status=1).stderr
    done = here(command)
    assert f"latest session, {session}: Add a" in done.stderr
    assert session in done.stdout and "latest session" not in done.stdout


def test_paths_need_no_id_but_a_mistyped_id_is_no_path(here, model, project):
    model.play(write("a.txt", "a\n"), write("Makefile", "b\n"), write("cafe", "c\n"), say("Done."))
    session = started(here, "run", "Add three", "--apply", "manual")["session_id"]
    here("apply", "a.txt")
    assert [path.name for path in project.iterdir()] == ["a.txt"]
    assert session in here("apply").stderr
    for wrong in ("nosuch", "cafe"):
        assert f"There is no session '{wrong}'" in here("undo", wrong, "a.txt", status=1).stderr
    here("undo", "Makefile", "./cafe")
    assert [path.name for path in project.iterdir()] == ["a.txt"]


def test_a_prefix_must_be_unique_and_also_finds_an_item(here, model, alike):
    model.otherwise = say("Yes.")
    batch = started(here, "ask", "Is {item} good?", "--each", "tea")
    item = batch["items"][0]["session_id"]
    assert started(here, "show", item[:5])["session_id"] == item
    assert started(here, "ask", "Why?", "--session", item[:5])["session_id"] == item
    refusal = here("show", "abcd", status=1).stderr
    assert item in refusal and batch["session_id"] in refusal
    assert "too short" in here("undo", "abc", status=1).stderr
    for pattern in ("abcd%", "abc_1", "abcd*"):
        assert "There is no session" in here("show", pattern, status=1).stderr


def completions(line):
    words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" ")), "_OSSBRIDGE_COMPLETE": "bash_complete"}
    printed = CliRunner().invoke(main, env=words, prog_name="ossbridge", catch_exceptions=False).output
    return [line.partition(",")[2] for line in printed.split()]


def test_the_shell_completes_commands_flags_and_ids(here, model, alike, monkeypatch):
    model.otherwise = say("Yes.")
    batch = started(here, "ask", "Is {item} good?", "--each", "tea")
    assert completions("ossbridge sho") == ["show"]
    assert completions("ossbridge run --qu") == ["--quiet"]
    for line in ("show", "rm", "steer", "run --session"):
        assert completions(f"ossbridge {line} ") == [batch["session_id"]]
    assert completions("ossbridge undo abcd2") == [batch["items"][0]["session_id"]]
    monkeypatch.setenv("OSSBRIDGE_SLOTS", "many")
    assert completions("ossbridge show ") == []


def test_bash_loads_the_completion_script(here):
    script = here("completion", "bash").stdout + "\ncomplete -p ossbridge"
    assert "-F _ossbridge_completion" in subprocess.check_output(["bash", "-c", script], text=True)
