"""What is `completed` passes in the user's folder, and what only the check wrote is not the task's work."""

import os
import py_compile
import subprocess
import sys
import time

import anyio
import pytest

from ossbridge import Host, events
from support.scripted import say, write
from support.workspaces import commit, fill, picture, sh


@pytest.fixture(autouse=True)
def repository(project):
    fill(
        project, {".gitignore": "build/\n.env\n", "app/a": "old\n", "app/b": "old\n", "shared": "ok\n", ".env": "ok\n"}
    )
    commit(project)


def passes(folder, check):
    return subprocess.run(["bash", "-c", check], cwd=folder, capture_output=True).returncode == 0


def paths(receipt):
    return [change.path for change in receipt.changes]


class Counting(Host):
    runs = 0

    async def observe(self, event):
        self.runs += isinstance(event, events.Activity) and event.text.startswith("Check:")


@pytest.mark.parametrize(("edit", "status"), [("echo new > app/a", "conflict"), ("true", "needs_review")])
@pytest.mark.parametrize(
    ("script", "check"),
    [
        ("mkdir app/build; echo true > app/build/util.sh", "grep true app/build/*"),
        ("echo changed > .env", "grep changed .env"),
        ("rm .env", "test ! -e .env"),
    ],
)
async def test_a_pass_that_rests_on_an_ignored_file_does_not_arrive(task, project, edit, status, script, check):
    before = picture(project)
    receipt = await task(f"{edit}; {script}", check=check)
    assert (receipt.status, picture(project)) == (status, before)


async def test_the_model_can_mend_that_with_the_edit_tool(task, project):
    check = "grep true app/build/*"
    steps = (
        "touch new; mkdir app/build; echo true > app/build/util.sh",
        say("Done."),
        write("app/build/util.sh", "true\n"),
    )
    assert (await task(*steps, check=check)).status == "completed"
    assert passes(project, check)


async def test_an_ignored_file_that_the_pass_does_not_need_is_no_obstacle(task, project):
    receipt = await task("echo new > app/a; mkdir build; touch build/a.o", check="grep new app/a")
    assert (receipt.status, receipt.applied, (project / "build").exists()) == ("completed", True, False)


@pytest.mark.parametrize("user", ["echo bad > shared", "echo bad > .env", "echo bad > app/b"])
async def test_whatever_changed_before_the_apply_has_the_check_run_again(bridge, task, project, user):
    check = "grep new a && ! grep bad ../shared ../.env b"
    session = (await task("echo new > a", cwd=project / "app", apply="manual", check=check)).session_id
    sh(project, user)
    assert (await bridge.apply(session)).status == "conflict"
    sh(project, user.replace("bad", "good"))
    assert (await bridge.apply(session)).status == "completed"
    assert passes(project / "app", check)


async def test_an_apply_runs_no_check_if_nothing_changed(bridge, task, project):
    counts = []
    for name, user in (("a", "true"), ("b", "touch other")):
        receipt = await task(f"echo new > app/{name}", apply="manual", check=f"grep new app/{name}")
        sh(project, user)
        host = Counting()
        assert (await bridge.apply(receipt.session_id, host=host)).applied
        counts.append(host.runs)
    assert counts == [0, 1]


@pytest.mark.parametrize(("discarded", "status"), [("app/a", "conflict"), ("app/b", "completed")])
async def test_the_rest_is_checked_after_a_path_was_discarded(bridge, task, discarded, status):
    session = (await task("echo new | tee app/a app/b", apply="manual", check="grep new app/a")).session_id
    await bridge.undo(session, [discarded])
    assert (await bridge.apply(session)).status == status


@pytest.mark.parametrize(("script", "applied"), [("echo broken > app/a", False), ("echo new > app/b", True)])
@pytest.mark.parametrize("apply", ["manual", "on_success"])
async def test_a_follow_up_without_a_check_is_held_to_that_of_the_work(bridge, task, project, apply, script, applied):
    session = (await task("echo new > app/a", apply="manual", check="grep new app/a")).session_id
    receipt = await task(script, session_id=session, apply=apply)
    receipt = await bridge.apply(session) if apply == "manual" else receipt
    assert (receipt.applied, receipt.status == "completed") == (applied, applied)
    assert (project / "app/a").read_text() == ("new\n" if applied else "old\n")


async def test_a_follow_up_with_its_own_check_does_not_carry_failed_edits_in(bridge, task, project):
    before = picture(project)
    session = (await task("echo wrong > app/a", check="grep right app/a")).session_id
    receipt = await task("echo new > app/b", session_id=session, check="grep new app/b")
    assert (receipt.status, picture(project)) == ("needs_review", before)
    assert "`grep right app/a` fails" in receipt.error
    assert (await task("echo right > app/a", session_id=session, check="grep new app/b")).applied


async def test_a_check_that_breaks_the_code_after_testing_it_has_not_passed(task, project):
    receipt = await task("echo new > app/a", check="grep new app/a && sed -i s/new/broken/ app/a")
    assert (receipt.status == "completed", (project / "app/a").read_text()) == (False, "old\n")


async def test_code_that_the_check_formats_arrives_formatted(task, project):
    receipt = await task("echo 'new  ' > app/a", check="grep new app/a && sed -i 's/ *$//' app/a")
    assert (receipt.status, (project / "app/a").read_text()) == ("completed", "new\n")


@pytest.mark.parametrize("more", ["true", "date +%N > junit.xml"])
async def test_a_report_of_the_check_is_no_work_even_if_the_model_ran_the_tests_too(bridge, task, project, more):
    receipts = [
        await task(f"echo new > app/{name}; {more}", apply="manual", check=f"date +%N > junit.xml; grep new app/{name}")
        for name in "ab"
    ]
    assert [paths(receipt) for receipt in receipts] == [["app/a"], ["app/b"]]
    assert [(await bridge.apply(receipt.session_id)).status for receipt in receipts] == ["completed"] * 2
    assert not (project / "junit.xml").exists()


async def test_a_tracked_file_that_the_check_generates_fits_the_merged_files(bridge, task, project):
    check = "cat app/a app/b | tr '\\n' ' ' > shared"
    receipts = [await task(f"echo {name} > app/{name}", apply="manual", check=check) for name in "ab"]
    assert [(change.path, change.by) for change in receipts[0].changes] == [("app/a", None), ("shared", "check")]
    assert [(await bridge.apply(receipt.session_id)).status for receipt in receipts] == ["completed"] * 2
    assert (project / "shared").read_text() == "a b "


async def test_what_the_model_writes_over_a_file_of_the_check_is_its_work(task, project):
    receipt = await task(write("made", "the model's\n"), check="test -e made || echo stub > made; grep model made")
    assert (receipt.status, (project / "made").read_text()) == ("completed", "the model's\n")


async def test_a_check_that_breaks_only_the_merged_code_has_not_passed(bridge, task, project):
    check = "grep new app/a && { test ! -e trigger || sed -i s/new/broken/ app/a; }"
    session = (await task("echo new > app/a", apply="manual", check=check)).session_id
    sh(project, "touch trigger")
    assert ((await bridge.apply(session)).status, (project / "app/a").read_text()) == ("conflict", "old\n")


@pytest.mark.parametrize(("edited", "runs", "status"), [("shared", 3, "conflict"), ("app/b", 2, "completed")])
async def test_a_user_who_never_pauses_holds_up_only_the_files_they_edit(bridge, task, project, edited, runs, status):
    class Editing(Counting):
        async def observe(self, event):
            runs = self.runs
            await super().observe(event)
            if self.runs > runs:
                sh(project, f"echo {runs} >> {edited}")

    sh(project, "seq 9 > shared")
    session = (await task("sed -i s/1/one/ shared", apply="manual", check="grep one shared")).session_id
    sh(project, "touch other")
    receipt = await bridge.apply(session, host=(host := Editing()))
    assert (host.runs, receipt.status) == (runs, status)


async def test_python_does_not_take_a_merged_or_restored_file_for_the_one_that_it_compiled(bridge, task, project):
    fill(project, {"value.py": "print(1)\n"})
    receipt = await task("echo 'print(2)' > value.py", apply="manual")
    for step, printed in ((bridge.apply, b"2\n"), (bridge.undo, b"1\n")):
        # Python goes by the size and the whole seconds.
        await anyio.sleep(1.02 - time.time() % 1)
        os.utime(project / "value.py")
        py_compile.compile(project / "value.py", invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
        await step(receipt.session_id)
        assert sh(project, f"{sys.executable} -c 'import value'") == printed
