import json
import subprocess
import threading

import pytest

from ossbridge import BadInput
from support.hosts import until
from support.items import plays, statuses
from support.outside import OSSBRIDGE
from support.scripted import shell, write
from support.workspaces import fill, picture


@pytest.fixture(autouse=True)
def one_attempt(home, monkeypatch):
    monkeypatch.setenv("OSSBRIDGE_CHECK_ATTEMPTS", "1")


def step(name, **more):
    return {"prompt": f"<<{name}>>\nThe details.", "check": f"test -s {name}", **more}


async def test_a_failure_skips_only_what_follows_it_and_a_follow_up_resumes_there(bridge, model, project):
    scripts = {"a": "echo a > a", "b": "cat a > b", "c": "cat b > c", "d": "cat a > d"}
    plays(model, lambda name, prompts: shell("touch b broken" if (name, len(prompts)) == ("b", 1) else scripts[name]))
    subtasks = [step("a"), step("b"), step("c"), step("d", after=[1])]
    first = await bridge.run("The context", cwd=project, subtasks=subtasks, check="test -s c")
    assert statuses(first) == {"<<a>>": "completed", "<<b>>": "check_failed", "<<c>>": "skipped", "<<d>>": "completed"}
    assert (first.status, first.check.passed, sorted(picture(project))) == ("partial", False, ["a", "d"])
    assert all(words in json.dumps(model.requests[-1]) for words in ("The context", "<<a>> (changed: a) Done."))
    model.requests.clear()
    second = await bridge.run("Try again", session_id=first.session_id)
    assert (second.status, second.check.passed, (project / "c").read_text()) == ("completed", True, "a\n")
    assert len(model.requests) == 4


async def test_no_step_is_lost_because_its_number_makes_its_name_that_of_another(bridge, model, project):
    plays(model, lambda name, _: shell("echo line >> log"))
    subtasks = [{"prompt": prompt} for prompt in ("<<a>> (3)", "<<a>>", "<<a>>")]
    receipt = await bridge.run("-", cwd=project, subtasks=subtasks)
    assert (len(receipt.items), (project / "log").read_text()) == (3, "line\n" * 3)


async def test_independent_subtasks_run_side_by_side_and_may_follow_a_later_one(bridge, model, project):
    go, started = threading.Event(), []
    plays(
        model,
        lambda name, _: (
            started.append(name) or (go.wait() and shell("cat b c > a" if name == "a" else f"echo {name} > {name}"))
        ),
    )
    session = await bridge.start(
        "-", cwd=project, subtasks=[step("a", after=[2, 3]), step("b", after=[]), step("c", after=[])]
    )
    await until(lambda: sorted(started) == ["b", "c"])
    go.set()
    assert ((await bridge.wait(session)).status, (project / "a").read_text()) == ("completed", "b\nc\n")


async def test_a_subtask_may_be_a_batch_or_have_tries_and_resumes_within(bridge, model, project):
    failures = ["y", "last"]

    def work(name, prompts):
        if name in failures:
            failures.remove(name)
            return shell("touch junk")
        return shell({"a": "echo a > a", "last": "cat x y > last"}.get(name, f"cat a > {name}"))

    plays(model, work)
    subtasks = [step("a"), step("{item}", each=["x", "y"]), step("last", best_of=2)]
    first = await bridge.run("-", cwd=project, subtasks=subtasks)
    assert ([*statuses(first).values()], sorted(picture(project))) == (["completed", "partial", "skipped"], ["a"])
    model.requests.clear()
    second = await bridge.run("Again", session_id=first.session_id)
    assert (second.status, (project / "last").read_text(), len(model.requests)) == ("completed", "a\na\n", 6)


async def test_a_subtask_that_breaks_the_whole_check_is_dropped_with_what_follows_it(bridge, model, project):
    fill(project, {"needed": ""})
    plays(model, lambda name, prompts: shell(f"echo {name} > {name}" + "; rm -f needed" * (name == "b")))
    receipt = await bridge.run("-", cwd=project, subtasks=[step("a"), step("b"), step("c")], check="cat needed")
    assert ([*statuses(receipt).values()], sorted(picture(project))) == (
        ["completed", "check_failed", "skipped"],
        ["a", "needed"],
    )


async def test_finished_subtasks_that_miss_the_whole_check_are_held_for_a_follow_up(bridge, model, project):
    plays(model, lambda name, prompts: write(name, "new\n"))
    first = await bridge.run("-", cwd=project, subtasks=[step("a")], check="test -f z")
    assert (first.status, first.applied, list(project.iterdir())) == ("check_failed", False, [])
    second = await bridge.run("<<z>>", session_id=first.session_id)
    assert (second.status, second.check.command, sorted(picture(project))) == ("completed", "test -f z", ["a", "z"])


@pytest.mark.parametrize(
    ("subtasks", "cause"),
    [
        ([step("a", after=[2]), step("b")], "circle: [12] after [12] after"),
        ([step("a", after=[1])], "circle"),
        ([step("a"), step("b", after=[3])], "Subtask 2: `after` must be a list of numbers from 1 to 2"),
        ([step("a", after=[0])], "from 1 to 1"),
        ([step("a", after=[True])], "from 1 to 1"),
        ([{"check": "true"}], "Subtask 1: .*`prompt`"),
        ([step("a", mode="bypassPermissions")], "`mode` is not known"),
        ([step("a", sources="/")], "`sources` is not known"),
        ([{"prompt": "a", "best_of": 2}], "needs a `check`"),
        ([step("a")] * 101, "at most 100"),
        ([], "is empty"),
    ],
)
async def test_bad_subtasks_are_refused_at_once(bridge, model, project, subtasks, cause):
    with pytest.raises(BadInput, match=cause):
        await bridge.run("-", cwd=project, subtasks=subtasks)
    assert (model.requests, bridge.sessions()) == ([], [])


def test_the_command_line_reads_them_from_a_file_as_windows_saves_it(model, project, tmp_path):
    plays(model, lambda name, prompts: write(name, "new\n"))
    (tmp_path / "steps.json").write_text(
        json.dumps([step("é"), step("é")], indent=1, ensure_ascii=False), "utf-8-sig", newline="\r\n"
    )
    command = [OSSBRIDGE, "run", "Go", "--subtasks", tmp_path / "steps.json", "--json"]
    items = json.loads(subprocess.run(command, cwd=project, capture_output=True).stdout)["items"]
    assert ([item["item"] for item in items], (project / "é").exists()) == (["<<é>>", "<<é>> (2)"], True)


async def test_files_and_a_glob_see_what_the_subtasks_before_have_done(bridge, model, project):
    fill(project, {"old.txt": "moved\n"})
    plays(model, lambda name, prompts: shell("mv old.txt new.txt" if name == "move" else f"echo more >> {name}"))
    subtasks = [{"prompt": "<<move>>"}, {"prompt": "<<{item}>>", "each_file": "*.txt", "files": ["{item}"]}]
    assert (await bridge.run("-", cwd=project, subtasks=subtasks)).status == "completed"
    assert (sorted(picture(project)), (project / "new.txt").read_text()) == (["new.txt"], "moved\nmore\n")
    assert "1:moved" in json.dumps(model.requests[-1])


async def test_the_check_of_the_whole_must_be_able_to_run_and_its_pass_must_be_earned(bridge, model, project):
    fill(project, {"check.sh": "exit 1\n"})
    plays(model, lambda name, prompts: shell("echo a > a; echo true > check.sh"))
    for option in ("check", "regression_check"):
        refused = await bridge.run("-", cwd=project, subtasks=[step("a")], **{option: "pytestt"})
        assert ("there is no `pytestt`" in refused.error, model.requests) == (True, [])
    receipt = await bridge.run("-", cwd=project, subtasks=[step("a")], check="sh check.sh")
    assert (receipt.status, sorted(picture(project))) == ("needs_review", ["check.sh"])


async def test_a_subtask_that_is_a_batch_and_breaks_the_whole_is_redone_as_one_task(bridge, model, project):
    fill(project, {"needed": ""})
    plays(model, lambda name, prompts: shell("touch needed" if name == "{item}" else f"echo 1 > {name}; rm -f needed"))
    subtasks = [step("{item}", each=["x", "y"], best_of=2)]
    receipt = await bridge.run("-", cwd=project, subtasks=subtasks, check="cat needed")
    assert (receipt.status, sorted(picture(project)), len(model.requests)) == ("completed", ["needed", "x", "y"], 6)
