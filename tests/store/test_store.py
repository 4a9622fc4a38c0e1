"""The store under faults: a clear error, and nothing lost."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest

from ossbridge import Bridge, Settings, StoreError
from support.outside import OSSBRIDGE, unavailable
from support.scripted import say, write


async def one_task(model, project, **settings):
    model.otherwise = say("Done.")
    async with Bridge(Settings.load(**settings)) as bridge:
        return await bridge.run("First", cwd=project)


@contextmanager
def small_disk(folder):
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "none", folder], capture_output=True).returncode:
        unavailable("mounting a small disk needs root on Linux")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(path):
    with open(path, "wb", buffering=0) as file, pytest.raises(OSError, match="No space"):
        while True:
            file.write(b"x" * 4096)


async def test_the_store_is_for_its_owner_only(model, project, home):
    await one_task(model, project)
    assert (home / "store.sqlite3").stat().st_mode & 0o077 == 0


async def test_a_store_from_a_newer_version_is_refused_and_left_as_it_is(model, project, home):
    await one_task(model, project)
    with closing(sqlite3.connect(home / "store.sqlite3")) as connection:
        connection.execute("PRAGMA user_version = 999")
    before = (home / "store.sqlite3").read_bytes()
    with pytest.raises(StoreError, match=r"format 999.*Upgrade ossbridge"):
        await one_task(model, project)
    assert (home / "store.sqlite3").read_bytes() == before


@pytest.mark.parametrize("start", [0, 4096])
async def test_a_damaged_store_is_refused_and_left_as_it_is(model, project, home, start):
    await one_task(model, project)
    path = home / "store.sqlite3"
    damaged = path.read_bytes()[:start].ljust(path.stat().st_size, b"\xaa")
    path.write_bytes(damaged)
    with pytest.raises(StoreError, match="damaged"):
        await one_task(model, project)
    assert path.read_bytes() == damaged


async def test_a_read_only_store_says_so_and_opens_whole_afterwards(model, project, home):
    with small_disk(home):
        session = (await one_task(model, project)).session_id
        subprocess.run(["mount", "-o", "remount,ro", home], check=True)
        with pytest.raises(StoreError, match="writable"):
            await one_task(model, project)
        subprocess.run(["mount", "-o", "remount,rw", home], check=True)
        async with Bridge() as bridge:
            assert (await bridge.wait(session)).answer == "Done."


async def test_a_disk_that_fills_up_in_a_task_fails_it_and_the_session_goes_on(model, project, home):
    model.play(write("a.txt", "a\n"), lambda body: fill(home / "ballast") or say("- Done" * 5000), say("Again."))
    with small_disk(home):
        async with Bridge() as bridge:
            receipt = await bridge.run("Go", cwd=project)
            assert receipt.status == "failed"
            assert "disk is full" in receipt.error
            (home / "ballast").unlink()
            assert [change.path for change in (await bridge.wait(receipt.session_id)).changes] == ["a.txt"]
            await bridge.undo(receipt.session_id)
            assert os.listdir(project) == []
            assert (await bridge.run("Go on", session_id=receipt.session_id)).status == "completed"


async def test_eight_processes_create_and_share_one_store(model, project):
    model.otherwise = lambda body: say(body["messages"][1]["content"])
    command = [OSSBRIDGE, "run", "--json"]
    runs = [subprocess.Popen([*command, f"Task {n}"], cwd=project, stdout=subprocess.PIPE) for n in range(8)]
    receipts = [json.loads(run.communicate()[0]) for run in runs]
    assert [receipt["answer"] for receipt in receipts] == [f"Task {n}" for n in range(8)]
    async with Bridge() as bridge:
        assert {session.id: session.status for session in bridge.sessions()} == {
            receipt["session_id"]: "completed" for receipt in receipts
        }
