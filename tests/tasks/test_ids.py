"""A task is addressed by its session and its number there, from any process."""

import threading

import anyio
import pytest

from ossbridge import BadInput, Bridge, Settings, events, kind_of
from ossbridge.agent import limits
from ossbridge.tasks import work
from support.hosts import Watcher, until
from support.mcp_clients import refusal, stdio, use
from support.scripted import call, hang, say, shell, write


async def test_an_earlier_task_keeps_its_receipt_diff_and_transcript(bridge, model, project):
    model.play(write("a.txt", "a\n"), say("First."), write("b.txt", "b\n"), say("Second."))
    first = await bridge.run("One", cwd=project)
    second = await bridge.run("Two", session_id=first.session_id)
    assert (first.task, second.task) == (1, 2)
    assert await bridge.wait(first.session_id, task=1) == first
    assert await bridge.wait(first.session_id) == second
    story = bridge.page(first, "transcript").transcript
    assert ("First." in story, "Second." in story) == (True, False)
    for wrong in (0, 3, -1):
        with pytest.raises(BadInput, match="from 1 to 2"):
            await bridge.wait(first.session_id, task=wrong)


async def test_a_rewound_task_keeps_its_number_and_a_fork_counts_on(bridge, model, project):
    model.otherwise = say("Done.")
    session = (await bridge.run("One", cwd=project)).session_id
    await bridge.run("Two", session_id=session)
    await bridge.rewind(session, 2)
    fork = await bridge.fork(session)
    assert (await bridge.run("Three", session_id=fork.id)).task == 3
    assert (await bridge.wait(fork.id, task=1)).session_id == fork.id
    assert bridge.session(session).tasks == 2


async def test_a_wait_from_elsewhere_gets_its_own_task_although_the_next_began_between_two_polls(
    bridge, model, project
):
    model.play(say("First.", hold=(go := threading.Event())), say("Second."))
    session = await bridge.start("One", cwd=project)

    async def between_two_polls(activity):
        go.set()
        await bridge.wait(session)
        await bridge.run("Two", session_id=session)

    async with Bridge() as other:
        receipt = await other.wait(session, on_activity=between_two_polls)
    assert (receipt.task, receipt.answer) == (1, "First.")


async def test_cancelling_a_task_that_has_ended_leaves_the_next_one_running(bridge, model, project):
    model.play(say("First."), say("Second.", hold=(go := threading.Event())))
    session = (await bridge.run("One", cwd=project)).session_id
    await bridge.start("Two", session_id=session)
    async with Bridge() as other:
        assert [(await door.cancel(session, task=1)).status for door in (bridge, other)] == ["completed"] * 2
    go.set()
    assert (await bridge.wait(session)).status == "completed"


async def test_a_cancel_from_elsewhere_does_not_reach_the_task_after_it(bridge, model, project):
    model.play(hang(), say("Second."))
    session = await bridge.start("One", cwd=project)
    await until(lambda: model.requests)
    async with Bridge() as other:
        assert (await other.cancel(session)).status == "cancelled"
    await until(lambda: bridge.session(session).activity == "")
    await bridge.wait(session)
    assert (await bridge.run("Two", session_id=session)).status == "completed"


async def test_a_caller_reads_an_earlier_task_and_the_net_change(model, project):
    model.play(write("a.txt", "one\n"), say("First."), write("a.txt", "two\n"), write("b.txt", "b\n"), say("Second."))
    async with stdio() as client:
        session = (await use(client, "run_task", prompt="One", cwd=str(project)))["session_id"]
        assert (await use(client, "run_task", prompt="Two", session_id=session))["task"] == 2
        assert "+one" in (await use(client, "get_task", session_id=session, task=1, include="diff"))["diff"]
        net = (await use(client, "get_task", session_id=session, include="session_diff"))["diff"]
        assert "no task 3" in await refusal(client, "get_task", session_id=session, task=3)
    assert ("+two" in net, "+b" in net, "one" in net) == (True, True, False)


async def test_max_seconds_adds_up_across_the_check_and_the_attempts(model, project, monkeypatch):
    """The clock is moved by hand: each run of the check takes 60 of the 100 seconds."""
    clock, skipped = anyio.current_time, [0]

    class Clock:
        move_on_after = staticmethod(anyio.move_on_after)
        current_time = staticmethod(lambda: clock() + skipped[0])

    class Slow(Watcher):
        async def observe(self, event):
            skipped[0] += 60 * isinstance(event, events.Checked)

    monkeypatch.setattr(work, "anyio", Clock)
    model.models.append("larger")
    model.otherwise = say("Done.")
    async with Bridge(Settings.load(check_attempts=1)) as bridge:
        receipt = await bridge.run("Go", cwd=project, check="false", max_seconds=100, escalate_to="larger", host=Slow())
    assert (receipt.status, receipt.limit, receipt.model) == ("limit", "max_seconds", "larger")


async def test_the_agent_that_takes_over_gets_turns_of_its_own(bridge, model, project):
    model.models.append("larger")
    model.play(*(call("list_dir", path=f"missing{n}") for n in range(limits.DEFAULT_TURNS + 2)), say("Done."))
    receipt = await bridge.run("Go", cwd=project, escalate_to="larger")
    assert (receipt.status, receipt.model, receipt.usage.turns) == ("completed", "larger", limits.DEFAULT_TURNS + 3)
    (escalated,) = (warning for warning in receipt.warnings if kind_of(warning) == "escalated")
    assert escalated.endswith("it got stuck. Stopped at the default max_turns (200).")


async def test_a_warning_keeps_its_kind_in_the_store_and_reads_as_a_sentence(bridge, model, project):
    (project / "test_a.py").write_text("def test_a():\n    assert 1\n")
    model.play(shell("rm test_a.py"), write(".git/config", "x"), say("Done."), say("Done."))
    session = (await bridge.run("Go", cwd=project)).session_id
    async with Bridge() as other:
        receipt = await other.wait(session)
    assert [kind_of(warning) for warning in receipt.warnings] == ["tests_weakened", "tests_changed", "denied"]
    assert {type(warning) for warning in receipt.to_dict()["warnings"]} == {str}


async def test_cancelling_a_task_that_has_ended_does_not_hide_what_the_next_one_does(bridge, model, project):
    model.play(say("First."), hang())
    session = (await bridge.run("One", cwd=project)).session_id
    await bridge.start("Two", session_id=session)
    await until(lambda: bridge.session(session).activity == "Waiting for the model")
    await bridge.cancel(session, task=1)
    assert bridge.session(session).activity == "Waiting for the model"


async def test_a_follow_up_cannot_move_its_session_to_another_folder(bridge, model, project, tmp_path):
    model.otherwise = say("Done.")
    session = (await bridge.run("One", cwd=project)).session_id
    with pytest.raises(BadInput, match="Leave `cwd` out"):
        await bridge.run("Two", session_id=session, cwd=tmp_path)
    assert (await bridge.run("Two", session_id=session, cwd=project)).task == 2
