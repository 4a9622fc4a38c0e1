"""A merge or an undo never costs the user's own work."""

import errno
import os
import re
import resource
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import anyio
import pytest
from anyio import from_thread

from ossbridge import Bridge, BridgeError, Host, Settings, UndoRefused, events
from ossbridge.trees import remove
from ossbridge.workspace.changes import recorder
from ossbridge.workspace.changes.unapplied import Unapplied
from ossbridge.workspace.copies import mirror
from ossbridge.workspace.copies.replica import Replica
from support.outside import needs_sandbox
from support.scripted import call, say, shell, write
from support.workspaces import commit, fill, picture, sh

LINES = "".join(f"line {number}\n" for number in range(1, 10))


@pytest.fixture(autouse=True)
def repository(project):
    fill(project, {"a": LINES, "b": "b\n"})
    commit(project)
    sh(project, "git branch -m main")


def user(project, script):
    """The user runs this just before the model answers."""
    return lambda body: (sh(project, script), say("Done."))[1]


def undone(receipt):
    return [change.path for change in receipt.undone]


@contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


async def test_a_merge_that_finds_no_room_has_deleted_nothing(bridge, task, project):
    fill(project, {"big": "x" * 3_000_000})
    before = picture(project)
    session = (await task("mv big moved; yes | head -c 5000000 > b", apply="manual")).session_id
    with files_of_at_most(2_500_000), pytest.raises(BridgeError, match="Nothing was applied"):
        await bridge.apply(session)
    assert picture(project) == before
    assert (await bridge.apply(session)).applied


async def test_a_merge_that_cannot_be_taken_back_says_so_and_is_not_discarded(bridge, task, project, monkeypatch):
    before, replace = picture(project), os.replace
    session = (await task("rm a; echo B > b", apply="manual")).session_id

    def failing(source, target):
        if Path(target).parent == project:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", failing)
        for command in (bridge.apply, bridge.undo):
            with pytest.raises(BridgeError, match="Only some of the files were changed"):
                await command(session)
    await bridge.undo(session)
    assert picture(project) == before


@pytest.mark.parametrize(
    "theirs", ["sed -i 's/line 5/theirs/' a", "sed -i '/line 4/d' a", "rm a", "sed -i s/9/nine/ a; echo veto > b"]
)
async def test_a_redo_never_overwrites_the_users_edit(task, project, theirs):
    ours, check = LINES.replace("line 5", "ours"), "grep ours a && ! grep veto b"
    steps = write("a", ours), user(project, theirs), f"printf '{ours}' > a; sed -i /veto/d b"
    receipt = await task(*steps, check=check)
    assert (receipt.status, receipt.applied) == ("conflict", False)
    assert "took out what you had changed in a" in receipt.warnings[-1]


@pytest.mark.parametrize(("redo", "applied"), [("echo b > b", False), ("echo more >> b", True)])
async def test_nor_an_edit_to_a_file_that_only_the_redo_changes(task, project, redo, applied):
    theirs = user(project, "sed -i 's/line 5/theirs/' a; echo mine >> b")
    receipt = await task("sed -i 's/line 5/ours/' a", theirs, f"sed -i 's/theirs/& and ours/' a; {redo}")
    assert (receipt.applied, "mine" in (project / "b").read_text()) == (applied, True)


async def test_a_follow_up_that_overwrites_the_users_edit_waits_for_an_apply(bridge, task, project):
    ours = LINES.replace("line 5", "ours")
    session = (await task(write("a", ours), user(project, "sed -i 's/line 5/theirs/' a"))).session_id
    receipt = await task(f"printf '{ours}' > a", session_id=session)
    assert (receipt.status, "theirs" in (project / "a").read_text()) == ("needs_review", True)
    assert (await bridge.apply(session)).applied


@pytest.mark.parametrize("checkout", ["-b other", "--detach"])
async def test_work_lands_only_on_the_branch_that_it_was_done_on(bridge, task, project, checkout):
    receipt = await task("echo B > b", user(project, f"git checkout -q {checkout}"))
    assert (receipt.status, "the work was done on main" in receipt.error) == ("conflict", True)
    assert ((await bridge.apply(receipt.session_id)).applied, (project / "b").read_text()) == (False, "b\n")
    sh(project, "git checkout -q main; git commit -qm more --allow-empty")
    assert (await bridge.apply(receipt.session_id)).applied


async def test_a_follow_up_moves_the_work_to_the_present_branch(task, project):
    session = (await task("echo B > b", user(project, "git checkout -qb other"))).session_id
    assert (await task(session_id=session)).applied


@pytest.mark.parametrize("apply", ["direct", "on_success"])
async def test_a_stray_write_is_put_back_while_a_job_runs(task, project, apply):
    receipt = await task("sleep 100 &", "echo stray > b; echo A > a", "cat b", allowed_paths=["a"], apply=apply)
    assert [change.path for change in receipt.changes] == ["a"]
    assert [(project / name).read_text() for name in "ab"] == ["A\n", "b\n"]


class Saving(Host):
    """The user runs a script during the check that follows the work."""

    def __init__(self, project, script):
        self.project, self.script, self.runs = project, script, 0

    async def observe(self, event):
        if isinstance(event, events.OutputDelta) and "checking" in event.text:
            self.runs += 1
            if self.runs == 2:
                sh(self.project, self.script)


async def test_undo_leaves_what_the_user_saved_during_the_check(bridge, task, project):
    host = Saving(project, "echo mine | tee b new; sed -i 's/line 9/mine/' a")
    receipt = await task("sed -i 's/line 1/task/' a", apply="direct", check="echo checking", host=host)
    assert undone(await bridge.undo(receipt.session_id)) == ["a"]
    assert [(project / name).read_text() for name in ("a", "b", "new")] == [
        LINES.replace("line 9", "mine"),
        "mine\n",
        "mine\n",
    ]
    assert bridge.session(receipt.session_id).undone


async def test_lines_that_the_task_and_someone_during_the_check_changed_are_undone_only_by_name(bridge, task, project):
    first = await task("touch first", apply="direct")
    host = Saving(project, "echo mine > b")
    await task("echo task | tee a b", apply="direct", check="echo checking", host=host, session_id=first.session_id)
    assert [undone(await bridge.undo(first.session_id)) for _ in "12"] == [["a"], ["first"]]
    assert (project / "b").read_text() == "mine\n"
    receipt = await bridge.undo(first.session_id, ["b"])
    await bridge.delete(first.session_id)
    kept = Path(re.search(r"kept in (.+)\. Copy", receipt.warnings[0])[1])
    assert [(folder / "b").read_text() for folder in (project, kept)] == ["b\n", "mine\n"]


async def test_a_file_that_the_user_saved_during_the_first_check_is_undone_to_that(bridge, task, project):
    host = Saving(project, "echo mine > b")
    host.runs = 1
    receipt = await task("echo task >> b", apply="direct", check="echo checking", host=host)
    await bridge.undo(receipt.session_id)
    assert (project / "b").read_text() == "mine\n"


async def test_undo_leaves_what_came_with_a_branch_that_was_checked_out_during_a_command(bridge, task, project):
    sh(project, "git checkout -qb other; echo other > b; git commit -qam other; git checkout -q main")
    host = Saving(project, "git checkout -q other")
    host.runs = 1
    receipt = await task("echo A > a; echo checking", apply="direct", host=host)
    assert undone(await bridge.undo(receipt.session_id)) == ["a"]
    assert sh(project, "git status --porcelain") == b""


async def test_an_undo_that_could_change_nothing_is_not_used_up(bridge, task, project):
    session = (await task("echo B > b")).session_id
    sh(project, "git stash -q")
    with pytest.raises(UndoRefused, match="as they were before the task: b"):
        await bridge.undo(session)
    sh(project, "git stash pop -q")
    assert undone(await bridge.undo(session)) == ["b"]


async def test_a_task_that_the_user_reverted_is_passed_by_naming_its_paths(bridge, task, project):
    session = (await task("touch first")).session_id
    await task("echo B > b", session_id=session)
    sh(project, "git checkout -q b")
    await bridge.undo(session, ["b"])
    assert undone(await bridge.undo(session)) == ["first"]


async def test_a_folder_that_has_to_stay_does_not_hold_up_the_next_undo(bridge, task, project):
    session = (await task("touch first")).session_id
    await task("mkdir new; touch new/task", session_id=session)
    sh(project, "touch new/mine")
    assert [undone(await bridge.undo(session, ["."])) for _ in "12"] == [["new/task"], ["first"]]


async def test_a_nested_repositorys_commits_survive_its_removal(bridge, task, project):
    fill(project, {"libs/one/code": "code\n"})
    commit(project / "libs/one")
    before = picture(project)
    receipt = await task("rm -rf libs; rm -f libs/one/code")
    assert (receipt.applied, (project / "libs/one/code").exists()) == (True, False)
    assert sh(project / "libs/one", "git show HEAD:code") == b"code\n"
    await bridge.undo(receipt.session_id)
    assert picture(project) == before


async def test_they_survive_in_place_too_and_the_repository_can_still_be_moved(model, project):
    fill(project, {"libs/one/code": "code\n", "other/two/code": "code\n"})
    commit(project / "libs/one")
    commit(project / "other/two")
    before = picture(project)
    own = "git init -q made && rm -rf made && git -C moved/two log --format=%s > subjects"
    model.play(shell("rm -rf libs; mv other moved"), shell(own), say("Done."))
    async with Bridge(Settings.load(sandbox=needs_sandbox("bubblewrap"))) as bridge:
        receipt = await bridge.run("Work", cwd=project, apply="direct")
        assert not (project / "libs/one/code").exists() and (project / "subjects").read_text() == "first\n"
        await bridge.undo(receipt.session_id)
    assert picture(project) == before
    assert [sh(project / top, "git show HEAD:code") for top in ("libs/one", "other/two")] == [b"code\n"] * 2


async def test_a_large_file_that_was_overwritten_comes_back(bridge, task, project, home):
    fill(project, {"data": (content := os.urandom(1 << 20) * 36)})
    receipt = await task("echo small > data")
    assert (receipt.applied, (project / "data").read_text()) == (True, "small\n")
    await bridge.undo(receipt.session_id)
    assert (project / "data").read_bytes() == content
    await bridge.delete(receipt.session_id)
    assert list(home.glob("undo/large/*")) == []


async def test_what_undo_has_no_room_for_is_merged_only_when_asked(model, project):
    fill(project, {"data": os.urandom(600_000)})
    model.play(shell("rm data"), say("Done."))
    async with Bridge(Settings.load(undo_megabytes=1)) as bridge:
        receipt = await bridge.run("Work", cwd=project, apply="on_success")
        assert (receipt.status, "undo could not bring back data" in receipt.error) == ("needs_review", True)
        assert (project / "data").exists()
        assert (await bridge.apply(receipt.session_id)).applied


async def test_each_undo_discards_one_task_of_unapplied_work(bridge, task, project):
    session = (await task("echo 1 | tee b one", apply="manual")).session_id
    for script in ("echo 2 | tee -a b two", "echo 3 | tee -a b three", "true"):
        await task(script, session_id=session, apply="manual")
    receipt = await bridge.undo(session)
    assert (receipt.task, undone(receipt)) == (3, ["b", "three"])
    assert undone(await bridge.undo(session, ["one"])) == ["one"]
    assert (await bridge.apply(session)).task == 2
    assert ((project / "b").read_text(), sorted(picture(project))) == ("1\n2\n", ["a", "b", "two"])


async def test_a_huge_sparse_file_takes_neither_memory_nor_disk(bridge, task, project, home):
    tracemalloc.start()
    receipt = await task("truncate -s 300M sparse; echo end >> sparse")
    status = (project / "sparse").stat()
    await bridge.undo(receipt.session_id)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (status.st_size, status.st_blocks < 10_000, peak < 100 << 20) == ((300 << 20) + 4, True, True)
    assert (sorted(picture(project)), list(home.glob("undo/large/*"))) == (["a", "b"], [])


@pytest.mark.parametrize("apply", ["direct", "on_success"])
async def test_a_very_deep_folder_is_merged_undone_and_removed(bridge, task, project, home, apply):
    deep = "/".join("d" * 1100)
    try:
        receipt = await task(f"mkdir -p {deep}; echo 1 > {deep}/file", apply=apply)
        assert (receipt.status, (project / deep / "file").read_text()) == ("completed", "1\n")
        await bridge.undo(receipt.session_id)
        assert not (project / "d").exists()
        assert (await bridge.remove([receipt.session_id])).problems == ()
    finally:
        # pytest's own clean-up recurses.
        for folder in (project, home / "undo/only-copies", home / "undo/kept", home / "cache"):
            remove(folder)


async def test_a_projects_next_copy_reads_only_the_files_that_differ(task, project, monkeypatch):
    fill(project, {f"many/{number}": str(number) for number in range(250)})
    monkeypatch.setattr(mirror, "SETTLED_NANOSECONDS", 0)
    for _ in range(2):
        # A file that is read just after it was written is read once more.
        await anyio.sleep(0.2)
        await task("echo more >> b")
    read, paths = recorder.read, []
    monkeypatch.setattr(recorder, "read", lambda path, *more: (paths.append(Path(path).name), read(path, *more))[1])
    sh(project, "echo mine > many/7")
    receipt = await task("echo more | tee -a many/7 many/8")
    assert (" mine\n+more" in receipt.diff, len(receipt.changes)) == (True, 2)
    assert set(paths) <= {"7", "8", "b"}


async def test_a_copy_that_may_have_caught_half_of_a_merge_is_made_again(bridge, model, task, project, monkeypatch):
    session = (await task("echo B > b", apply="manual")).session_id
    fill_once, merges = Replica.fill, [session]

    def fill_during_a_merge(replica, *arguments):
        filled = fill_once(replica, *arguments)
        if merges:
            from_thread.run(bridge.apply, merges.pop())
        return filled

    monkeypatch.setattr(Replica, "fill", fill_during_a_merge)
    await task(call("open_file", path="b"))
    assert model.last_message() == "1:B"


async def test_unapplied_work_costs_undo_no_room_and_gives_its_own_back(model, project, home):
    async with Bridge(Settings.load(undo_megabytes=1)) as bridge:
        sessions = []
        for script, apply in (
            ("echo 1 > b", None),
            ("head -c 3M /dev/urandom > noise", "manual"),
            ("echo 2 > a", None),
        ):
            model.play(shell(script), say("Done."))
            sessions.append((await bridge.run("Work", cwd=project, apply=apply)).session_id)
        for session in sessions:
            await bridge.undo(session)
    assert (home / "undo/vault.sqlite3").stat().st_size < 500_000


def disk_is_full(*arguments):
    raise OSError(errno.ENOSPC, "No space left on device")


async def test_work_that_could_not_be_stored_stays_in_its_copy_until_it_can(model, project, monkeypatch):
    with monkeypatch.context() as patch:
        model.play(
            shell("head -c 600000 /dev/urandom > noise"),
            lambda body: (patch.setattr(Unapplied, "save", disk_is_full), say("Done."))[1],
        )
        async with Bridge(Settings.load(undo_megabytes=1)) as bridge:
            receipt = await bridge.run("Work", cwd=project)
    async with Bridge() as bridge:
        assert (receipt.status, (await bridge.apply(receipt.session_id)).applied) == ("failed", True)
    assert (project / "noise").stat().st_size == 600_000


async def test_a_merge_that_was_cut_off_just_after_it_was_logged_is_not_made_again(bridge, task, project, monkeypatch):
    session = (await task("echo B > b", apply="manual")).session_id
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Unapplied, "discard", disk_is_full)
        await bridge.apply(session)
    await bridge.undo(session)
    assert (project / "b").read_text() == "b\n"
