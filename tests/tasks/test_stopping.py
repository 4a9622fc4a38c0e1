"""Whatever a task or a compaction is waiting for, it can be stopped, and it leaves nothing behind."""

import threading

import anyio
import pytest

from ossbridge import BadInput, Bridge, BridgeError, Host, SessionBusy, Settings, events
from ossbridge.tasks import guarded_host
from support.hosts import Watcher, until
from support.scripted import Turn, hang, say, shell, write


def is_waiting_for(host, words):
    return any(words in activity.text for activity in host.of(events.Activity))


@pytest.mark.parametrize("first", [events.TaskStarted, events.ToolStarted, events.TaskEnded])
async def test_a_host_that_stops_listening_cannot_keep_a_task_from_ending(bridge, model, project, monkeypatch, first):
    class Stalled(Watcher):
        async def observe(self, event):
            self.events.append(event)
            if self.of(first):
                await anyio.sleep_forever()

    monkeypatch.setattr(guarded_host, "PATIENCE_SECONDS", 0.05)
    model.play(write("a.txt", "a\n"), say("Done."))
    host, session = Stalled(), (await bridge.new_session(project)).id
    async with anyio.create_task_group() as caller:
        caller.start_soon(lambda: bridge.run("Go", session_id=session, host=host))
        await until(lambda: host.of(first))
        caller.cancel_scope.cancel()
    assert (await bridge.wait(session, 0)).status == ("completed" if first is events.TaskEnded else "cancelled")


async def test_a_host_that_listens_gets_the_receipt_however_slowly_the_task_stops(bridge, model, project, monkeypatch):
    class Slow(Watcher):
        async def observe(self, event):
            await anyio.lowlevel.checkpoint()
            self.events.append(event)

        async def ask(self, question):
            self.questions.append(question)
            with anyio.CancelScope(shield=True):
                await anyio.sleep(1.5)

    monkeypatch.setattr(guarded_host, "PATIENCE_SECONDS", 1)
    model.play(shell("true"))
    session = await bridge.start("Go", cwd=project, mode="default", host=(host := Slow()))
    await until(lambda: host.questions)
    assert [events.TaskEnded(await bridge.cancel(session))] == host.of(events.TaskEnded)


async def test_a_host_that_fails_to_ask_has_said_no(bridge, model, project):
    class Broken(Host):
        async def ask(self, question):
            raise RuntimeError("the window is gone")

    model.play(write("a.txt", "a\n"), say("I could not."))
    receipt = await bridge.run("Go", cwd=project, mode="default", host=Broken())
    assert (receipt.status, receipt.changes, "nobody gave it" in receipt.warnings[0]) == ("completed", (), True)


async def test_cancelling_during_a_question_runs_nothing(bridge, model, project):
    class Undecided(Watcher):
        async def ask(self, question):
            self.questions.append(question)
            await anyio.sleep_forever()

    model.play(shell("touch ran"))
    session = await bridge.start("Go", cwd=project, mode="default", host=(host := Undecided()))
    await until(lambda: host.questions)
    assert ((await bridge.cancel(session)).status, list(project.iterdir())) == ("cancelled", [])


async def test_a_planner_that_begins_to_write_and_a_queued_writer_do_not_wait_for_each_other(model, project):
    edit = Turn(calls=write("a.txt", "a\n").calls, hold=threading.Event())
    model.play(edit, say("Writer."), say("Planner."))
    async with Bridge(Settings.load(slots=1)) as bridge:
        planner = await bridge.start("Plan", cwd=project, mode="plan")
        await until(lambda: model.requests)
        writer = await bridge.start("Write", cwd=project, host=(host := Watcher()))
        await until(lambda: is_waiting_for(host, "free slot"))
        bridge.set_mode(planner, "acceptEdits")
        edit.hold.set()
        assert [(await bridge.wait(session, 10)).answer for session in (writer, planner)] == ["Writer.", "Planner."]
    assert (project / "a.txt").exists()


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_a_compaction_is_seen_and_cancelled_and_loses_nothing(model, project, elsewhere):
    model.play(*[say("Long. " * 500)] * 3, hang(), say("Again."))
    async with Bridge(Settings.load(keep_recent_tokens=0)) as bridge, Bridge() as other:
        session, door = (await bridge.new_session(project)).id, other if elsewhere else bridge
        for prompt in ("ALPHA", "BETA", "GAMMA"):
            await bridge.run(prompt, session_id=session)

        async def compact():
            with pytest.raises(BridgeError, match="compaction was cancelled"):
                await bridge.compact(session)

        async with anyio.create_task_group() as group:
            group.start_soon(compact)
            await until(lambda: len(model.requests) == 4)
            assert (await door.wait(session, 0)).activity == "Compacting the conversation"
            with pytest.raises(SessionBusy):
                await door.run("Too soon", session_id=session)
            assert (await door.cancel(session)).activity == ""
        assert (await door.run("Go on", session_id=session)).answer == "Again."
    assert model.requests[-1]["messages"][1]["content"] == "ALPHA"


async def test_lock_files_do_not_pile_up(bridge, model, project, home):
    model.otherwise, counts = say("Done."), []
    for name in "abc":
        (project / name).mkdir()
        backlog = bridge.backlog(project / name)
        await backlog.add("Go")
        backlog.issues()
        await backlog.work()
        backlog.issues()
        counts.append(len(list((home / "locks").iterdir())))
    assert len(set(counts)) == 1


class AtTheEnd(Watcher):
    """Calls `act` when the task has logged its ending, and still holds its session."""

    def __init__(self, act):
        super().__init__()
        self.act = act

    async def observe(self, event):
        if isinstance(event, events.TaskEnded):
            await self.act()


async def test_a_wait_without_patience_does_not_call_a_task_running_whose_ending_is_logged(bridge, model, project):
    async def wait():
        statuses.append((await bridge.wait(session, 0)).status)

    async def act():
        others.start_soon(wait)
        await anyio.sleep(0.1)

    model.play(say("Done."))
    session, statuses = (await bridge.new_session(project)).id, []
    async with anyio.create_task_group() as others:
        await bridge.run("Go", session_id=session, host=AtTheEnd(act))
    assert statuses == ["completed"]


async def test_the_first_reason_to_stop_is_the_one_that_counts(bridge, model, project):
    model.play(hang())
    session = await bridge.start("Go", cwd=project)
    await until(lambda: model.requests)
    async with anyio.create_task_group() as callers:
        callers.start_soon(bridge.cancel, session)
        callers.start_soon(bridge.interrupt)
    assert (await bridge.wait(session)).status == "cancelled"


async def test_a_task_that_is_being_cancelled_takes_no_message(bridge, model, project):
    model.play(hang())
    session = await bridge.start("Go", cwd=project)
    await until(lambda: model.requests)
    async with Bridge() as other, anyio.create_task_group() as callers:
        callers.start_soon(other.cancel, session)
        await anyio.wait_all_tasks_blocked()
        with pytest.raises(BadInput, match="as a follow-up"):
            await other.steer(session, "Too late")
