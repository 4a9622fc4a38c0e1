"""Who takes over, when, and knowing what."""

import json

import pytest

from ossbridge import BadInput, Bridge, Settings, SettingsError
from support.hosts import until
from support.scripted import Failure, call, hang, say, write

FIX = [["tool", {"kind": "edit", "write": "fixed"}], ["say", "Fixed."]]
OPTIONS = {"check": "cat fixed", "mode": "bypassPermissions", "escalate_to": "other"}


async def test_the_next_agent_is_handed_the_task_the_attempt_and_the_output(bridge, puppet, model, project):
    model.play(write("tried.txt", "x\n"))
    model.otherwise = say("I believe it works.")
    puppet.play([["say", "Looked."]], FIX)
    receipt = await bridge.run("Mend ALPHA", cwd=project, **OPTIONS)
    assert (receipt.status, receipt.agent, receipt.answer, receipt.usage.turns) == ("completed", "other", "Fixed.", 7)
    assert all(told in puppet.prompts[0] for told in ("ALPHA", "tried.txt", "I believe it works.", "No such file"))
    assert puppet.prompts[1].startswith("The task is not done")

    # The next task is the local model's again, and it learns how the last one ended.
    assert (await bridge.run("Next", session_id=receipt.session_id)).agent == "gpt-oss"
    assert "other said: Fixed." in json.dumps(model.requests[-1])


@pytest.mark.parametrize("step", [call("print_tree", path=".", depth=1), say("")], ids=["a loop", "empty replies"])
async def test_a_stuck_model_escalates_without_a_check(bridge, puppet, model, project, step):
    model.otherwise = step
    receipt = await bridge.run("Go", cwd=project, escalate_to="other")
    assert (receipt.status, receipt.agent, "got stuck" in puppet.prompts[0]) == ("completed", "other", True)


async def test_a_larger_local_model_can_take_over(bridge, model, project):
    model.models.append("gpt-oss-120b")
    model.play(*[say("Done.")] * 3, write("fixed", "x\n"), say("Fixed."))
    receipt = await bridge.run("Go", cwd=project, model="gpt-oss-20b", **OPTIONS | {"escalate_to": "gpt-oss-120b"})
    assert (receipt.status, receipt.model) == ("completed", "gpt-oss-120b")
    assert [request["model"] for request in model.requests] == ["gpt-oss-20b"] * 3 + ["gpt-oss-120b"] * 2


async def test_when_the_second_agent_fails_too_the_check_has_failed(bridge, puppet, model, project):
    model.otherwise = say("Done.")
    receipt = await bridge.run("Go", cwd=project, **OPTIONS)
    assert (receipt.status, receipt.agent, len(puppet.prompts)) == ("check_failed", "other", 3)


@pytest.mark.parametrize(
    ("step", "limits", "status"),
    [
        (say("Done."), {"max_turns": 2}, "limit"),
        (say("Done."), {"max_turns": 3}, "limit"),
        (say("Done."), {"max_tokens": 1}, "limit"),
        (hang(), {"max_seconds": 0.3}, "limit"),
        (Failure(401), {}, "failed"),
    ],
)
async def test_the_callers_limits_and_a_server_error_never_escalate(
    bridge, puppet, model, project, step, limits, status
):
    model.otherwise = step
    receipt = await bridge.run("Go", cwd=project, **OPTIONS, **limits)
    assert (receipt.status, receipt.agent, (puppet.folder / "heard.jsonl").exists()) == (status, "gpt-oss", False)


async def test_a_mode_that_the_next_agent_cannot_be_held_to_is_refused_during_the_task(bridge, model, project):
    model.play(hang())
    session = await bridge.start("Go", cwd=project, **OPTIONS | {"escalate_to": "older"})
    with pytest.raises(BadInput, match="older cannot be held to plan"):
        bridge.set_mode(session, "plan")


@pytest.mark.parametrize(("name", "cause"), [("other", "in the first place"), ("ohter", "gpt-oss, other, older")])
async def test_a_useless_escalation_is_refused_before_any_work(bridge, puppet, project, name, cause):
    receipt = await bridge.run("Go", cwd=project, agent="other", escalate_to=name)
    assert (receipt.status, puppet.prompts, cause in receipt.error) == ("failed", [], True)


@pytest.mark.parametrize(("name", "cause"), [("cluade", "claude, codex"), ("gpt-oss", "the local agent")])
async def test_an_agent_table_that_names_no_agent_is_refused(name, cause):
    with pytest.raises(SettingsError, match=cause):
        async with Bridge(Settings.load(agents={name: {}})):
            pass


async def test_a_cancel_never_escalates(bridge, puppet, model, project):
    model.play(say("Done."), hang())
    session = await bridge.start("Go", cwd=project, **OPTIONS)
    await until(lambda: len(model.requests) == 2)
    assert ((await bridge.cancel(session)).status, (puppet.folder / "heard.jsonl").exists()) == ("cancelled", False)
