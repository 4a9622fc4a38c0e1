import json
import subprocess
from collections import Counter

import pytest

from ossbridge import BadInput, Bridge, BridgeError, SessionBusy
from support.hosts import until
from support.outside import OSSBRIDGE
from support.scripted import hang, say, shell, write

RUN = [OSSBRIDGE, "run", "--with-issues", "--mode", "bypassPermissions"]


def ossbridge(project, *arguments):
    return subprocess.run([OSSBRIDGE, *arguments], cwd=project, capture_output=True, text=True)


def worker(body):
    """Writes the file that the issue names, and claims success."""
    name = body["messages"][1]["content"].split()[1]
    return write(name, "made\n") if len(body["messages"]) == 2 else say("Done.")


def test_five_issues_end_as_four_done_and_one_blocked_whose_changes_are_gone(model, project):
    model.otherwise = worker
    for name in "abcde":
        check = "false" if name == "c" else f"test -f {name}"
        assert ossbridge(project, "issues", "add", f"Make {name}", "--check", check).returncode == 0
    run = ossbridge(project, *RUN[1:], "Keep it short.")
    assert run.returncode == 1
    assert [row.split()[1] for row in run.stdout.splitlines()[1:]] == ["done", "done", "blocked", "done", "done"]
    assert sorted(path.name for path in project.iterdir()) == ["a", "b", "d", "e"]
    issues = json.loads(ossbridge(project, "issues", "list", "--json").stdout)
    assert issues[2]["receipt"]["status"] == "check_failed"
    assert "+made" in issues[2]["receipt"]["diff"]
    assert len({issue["session_id"] for issue in issues}) == 5
    assert all("Keep it short." in body["messages"][1]["content"] for body in model.requests)


def test_two_runners_never_take_the_same_issue(model, project):
    model.otherwise = worker
    for name in "abcd":
        ossbridge(project, "issues", "add", f"Make {name}")
    runners = [subprocess.Popen([*RUN, "--json"], cwd=project, stdout=subprocess.PIPE) for _ in range(2)]
    taken = [issue["id"] for runner in runners for issue in json.loads(runner.communicate()[0])]
    assert sorted(taken) == [1, 2, 3, 4]
    assert set(Counter(body["messages"][1]["content"] for body in model.requests).values()) == {2}


async def test_a_killed_runners_issue_is_taken_again_without_its_half_done_work(bridge, model, project):
    backlog = bridge.backlog(project)
    issue = await backlog.add("Make a")
    model.play(write("half", "x"), hang())
    model.otherwise = worker
    with subprocess.Popen(RUN, cwd=project) as runner:
        await until(lambda: len(model.requests) == 2)
        assert backlog.issues()[0].status == "running"
        with pytest.raises(SessionBusy):
            await backlog.remove(issue.id)
        runner.kill()
    assert backlog.issues()[0].status == "open"
    assert [issue.status for issue in await backlog.work()] == ["done"]
    assert [path.name for path in project.iterdir()] == ["a"]


@pytest.mark.direct
async def test_what_the_user_wrote_after_a_runner_was_killed_stays_and_is_named(bridge, model, project):
    backlog = bridge.backlog(project)
    await backlog.add("Make a")
    model.play(shell("touch begun; sleep 600"))
    model.otherwise = worker
    with subprocess.Popen(RUN, cwd=project) as runner:
        await until((project / "begun").exists)
        runner.kill()
    (project / "mine.txt").write_text("precious")
    [issue] = await backlog.work()
    assert ((project / "mine.txt").read_text(), "mine.txt" in " ".join(issue.receipt.warnings)) == ("precious", True)


async def test_a_server_that_is_down_blocks_no_issue(project):
    async with Bridge() as bridge:
        backlog = bridge.backlog(project)
        await backlog.add("One")
        await backlog.add("Two")
        with pytest.raises(BridgeError, match="Issue 1 stays open"):
            await backlog.work()
        assert [issue.status for issue in backlog.issues()] == ["open", "open"]


async def test_issues_belong_to_their_workspace(bridge, project):
    issue = await bridge.backlog(project).add("One")
    assert bridge.backlog(project.parent).issues() == []
    with pytest.raises(BadInput, match="no issue 1"):
        await bridge.backlog(project.parent).remove(issue.id)
    with pytest.raises(BadInput, match="empty"):
        await bridge.backlog(project).add(" ")
    await bridge.backlog(project).remove(issue.id)
    assert bridge.backlog(project).issues() == []


async def test_a_blocked_issue_leaves_no_empty_folder_behind(bridge, model, project):
    model.play(shell("mkdir -p made/deep"))
    model.otherwise = say("Done.")
    await bridge.backlog(project).add("Make it", "test -f never")
    (issue,) = await bridge.backlog(project).work()
    assert (issue.status, list(project.iterdir())) == ("blocked", [])
