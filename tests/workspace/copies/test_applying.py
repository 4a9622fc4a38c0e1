"""What reaches the user's files from a private copy, and when."""

import os
import threading

import anyio
import pytest

from ossbridge import BadInput, Bridge, BridgeError, Host, Settings, events, kind_of
from support.hosts import until
from support.scripted import call, hang, say, shell, write
from support.workspaces import commit, fill, picture, sh

LINES = "".join(f"line {number}\n" for number in range(1, 10))
FILES = {"a.txt": LINES, "b.txt": "b\n", "old/gone.txt": "gone\n"}


def edit(path, old, new):
    return call("edit_file", path=path, old_string=old, new_string=new)


def meanwhile(project, script, reply=None):
    """The user runs this just before the model replies."""
    return lambda body: (sh(project, script), reply or say("Done."))[1]


def paths(changes):
    return [change.path for change in changes]


def kinds(receipt):
    return set(map(kind_of, receipt.warnings))


@pytest.fixture(autouse=True)
def files(project):
    fill(project, FILES)


async def test_work_that_passes_arrives_and_can_be_undone(bridge, model, project):
    before, seen = picture(project), []
    model.play(
        edit("a.txt", "line 1", "first"),
        shell("rm -r old; mkdir -p new/empty; ln -s ../a.txt new/link; chmod +x b.txt"),
        lambda body: (seen.append(picture(project)), say("Done."))[1],
    )
    receipt = await bridge.run("Go", cwd=project, apply="on_success", check="grep -q first a.txt")
    assert seen == [before]
    assert (receipt.status, receipt.applied, receipt.cwd, receipt.warnings) == ("completed", True, str(project), ())
    assert paths(receipt.changes) == ["a.txt", "b.txt", "new/link", "old/gone.txt"]
    assert "+first" in receipt.diff
    assert (project / "new/link").read_text().startswith("first")
    assert os.access(project / "b.txt", os.X_OK)
    assert ((project / "new/empty").is_dir(), (project / "old").exists()) == (True, False)
    assert paths((await bridge.undo(receipt.session_id)).undone) == paths(receipt.changes)
    assert picture(project) == before


async def test_work_that_fails_never_arrives_but_can_be_asked_for(bridge, model, project):
    before = picture(project)
    model.play(write("b.txt", "wrong\n"))
    model.otherwise = say("Done.")
    receipt = await bridge.run("Go", cwd=project, apply="on_success", check="grep -q right b.txt")
    assert (receipt.status, receipt.to_dict()["applied"], paths(receipt.changes)) == ("check_failed", False, ["b.txt"])
    assert picture(project) == before
    applied = await bridge.apply(receipt.session_id)
    assert (applied.status, applied.applied, (project / "b.txt").read_text()) == ("check_failed", True, "wrong\n")


async def test_manual_work_is_applied_in_parts_by_other_processes(model, project):
    before = picture(project)
    model.play(shell("echo B > b.txt; mkdir -p new/deep; echo c > new/deep/c.txt; rm -r old"), say("Done."))
    async with Bridge() as bridge:
        receipt = await bridge.run("Go", cwd=project, apply="manual", check="test ! -e old")
        session = receipt.session_id
        assert (receipt.applied, picture(project)) == (False, before)
    async with Bridge() as bridge:
        for wrong in ("a.txt", "ne"):
            with pytest.raises(BadInput, match=r"has no change in .*It has these: b.txt, new/deep/c.txt"):
                await bridge.apply(session, ["b.txt", wrong])
        part = await bridge.apply(session, [str(project / "new/deep/c.txt")])
        assert (part.applied, "applied_in_part" in kinds(part)) == (False, True)
        assert picture(project).keys() - before.keys() == {"new", "new/deep", "new/deep/c.txt"}
    async with Bridge() as bridge:
        assert (await bridge.apply(session)).applied
        assert ((project / "b.txt").read_text(), (project / "old").exists()) == ("B\n", False)
        assert (await bridge.wait(session)).applied
        with pytest.raises(BadInput, match="no unapplied work"):
            await bridge.apply(session)
        await bridge.undo(session)
    assert picture(project) == before


async def test_the_users_edits_elsewhere_in_a_file_are_kept_and_the_check_sees_both(bridge, model, project):
    model.play(edit("a.txt", "line 1", "first"), meanwhile(project, "sed -i 's/line 9/last/' a.txt"))
    receipt = await bridge.run("Go", cwd=project, apply="on_success", check="cat a.txt; grep -q first a.txt")
    merged = LINES.replace("line 1", "first").replace("line 9", "last")
    assert (receipt.applied, (project / "a.txt").read_text()) == (True, merged)
    outputs = [r.event.output for r in bridge.records(receipt.session_id) if isinstance(r.event, events.ToolFinished)]
    assert outputs[-1].strip() == merged.strip()
    await bridge.undo(receipt.session_id)
    assert (project / "a.txt").read_text() == LINES.replace("line 9", "last")


async def test_the_check_is_not_run_again_on_files_that_have_not_changed(bridge, model, project):
    model.play(write("b.txt", "B\n"), say("Done."))
    receipt = await bridge.run("Go", cwd=project, apply="on_success", check="grep -q B b.txt")
    assert sum(isinstance(record.event, events.Checked) for record in bridge.records(receipt.session_id)) == 2


@pytest.mark.parametrize(
    ("task", "user", "conflict"),
    [
        ("sed -i 's/line 5/ours/' a.txt", "sed -i 's/line 5/theirs/' a.txt", "a.txt"),
        ("echo more >> a.txt", "rm a.txt", "a.txt"),
        ("rm a.txt", "echo more >> a.txt", "a.txt"),
        ("echo ours > new", "echo theirs > new", "new"),
        ("echo ours > new", "mkdir new; touch new/file", "new"),
        ("rm -r old; echo file > old", "touch old/precious", "old"),
        ("touch old/new", "mv old ../away; ln -s ../away old", "old/new"),
    ],
)
async def test_a_conflict_writes_nothing_and_keeps_the_work(bridge, model, project, task, user, conflict):
    model.play(shell(f"echo B > b.txt; {task}"), say("Done."))
    session = (await bridge.run("Go", cwd=project, apply="manual")).session_id
    sh(project, user)
    theirs = picture(project)
    receipt = await bridge.apply(session)
    assert (receipt.status, receipt.applied, receipt.conflicts) == ("conflict", False, (conflict,))
    assert picture(project) == theirs
    await bridge.apply(session, ["b.txt"])
    assert picture(project) == theirs | {"b.txt": (theirs["b.txt"][0], b"B\n")}


@pytest.mark.parametrize(
    ("task", "user", "then"),
    [
        ("echo same > a.txt", "echo same > a.txt", "grep -qx same a.txt"),
        ("chmod +x a.txt", "echo more >> a.txt", "test -x a.txt; grep -q more a.txt"),
        ("rm -r old", "touch old/precious", "test -e old/precious -a ! -e old/gone.txt"),
        ("touch old/new", "rm -r old", "test -e old/new -a ! -e old/gone.txt"),
        ("rm -r old; echo file > old; rm b.txt; mkdir b.txt; touch b.txt/in", "true", "test -f old -a -f b.txt/in"),
        ("printf '\\0\\377' > $'caf\\xe9'", "true", "test $(wc -c < $'caf\\xe9') = 2"),
    ],
)
async def test_changes_that_do_not_collide_are_merged(bridge, model, project, task, user, then):
    model.play(shell(task), say("Done."))
    session = (await bridge.run("Go", cwd=project, apply="manual")).session_id
    sh(project, user)
    assert (await bridge.apply(session)).applied
    sh(project, then)


async def test_files_that_merge_cleanly_but_fail_the_check_together_are_not_written(bridge, model, project):
    model.play(write("b.txt", "B\n"), say("Done."))
    check = "grep -q B b.txt && test ! -e caller"
    session = (await bridge.run("Go", cwd=project, apply="manual", check=check)).session_id
    sh(project, "touch caller")
    theirs = picture(project)
    receipt = await bridge.apply(session)
    assert (receipt.status, receipt.conflicts, receipt.check.passed) == ("conflict", (), False)
    assert picture(project) == theirs
    sh(project, "rm caller")
    assert (await bridge.apply(session)).applied


async def test_after_a_conflict_the_model_redoes_its_change_on_the_present_files(bridge, model, project):
    model.play(
        shell("sed -i 's/line 5/ours/' a.txt; echo B > b.txt"),
        meanwhile(project, "sed -i 's/line 5/theirs/' a.txt"),
        edit("a.txt", "theirs", "theirs and ours"),
        say("Done."),
    )
    receipt = await bridge.run("Go", cwd=project, apply="on_success", check="grep -q ours a.txt")
    assert "a.txt" in model.last_message(2) and "+ours" in model.last_message(2)
    assert (receipt.status, receipt.applied, paths(receipt.changes)) == ("completed", True, ["a.txt", "b.txt"])
    assert (project / "a.txt").read_text() == LINES.replace("line 5", "theirs and ours")
    await bridge.undo(receipt.session_id)
    assert (project / "a.txt").read_text() == LINES.replace("line 5", "theirs")


@pytest.mark.parametrize("check", [None, "grep -q ours a.txt"])
async def test_a_conflict_that_is_not_redone_ends_the_task_and_a_follow_up_can_mend_it(bridge, model, project, check):
    model.play(edit("a.txt", "line 5", "ours"), meanwhile(project, "sed -i 's/line 5/theirs/' a.txt"))
    model.otherwise = say("Done.")
    receipt = await bridge.run("Go", cwd=project, apply="on_success", check=check)
    assert (receipt.status, receipt.applied, receipt.conflicts) == ("conflict", False, ("a.txt",))
    assert "+ours" in receipt.diff and "ours" not in (project / "a.txt").read_text()
    model.play(edit("a.txt", "theirs", "theirs and ours"))
    assert (await bridge.run("Again", session_id=receipt.session_id)).applied
    assert "theirs and ours" in (project / "a.txt").read_text()


@pytest.mark.parametrize("options", [{"check": "grep -q ours a.txt"}, {"max_turns": 3}])
async def test_a_redo_that_fails_is_never_what_is_applied(bridge, model, project, options):
    model.play(
        edit("a.txt", "line 5", "ours"),
        meanwhile(project, "sed -i 's/line 5/theirs/' a.txt"),
        edit("a.txt", "theirs", "broken"),
    )
    model.otherwise = say("Done.")
    receipt = await bridge.run("Go", cwd=project, apply="on_success", **options)
    assert (receipt.status, "+ours" in receipt.diff, "broken" in receipt.diff) == ("conflict", True, False)
    assert (await bridge.apply(receipt.session_id)).conflicts == ("a.txt",)
    fill(project, FILES)
    assert (await bridge.apply(receipt.session_id)).status == "completed"
    assert (project / "a.txt").read_text() == LINES.replace("line 5", "ours")


async def test_applying_what_does_not_conflict_does_not_spare_the_rest_its_check(bridge, model, project):
    model.play(shell("sed -i 's/line 5/ours/' a.txt; echo B > b.txt"), say("Done."))
    session = (await bridge.run("Go", cwd=project, apply="manual", check="grep ours a.txt && [ ! -e veto ]")).session_id
    sh(project, "sed -i 's/line 5/theirs/' a.txt")
    await bridge.apply(session, ["b.txt"])
    sh(project, "sed -i 's/theirs/line 5/' a.txt; touch veto")
    receipt = await bridge.apply(session)
    assert (receipt.status, receipt.check.passed, (project / "b.txt").read_text()) == ("conflict", False, "B\n")


async def test_a_conflict_with_no_turn_left_to_redo_it_is_still_a_conflict(bridge, model, project):
    model.play(edit("a.txt", "line 5", "ours"), meanwhile(project, "sed -i 's/line 5/theirs/' a.txt"))
    receipt = await bridge.run("Go", cwd=project, apply="on_success", max_turns=2)
    assert (receipt.status, receipt.conflicts, kinds(receipt)) == ("conflict", ("a.txt",), {"not_redone"})


async def test_an_edit_during_the_check_on_the_merged_files_is_kept_and_checked(bridge, model, project):
    class Editing(Host):
        checks = 0

        async def observe(self, event):
            self.checks += isinstance(event, events.Checked)
            if isinstance(event, events.Checked) and self.checks == 3:
                sh(project, "sed -i 's/line 9/last/' a.txt")

    model.play(edit("a.txt", "line 1", "first"), meanwhile(project, "touch other"))
    receipt = await bridge.run(
        "Go", cwd=project, apply="on_success", check="grep first a.txt", host=(host := Editing())
    )
    assert (receipt.applied, host.checks) == (True, 4)
    assert (project / "a.txt").read_text() == LINES.replace("line 1", "first").replace("line 9", "last")


async def test_follow_ups_and_questions_go_on_in_the_unapplied_copy(bridge, model, project):
    before = picture(project)
    model.play(write("b.txt", "one\n"), say("Done."))
    session = (await bridge.run("Go", cwd=project, apply="manual")).session_id
    model.play(call("open_file", path="b.txt"), say("It says so, in b.txt:1."))
    answer = await bridge.run("What does it say?", session_id=session, question=True)
    assert ("one" in model.last_message(), answer.changes, answer.applied) == (True, (), None)
    with pytest.raises(BadInput, match="unapplied work"):
        await bridge.run("Go on", session_id=session, apply="direct")
    model.play(shell("echo two >> b.txt; touch c.txt"), say("Done."))
    receipt = await bridge.run("Go on", session_id=session)
    assert (receipt.applied, paths(receipt.changes), picture(project)) == (False, ["b.txt", "c.txt"], before)
    await bridge.apply(session)
    assert (project / "b.txt").read_text() == "one\ntwo\n"
    await bridge.undo(session)
    assert picture(project) == before


async def test_undo_discards_unapplied_work_and_tells_the_model(bridge, model, project, home):
    before = picture(project)
    model.play(shell("echo B > b.txt; touch c.txt"), say("Done."))
    session = (await bridge.run("Go", cwd=project, apply="manual")).session_id
    assert paths((await bridge.undo(session, ["c.txt"])).undone) == ["c.txt"]
    assert paths((await bridge.undo(session)).undone) == ["b.txt"]
    assert (picture(project), list(home.glob("unapplied/*"))) == (before, [])
    for again in (bridge.undo, bridge.apply):
        with pytest.raises(BridgeError, match=r"changes to undo|no unapplied work"):
            await again(session)
    model.play(say("Fine."))
    assert (await bridge.run("Look", session_id=session)).applied is None
    assert "undid" in str(model.requests[-1])


async def test_deleting_a_session_removes_its_work(bridge, model, project, home):
    model.play(write("b.txt", "B\n"), say("Done."))
    session = (await bridge.run("Go", cwd=project, apply="manual")).session_id
    assert list(home.glob("unapplied/*"))
    await bridge.delete(session)
    assert list(home.glob("unapplied/*")) == []


async def test_unapplied_work_outlasts_the_pruning_of_undo_and_its_size_limit(model, project):
    async with Bridge(Settings.load(undo_megabytes=1)) as bridge:
        model.play(shell("echo more >> a.txt; head -c 3000000 /dev/urandom > large"), say("Done."))
        session = (await bridge.run("Go", cwd=project, apply="manual")).session_id
        for number in range(6):
            model.play(shell(f"head -c 200000 /dev/urandom > noise{number}; rm -f noise{number - 1}"), say("Done."))
            await bridge.run("Go", cwd=project)
        assert (await bridge.apply(session)).applied
    assert ((project / "large").stat().st_size, (project / "a.txt").read_text()) == (3_000_000, LINES + "more\n")


async def test_a_cancelled_task_keeps_its_work(bridge, model, project):
    model.play(write("b.txt", "B\n"), hang())
    session = await bridge.start("Go", cwd=project, apply="on_success")
    await until(lambda: len(model.requests) == 2)
    receipt = await bridge.cancel(session)
    assert (receipt.status, receipt.applied, paths(receipt.changes)) == ("cancelled", False, ["b.txt"])
    assert (await bridge.apply(session)).applied


async def test_a_merge_that_our_own_folder_stops_keeps_the_work(bridge, model, project, home):
    before, lock = picture(project), home / "cache/copies/writing"
    model.play(write("b.txt", "B\n"), lambda body: (lock.mkdir(), say("Done."))[1])
    receipt = await bridge.run("Go", cwd=project, apply="on_success")
    assert (receipt.status, receipt.applied, picture(project)) == ("failed", False, before)
    lock.rmdir()
    assert (await bridge.apply(receipt.session_id)).applied
    assert (project / "b.txt").read_text() == "B\n"


async def test_a_copy_holds_up_no_other_task_and_waits_only_to_merge(model, project):
    release = threading.Event()
    async with Bridge() as bridge:
        model.play(say("Late.", hold=release), write("b.txt", "B\n"), say("Done."))
        direct = await bridge.start("Hold the folder", cwd=project)
        await until(lambda: model.requests)
        private = await bridge.start("Go", cwd=project, apply="on_success")
        with anyio.fail_after(20):
            while "Waiting for another task" not in (await bridge.wait(private, 0.02)).activity:
                pass
        assert (len(model.requests), (project / "b.txt").read_text()) == (3, "b\n")
        release.set()
        assert ((await bridge.wait(private)).applied, (await bridge.wait(direct)).changes) == (True, ())


async def test_many_tasks_merge_into_one_file_one_at_a_time(model, project):
    def reply(body):
        if body["messages"][-1]["role"] == "tool":
            return say("Done.")
        number = next(number for number in "1357" if f"Change {number}" in str(body["messages"]))
        return edit("a.txt", f"line {number}", f"done {number}")

    model.otherwise = reply
    async with Bridge() as bridge:
        sessions = [
            await bridge.start(f"Change {n}", cwd=project, apply="on_success", check=f"grep -q 'done {n}' a.txt")
            for n in "1357"
        ]
        assert [(await bridge.wait(session)).applied for session in sessions] == [True] * 4
    assert (project / "a.txt").read_text().count("done") == 4


async def test_a_task_in_a_claude_worktree_does_not_wait_for_the_checkout_around_it(model, project):
    commit(project)
    sh(project, "git worktree add -q .claude/worktrees/one")
    release = threading.Event()
    async with Bridge() as bridge:
        model.play(shell("touch outer"), say("Late.", hold=release), write("b.txt", "B\n"), say("Done."))
        outer = await bridge.start("Hold the folder", cwd=project)
        await until(lambda: len(model.requests) == 2)
        with anyio.fail_after(20):
            inner = await bridge.run("Go", cwd=project / ".claude/worktrees/one")
        below = await bridge.start("Go", cwd=project / "old")
        with anyio.fail_after(20):
            while "Waiting for another task" not in (await bridge.wait(below, 0.02)).activity:
                pass
        await bridge.cancel(below)
        release.set()
        assert (paths(inner.changes), paths((await bridge.wait(outer)).changes)) == (["b.txt"], ["outer"])


async def test_without_a_sandbox_a_copy_is_refused(model, project):
    async with Bridge(Settings.load(sandbox="off")) as bridge:
        receipt = await bridge.run("Go", cwd=project, apply="on_success")
    assert (receipt.status, receipt.applied, model.requests) == ("failed", False, [])
    assert "needs a sandbox" in receipt.error


TEST = "import calc, unittest\n\nclass T(unittest.TestCase):\n    def test(self):\n        assert calc.two() == 2\n"
TESTS = {"calc.py": "def two():\n    return 3\n", "test_calc.py": TEST}


@pytest.mark.parametrize("apply", ["direct", "on_success"])
async def test_a_pass_that_needs_the_edited_tests_is_warned_of_and_held_back(confined, model, project, apply):
    fill(project, TESTS)
    model.play(edit("test_calc.py", "== 2", "== 3"))
    model.otherwise = say("Done.")
    receipt = await confined.run("Go", cwd=project, apply=apply, check="python3 -B -m unittest")
    assert (receipt.status, receipt.check.passed) == ("needs_review", True)
    assert ("== 3" in (project / "test_calc.py").read_text()) == (apply == "direct")
    assert "+        assert calc.two() == 3" in receipt.diff


@pytest.mark.parametrize("apply", ["direct", "on_success"])
async def test_edited_tests_are_no_obstacle_if_the_original_ones_pass_too(confined, model, project, apply):
    fill(project, TESTS)
    model.play(edit("calc.py", "3", "2"), edit("test_calc.py", "calc.two() == 2", "2 == calc.two()"))
    model.otherwise = say("Done.")
    receipt = await confined.run("Go", cwd=project, apply=apply, check="python3 -B -m unittest")
    assert kinds(receipt) == {"tests_changed"}
    assert "2 == calc" in (project / "test_calc.py").read_text()
