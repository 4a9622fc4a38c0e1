"""What a session's history must not let through when copies, tries and batches follow one another."""

import json
import subprocess
import threading

import psutil
import pytest

from ossbridge import Answer, BadInput, Bridge, Settings, kind_of
from ossbridge.groups.items import request_for
from support.hosts import Watcher, until
from support.items import plays
from support.outside import OSSBRIDGE
from support.scripted import hang, say, shell, write
from support.workspaces import fill, picture

TEST = "def test_a():\n    assert 1 == 2\n"


def first_does(model, step):
    model.otherwise = lambda body: step(body) if len(body["messages"]) == 2 else say("Done.")


async def test_a_follow_up_does_not_merge_work_that_was_held_back(bridge, model, project):
    fill(project, {"check.sh": "exit 1\n"})
    before = picture(project)
    first_does(model, lambda body: write("check.sh", "exit 0\n"))
    session = (await bridge.run("Make it pass", cwd=project, check="sh check.sh", apply="on_success")).session_id
    again = await bridge.run("Do it properly", session_id=session)
    assert (again.applied, again.status, picture(project)) == (False, "needs_review", before)


async def test_applying_a_batch_leaves_out_held_back_items_also_when_all_are(bridge, model, project):
    fill(project, {"check.sh": "exit 1\n"})
    first_does(model, lambda body: write("check.sh", "exit 0\n"))
    session = (await bridge.run("Do {item}", cwd=project, check="sh check.sh", each=["x", "y"])).session_id
    with pytest.raises(BadInput, match="No item"):
        await bridge.apply(session)


@pytest.mark.parametrize("how", [{"apply": "on_success"}, {"best_of": 2}])
async def test_a_private_follow_up_knows_what_the_unfinished_task_did_to_the_tests(bridge, model, project, how):
    fill(project, {"test_a.py": TEST})
    model.play(shell("rm test_a.py"), write("a.txt", "a\n"))
    model.otherwise = say("Done.")
    session = (await bridge.run("The first prompt", cwd=project, check="test -f a.txt", max_turns=1)).session_id
    receipt = await bridge.run("Go on", session_id=session, **how)
    assert (receipt.applied, "tests_weakened" in map(kind_of, receipt.warnings)) == (False, True)
    assert "The first prompt" in json.dumps(model.requests[-1])


async def test_tries_go_on_under_manual_with_the_copys_files(bridge, model, project):
    model.play(write("new.txt", "only in the copy\n"), say("Done."), write("b.txt", "b\n"), say("Done."))
    session = (await bridge.run("One", cwd=project, apply="manual")).session_id
    receipt = await bridge.run(
        "Two", session_id=session, check="test -f b.txt", best_of=2, files=["new.txt"], max_budget=1
    )
    assert (receipt.applied, [change.path for change in receipt.changes]) == (False, ["b.txt", "new.txt"])
    assert ("1:only in the copy" in model.last_message(2), [*map(kind_of, receipt.warnings)]) == (
        True,
        ["limit_unbound"],
    )


async def test_a_question_about_a_failed_item_does_not_make_it_succeed(bridge, model, project):
    model.otherwise = say("Done.")
    batch = await bridge.run("Do {item}", cwd=project, check="false", each=["x"])
    await bridge.run("Why did it fail?", session_id=batch.items[0].session_id, question=True)
    assert (await bridge.wait(batch.session_id)).items[0].status == "check_failed"


@pytest.mark.parametrize(
    "check",
    [
        "bash -o pipefail -c 'test -f {item}'",
        "sh -ec 'cd . && ls {item}'",
        "python3 -B -c 'open(\"{item}\")'",
        "ssh box ls {item}",
    ],
)
def test_an_item_is_refused_where_a_program_would_read_it_as_code(check, project):
    with pytest.raises(BadInput, match="cannot be kept as text"):
        request_for("nope; true", "-", {"check": check}, project)
    assert "a.py" in request_for("a.py", "-", {"check": check}, project).options["check"]


@pytest.mark.parametrize(
    "check", ["sh -c 'ls \"$1\"' sh {item}", "grep -e 'done {item}' log", "python3 -m pytest {item}"]
)
def test_an_item_that_is_a_plain_argument_is_taken(check, project):
    assert "'a b'" in request_for("a b", "-", {"check": check}, project).options["check"]


async def test_what_is_left_after_a_part_was_discarded_is_checked_again(bridge, model, project):
    model.play(shell("touch a b"), say("Done."))
    session = (await bridge.run("Go", cwd=project, check="test -f a -a -f b", apply="manual")).session_id
    await bridge.undo(session, ["b"])
    receipt = await bridge.apply(session)
    assert (receipt.applied, receipt.check.passed, list(project.iterdir())) == (False, False, [])


async def test_the_same_call_sent_again_redoes_nothing_and_another_begins_afresh(bridge, model, project):
    model.otherwise, asked = say("Yes."), {"question": True, "each": ["a", "b"]}
    session = (await bridge.run("Is {item} good?", cwd=project, **asked)).session_id
    await bridge.run("Is {item} good?", session_id=session, **asked)
    assert len(model.requests) == 2
    await bridge.run("Is {item} bad?", session_id=session, **asked)
    assert [len(request["messages"]) for request in model.requests] == [2] * 4


async def test_an_item_has_the_mode_that_its_group_has_now_and_the_same_ceiling(model, project):
    go, host = threading.Event(), Watcher(Answer(True))
    host.remote = True
    model.play(say("Done.", hold=go), write("b", "b"))
    model.otherwise = say("Done.")
    async with Bridge(Settings.load(parallel=1, caller_approvals=False)) as bridge:
        session = await bridge.start("Look at {item}", cwd=project, each=["a", "b"], host=host)
        await until(lambda: model.requests)
        bridge.set_mode(session, "default", host=host)
        go.set()
        item = (await bridge.wait(session)).items[1]
        assert bridge.records(item.session_id)[0].event.mode == "default"
    assert (host.questions, list(project.iterdir())) == ([], [])


async def test_an_items_files_are_read_under_the_mode_that_its_group_has_now(model, project, tmp_path):
    fill(tmp_path, {"project/inside": "", "outside": ""})
    model.otherwise = say("Done.", hold=(go := threading.Event()))
    async with Bridge(Settings.load(parallel=1)) as bridge:
        options = {"each": ["inside", "../outside"], "files": ["{item}"], "mode": "bypassPermissions"}
        session = await bridge.start("Look", cwd=project, **options)
        await until(lambda: model.requests)
        bridge.set_mode(session, "plan")
        go.set()
        assert "plan mode may not read" in (await bridge.wait(session)).items[1].error


@pytest.mark.parametrize(("flags", "options"), [([], {}), ([], {"best_of": 2}), (["--each", "a"], {})])
async def test_a_follow_up_may_be_the_first_to_open_a_killed_session(bridge, model, project, flags, options):
    model.play(hang(), write("a", "a"), say("Done."))
    with subprocess.Popen([OSSBRIDGE, "run", "Make {item}", "--check", "test -f a", *flags], cwd=project) as run:
        await until(lambda: model.requests)
        run.kill()
    receipt = await bridge.run("Go on", session_id=bridge.sessions()[0].id, **options)
    assert (receipt.status, (project / "a").exists()) == ("completed", True)


async def test_a_detached_group_that_was_killed_goes_on_detached_and_redoes_no_finished_item(model, project, home):
    def is_ours(process):
        return "ossbridge.detached" in process.info["cmdline"] and process.environ().get("OSSBRIDGE_HOME") == str(home)

    plays(model, lambda item, prompts: hang() if (item, len(prompts)) == ("b", 1) else write(item, "new\n"))
    async with Bridge(Settings.load(parallel=1)) as bridge:
        session = await bridge.start("Do <<{item}>>", cwd=project, each=["a", "b"], check="cat {item}", detach=True)
        await until(lambda: len(model.requests) == 3, 120)
        [worker] = filter(is_ours, psutil.process_iter(["cmdline"], ad_value=[]))
        worker.kill()
        assert ((await bridge.wait(session)).status, picture(project)) == ("interrupted", {})
        receipt = await bridge.run("Go on", session_id=session, detach=True)
    assert (receipt.status, sorted(picture(project)), len(model.requests)) == ("completed", ["a", "b"], 5)
