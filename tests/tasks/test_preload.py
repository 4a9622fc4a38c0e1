"""A large workspace's snapshot is loaded while the model writes its first reply."""

import sys
import threading

import anyio
import pytest

from ossbridge import Bridge
from ossbridge.workspace.changes.ledger import Ledger
from support.scripted import Turn, say, shell
from support.workspaces import fill


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
async def test_only_a_task_that_may_write_loads_it_and_before_the_reply(model, project, monkeypatch):
    fill(project, {f"{number}.txt": "old\n" for number in range(200)})
    reply, loaded, files = Turn("Done.", hold=threading.Event()), threading.Event(), Ledger.files
    model.play(shell("true"), say("Done."), say("A plan."), reply)
    async with Bridge() as bridge:
        await bridge.run("Go", cwd=project, mode="bypassPermissions")
    monkeypatch.setattr(Ledger, "files", lambda ledger: loaded.set() or files(ledger))
    async with Bridge() as bridge:
        await bridge.run("Think", cwd=project, mode="plan")
        assert not loaded.is_set()
        session = await bridge.start("Go", cwd=project, mode="bypassPermissions")
        in_time = await anyio.to_thread.run_sync(loaded.wait, 30)
        reply.hold.set()
        receipt = await bridge.wait(session)
    assert (in_time, receipt.status, receipt.changes) == (True, "completed", ())
