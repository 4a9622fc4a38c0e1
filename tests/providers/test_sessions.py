"""An agent's process and its own session, beside ours."""

import json

import pytest

from ossbridge import AgentError, Bridge, Settings
from ossbridge.events import Reply
from ossbridge.providers import external
from support.hosts import Watcher, gone, until
from support.scripted import say


def cost(amount):
    return ["update", "usage_update", {"used": 50, "size": 1000, "cost": {"amount": amount, "currency": "USD"}}]


async def test_one_child_serves_a_session_and_a_later_process_resumes_it(bridge, puppet, project):
    puppet.play(*([["say", "Done."], cost(total)] for total in (1, 3, 6, 10)))
    session = (await bridge.run("One", cwd=project, agent="other")).session_id
    assert (await bridge.run("Two", session_id=session)).usage.cost_usd == 2
    assert len(puppet.heard("initialize")) == 1
    async with Bridge(Settings.load()) as later:
        third = await later.run("Three", session_id=session)
    assert (third.answer, third.usage.cost_usd) == ("Done.", 3)
    # The first child knows nothing of the third task, so it must be replaced.
    assert (await bridge.run("Four", session_id=session)).usage.cost_usd == 4
    assert (len(puppet.heard("session/new")), len(puppet.heard("session/load")), len(puppet.living)) == (1, 2, 1)
    assert puppet.prompts == ["One", "Two", "Three", "Four"]


async def test_a_fork_or_a_rewind_starts_afresh_with_only_its_own_history(bridge, puppet, project):
    session = (await bridge.run("ALPHA", cwd=project, agent="other")).session_id
    await bridge.run("BETA", session_id=session)
    await bridge.run("In the fork", session_id=(await bridge.fork(session)).id)
    assert "ALPHA" in puppet.prompts[-1]
    assert "BETA" in puppet.prompts[-1]
    await bridge.rewind(session, 2)
    await bridge.run("After the rewind", session_id=session)
    assert "ALPHA" in puppet.prompts[-1]
    assert "BETA" not in puppet.prompts[-1]
    assert (len(puppet.heard("session/new")), puppet.heard("session/load")) == (3, [])


@pytest.mark.parametrize("trait", ["forgetful", "fragile"])
async def test_a_session_that_the_agent_has_lost_or_dies_on_is_replaced_by_a_summary(bridge, puppet, project, trait):
    session = (await bridge.run("ALPHA", cwd=project, agent="other")).session_id
    await bridge.release(session)
    puppet.introduce(**{trait: True})
    receipt = await bridge.run("Go on", session_id=session)
    assert puppet.prompts[-1].count("ALPHA") == 1
    assert any("could not resume" in warning for warning in receipt.warnings)


async def test_each_agent_is_told_just_what_it_missed(bridge, puppet, model, project):
    puppet.play([["say", "Said by the other."]])
    session = (await bridge.run("ALPHA", cwd=project, agent="other")).session_id
    model.play(say("Said locally."))
    await bridge.run("BETA", session_id=session, agent="gpt-oss")
    assert "Said by the other." in json.dumps(model.requests[0])
    unheard = await bridge.run("Never", session_id=session, agent="other", mode="default", check="true")
    assert (unheard.status, len(puppet.prompts)) == ("failed", 1)
    await bridge.run("GAMMA", session_id=session, system_prompt="Be brief.")
    assert [word in puppet.prompts[-1] for word in ("ALPHA", "BETA", "Said locally.", "Be brief.")] == [0, 1, 1, 1]
    await bridge.run("DELTA", session_id=session, system_prompt="Be brief.")
    assert puppet.prompts[-1] == "DELTA"


async def test_idle_children_are_bounded_in_number_and_in_time(bridge, puppet, project, monkeypatch):
    for _ in range(external.MAX_IDLE + 2):
        session = (await bridge.run("Go", cwd=project, agent="other")).session_id
    assert len(puppet.living) == external.MAX_IDLE
    monkeypatch.setattr(external, "IDLE_SECONDS", 0.05)
    await bridge.run("Again", session_id=session)
    await until(lambda: len(puppet.living) == external.MAX_IDLE - 1)
    assert (await bridge.run("And again", session_id=session)).status == "completed"


async def test_cancelling_stops_a_deaf_agent_with_all_it_started_and_keeps_its_words(bridge, puppet, project):
    deaf = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)"
    puppet.play(
        [
            ["python", deaf],
            ["spawn"],
            ["tool", {"kind": "edit", "ask": True, "locations": [{"path": "a"}], "write": "a"}],
            ["say", "So far"],
            ["hang"],
        ]
    )
    host = Watcher()
    session = await bridge.start("Go", cwd=project, agent="other", host=host)
    await until(lambda: any(getattr(event, "text", "") == "So far" for event in host.events))
    receipt = await bridge.cancel(session)
    assert (receipt.status, [change.path for change in receipt.changes]) == ("cancelled", ["a"])
    assert (host.of(Reply), puppet.living) == ([Reply("So far")], [])
    await until(lambda: gone(int((puppet.folder / "spawned").read_text())))


async def test_a_command_left_running_is_stopped_before_the_task_ends(bridge, puppet, project):
    puppet.play([["tool", {"kind": "execute", "until": "in_progress"}], ["say", "It runs."]])
    receipt = await bridge.run("Go", cwd=project, agent="other", mode="bypassPermissions")
    assert (receipt.status, puppet.living) == ("completed", [])


@pytest.mark.parametrize("script", ["sleep 600 & echo $! > ../late", "setsid sleep 600 & echo $! > ../late", "true"])
async def test_a_process_that_outlives_its_command_cannot_write_after_the_check(bridge, puppet, project, script):
    puppet.play([["python", f"os.system({script!r})"], ["tool", {"kind": "execute"}], ["say", "Done."]])
    check = "! grep -qs sleeping /proc/$(cat ../late)/status"
    receipt = await bridge.run("Go", cwd=project, agent="other", mode="bypassPermissions", check=check)
    assert (receipt.status, len(puppet.prompts), bool(puppet.living)) == ("completed", 1, script == "true")


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([], "without an answer"),
        ([["say", " \n"]], "without an answer"),
        ([["say", "I will look."], ["tool", {"kind": "read"}]], "without an answer"),
        ([["say", "No."], ["reply", {"result": {"stopReason": "refusal"}}]], "refused"),
        ([["say", "Hal"], ["reply", {"result": {"stopReason": "max_tokens"}}]], "cut off"),
        ([["say", "Hm"], ["reply", {"result": {"stopReason": "cancelled"}}]], "cancelled its own turn"),
        ([["say", "Hm"], ["reply", {"result": {"stopReason": "bored"}}]], "not valid ACP"),
        ([["reply", {"error": {"code": -32000, "message": "Who are you"}}]], "no working login"),
        ([["reply", {"error": {"code": -32603, "message": "Bad key a-key-of-its-own"}}]], "Bad key [redacted]"),
        ([["python", "sys.exit('x' * 3_000_000 + os.environ['ITS_KEY'])"]], "exited with code 1"),
        ([["python", "os.kill(os.getpid(), 9)"]], "killed by signal 9"),
        ([["python", "print('x' * 70_000_000)"]], "more than 64 MB"),
    ],
)
async def test_whatever_is_no_answer_fails_and_the_session_survives(bridge, puppet, project, steps, cause):
    puppet.play(steps)
    receipt = await bridge.run("Go", cwd=project, agent="other")
    assert (receipt.status, cause in receipt.error, len(receipt.error) < 1200) == ("failed", True, True), receipt.error
    assert "a-key-of-its-own" not in bridge.export(receipt.session_id, "jsonl")
    assert (await bridge.run("Again", session_id=receipt.session_id)).answer == "Done."


async def test_noise_and_unknown_updates_are_passed_over(bridge, puppet, project):
    noise = [["print", "Loading..."], ["print", "[1]"], ["print", "[" * 100_000], ["update", "news", {}]]
    puppet.play([*noise, ["say", "Fine \ud800"], ["say", "\u2028indeed."]])
    assert (await bridge.run("Go", cwd=project, agent="other")).answer == "Fine \ufffd\u2028indeed."


async def test_a_program_that_does_not_speak_acp_1_is_named_as_such(bridge, puppet, project, monkeypatch):
    puppet.introduce(version=7)
    assert "speaks ACP 7" in (await bridge.run("Go", cwd=project, agent="other")).error
    monkeypatch.setattr(external, "START_SECONDS", 0.2)
    monkeypatch.setenv("OSSBRIDGE_AGENTS", json.dumps({"mute": {"command": ["sleep", "600"]}}))
    async with Bridge(Settings.load()) as other:
        assert "did not answer" in (await other.run("Go", cwd=project, agent="mute")).error


async def test_an_agent_without_compaction_or_a_choice_of_model_says_so(bridge, puppet, project):
    puppet.play([["update", "available_commands_update", {"availableCommands": []}], ["say", "Done."]])
    receipt = await bridge.run("Go", cwd=project, agent="other", effort="high", max_budget=1, max_tokens=9)
    for part in ("no effort high", "max_budget cannot bind", "max_tokens cannot bind"):
        assert any(part in warning for warning in receipt.warnings)
    with pytest.raises(AgentError, match="cannot be asked to compact"):
        await bridge.compact(receipt.session_id)
    assert "no model 'huge'" in (await bridge.run("Go", cwd=project, agent="other", model="huge")).error


@pytest.mark.parametrize(("limit", "value"), [("max_turns", 3), ("max_tokens", 150), ("max_seconds", 0.5)])
async def test_a_limit_stops_an_agent_in_the_middle_of_its_turn(bridge, puppet, project, limit, value):
    usage = ["update", "usage_update", {"used": 50, "size": 1000}]
    puppet.play([*[usage, ["tool", {"kind": "read"}]] * 3, ["hang"]])
    receipt = await bridge.run("Go", cwd=project, agent="other", **{limit: value})
    assert (receipt.status, receipt.limit, puppet.living) == ("limit", limit, [])


async def test_an_rpc_agent_that_never_says_it_has_settled_is_followed_through_a_retry(bridge, puppet, project):
    def run(text, stop):
        message = {"role": "assistant", "content": [{"type": "text", "text": text}], "stopReason": stop}
        return [{"type": "agent_start"}, {"type": "message_end", "message": message}, {"type": "agent_end"}]

    puppet.play([*run("", "error"), {"type": "auto_retry_start"}, *run("At last.", "stop")], run("Hal", "length"))
    receipt = await bridge.run("Go", cwd=project, agent="older", mode="bypassPermissions")
    assert (receipt.status, receipt.answer, receipt.model) == ("completed", "At last.", "p/m")
    assert (await bridge.run("Go", session_id=receipt.session_id, mode="bypassPermissions")).status == "failed"
