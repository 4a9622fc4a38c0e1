"""SIGKILL while a private copy is made, worked in or merged. The user's files are wholly before or wholly after."""

import time
from pathlib import Path

import anyio
import pytest

from faults.runs import LONG, seeded
from faults.victim import victim
from ossbridge import Bridge
from support.hosts import until
from support.outside import OSSBRIDGE, needs_sandbox
from support.scripted import say, shell, write
from support.workspaces import commit, fill, picture, sh

MOMENTS = ("copying", "merging", "applying", "merging the best try", "working", "trying", "ending")
KILLS = 175 if LONG else 4
BRANCH_KILLS = 24 if LONG else 2
FILES = {
    **{f"src/{number:03}.txt": f"{number}\n" for number in range(120)},
    **{f"node_modules/{number}.js": "" for number in range(320)},
    "old/gone": "gone\n",
    "swapped": "a file\n",
    ".gitignore": "node_modules\n",
}
WORK = "sed -i 's/$/ done/' src/*; rm -r old swapped; mkdir swapped; touch swapped/inside"
STEPS = (
    write("new/first", "first\n"),
    shell(f"setsid sleep 300 >/dev/null 2>&1 & touch node_modules/private; {WORK}"),
    say("Done."),
)


def tool_calls(body):
    return sum(message["role"] == "tool" for message in body["messages"])


def assert_nothing_is_left(home):
    assert list(home.glob("cache/copies/*-*")) == []
    assert str(home.parent) not in Path("/proc/self/mountinfo").read_text()


def spin(condition):
    """A merge lasts some milliseconds, which `until` would sleep through."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.0005)


async def kill_at(moment, model, project, home, chance):
    options = ["--check", "grep -q done src/119.txt", "--apply"]
    command = [OSSBRIDGE, "run", "Work", *options, "on_success"]
    if "try" in moment:
        # The first try does nothing, and so fails. Two more then run side by side.
        command += ["--best-of", "3"]
        model.play(say("Done."))
    if moment == "applying":
        async with Bridge() as bridge:
            receipt = await bridge.run("Work", cwd=project, check=options[1], apply="manual")
        command = [OSSBRIDGE, "apply", receipt.session_id]
    requests = chance.randrange(len(STEPS) + 1)
    began = {
        "copying": lambda: any(home.glob("cache/copies/*/files")),
        "working": lambda: len(model.requests) >= max(requests, 1),
        "trying": lambda: len(model.requests) > requests,
        "ending": lambda: (project / "src/119.txt").read_text() != FILES["src/119.txt"],
    }.get(moment, lambda: not (project / "swapped").is_file())
    return await kill(
        command, project, began, (0.3 if moment in ("working", "trying") else 0.06) * chance.random() ** 2
    )


async def kill(command, project, began, delay):
    """Whether it still ran."""
    with victim(command, screen := project.parent / "screen", project) as run:
        await anyio.to_thread.run_sync(spin, began)
        await anyio.sleep(delay)
        killed = run.kill()
        await until(lambda: not run.orphans())
        assert run.spared_the_bystander()
    assert "Traceback" not in screen.read_text(errors="replace")
    return killed


@pytest.mark.parametrize("number", range(KILLS))
async def test_a_kill_leaves_the_files_whole_and_no_copy(model, project, home, tmp_path, number, tally, monkeypatch):
    chance, moment = seeded("copy kill", number), MOMENTS[number % len(MOMENTS)]
    monkeypatch.setenv("OSSBRIDGE_SANDBOX", needs_sandbox(chance.choice(["bubblewrap", "landlock"])))
    monkeypatch.setenv("OSSBRIDGE_CHECK_ATTEMPTS", "1")
    for folder in (project, tmp_path / "expected"):
        fill(folder, FILES)
    sh(tmp_path / "expected", f"mkdir new; echo first > new/first; {WORK}")
    if chance.random() < 0.5:
        commit(project)
    before, after = picture(project), picture(tmp_path / "expected")
    model.otherwise = lambda body: STEPS[tool_calls(body)]
    killed = await kill_at(moment, model, project, home, chance)
    tally["runs"] += 1
    tally["runs that had ended before the kill"] += not killed
    tally["kills that cut a merge in two"] += picture(project) not in (before, after)

    async with Bridge() as bridge:
        receipt = await bridge.wait(bridge.sessions()[0].id)
        assert picture(project) == (after if receipt.applied else before)
        assert_nothing_is_left(home)
        tally[f"{moment}: found {'after' if receipt.applied else 'before'}"] += 1
        if "try" not in moment and len(model.requests) == len(STEPS):
            if not receipt.applied:
                assert (await bridge.apply(receipt.session_id)).applied
                tally["kept work, applied afterwards"] += 1
            assert picture(project) == after
        if picture(project) != before or receipt.changes:
            await bridge.undo(receipt.session_id)
        assert picture(project) == before
        await bridge.delete(receipt.session_id)
        assert list(home.glob("unapplied/*")) == []


@pytest.mark.parametrize("number", range(BRANCH_KILLS))
async def test_a_kill_leaves_a_branch_whole_or_absent(model, project, home, number, tally):
    chance = seeded("branch kill", number)
    fill(project, FILES)
    commit(project)
    sh(project, "git config user.name Ada; git config user.email ada@example.org")
    before, ref = picture(project), project / ".git/refs/heads/work"
    model.otherwise = lambda body: STEPS[tool_calls(body)]
    objects = len(list(project.glob(".git/objects/*/*")))

    def began():
        return ref.exists() if number % 2 == 0 else len(list(project.glob(".git/objects/*/*"))) > objects

    command = [
        OSSBRIDGE,
        "run",
        "Work",
        "--check",
        "grep -q done src/119.txt",
        "--branch",
        "work",
        "--apply",
        "on_success",
    ]
    killed = await kill(command, project, began, chance.random() ** 3 * (0.5 if number % 2 else 0.02))
    tally["runs"] += 1
    tally["runs that had ended before the kill"] += not killed
    async with Bridge() as bridge:
        receipt = await bridge.wait(bridge.sessions()[0].id)
        tally[f"branch: found {'made' if receipt.applied else 'absent'}"] += 1
        assert receipt.applied == ref.exists()
        receipt = receipt if receipt.applied else await bridge.apply(receipt.session_id)
        assert [one.id for one in receipt.commits] == sh(project, "git rev-list HEAD..work").decode().split()
        assert sh(project, "git show work:src/119.txt work:new/first") == b"119 done\nfirst\n"
        assert_nothing_is_left(home)
        await bridge.undo(receipt.session_id)
    assert (picture(project), ref.exists(), sh(project, "git status --porcelain")) == (before, False, b"")
