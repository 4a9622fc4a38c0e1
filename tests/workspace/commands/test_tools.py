"""The shell tools, as a model calls them."""

import json
import os
import sys

import pytest
from openai_harmony import load_harmony_encoding

from ossbridge import Answer, Bridge, Settings
from ossbridge.events import ToolStarted
from ossbridge.tools.shell import _seconds
from support.hosts import Watcher
from support.scripted import call, say, shell


@pytest.fixture
def play(bridge, model, project):
    """Runs the calls as one task, and gives what the model was told of each, with the host."""

    async def play(*calls, mode="bypassPermissions", answers=()):
        host = Watcher(*answers)
        model.play(*calls, say("Done."))
        await bridge.run("Go", cwd=project, mode=mode, host=host)
        return [model.last_message(number + 1) for number in range(len(calls))], host

    return play


async def test_each_form_of_command_runs_and_is_shown_as_a_person_would_type_it(play, project):
    (project / "my dir").mkdir()
    told, host = await play(
        shell("echo a | tr a b; exit 3"),
        call("exec", cmd=["echo", "$HOME; x"]),
        call("exec", cmd=["echo one && echo two"]),
        call("run_command", command='basename "$PWD"', workdir="my dir"),
        shell("true #\r\x1b[2Kls"),
    )
    assert told == [
        "b\n[exit code 3]",
        "$HOME; x\n[exit code 0]",
        "one\ntwo\n[exit code 0]",
        "my dir\n[exit code 0]",
        "[exit code 0]",
    ]
    assert [event.title for event in host.of(ToolStarted)] == [
        "echo a | tr a b; exit 3",
        "echo '$HOME; x'",
        "echo one && echo two",
        "cd 'my dir' && basename \"$PWD\"",
        r"true #\r\x1b[2Kls",
    ]


async def test_a_login_shell_is_not_one(play, monkeypatch):
    monkeypatch.setenv("PATH", f"/users/own:{os.environ['PATH']}")
    (told,), _ = await play(shell("shopt -q login_shell || echo $PATH"))
    assert told.startswith("/users/own:")


async def test_python_runs_with_the_projects_interpreter_and_modules(play, project):
    (project / ".venv/bin").mkdir(parents=True)
    (project / ".venv/bin/python").symlink_to(os.path.realpath(sys.executable))
    (project / "mine.py").write_text("answer = 42")
    told, _ = await play(
        call("python", code="import mine, sys\nprint(mine.answer, sys.executable)"), call("python", code="1 + 1")
    )
    assert told[0] == f"42 {project}/.venv/bin/python\n[exit code 0]"
    assert "print()" in told[1]


@pytest.mark.parametrize(
    ("given", "for_exec", "for_run_command"),
    [
        *[(nothing, 120, 120) for nothing in (None, 0)],
        (30, 30, 30),
        *[(long, 600, 600) for long in (600, 900, 1000, 1200, 1800, 3600, 86_400, 9e9)],
        (5000, 5, 600),
        (10_000, 10, 10),
        (120_000, 120, 120),
    ],
)
def test_a_timeout_whose_unit_is_unclear_gets_the_longer_reading(given, for_exec, for_run_command):
    assert (_seconds(given, declared="ms"), _seconds(given, declared="s")) == (for_exec, for_run_command)


async def test_shell_syntax_among_the_words_does_what_was_meant(play, project):
    (project / "build").mkdir()
    for name in ("a.tmp", "b; c.tmp"):
        (project / name).touch()
    (project / "main.py").write_text("print('ran')")
    told, _ = await play(
        call("exec", cmd=["rm", "-r", "build;", "python3", "main.py"]),
        call("exec", cmd=["rm", "-r", "build", "&&", "python3", "main.py"]),
        call("exec", cmd=["rm", "b; c.tmp"]),
        call("exec", cmd=["find", ".", "-name", "*.tmp", "-exec", "rm", "{}", ";"]),
    )
    assert "Nothing was run" in told[0] and told[1].startswith("ran\n")
    assert os.listdir(project) == ["main.py"]


async def test_mistakes_are_explained_and_nothing_runs(play, project):
    patch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: b\n+b\n*** End Patch\nEOF"
    told, _ = await play(
        shell(f"touch ran; {patch}\ntouch ran"),
        shell("echo apply_patch"),
        shell("touch ran", workdir="/no/such/testbed"),
        shell("sleep 300", timeout=0.7),
        call("exec", cmd=[]),
    )
    assert "Call the apply_patch tool" in told[0] and told[1].startswith("apply_patch\n")
    assert "no folder /no/such/testbed" in told[2] and "Timed out after 0.7 s" in told[3] and "empty" in told[4]
    assert os.listdir(project) == []


async def test_always_covers_that_command_in_that_folder_and_no_other(play, project):
    (project / "inner").mkdir()
    calls = shell("touch a"), shell("touch a"), shell("touch a; touch b"), shell("touch a", workdir="inner")
    _, host = await play(*calls, mode="default", answers=[Answer(True, always=True)])
    assert [question.action.title for question in host.questions] == [
        "touch a",
        "touch a; touch b",
        "cd inner && touch a",
    ]
    assert sorted(path.name for path in project.rglob("*")) == ["a", "inner"]


@pytest.mark.parametrize(("mode", "questions"), [("auto", 1), ("plan", 0)])
async def test_a_workdir_outside_needs_permission(play, project, mode, questions):
    (told,), host = await play(shell("touch ran", workdir=".."), mode=mode)
    assert "Not done" in told and len(host.questions) == questions
    assert not (project.parent / "ran").exists()


async def test_a_stopped_command_runs_outside_the_sandbox_once_approved(play, project):
    told, host = await play(
        shell("touch ../first"), shell("touch ../second"), mode="auto", answers=[None, Answer(True)]
    )
    assert "The sandbox stopped it" in told[0] and "sandbox_writable" in host.questions[0].reason
    assert "$TMPDIR" in told[0] and "sandbox_writable" not in told[0]
    assert [(project.parent / name).exists() for name in ("first", "second")] == [False, True]


async def test_a_result_names_the_files_that_the_command_changed(play, project):
    (project / "old").touch()
    told, _ = await play(shell("mv old new"), shell("cat new"), shell("touch {1..9}"), mode="auto")
    assert told == [
        "[Changed: new, old]\n[exit code 0]",
        "[exit code 0]",
        "[Changed: 1, 2, 3, 4, 5, 6 and 3 more]\n[exit code 0]",
    ]


async def test_commands_and_the_check_get_the_projects_programs_and_the_passed_variables(model, project, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "made-up")
    (project / ".venv/bin").mkdir(parents=True)
    for name, body in {"pytest": 'echo "own $SHOP_KEY"', "bash": "exit 9", "bwrap": "exit 9"}.items():
        (project / ".venv/bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (project / ".venv/bin" / name).chmod(0o755)
    model.play(shell("pytest"))
    model.otherwise = say("Nothing needs changing.")
    async with Bridge(Settings.load(pass_env=["SHOP_KEY"])) as bridge:
        receipt = await bridge.run("Go", cwd=project, mode="auto", check="pytest | grep 'own made-up'")
    assert model.last_message(1) == "own made-up\n[exit code 0]" and receipt.check.passed


async def test_exec_is_declared_in_under_110_tokens(play, model):
    await play()
    (spec,) = (tool for tool in model.requests[0]["tools"] if tool["function"]["name"] == "exec")
    assert len(load_harmony_encoding("HarmonyGptOss").encode(json.dumps(spec))) < 110
