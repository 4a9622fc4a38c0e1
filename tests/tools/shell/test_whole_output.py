"""The file with the whole of an output that was cut."""

import re
from pathlib import Path

import pytest

from support.hosts import Watcher
from support.scripted import call, say, shell


def saved(body):
    result = next(message["content"] for message in body["messages"] if message["role"] == "tool")
    return re.search(r"The whole output is in (\S+)\. ", result)[1]


@pytest.mark.parametrize(
    "options", [{"mode": "auto"}, {"mode": "plan"}, {"mode": "auto", "apply": "manual"}], ids=["auto", "plan", "copy"]
)
async def test_the_model_reads_and_searches_it_unasked_until_the_task_ends(bridge, model, project, options):
    model.play(
        shell("seq 30000"),
        lambda body: call("open_file", path=saved(body), line_start=12345, line_end=12345),
        lambda body: call("search", path=saved(body), query="23456"),
        lambda body: shell(f"grep -c . {saved(body)}"),
    )
    model.otherwise, host = say("Nothing needs changing."), Watcher()
    receipt = await bridge.run("Go", cwd=project, host=host, **options)
    assert "cut" in model.last_message(1) and model.last_message(2).startswith("12345:12345\n")
    assert model.last_message(3).endswith(":23456:23456") and model.last_message(4) == "30000\n[exit code 0]"
    assert not host.questions and not receipt.changes and not Path(saved(model.requests[-1])).exists()


async def test_a_path_that_leaves_its_folder_still_needs_permission(bridge, model, project):
    (project.parent / "private").write_text("A secret.")
    model.play(
        shell("seq 30000"),
        lambda body: call("open_file", path=f"{Path(saved(body)).parent}{'/..' * 20}{project.parent}/private"),
    )
    model.otherwise, host = say("Nothing needs changing."), Watcher()
    await bridge.run("Go", cwd=project, mode="auto", host=host)
    assert "Not done" in model.last_message(2) and len(host.questions) == 1
