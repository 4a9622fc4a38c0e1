"""`files`, `schema`, and seeing and steering a task that runs."""

import json
import subprocess
import threading

import pytest

from ossbridge import BadInput, Bridge, Settings, kind_of
from support.hosts import until
from support.mcp_clients import refusal, stdio, use
from support.outside import OSSBRIDGE
from support.scripted import call, hang, say, shell, write
from support.workspaces import fill

SCHEMA = {
    "type": "object",
    "properties": {"path": {"$ref": "#/$defs/p"}},
    "required": ["path"],
    "$defs": {"p": {"type": "string"}},
}


async def test_files_come_before_the_prompt_numbered_and_stay_text(bridge, model, project):
    fill(project, {"a.py": "one\r\ntwo\r\n```\r\nfour\r\n", "b:2": "\ufeffodd name\n"})
    model.play(say("See a.py:2."))
    await bridge.run("Why?", cwd=project, question=True, files=["a.py:2-3", "b:2"])
    given, _, rest = model.last_message().partition("This code of the project")
    assert given.endswith("a.py, lines 2-3 of 4\n````\n2:two\n3:```\n````\n\nb:2\n```\n1:odd name\n```\n\n")
    assert rest.endswith("\n\nWhy?")


async def test_a_notebook_is_given_by_its_cells_as_the_edit_tools_see_it(bridge, model, project):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "source": ["x = 1\n", "y = 2"]}
    fill(project, {"a.ipynb": json.dumps({"cells": [cell], "nbformat": 4}, indent=1)})
    model.play(say("See a.ipynb:2."))
    await bridge.run("Why?", cwd=project, question=True, files=["a.ipynb"])
    assert model.last_message().endswith("a.ipynb\n```\n1:# %% cell 1 [code]\n2:x = 1\n3:y = 2\n```\n\nWhy?")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone.py", "No such file"),
        ("../secret", "outside the workspace"),
        ("link", "outside"),
        ("a.py:5-9", "no range"),
        (".", "folder|directory"),
    ],
)
async def test_a_file_that_cannot_be_given_is_refused_with_the_cause(bridge, model, project, name, cause):
    fill(project, {"a.py": "one\n", "../secret": "key\n"})
    (project / "link").symlink_to("../secret")
    with pytest.raises(BadInput, match=cause):
        await bridge.run("Go", cwd=project, files=[name])
    assert (model.requests, bridge.sessions()) == ([], [])


async def test_files_that_crowd_the_window_are_refused(model, project):
    fill(project, {"a.py": "some words on a line\n" * 1000})
    async with Bridge(Settings.load(context_window=4096)) as bridge:
        receipt = await bridge.run("Go", cwd=project, files=["a.py"])
    assert (receipt.status, "window of 4,096" in receipt.error, model.requests) == ("failed", True, [])


def test_a_pipe_is_given_as_a_file(model, project):
    model.play(say('{"path": "x"}'))
    command = [OSSBRIDGE, "ask", "Why?", "--file", "-", "--schema", json.dumps(SCHEMA), "--json"]
    done = subprocess.run(command, cwd=project, input=b"FAILED test_x\n", capture_output=True, check=True)
    assert json.loads(done.stdout)["data"] == {"path": "x"}
    assert "FAILED test_x" in json.dumps(model.requests[0])


@pytest.mark.parametrize(
    "answer", ['{"path": "src/cart.py", "none": []}', '```json\n{"path": "src/cart.py", "none": []}\n```']
)
async def test_with_a_schema_data_replaces_the_answer_after_any_tools(bridge, model, project, answer):
    model.play(call("list_dir"), say(answer))
    receipt = await bridge.run("Where?", cwd=project, question=True, schema=SCHEMA)
    assert (receipt.status, receipt.answer, receipt.warnings) == ("completed", "", ())
    assert (await bridge.wait(receipt.session_id)).to_dict()["data"] == {"path": "src/cart.py", "none": []}


@pytest.mark.parametrize(("misfits", "status"), [(2, "completed"), (3, "failed")])
async def test_a_misfit_is_asked_for_again_with_its_error_twice_at_most(bridge, model, project, misfits, status):
    model.play(say("It is in the cart."), *[say('{"path": 3}')] * (misfits - 1), say('{"path": "a"}'))
    receipt = await bridge.run("Where?", cwd=project, question=True, schema=SCHEMA)
    assert (receipt.status, [*map(kind_of, receipt.warnings)], len(model.requests)) == (status, ["schema_retried"], 3)
    assert "at $.path, 3 is not of type 'string'" in model.last_message()


async def test_a_bad_schema_is_refused_and_no_reference_is_fetched(bridge, model, project):
    for schema, cause in (
        ({"type": "strin"}, "not a JSON Schema"),
        ({"$ref": f"{model.url}/v1/models"}, "Nothing is fetched"),
        ({"properties": {"default": {"$ref": "#/gone"}}}, "which is not in it"),
        ({"$defs": {"enum": {"items": {"$ref": "#/gone"}}}}, "which is not in it"),
    ):
        with pytest.raises(BadInput, match=cause):
            await bridge.run("Go", cwd=project, schema=schema)


async def test_data_in_a_schema_is_no_reference(bridge, model, project):
    data = {"$ref": "#/gone"}
    model.play(say(json.dumps({"properties": data})))
    receipt = await bridge.run("Go", cwd=project, schema={"properties": {"properties": {"const": data}}})
    assert receipt.data == {"properties": data}


async def test_a_running_task_shows_its_last_steps_and_its_changes_in_any_process(bridge, model, project):
    model.play(*(write(f"{n}.txt", "a\n") for n in range(6)), shell("exit 3"), hang())
    session = await bridge.start("Go", cwd=project)
    await until(lambda: len(model.requests) == 8)
    async with Bridge() as other:
        receipt = await other.wait(session, 0)
        assert len(other.page(receipt, "steps").steps) == 7
    assert (len(receipt.steps), receipt.steps[-1], len(receipt.changes)) == (5, "exit 3 (exit 3)", 6)


@pytest.mark.parametrize("during", [write("a.txt", "a\n"), say("Done.")], ids=["a call", "the answer"])
async def test_a_message_is_read_before_the_next_request(bridge, model, project, during):
    go = threading.Event()
    model.play(lambda body: go.wait() and during, say("Heard."))
    session = await bridge.start("Go", cwd=project)
    await until(lambda: model.requests)
    async with Bridge() as other:
        assert (await other.steer(session, "Use tabs")).status == "running"
    go.set()
    assert ((await bridge.wait(session)).answer, model.last_message().endswith("Use tabs")) == ("Heard.", True)


async def test_a_message_that_was_never_read_is_named(bridge, model, project):
    model.play(hang())
    session = await bridge.start("Go", cwd=project)
    await until(lambda: model.requests)
    await bridge.steer(session, "Use tabs")
    assert [*map(kind_of, (await bridge.cancel(session)).warnings)] == ["unread_message"]


async def test_a_caller_finds_its_lost_session_and_cannot_steer_one_that_has_ended(model, project):
    model.play(write("a.txt", "a\n"), write("b.txt", "b\n"), say("Done."))
    async with stdio() as client:
        session = (await use(client, "run_task", prompt="Write", cwd=str(project), files=[]))["session_id"]
        listed = {"session_id": session, "status": "completed", "cwd": str(project), "title": "Write"}
        assert await use(client, "get_task") == {"sessions": [listed]}
        assert "No task is running" in await refusal(client, "steer_task", session_id=session, message="Stop")
        diff = (await use(client, "get_task", session_id=session, include="diff", paths=["b.txt"]))["diff"]
    assert ("+b" in diff, "+a" in diff) == (True, False)
