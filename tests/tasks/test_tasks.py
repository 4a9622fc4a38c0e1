"""A task's life: admission, queues, waiting, cancelling and dying."""

import subprocess
import sys
import threading

import anyio
import pytest

from ossbridge import BadInput, Bridge, Host, SessionBusy, Settings, conversation, events
from support.hosts import Watcher, until
from support.scripted import Turn, hang, say, shell, write


class Remote(Host):
    remote = True


def held(text):
    return Turn(text, hold=threading.Event())


def assert_valid_history(messages):
    calls = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    assert calls == [message["tool_call_id"] for message in messages if message["role"] == "tool"]


async def waiting_for(bridge, session, words):
    with anyio.fail_after(30):
        while words not in (await bridge.wait(session, 0.02)).activity:
            pass


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prompt": " \n"}, "`prompt`: is empty"),
        ({"prompt": "x" * 1_000_001}, "over 1,000,000 characters"),
        ({"cwd": None}, "`cwd` is missing"),
        ({"cwd": "relative"}, "absolute"),
        ({"cwd": "/no/such/folder"}, "not a folder"),
        ({"cwd": "/a\0b"}, "absolute"),
        ({"cwd": 7}, "`cwd`"),
        ({"mode": "yolo"}, "'acceptEdits'"),
        ({"session_id": "nonesuch"}, "no session 'nonesuch'"),
        ({"agent": "nonesuch"}, "nonesuch"),
        ({"max_turns": 0}, "`max_turns`"),
        ({"max_seconds": float("nan")}, "`max_seconds`"),
        ({"colour": "red"}, "`colour` is not known"),
    ],
)
async def test_bad_input_is_refused_by_name_and_starts_nothing(bridge, model, project, options, cause):
    with pytest.raises(BadInput, match=cause):
        await bridge.run(**{"prompt": "Go", "cwd": project} | options)
    assert (bridge.sessions(), model.requests) == ([], [])


async def test_a_server_that_is_down_fails_the_task_and_keeps_the_prompt(project):
    async with Bridge() as bridge:
        receipt = await bridge.run("Keep me", cwd=project)
        assert receipt.status == "failed"
        assert bridge.settings.server_url in receipt.error
        assert bridge.records(receipt.session_id)[0].event.prompt == "Keep me"


async def test_a_remote_caller_is_held_to_max_mode_and_allowed_roots(model, project):
    (project / "way_out").symlink_to(project.parent)
    model.otherwise = say("Done.")
    async with Bridge(Settings.load(allowed_roots=[project], mode="bypassPermissions")) as bridge:
        with pytest.raises(BadInput, match="max_mode"):
            await bridge.run("Go", cwd=project, mode="bypassPermissions", host=Remote())
        with pytest.raises(BadInput, match="allowed_roots"):
            await bridge.run("Go", cwd=project / "way_out", host=Remote())
        receipt = await bridge.run("Go", cwd=project, host=Remote())
        assert bridge.records(receipt.session_id)[0].event.mode == "auto"
        outside = (await bridge.run("Go", cwd=project.parent)).session_id
        assert [session.id for session in bridge.sessions(host=Remote())] == [receipt.session_id]
        with pytest.raises(BadInput, match="allowed_roots"):
            await bridge.fork(outside, project, host=Remote())


async def test_lone_surrogates_and_odd_folder_names_do_no_harm(bridge, model, project):
    folder = project / "caf\udce9 <|end|>"
    folder.mkdir()
    model.play(write("a\ud800.txt", "x"), write("b.txt", "x"), say("Done \ud83d."))
    receipt = await bridge.run("Go \udc80", cwd=folder)
    assert (receipt.status, receipt.answer) == ("completed", "Done \ufffd.")
    assert receipt.to_json().encode()
    assert [session.cwd for session in bridge.sessions()] == [folder]


async def test_a_busy_session_is_refused_here_and_elsewhere_and_its_task_goes_on(bridge, model, project):
    model.play(reply := held("Done."))
    session = await bridge.start("One", cwd=project)
    async with Bridge() as other:
        for door in (bridge, other):
            with pytest.raises(SessionBusy):
                await door.run("Two", session_id=session)
        await waiting_for(other, session, "Waiting for the model")
        reply.hold.set()
        assert await other.wait(session) == await bridge.wait(session)
    assert (await bridge.wait(session)).answer == "Done."


@pytest.mark.parametrize("how", ["here", "elsewhere", "by the caller"])
async def test_cancelling_in_a_command_keeps_the_changes_and_a_valid_history(bridge, model, project, how):
    model.play(shell("touch begun; sleep 600"), say("Again."))
    session = (await bridge.new_session(project)).id
    async with Bridge() as other, anyio.create_task_group() as caller:
        caller.start_soon(lambda: bridge.run("Go", session_id=session, mode="bypassPermissions"))
        await until((project / "begun").exists)
        if how == "by the caller":
            caller.cancel_scope.cancel()
        else:
            assert (await (bridge if how == "here" else other).cancel(session)).status == "cancelled"
    receipt = await bridge.wait(session, 0)
    assert (receipt.status, [change.path for change in receipt.changes]) == ("cancelled", ["begun"])
    assert (await bridge.run("Go on", session_id=session)).status == "completed"
    assert_valid_history(model.requests[-1]["messages"])


async def test_closing_the_bridge_leaves_its_tasks_interrupted(bridge, model, project):
    model.play(hang())
    async with Bridge() as short_lived:
        session = await short_lived.start("Go", cwd=project)
    assert (await bridge.wait(session)).status == "interrupted"


async def test_after_a_kill_the_changes_are_known_and_can_be_undone_and_the_session_goes_on(bridge, model, project):
    model.play(write("a.txt", "a\n"), shell("echo b > b.txt; sleep 600"), say("Again."))
    session = (await bridge.new_session(project)).id
    script = f"""
import anyio, ossbridge
async def main():
    async with ossbridge.Bridge() as bridge:
        await bridge.run("Go", session_id={session!r}, mode="bypassPermissions")
anyio.run(main)"""
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        await until((project / "b.txt").exists)
        process.kill()
    assert bridge.session(session).status == "interrupted"
    receipt = await bridge.wait(session)
    assert (receipt.status, [change.path for change in receipt.changes]) == ("interrupted", ["a.txt", "b.txt"])
    await bridge.undo(session, ["."])
    assert list(project.iterdir()) == []
    assert (await bridge.run("Go on", session_id=session)).status == "completed"
    assert_valid_history(model.requests[-1]["messages"])
    assert "undid" in model.last_message()


@pytest.mark.parametrize("where", [".", "inner"])
async def test_writers_take_turns_in_a_workspace_and_a_question_does_not_wait(model, project, where):
    (project / "inner").mkdir()
    model.play(first := held("First."), say("Asked."), say("Second."))
    async with Bridge(Settings.load(slots=4)) as bridge, Bridge(Settings.load(slots=4)) as other:
        await bridge.start("One", cwd=project)
        await until(lambda: model.requests)
        second = await other.start("Two", cwd=project / where)
        await waiting_for(other, second, "another task in this workspace")
        assert (await other.run("Why?", cwd=project, question=True)).answer == "Asked."
        first.hold.set()
        assert (await other.wait(second)).answer == "Second."


async def test_tasks_queue_in_order_for_the_servers_slots(model, project):
    model.play(first := held("First."))
    model.otherwise = lambda body: say(body["messages"][1]["content"])
    async with Bridge(Settings.load(slots=1)) as bridge:
        await bridge.start("0", cwd=project, question=True)
        await until(lambda: model.requests)
        sessions = []
        for number in "123":
            sessions.append(await bridge.start(number, cwd=project, question=True))
            await waiting_for(bridge, sessions[-1], "free slot")
        assert (await bridge.cancel(sessions[1])).status == "cancelled"
        first.hold.set()
        assert [(await bridge.wait(session)).answer for session in sessions] == ["1", "", "3"]
    assert [body["messages"][1]["content"] for body in model.requests] == ["0", "1", "3"]


async def test_a_host_that_fails_does_not_end_the_task(bridge, model, project):
    class Broken(Watcher):
        async def observe(self, event):
            raise BrokenPipeError

    model.play(say("Done."))
    assert (await bridge.run("Go", cwd=project, host=Broken())).status == "completed"


async def test_rewind_and_fork_change_what_the_model_sees_and_the_log_keeps_all(bridge, model, project):
    model.otherwise = say("Done.")
    session = (await bridge.run("One", cwd=project)).session_id
    await bridge.run("Two", session_id=session)
    fork = (await bridge.fork(session)).id
    prompts = [r for r in conversation(bridge.records(session)) if isinstance(r.event, events.TaskStarted)]
    await bridge.rewind(session, 2)
    with pytest.raises(BadInput, match="rewound already"):
        await bridge.rewind(session, 2)
    for which, seen in ((session, ["One", "Three"]), (fork, ["One", "Two", "Three"])):
        await bridge.run("Three", session_id=which)
        assert [m["content"] for m in model.requests[-1]["messages"] if m["role"] == "user"] == seen
    assert prompts[1] in bridge.records(session)


async def test_a_workspace_that_is_deleted_meanwhile_is_never_completed(bridge, model, project):
    model.play(lambda body: project.rmdir() or say("Done."))
    receipt = await bridge.run("Go", cwd=project)
    assert receipt.status == "failed"
    assert "was deleted" in receipt.error


async def test_a_task_that_changed_only_folders_is_undone_by_itself(bridge, model, project):
    (project / "old").mkdir()
    model.play(write("a.txt", "a\n"), say("One."), shell("mkdir -p new/deep; rmdir old"), say("Two."), say("Three."))
    session = (await bridge.run("Write", cwd=project, mode="bypassPermissions")).session_id
    for prompt in ("Rearrange", "Change nothing"):
        await bridge.run(prompt, session_id=session, mode="bypassPermissions")
    undone = [(change.path, change.kind) for change in (await bridge.undo(session)).undone]
    assert undone == [("new/", "deleted"), ("new/deep/", "deleted"), ("old/", "added")]
    assert sorted(path.name for path in project.iterdir()) == ["a.txt", "old"]
    assert [change.path for change in (await bridge.undo(session)).undone] == ["a.txt"]
