"""What the store costs must follow the work, and not the size of a file or the age of a session."""

import json
import sqlite3
from contextlib import closing

import anyio
import pytest

from ossbridge import Bridge, Settings, events
from ossbridge.store import codec
from support.hosts import Watcher
from support.mcp_clients import stdio, use
from support.scripted import call, say, write

LONG = "".join(f"line {number} of a long file, with some more words\n" for number in range(45_000))


def edit(old, new):
    return call("edit_file", path="big.txt", old_string=old, new_string=new)


def logged_diffs(bridge, session):
    return [diff for record in bridge.records(session) for diff in getattr(record.event, "diffs", ())]


@pytest.mark.parametrize("text", [LONG, LONG.replace("\n", ";")], ids=["lines", "one line"])
async def test_small_edits_of_a_large_file_are_stored_small_and_shown_whole(model, project, home, text):
    (project / "big.txt").write_text(text)
    model.play(*(edit(f"line {n}000 of", f"edit {n}000 of") for n in range(1, 21)), say("Done."))
    async with Bridge() as bridge:
        session = (await bridge.run("Go", cwd=project, host=(host := Watcher()))).session_id
        diffs = logged_diffs(bridge, session)
    assert len(text) > 2_000_000
    assert sum(file.stat().st_size for file in home.glob("store.sqlite3*")) < 4_000_000
    assert [
        diff.old.replace(f"line {n}000 of", f"edit {n}000 of") == diff.new != diff.old
        for n, diff in enumerate(diffs, 1)
    ] == [True] * 20
    assert host.of(events.ToolStarted)[0].diffs[0].old == text


async def test_changes_far_apart_are_all_kept_and_a_short_file_is_kept_whole(bridge, model, project):
    (project / "big.txt").write_text(f"mark\n{LONG}mark\n")
    model.play(call("edit_file", path="big.txt", old_string="mark", new_string="done", replace_all=True))
    model.play(write("short.txt", LONG[:10_000]), say("Done."))
    far, short = logged_diffs(bridge, (await bridge.run("Go", cwd=project)).session_id)
    assert (far.old.count("mark"), far.new.count("done"), short.new) == (2, 2, LONG[:10_000])
    assert "[... 44,994 unchanged lines ...]" in far.new


async def test_the_server_answers_while_another_process_holds_the_write_lock(model, project, home):
    model.otherwise = say("Done.")
    async with stdio("legacy") as client:
        await use(client, "run_task", prompt="First", cwd=str(project))
        receipts = []

        async def delegate():
            receipts.append(await use(client, "run_task", prompt="Second", cwd=str(project)))

        with closing(sqlite3.connect(home / "store.sqlite3", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            async with anyio.create_task_group() as group:
                group.start_soon(delegate)
                for _ in range(10):
                    await anyio.sleep(0.05)
                    await client.list_tools()
                assert receipts == []
                other.rollback()
    assert receipts[0]["status"] == "completed"


async def compacted_session(bridge, model, project, tasks):
    model.otherwise = lambda body: say("Done. " + "word " * 200)
    session = (await bridge.run("Task 1", cwd=project, effort="high")).session_id
    for number in range(2, tasks + 1):
        await bridge.run(f"Task {number}", session_id=session)
    model.play(say("## Goal\nThe summary."))
    await bridge.compact(session)
    return session


async def test_a_task_after_a_compaction_reads_nothing_that_the_summary_stands_for(model, project, monkeypatch):
    read, decode, counts = [], codec.decode, []
    monkeypatch.setattr(codec, "decode", lambda *row: read.append(row) or decode(*row))
    async with Bridge(Settings.load(keep_recent_tokens=400)) as bridge:
        for tasks in (4, 12):
            session = await compacted_session(bridge, model, project, tasks)
            read.clear()
            await bridge.run("Next", session_id=session)
            counts.append(len(read))
        started = bridge.records(session, task=13)[0].event
    assert counts[0] == counts[1]
    assert ("The summary." in json.dumps(model.requests[-1]), started.effort) == (True, "high")


async def test_a_rewind_past_the_compaction_brings_the_older_messages_back(model, project):
    async with Bridge(Settings.load(keep_recent_tokens=400)) as bridge:
        session = await compacted_session(bridge, model, project, 5)
        await bridge.rewind(session, 3)
        await bridge.run("Next", session_id=session)
    said = [message["content"] for message in model.requests[-1]["messages"] if message["role"] == "user"]
    assert said == ["Task 1", "Task 2", "Next"]
