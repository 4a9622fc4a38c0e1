import json
import re
import shlex
import subprocess
import sys
import threading

import pytest

from ossbridge import BadInput, Bridge, Settings, brief, events, kind_of
from ossbridge.groups.items import request_for
from support.hosts import Watcher, until
from support.mcp_clients import stdio, use
from support.outside import OSSBRIDGE, REPOSITORY
from support.scripted import Failure, hang, say, write
from support.workspaces import fill, picture


def item_of(body):
    return body["messages"][1]["content"].rsplit(" <", 1)[1].split(">")[0]


def editor(body):
    """Writes `new` into its item's file, and `wrong` into one that is called bad."""
    if body["messages"][-1]["role"] == "user" and len(body["messages"]) == 2:
        return write(item_of(body), "wrong\n" if "bad" in item_of(body) else "new\n")
    return say("Done.")


EDIT = {"prompt": "Renew <{item}>", "check": "grep -qx new {item}"}


def outcomes(receipt):
    return [(item.item, item.status, item.applied) for item in receipt.items]


async def test_good_items_land_a_failing_one_does_not_and_one_undo_takes_all_back(bridge, model, project):
    fill(project, {"a.txt": "old\n", "bad.txt": "old\n", "sub/c.txt": "old\n", "out/d.txt": "", ".gitignore": "out\n"})
    before, host, model.otherwise = picture(project), Watcher(), editor
    receipt = await bridge.run(**EDIT, cwd=project, each_file="**/*.txt", host=host)
    assert (receipt.status, receipt.applied) == ("partial", True)
    assert outcomes(receipt) == [
        ("a.txt", "completed", True),
        ("bad.txt", "check_failed", False),
        ("sub/c.txt", "completed", True),
    ]
    assert [(project / name).read_text() for name in ("a.txt", "bad.txt", "sub/c.txt")] == ["new\n", "old\n", "new\n"]
    assert ([change.path for change in receipt.changes], receipt.usage.turns) == (
        ["a.txt", "sub/c.txt"],
        len(model.requests),
    )
    assert [event.done for event in host.of(events.Activity) if event.total] == [0, 1, 2, 3]
    assert [session.id for session in bridge.sessions()] == [receipt.session_id]
    assert "+wrong" in (await bridge.wait(receipt.items[1].session_id)).diff
    assert len({json.dumps(request["messages"][0]) for request in model.requests}) == 1
    undo = await bridge.undo(receipt.session_id)
    assert sorted(change.path for change in undo.undone) == ["a.txt", "sub/c.txt"]
    assert [*map(kind_of, undo.warnings)] == ["kept", "discarded"]
    assert picture(project) == before


async def test_a_manual_batch_is_applied_whole_but_for_what_failed(bridge, model, project):
    fill(project, {"a.txt": "old\n", "b.txt": "old\n", "bad.txt": "old\n"})
    before, model.otherwise = picture(project), editor
    session = (await bridge.run(**EDIT, cwd=project, each_file="*.txt", apply="manual")).session_id
    assert picture(project) == before
    assert [item.applied for item in (await bridge.apply(session, ["b.txt"])).items] == [False, True, False]
    assert [item.applied for item in (await bridge.apply(session)).items] == [True, True, False]
    assert [(project / name).read_text() for name in ("a.txt", "b.txt", "bad.txt")] == ["new\n", "new\n", "old\n"]
    await bridge.delete(session)
    assert bridge.sessions() == []


async def test_items_run_side_by_side_up_to_parallel(model, project):
    model.otherwise = say("Yes.", hold=(go := threading.Event()))
    async with Bridge(Settings.load(parallel=3)) as bridge:
        session = await bridge.start("Is <{item}> good?", cwd=project, question=True, each=list("abcde"))
        await until(lambda: len(model.requests) == 3)
        running = await bridge.wait(session, 0.2)
        assert (running.activity, len(model.requests)) == ("0 of 5 items done", 3)
        go.set()
        receipt = await bridge.wait(session)
    assert (receipt.status, receipt.applied, [*map(kind_of, receipt.warnings)]) == ("completed", None, ["no_citation"])
    assert {item.warnings for item in receipt.items} == {()}


async def test_a_dead_server_stops_the_batch_and_a_follow_up_runs_only_the_rest(model, project):
    model.play(say("One."))
    model.otherwise = Failure(503)
    async with Bridge(Settings.load(parallel=1, retry_seconds=0)) as bridge:
        first = await bridge.run("Is <{item}> good?", cwd=project, question=True, each=list("abc"))
        assert (first.status, [item.status for item in first.items]) == (
            "failed",
            ["completed", "failed", "skipped"],
        )
        model.requests.clear()
        model.otherwise = say("Two.")
        second = await bridge.run("Go on", session_id=first.session_id, question=True)
        with pytest.raises(BadInput, match="Every item"):
            await bridge.run("Go on", session_id=first.session_id, question=True)
    assert (second.status, [item.answer for item in second.items]) == ("completed", ["One.", "Two.", "Two."])
    assert ([*map(item_of, model.requests)], second.usage.turns) == (["b", "c"], 2)


async def test_cancelling_a_batch_stops_its_items(bridge, model, project):
    model.otherwise = lambda body: hang()
    session = await bridge.start("Is <{item}> good?", cwd=project, question=True, each=list("abcdef"))
    await until(lambda: len(model.requests) == 4)
    async with Bridge() as other:
        receipt = await other.cancel(session)
    assert (receipt.status, [item.status for item in receipt.items]) == (
        "cancelled",
        ["cancelled"] * 4 + ["skipped"] * 2,
    )


async def test_the_files_that_items_share_come_before_each_ones_own_code_so_that_they_are_cached(model, project):
    fill(project, {"shared.py": "common = 0\n", "a.py": "own_a = 1\n", "b.py": "own_b = 2\n"})
    model.otherwise = lambda body: say(json.dumps(re.findall(r"common|own_\w|Look", body["messages"][1]["content"])))
    async with stdio() as client:
        options = {"each": ["a.py", "b.py"], "files": ["shared.py"], "schema": {"type": "array"}}
        receipt = await use(client, "ask", prompt="Look at {item}", cwd=str(project), **options)
    assert [item["data"] for item in receipt["items"]] == [["common", "own_a", "Look"], ["common", "own_b", "Look"]]


async def test_fifty_answers_with_files_and_a_schema_fit_one_receipt_and_a_missing_file_costs_only_its_item(
    model, project
):
    names = [f"module{number}.py" for number in range(50)]
    fill(project, dict.fromkeys(names[1:], "x = 1\n"))
    model.otherwise = lambda body: say(json.dumps({"seen": "1:x = 1" in body["messages"][1]["content"]}))
    async with stdio() as client:
        receipt = await use(
            client, "ask", prompt="Seen?", cwd=str(project), each=names, files=["{item}"], schema={"type": "object"}
        )
    assert [item.get("data") for item in receipt["items"]] == [None, *[{"seen": True}] * 49]
    assert (receipt["status"], "No such file" in receipt["items"][0]["error"]) == ("partial", True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"each_file": "*.nothing"}, "no file"),
        ({"each": []}, "is empty"),
        ({"each": [str(number) for number in range(501)]}, "at most 500"),
        ({"each_file": "many/*"}, "over 500"),
        ({"each": ["a"], "prompt": "No mark, only {items}"}, "Put {item}"),
        ({"each": ["a"], "apply": "direct"}, "private copy"),
        ({"each": ["a"], "each_file": "*"}, "not both"),
        ({"each": ["a"], "files": ["gone.txt"]}, "No such file"),
        ({"each": ["a"], "best_of": 2}, "needs a `check`"),
        ({"each": ["a b"], "check": "sh -c 'cat {item}'"}, "cannot be kept as text"),
        ({"each": ["a b"], "check": 'echo "$(cat {item})"'}, "cannot be kept as text"),
    ],
)
async def test_a_bad_batch_is_refused_before_anything_starts(bridge, model, project, options, cause):
    fill(project, {f"many/{number}": "" for number in range(501 * ("500" in cause))})
    with pytest.raises(BadInput, match=cause):
        await bridge.run(**{"prompt": "Do {item}", "cwd": project} | options)
    assert (model.requests, bridge.sessions()) == ([], [])


@pytest.mark.parametrize(
    "item", ["a b; rm x", "it's", '"; touch x; "', "$(touch x)`touch x`", "*", "{item}", "a\\\nb", "plain"]
)
@pytest.mark.parametrize("place", ["{item}", "'{item}'", '"{item}"', '"it\'s" {item}', '"\\"" "{item}"'])
def test_an_item_stays_text_in_the_check(project, item, place):
    check = request_for(item, "-", {"check": f"printf '%s\\0' {place}"}, project).options["check"]
    printed = subprocess.check_output(["bash", "-c", check], cwd=project, text=True)
    assert (printed.split("\0")[-2], list(project.iterdir())) == (item, [])


async def test_only_the_mark_is_replaced_and_an_item_is_no_pattern(bridge, model, project):
    fill(project, {"[id].tsx": "old\n"})
    model.otherwise = editor
    receipt = await bridge.run("Renew <{item}> {0} {other}", cwd=project, each=["[id].tsx"], allowed_paths=["{item}"])
    assert (outcomes(receipt), brief(receipt).status) == ([("[id].tsx", "completed", True)], "completed")
    assert "Renew <[id].tsx> {0} {other}" in model.last_message(0)


@pytest.mark.parametrize(
    ("glob", "items"),
    [
        ("app/[id]/page.tsx", ["app/[id]/page.tsx"]),
        ("**/*.{ts,tsx}", ["app/[id]/page.tsx", "app/i/page.tsx", "lib/a.ts"]),
    ],
)
async def test_each_file_takes_real_names_and_braces_and_enters_no_other_checkout(bridge, model, project, glob, items):
    fill(project, {"app/[id]/page.tsx": "", "app/i/page.tsx": "", "lib/a.ts": "", ".worktrees/side/a.ts": ""})
    for checkout in (project, project / ".worktrees/side"):
        subprocess.run(["git", "init", "-q", checkout], check=True)
    model.otherwise = say("Nothing needs changing.")
    receipt = await bridge.run("Read {item}", cwd=project, each_file=glob, mode="plan")
    assert [item.item for item in receipt.items] == items


def test_the_command_line_lists_the_items_and_fails_for_a_partial_batch(model, project):
    fill(project, {"a.txt": "old\n", "bad.txt": "old\n"})
    model.otherwise = editor
    command = shlex.split("run 'Renew <{item}>' --check 'grep -qx new {item}' --each a.txt --each bad.txt")
    done = subprocess.run([OSSBRIDGE, *command], cwd=project, capture_output=True, text=True)
    assert (done.returncode, "bad.txt  check_failed, not applied" in done.stdout) == (1, True)
    assert "2 of 2 items done" in done.stderr


def test_the_example_gives_each_item_its_tries(model, project):
    fill(project, {"a.txt": "old\n"})
    model.play(write("a.txt", "wrong\n"), *[say("Done.")] * 3)
    model.otherwise = editor
    command = [sys.executable, REPOSITORY / "examples/batch.py", project, "*.txt", *EDIT.values(), "--best-of", "2"]
    assert "a.txt: completed, applied" in subprocess.check_output(command, text=True)
    assert (project / "a.txt").read_text() == "new\n"
