"""A new process loads a large workspace's snapshot before its first command. Nothing but the time may differ."""

import sys

import anyio
import pytest

from ossbridge import Settings
from ossbridge.workspace.changes import snapshot
from ossbridge.workspace.changes.ledger import Ledger
from support.workspaces import commit, fill, kinds, picture, sh, working

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")


@pytest.fixture
async def later(project, monkeypatch):
    """A task in a new process, after another has left a snapshot."""
    monkeypatch.setattr(snapshot, "INOTIFY_FROM", 3)
    fill(project, {".gitignore": "*.env\n", "a.env": "key\n", "src/a.py": "a\n", "src/b.py": "b\n"})
    commit(project)
    async with working(project) as work:
        await work.run("true")
        await work.report()
    async with working(project) as work:
        yield work.next()


@pytest.fixture
def loads(later, monkeypatch):
    """Grows each time that a saved snapshot is read."""
    calls, files = [], Ledger.files
    monkeypatch.setattr(Ledger, "files", lambda ledger: calls.append(1) or files(ledger))
    return calls


async def test_the_first_command_finds_it_loaded_and_the_users_changes_are_not_the_tasks(later, loads, project):
    sh(project, "echo before > src/a.py")
    await later.tracker.preload()
    await later.tracker.preload()
    assert len(loads) == 1
    sh(project, "echo meanwhile > src/b.py; echo new > c.py")
    before = picture(project)
    await later.run("echo task | tee src/a.py src/b.py")
    assert (kinds(await later.report()), len(loads)) == ({"src/a.py": "modified", "src/b.py": "modified"}, 1)
    await later.undo()
    assert picture(project) == before


async def test_a_task_that_then_runs_no_command_is_blamed_for_nothing(later, project):
    await later.tracker.preload()
    sh(project, "rm a.env; git commit -qm more --allow-empty")
    await later.write("src/a.py", "edited\n")
    report = await later.report()
    assert (kinds(report), report.warnings) == ({"src/a.py": "modified"}, ())


async def test_it_leaves_the_record_of_a_task_that_has_begun(later, loads):
    await later.write("src/a.py", "edited\n")
    await later.tracker.preload()
    assert (kinds(await later.report()), loads) == ({"src/a.py": "modified"}, [])


async def test_a_cancel_leaves_the_saved_snapshot_sound(later, project, monkeypatch):
    sh(project, "echo user > src/a.py")
    files = Ledger.files
    with anyio.CancelScope() as scope, monkeypatch.context() as patch:
        patch.setattr(Ledger, "files", lambda ledger: anyio.from_thread.run_sync(scope.cancel) or files(ledger))
        await later.tracker.preload()
    assert scope.cancelled_caught
    await later.run("echo task > src/a.py")
    assert "-user\n+task" in (await later.report()).diff


async def test_a_small_workspace_is_not_loaded(later, loads, monkeypatch):
    monkeypatch.setattr(snapshot, "INOTIFY_FROM", 200)
    await later.tracker.preload()
    assert loads == []


async def test_nothing_is_saved_where_no_command_has_ever_run(work):
    await work.tracker.preload()
    assert not (Settings.load().state_dir / "undo").exists()
