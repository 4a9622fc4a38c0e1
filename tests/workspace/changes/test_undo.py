import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from ossbridge import Change, UndoRefused
from support.outside import OSSBRIDGE
from support.scripted import say, shell, write
from support.workspaces import fill, picture, sh


@pytest.fixture
def task(bridge, model, project):
    async def run(*steps, **options):
        model.play(*steps, say("Done."))
        return await bridge.run("Work", cwd=project, mode="bypassPermissions", **options)

    return run


async def test_each_undo_goes_one_changing_task_further_back(bridge, task, project):
    fill(project, {"a": "0\n"})
    session = (await task(write("a", "1\n"), write("new/b", "1\n"))).session_id
    await task(shell("echo 2 >> a"), session_id=session)
    await task(session_id=session)
    assert (await bridge.undo(session)).undone == (Change("a", "modified", 0, 1),)
    assert (project / "a").read_text() == "1\n"
    assert (await bridge.undo(session)).undone == (Change("a", "modified", 1, 1), Change("new/b", "deleted", 0, 1))
    assert picture(project) == {"a": ("-rw-r--r--", b"0\n")}
    with pytest.raises(UndoRefused, match="No task in this session has changes"):
        await bridge.undo(session)


async def test_the_receipt_keeps_the_tasks_status_and_the_model_is_told(bridge, model, task):
    stopped = await task(write("a", "1\n"), max_turns=1)
    receipt = await bridge.undo(stopped.session_id)
    assert (receipt.status, receipt.changes, receipt.check, receipt.diff) == ("limit", (), None, "")
    await task(session_id=stopped.session_id)
    assert "The user undid" in json.dumps(model.requests[-1])


async def test_undo_refuses_whole_and_names_what_changed_since(bridge, task, project):
    fill(project, {"gone": "0\n"})
    session = (await task(shell("echo 1 | tee a b; rm gone"))).session_id
    fill(project, {"b": "newer\n", "gone": "newer\n"})
    before = picture(project)
    with pytest.raises(UndoRefused, match=r"changed since the task: b, gone\."):
        await bridge.undo(session)
    assert picture(project) == before


async def test_what_undo_overwrites_can_be_got_back(bridge, task, project):
    fill(project, {"a": "0\n"})
    session = (await task(shell("echo 1 > a; mkdir d; echo 1 > d/b; ln -s a link"))).session_id
    after = picture(project)
    kept = Path(re.search(r"kept in (.+)\. Copy", (await bridge.undo(session)).warnings[0])[1])
    assert picture(kept) == after


async def test_a_fork_has_only_its_own_changes_to_undo(bridge, task, project):
    session = (await task(write("a", "1\n"))).session_id
    fork = (await bridge.fork(session)).id
    await task(write("b", "1\n"), session_id=fork)
    await bridge.undo(fork)
    with pytest.raises(UndoRefused, match=f"fork.*{session}"):
        await bridge.undo(fork)
    assert list(picture(project)) == ["a"]


async def test_the_command_undoes_from_another_process(task, project):
    session = (await task(write("a", "1\n"))).session_id
    done = subprocess.run([OSSBRIDGE, "undo", session, "--json"], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["undone"] == [{"path": "a", "kind": "deleted", "added": 0, "removed": 1}]
    again = subprocess.run([OSSBRIDGE, "undo", session], capture_output=True, text=True)
    assert (again.returncode, again.stderr) == (1, "Error: No task in this session has changes to undo.\n")
    assert picture(project) == {}


@pytest.mark.parametrize("script", ["echo 1 > d/a", "rm d/a"])
async def test_undo_never_writes_through_a_link(work, project, tmp_path, script):
    fill(project, {"d/a": "0\n"})
    await work.run(script)
    await work.report()
    elsewhere = shutil.move(project / "d", tmp_path / "elsewhere")
    (project / "d").symlink_to(elsewhere)
    before = picture(elsewhere)
    with pytest.raises(UndoRefused, match="d/a"):
        await work.undo()
    assert picture(elsewhere) == before


async def test_a_folder_that_the_task_made_goes_unless_it_holds_anothers_file(work, project):
    await work.run("mkdir -p ours/__pycache__ shared; touch ours/a ours/__pycache__/a.pyc shared/a")
    await work.report()
    fill(project, {"shared/theirs": ""})
    assert "stay because they hold other files: shared." in (await work.undo()).warnings[-1]
    assert set(picture(project)) == {"shared", "shared/theirs"}


async def test_a_folder_with_anothers_file_is_not_swapped_back_for_a_file(work, project):
    fill(project, {"a": "0\n"})
    await work.run("rm a; mkdir a; touch a/ours")
    await work.report()
    fill(project, {"a/theirs": ""})
    with pytest.raises(UndoRefused, match=r"since the task: a\."):
        await work.undo()


async def test_modes_and_empty_folders_come_back(work, project):
    sh(project, "mkdir -m 700 empty; echo 1 > key; chmod 400 key")
    before = picture(project)
    await work.run("rm -rf empty key")
    await work.report()
    await work.undo()
    assert picture(project) == before


@pytest.mark.parametrize("script", ["chmod 777 private", "chmod 500 private", "rm -r private", "rmdir closed"])
async def test_a_folder_gets_its_mode_back(work, project, script):
    sh(project, "mkdir -m 750 private; mkdir -m 555 closed; echo 0 > private/a")
    before = picture(project)
    await work.run(f"echo 1 > private/a; {script}")
    await work.report()
    await work.undo()
    assert picture(project) == before


async def test_undo_merges_round_later_work_and_can_be_repeated(work, project):
    fill(project, {"a": "same\n" * 4 + "one\ntwo\nthree\n"})
    await work.run("sed -i '1d; s/one/task/' a")
    await work.report()
    sh(project, "sed -i 's/three/later/' a; chmod +x a")
    restored = await work.undo()
    assert "keep that work: a." in restored.warnings[1]
    await work.undo()
    assert picture(project) == {"a": ("-rwxr-xr-x", b"same\n" * 4 + b"one\ntwo\nlater\n")}


@pytest.mark.parametrize("later", ["sed -i s/task/later/ a", "sed -i s/two/later/ a", "rm a", r"printf '\0' >> b"])
async def test_a_real_conflict_changes_nothing(work, project, later):
    fill(project, {"a": "one\ntwo\nthree\n", "b": b"\0\n\n\n", "c": "one\ntwo\nthree\n"})
    await work.run(r"sed -i s/one/task/ a c; printf '\0task\n\n\n' > b")
    await work.report()
    sh(project, f"{later}; echo later >> c")
    before = picture(project)
    with pytest.raises(UndoRefused, match=rf"since the task: {later[-1]}\."):
        await work.undo()
    assert picture(project) == before


async def test_some_paths_can_be_undone_and_the_rest_later(work, project):
    fill(project, {"a": "0\n", "ab": "0\n", "old/x": "0\n", "old/y": "0\n", ".gitignore": "data\n", "data/z": ""})
    before = picture(project)
    await work.run("mkdir -p new/deep; echo 1 | tee a ab new/deep/x new/y; rm -r old; mv data set")
    await work.report()
    restored = await work.tracker.restore(["a", "new/deep/x", "old/x"])
    assert (restored.partial, [warning.kind for warning in restored.warnings]) == (True, ["kept"])
    assert set(picture(project)) == {".gitignore", "a", "ab", "new", "new/y", "old", "old/x", "set", "set/z"}
    assert [(project / name).read_text() for name in ("a", "ab")] == ["0\n", "1\n"]
    fill(project, {"a": "theirs\n"})
    assert (await work.tracker.restore(["set/z"])).partial
    assert not (await work.tracker.restore(["ab", "new", "old"])).partial
    assert picture(project) == before | {"a": ("-rw-r--r--", b"theirs\n")}
