import time

import pytest

from support.mcp_clients import Wire
from support.scripted import Failure, hang, say, write


@pytest.fixture
def server(model):
    with Wire() as server:
        server.capabilities = {"extensions": {"io.modelcontextprotocol/tasks": {}}, "elicitation": {"form": {}}}
        yield server


def poll(server, handle):
    while (task := server.request("tasks/get", taskId=handle["taskId"]))["status"] == "working":
        time.sleep(0.02)
    return task


def test_a_polling_client_gets_a_handle_answers_a_question_and_gets_the_receipt(server, model, project):
    assert server.request("server/discover")["capabilities"]["extensions"] == {"io.modelcontextprotocol/tasks": {}}
    model.play(write("a", "x"), say("Wrote it."))
    handle = server.call("run_task", prompt="Go", cwd=project, mode="default")
    assert (handle["resultType"], handle["status"], handle["ttlMs"]) == ("task", "working", None)

    [(key, question)] = poll(server, handle)["inputRequests"].items()
    assert question["method"] == "elicitation/create"
    yes = {"action": "accept", "content": {"allow": "yes"}}
    server.request("tasks/update", taskId=handle["taskId"], inputResponses={"an earlier question": yes})
    assert poll(server, handle)["status"] == "input_required"
    server.request("tasks/update", taskId=handle["taskId"], inputResponses={key: yes})

    done = poll(server, handle)
    assert (done["status"], done["result"]["structuredContent"]["answer"]) == ("completed", "Wrote it.")
    assert (project / "a").exists()


def test_a_handle_stays_with_its_own_task_in_any_process(server, model, project):
    model.play(Failure(400), hang())
    first = server.call("run_task", prompt="Go", cwd=project)
    failed = poll(server, first)
    assert (failed["status"], failed["result"]["isError"]) == ("completed", True)
    second = server.call("run_task", prompt="Again", session_id=failed["result"]["structuredContent"]["session_id"])
    with Wire() as other:
        other.request("tasks/cancel", taskId=first["taskId"])
        assert other.request("tasks/get", taskId=second["taskId"])["status"] == "working"
        other.request("tasks/cancel", taskId=second["taskId"])
        assert (poll(other, first), poll(other, second)["status"]) == (failed, "cancelled")
        for unknown in ("", "nope.0", first["taskId"] + "99"):
            assert other.request("tasks/get", taskId=unknown)["code"] == -32602


def test_a_wait_that_is_asked_for_and_a_bad_argument_get_plain_results(server, model, project):
    model.play(say("Done."))
    assert server.call("run_task", prompt="Go", cwd=project, wait_seconds=60)["structuredContent"]["answer"] == "Done."
    assert server.call("run_task", prompt="", cwd=project)["isError"]
    forged = server.request("tools/call", name="run_task", arguments={"prompt": "Go"}, requestState="{}")
    assert "requestState" in forged["content"][0]["text"]
