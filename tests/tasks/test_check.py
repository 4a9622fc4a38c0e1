"""The check, and what follows when it keeps failing."""

import os
import subprocess
import sys

import pytest

from ossbridge import Answer, Bridge, Settings
from support.hosts import Watcher
from support.outside import REPOSITORY
from support.scripted import call, say, write

CHECK = "grep -q right a.txt || { echo not yet; exit 3; }"
FREE = {"mode": "bypassPermissions"}


async def test_a_failed_check_goes_back_to_the_model_until_it_passes(bridge, model, project):
    model.play(write("a.txt", "wrong\n"), say("Done."), write("a.txt", "right\n"), say("Now done."))
    receipt = await bridge.run("Fix", cwd=project, check=CHECK, **FREE)
    assert (receipt.status, receipt.answer, receipt.warnings) == ("completed", "Now done.", ())
    assert (receipt.check.passed, receipt.check.exit_code) == (True, 0)
    assert "exit code 3" in model.last_message(2)
    assert "not yet" in model.last_message(2)


async def test_a_model_that_only_claims_success_ends_as_check_failed(bridge, model, project):
    model.otherwise = say("All tests pass.")
    receipt = await bridge.run("Fix", cwd=project, check=CHECK, **FREE)
    assert (receipt.status, receipt.check.exit_code, len(model.requests)) == ("check_failed", 3, 3)
    assert receipt.check.output.endswith("not yet")


async def test_a_model_that_changed_nothing_since_the_last_run_is_told_so(bridge, model, project):
    model.play(write("a.txt", "wrong\n"), *[say("I fixed it.")] * 3)
    await bridge.run("Fix", cwd=project, check=CHECK, **FREE)
    assert ["changed none" in model.last_message(number) for number in (2, 3)] == [False, True]


async def test_a_verdict_on_older_files_is_not_reported(bridge, model, project):
    model.play(say("Done."), write("a.txt", "right\n"))
    receipt = await bridge.run("Fix", cwd=project, check=CHECK, max_turns=2, **FREE)
    assert (receipt.status, receipt.check) == ("limit", None)


async def test_a_check_that_already_passes_is_noted(bridge, model, project):
    model.play(say("Nothing to do."))
    [warning] = (await bridge.run("Fix", cwd=project, check="true", **FREE)).warnings
    assert "shows only that nothing broke" in warning


@pytest.mark.parametrize(
    ("check", "mode", "cause"),
    [
        (CHECK, "acceptEdits", "acceptEdits mode did not allow it"),
        ("nonesuch -q", FREE["mode"], "there is no `nonesuch`"),
    ],
)
async def test_a_check_that_cannot_run_is_refused_before_any_model_time(bridge, model, project, check, mode, cause):
    receipt = await bridge.run("Fix", cwd=project, check=check, mode=mode)
    assert (receipt.status, model.requests) == ("failed", [])
    assert cause in receipt.error


async def test_a_check_whose_script_the_task_is_to_write_is_not_refused(bridge, model, project):
    model.play(write("test.sh", "true\n"), say("Written."))
    assert (await bridge.run("Write test.sh", cwd=project, check="bash ./test.sh", **FREE)).status == "completed"


async def test_a_person_is_asked_about_the_check_once(bridge, model, project):
    model.play(say("Done."), write("a.txt", "right\n"), say("Done."))
    host = Watcher(Answer(True))
    assert (await bridge.run("Fix", cwd=project, check=CHECK, mode="acceptEdits", host=host)).status == "completed"
    assert len(host.questions) == 1


async def test_a_check_that_hangs_fails(model, project):
    model.otherwise = say("Done.")
    async with Bridge(Settings.load(check_seconds=0.2, check_attempts=1)) as bridge:
        receipt = await bridge.run("Fix", cwd=project, check="sleep 600", **FREE)
    assert receipt.status == "check_failed"
    assert "check_seconds" in receipt.check.output


@pytest.mark.parametrize(
    "small", [say("Done."), say(""), call("open_file", path="a.txt")], ids=["wrong", "mute", "loop"]
)
async def test_a_larger_model_takes_over_and_the_next_task_is_the_small_ones_again(bridge, model, project, small):
    model.models = ["gpt-oss-20b", "gpt-oss-120b"]
    large = [write("a.txt", "right\n"), say("Mended.")]
    model.play(write("first.txt", "try\n"))
    model.otherwise = lambda body: large.pop(0) if body["model"] == "gpt-oss-120b" else small
    receipt = await bridge.run("Fix", cwd=project, check=CHECK, escalate_to="gpt-oss-120b", **FREE)
    assert (receipt.status, receipt.model) == ("completed", "gpt-oss-120b")
    assert [change.path for change in receipt.changes] == ["a.txt", "first.txt"]
    assert "Escalated from gpt-oss (gpt-oss-20b)" in receipt.warnings[-1]
    assert "taking over" in model.last_message(-2)
    await bridge.undo(receipt.session_id)
    assert list(project.iterdir()) == []
    assert (await bridge.run("More", session_id=receipt.session_id)).model == "gpt-oss-20b"


@pytest.mark.parametrize("max_turns", [2, 3])
async def test_the_callers_own_limit_never_escalates(bridge, model, project, max_turns):
    model.models, model.otherwise = ["gpt-oss-20b", "gpt-oss-120b"], say("Done.")
    receipt = await bridge.run("Fix", cwd=project, check=CHECK, escalate_to="gpt-oss-120b", max_turns=max_turns, **FREE)
    assert (receipt.limit, {body["model"] for body in model.requests}) == ("max_turns", {"gpt-oss-20b"})


def test_the_python_example_undoes_a_task_whose_check_fails(model, project):
    model.play(write("a.txt", "wrong\n"))
    model.otherwise = say("Done.")
    example = [sys.executable, REPOSITORY / "examples/python_api.py", project, "Fix", CHECK]
    run = subprocess.run(example, capture_output=True, text=True, env=os.environ | {"OSSBRIDGE_MODE": FREE["mode"]})
    assert (run.returncode, run.stdout.splitlines()[-1], os.listdir(project)) == (1, "Undone: a.txt", [])


def test_the_python_example_shows_its_usage_without_a_prompt(project):
    example = [sys.executable, REPOSITORY / "examples/python_api.py", project]
    run = subprocess.run(example, capture_output=True, text=True)
    assert run.returncode == 1 and run.stderr.endswith("FOLDER PROMPT [CHECK]\n")
