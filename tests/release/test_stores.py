"""Each store here was written by a released version, and is never changed. Every later version opens it whole."""

import dataclasses
import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ossbridge import Bridge
from ossbridge.store.schema import FORMAT_VERSION
from support.scripted import say, write

STORES = sorted(Path(__file__).parent.glob("store-*"))


@pytest.fixture(params=STORES, ids=lambda folder: folder.name)
def expected(request, home, project):
    """Puts the store in place, with its workspace moved to `project`."""
    shutil.copytree(request.param / "home", home)
    shutil.copytree(request.param / "project", project, dirs_exist_ok=True)
    with closing(sqlite3.connect(home / "store.sqlite3")) as database, database:
        for table in ("sessions", "issues"):
            database.execute(f"UPDATE {table} SET cwd = ?", [os.fsencode(project)])
    return json.loads((request.param / "expected.json").read_text())


def known_part(now, then):
    """`now` without the fields that were added since `then`."""
    if isinstance(then, dict):
        return {key: known_part(now[key], value) for key, value in then.items()}
    return [known_part(*pair) for pair in zip(now, then, strict=True)] if isinstance(then, list) else now


def test_the_current_format_has_a_store():
    assert f"store-{FORMAT_VERSION}" in [folder.name for folder in STORES]


async def test_every_session_event_and_issue_is_there(expected, project):
    async with Bridge() as bridge:
        sessions = {session.id: dataclasses.asdict(session) for session in bridge.sessions()}
        assert known_part(sessions, expected["sessions"]) == expected["sessions"]
        for session, log in expected["events"].items():
            now = [[type(record.event).__name__, dataclasses.asdict(record)] for record in bridge.records(session)]
            assert known_part(now, log) == log
            assert all(
                log[0][1]["event"]["prompt"] in bridge.export(session, form) for form in ("rlog", "atif", "jsonl")
            )
            assert (await bridge.wait(session)).status == expected["sessions"][session]["status"]
            starts = [entry for entry in log if entry[0] == "TaskStarted"]
            receipts = [await bridge.wait(session, task=number) for number in range(1, len(starts) + 1)]
            assert [receipt.task for receipt in receipts] == [*range(1, len(starts) + 1)]
            assert all(receipt.status != "running" for receipt in receipts)
        issues = bridge.backlog(project).issues()
        assert [[i.id, i.text, i.check, i.status, i.session_id] for i in issues] == expected["issues"]
        assert issues[0].receipt.status == "completed"


async def test_its_tasks_can_be_undone_and_its_session_goes_on(expected, model, project):
    model.play(say("Hello again."))
    async with Bridge() as bridge:
        await bridge.undo(expected["main"])
        assert (project / "a.txt").read_text() == "one\n"
        await bridge.undo(expected["main"])
        assert os.listdir(project) == ["notes.txt"]
        assert (await bridge.run("Go on", session_id=expected["main"])).status == "completed"
    seen = json.dumps(model.requests[0]["messages"])
    assert ("Make files." in seen, "Change a.txt" in seen, "A detour" in seen) == (True, True, False)


@pytest.mark.parametrize("expected", [Path(__file__).with_name("groups-2")], indirect=True, ids=["groups-2"])
async def test_stored_batches_and_tries_can_be_applied_resumed_and_undone(expected, model, project):
    def renewed():
        return [path.stem for path in sorted(project.iterdir()) if path.read_text() == "new\n"]

    model.play(write("bad.txt", "new\n"), say("Done."))
    async with Bridge() as bridge:
        batch = await bridge.wait(expected["batch"])
        assert [(item.status, item.applied) for item in batch.items] == [("completed", True)] * 2 + [
            ("check_failed", False)
        ]
        assert (await bridge.wait(expected["tries"])).attempts == 1
        assert (await bridge.apply(expected["manual"])).applied
        assert (await bridge.run("Go on", session_id=expected["batch"])).status == "completed"
        assert (renewed(), len(model.requests)) == (["a", "b", "bad", "c", "d"], 2)
        for session in expected.values():
            await bridge.undo(session)
    assert renewed() == []
