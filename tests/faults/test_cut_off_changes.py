"""A process is killed at a chosen moment, and another takes over."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from support.hosts import until
from support.outside import OSSBRIDGE, REPOSITORY
from support.scripted import shell, write
from support.workspaces import Work, fill, kinds, picture, working

CHILD = """
import sys, time, anyio
from pathlib import Path
from support.workspaces import fill, working

async def main(root):
    async with working(root) as work:
{}

anyio.run(main, Path(sys.argv[1]))
"""
STALLED = """
        async with work.tracker.watching():
            fill(root, {"a": "task", ".gitignore": "a"})
            print(flush=True)
            time.sleep(300)
"""
RENAMING = """
        import os
        from ossbridge.workspace.files import atomic
        os.replace = lambda *paths: (print(flush=True), time.sleep(300))
        async with work.tracker.editing([root / "new/a"]):
            atomic.commit({root / "new/a": atomic.FileEntry(b"task")})
"""
UNDOING = """
        print(flush=True)
        await work.undo()
"""
FILES = {f"{number % 20}/{number}": str(number) for number in range(300)}


@contextmanager
def killed_after(body, project):
    command = [sys.executable, "-c", CHILD.format(body), project]
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY / "tests")}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as child:
        try:
            assert child.stdout.readline()
            yield
        finally:
            child.kill()


async def test_a_killed_commands_changes_are_known_even_after_another_task_ran(project):
    fill(project, {"a": "0", ".gitignore": "old", "old": "precious"})
    with killed_after(STALLED, project):
        pass
    async with working(project) as work:
        later = Work(work.changes, project, 9)
        await later.run("true")
        await later.report()
        report = await work.report()
    assert kinds(report) == {".gitignore": "modified", "a": "modified"}
    assert report.warnings[0].startswith("The task was cut off during an action")


@pytest.mark.parametrize("body", [STALLED, RENAMING])
@pytest.mark.parametrize("folder", [".", "new", ".."])
async def test_a_killed_task_does_not_take_on_a_later_tasks_work(tmp_path, body, folder):
    fill(project := tmp_path.resolve() / "outer/project", {"a": "0", "new/b": ""})
    with killed_after(body, project):
        pass
    async with working(project) as work:
        later = Work(work.changes, (project / folder).resolve(), 9)
        await later.write(project / "new/a", "later")
        await later.report()
        assert "new/a" not in kinds(await work.report())
        await work.undo(".")
    assert [(project / name).read_text() for name in ("a", "new/a")] == ["0", "later"]


async def test_a_task_that_still_runs_is_not_taken_for_dead(project):
    async with working(project) as work, working(project) as other:
        async with work.tracker.watching():
            await other.next().tracker.settle_dead()
            fill(project, {"a": "task"})
        report = await work.report()
    assert (kinds(report), report.warnings) == ({"a": "added"}, ())


async def test_a_write_that_was_killed_before_its_rename_leaves_no_spare_file(project):
    with killed_after(RENAMING, project):
        assert len(list(project.glob("new/*"))) == 1
    async with working(project) as work:
        assert kinds(await work.report()) == {}
        assert list(project.glob("new/*")) == []
        await work.undo(".")
    assert list(project.iterdir()) == []


@pytest.mark.parametrize("progress", ["0/0", "19/99"])
async def test_a_killed_undo_is_finished_by_the_next(project, progress):
    fill(project, FILES)
    before = picture(project)
    async with working(project) as work:
        await work.run("rm -r [0-9] 19; touch 0 1 2; for file in 1?/*; do echo >> $file; done")
        await work.report()
        with killed_after(UNDOING, project):
            deadline = time.monotonic() + 60
            while not (project / progress).exists() and time.monotonic() < deadline:
                time.sleep(0.001)
        await work.undo()
    assert picture(project) == before


async def test_a_task_killed_in_a_command_reads_as_interrupted_and_is_undone(bridge, model, project):
    fill(project, {"a": "0\n", "b": "0\n"})
    before = picture(project)
    model.play(write("a", "1\n"), shell("rm b; touch started; sleep 60"))
    command = [OSSBRIDGE, "run", "Work", "--cwd", project, "--mode", "bypassPermissions"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        try:
            await until((project / "started").exists, 120)
        finally:
            child.kill()
    receipt = await bridge.wait(bridge.sessions()[0].id)
    assert (receipt.status, kinds(receipt)) == ("interrupted", {"a": "modified", "b": "deleted", "started": "added"})
    assert receipt.warnings[0].endswith("only if you name them: b, started.")
    assert [change.path for change in (await bridge.undo(receipt.session_id)).undone] == ["a"]
    await bridge.undo(receipt.session_id, ["."])
    assert picture(project) == before
