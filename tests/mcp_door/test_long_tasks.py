import json
import os
import signal
import threading
import time

import anyio
import pytest

from support.hosts import until
from support.mcp_clients import Wire, refusal, served, stdio, use
from support.scripted import hang, say, write


async def test_a_task_outlasts_its_wait_and_another_process_follows_and_stops_it(bridge, model, project):
    release = threading.Event()
    model.play(say("At last.", hold=release), hang())
    async with stdio(env={"OSSBRIDGE_WAIT_SECONDS": "0.1"}) as starter, stdio("legacy") as other:
        running = await use(starter, "run_task", prompt="Go", cwd=project)
        session = {"session_id": running["session_id"]}
        assert (running["status"], bool(running["activity"])) == ("running", True)
        assert "is running a task" in await refusal(other, "run_task", prompt="Me too", **session)
        assert (await use(other, "get_task", wait_seconds=0, **session))["status"] == "running"
        release.set()
        assert (await use(other, "get_task", **session))["answer"] == "At last."
        await use(starter, "run_task", prompt="Again", **session)
        assert (await use(other, "cancel_task", **session))["status"] == "cancelled"


async def test_progress_comes_before_the_first_byte_and_goes_on_while_nothing_happens(model, project):
    release, reports = threading.Event(), []
    model.play(say("Done.", hold=release))

    async def note(progress, total, message):
        if model.requests and message == reports[-1][1]:
            release.set()
        reports.append((progress, message))

    async with stdio() as client:
        result = await client.call_tool("run_task", {"prompt": "Go", "cwd": str(project)}, progress_callback=note)
    assert result.structured_content["status"] == "completed"
    assert [progress for progress, _ in reports] == list(range(1, len(reports) + 1))
    assert result.structured_content["session_id"] in reports[1][1]


async def cancelling_run_task_stops_the_task_and_cancelling_get_task_does_not(client, bridge, model, project):
    async def abandon(tool, **arguments):
        async def give_up(progress, total, message):
            await until(lambda: len(model.requests) == requests)
            scope.cancel()

        with anyio.CancelScope() as scope:
            await client.call_tool(tool, arguments, progress_callback=give_up)

    release = threading.Event()
    model.play(say("Survived.", hold=release), hang())
    requests = len(model.requests) + 1
    session_id = (await use(client, "run_task", prompt="Go", cwd=project, wait_seconds=0))["session_id"]
    await abandon("get_task", session_id=session_id)
    assert (await use(client, "get_task", session_id=session_id, wait_seconds=0.3))["status"] == "running"
    release.set()
    assert (await use(client, "get_task", session_id=session_id))["answer"] == "Survived."
    requests += 1
    await abandon("run_task", prompt="Again", session_id=session_id)
    assert (await bridge.wait(session_id, 30)).status == "cancelled"


@pytest.mark.parametrize("era", ["auto", "legacy"])
async def test_cancellation_on_stdio(era, bridge, model, project):
    async with stdio(era) as client:
        await cancelling_run_task_stops_the_task_and_cancelling_get_task_does_not(client, bridge, model, project)


async def test_cancellation_over_http(bridge, model, project):
    with served() as server:
        for era in ("auto", "legacy"):
            async with server.client(era) as client:
                await cancelling_run_task_stops_the_task_and_cancelling_get_task_does_not(
                    client, bridge, model, project
                )


@pytest.mark.parametrize("stops", [(), (signal.SIGTERM,), (signal.SIGINT,)], ids=["EOF", "SIGTERM", "SIGINT"])
async def test_when_the_client_leaves_the_task_is_interrupted_and_the_process_exits(stops, bridge, model, project):
    model.play(write("a.txt", "half\n"), hang(), say("Finished."))
    with Wire() as server:
        server.send("tools/call", name="run_task", arguments={"prompt": "Go", "cwd": project})
        await until(lambda: len(model.requests) == 2)
        for stop in stops:
            server.send_signal(stop)
        if not stops:
            server.stdin.close()
        assert (server.wait(30), server.stderr.read()) == (0, b"")
    [session] = bridge.sessions()
    receipt = await bridge.wait(session.id)
    assert (receipt.status, [change.path for change in receipt.changes]) == ("interrupted", ["a.txt"])
    assert (await bridge.run("Go on", session_id=session.id)).status == "completed"


def test_a_wait_is_no_longer_than_each_client_allows(model, project):
    """A question shows when the call would have ended, in the state that the client is to send back."""
    model.otherwise = write("a.txt", "x")
    cases = [("anyone", None, 50), ("codex-mcp-client", None, 280), ("claude-code", None, 800)]
    cases += [("anyone", 300, 50), ("anyone", 20, 20), ("mcp", 300, 300)]
    with Wire(env=os.environ | {"MCP_TOOL_TIMEOUT": "1000000"}) as server:
        server.capabilities = {"elicitation": {"form": {}}}
        for server.name, asked, seconds in cases:
            before = time.time()
            result = server.call("run_task", prompt="Go", cwd=project, mode="default", wait_seconds=asked)
            state = json.loads(result["requestState"])
            assert before <= state["until"] - seconds <= time.time()
            server.call("cancel_task", session_id=state["session_id"])


async def test_a_task_with_a_wait_goes_on_when_the_client_gives_up_after_its_limit(bridge, model, project):
    release = threading.Event()
    model.play(say("At last.", hold=release))
    with Wire(env=os.environ | {"MCP_TOOL_TIMEOUT": "0", "OSSBRIDGE_WAIT_SECONDS": "300"}) as server:
        server.name = "claude-code"
        server.send("tools/call", name="run_task", arguments={"prompt": "Go", "cwd": project, "wait_seconds": 300})
        await until(lambda: model.requests)
        server.write(b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}\n')
        [session] = bridge.sessions()
        assert (await bridge.wait(session.id, 1)).status == "running"
        release.set()
        assert (await bridge.wait(session.id, 60)).answer == "At last."


async def test_a_detached_task_outlives_its_client_and_a_later_one_finds_it_and_waits(model, project):
    release = threading.Event()
    model.play(write("a.txt", "new\n"), say("Done.", hold=release), hang())
    with Wire() as first:
        first.send("tools/call", name="run_task", arguments={"prompt": "Go", "cwd": project, "detach": True})
        await until(lambda: len(model.requests) == 2)
        first.stdin.close()
    assert list(project.iterdir()) == []
    async with stdio(env={"OSSBRIDGE_MAX_MODE": "auto"}) as later:
        [found] = (await use(later, "get_task"))["sessions"]
        assert found["status"] == "running"
        release.set()
        receipt = await use(later, "get_task", session_id=found["session_id"])
        assert (receipt["status"], receipt["applied"], (project / "a.txt").exists()) == ("completed", True, True)
        task = {"prompt": "Go", "cwd": str(project), "detach": True}
        assert "need a private copy" in await refusal(later, "run_task", **task, apply="direct")
        assert "above this server's max_mode" in await refusal(later, "run_task", **task, mode="bypassPermissions")
        again = await use(later, "run_task", **task, wait_seconds=0)
        assert (await use(later, "cancel_task", session_id=again["session_id"]))["status"] == "cancelled"
