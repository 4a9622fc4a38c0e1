"""Undoing some paths, and how an undone task is shown, through the doors."""

import json
import subprocess

import pytest

from ossbridge import BadInput, Change, UndoRefused
from support.outside import OSSBRIDGE
from support.scripted import say, shell
from support.workspaces import fill, picture


@pytest.fixture
def task(bridge, model, project):
    async def run(script, **options):
        model.play(shell(script), say("Done."))
        return (await bridge.run("Work", cwd=project, mode="bypassPermissions", **options)).session_id

    return run


def command(*arguments):
    return subprocess.run([OSSBRIDGE, *arguments], capture_output=True, text=True, check=True).stdout


async def test_the_rest_of_a_partly_undone_task_stands_until_it_is_undone_too(bridge, task, project):
    session = await task("mkdir d; echo 1 | tee a b d/c")
    assert (await bridge.undo(session, ["./a", str(project / "d")])).undone == (
        Change("a", "deleted", 0, 1),
        Change("d/c", "deleted", 0, 1),
    )
    receipt = await bridge.wait(session)
    assert receipt.warnings == ("Of these changes, those to a, d/c have since been undone.",)
    assert [change.path for change in (await bridge.session_diff(receipt)).changes] == ["b"]
    assert not bridge.session(session).undone
    fill(project, {"a": "theirs"})
    assert json.loads(command("undo", session, "b", "--json"))["undone"][0]["path"] == "b"
    assert list(picture(project)) == ["a"]
    (listed,) = json.loads(command("sessions", "--json"))
    assert (listed["status"], listed["undone"]) == ("completed", True)
    assert command("sessions").splitlines()[1].split()[1] == "undone"
    await task("true", session_id=session)
    assert not bridge.session(session).undone


async def test_a_path_is_undone_in_the_latest_task_that_changed_it(bridge, task, project):
    fill(project, {"a": "0\n"})
    session = await task("echo 1 > a")
    await task("echo 2 | tee a b", session_id=session)
    await task("echo 3 > c", session_id=session)
    assert [(await bridge.undo(session, ["a"])).task for _ in "12"] == [2, 1]
    assert {path: content for path, (_, content) in picture(project).items()} == {"a": b"0\n", "b": b"2\n", "c": b"3\n"}
    with pytest.raises(UndoRefused, match=r"changes to undo in a\."):
        await bridge.undo(session, ["a"])


async def test_a_wrong_path_undoes_nothing(bridge, task, project):
    session = await task("touch a b")
    wrong = {"no change to undo in typo": ["a", "typo"], "no path in": ["../a"], "`` is no": [""], "be a list": "a"}
    for cause, paths in wrong.items():
        with pytest.raises(BadInput, match=cause):
            await bridge.undo(session, paths)
    assert sorted(picture(project)) == ["a", "b"]


async def test_a_task_that_only_moved_an_ignored_folder_is_undone(bridge, task, project):
    fill(project, {".gitignore": "data*\n", "data/rows": "1\n"})
    before = picture(project)
    session = await task("mv data data.old")
    assert (await bridge.undo(session)).undone == (Change("data.old/", "deleted"), Change("data/", "added"))
    assert picture(project) == before


async def test_a_path_through_a_link_names_the_unapplied_work_and_not_the_task_before(bridge, task, project, tmp_path):
    (tmp_path / "link").symlink_to(project)
    session = await task("echo 1 > a")
    await task("echo 2 > a", session_id=session, apply="manual")
    receipt = await bridge.undo(session, [str(tmp_path / "link/a")])
    assert (receipt.task, receipt.applied) == (2, False)
    assert (project / "a").read_text() == "1\n"


async def test_applied_work_is_undone_by_path(bridge, task, project):
    session = await task("echo 1 | tee a b", apply="manual")
    await bridge.apply(session, ["a"])
    await bridge.undo(session, ["a"])
    await bridge.apply(session)
    assert not bridge.session(session).undone
    assert (await bridge.undo(session)).undone == (Change("b", "deleted", 0, 1),)
    assert (picture(project), bridge.session(session).undone) == ({}, True)


async def test_work_is_applied_by_a_path_that_leads_through_a_link(bridge, task, project, tmp_path):
    (tmp_path / "link").symlink_to(project)
    session = await task("echo 1 | tee a b", apply="manual")
    with pytest.raises(BadInput, match="is no path in"):
        await bridge.apply(session, [str(tmp_path / "a")])
    await bridge.apply(session, [str(tmp_path / "link/a")])
    assert ((project / "a").exists(), (project / "b").exists()) == (True, False)


async def test_a_stray_file_beside_the_unapplied_work_does_not_stop_a_removal(bridge, task, project):
    kept, removed = [await task(f"echo 1 > {name}", apply="manual") for name in "ab"]
    (bridge.settings.state_dir / "unapplied/.DS_Store").touch()
    assert list((await bridge.remove([removed], force=True)).removed) == [removed]
    assert (await bridge.apply(kept)).applied
