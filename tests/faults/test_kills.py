"""SIGKILL of a real `ossbridge run` at a seeded moment, from its start-up to its receipt."""

import re

import anyio
import pytest

from faults.runs import LONG, seeded
from faults.victim import victim
from ossbridge import Bridge, events
from support.hosts import until
from support.outside import OSSBRIDGE
from support.scripted import call, say, shell, write
from support.workspaces import commit, fill, picture

KILLS = 200 if LONG else 6
BULK = "\n" * 4 + "".join(f"{number} makes the file slow to write. " * 20 + "\n" for number in range(1500))
FILES = {"large": f"first\n{BULK}", "old": "old\n", "moved": "moved\n", "kept/a": "a\n"}
PATCH = "*** Begin Patch\n*** Delete File: old\n*** Update File: moved\n*** Move to: new/moved\n@@\n-moved\n+here\n"
WHOLE = {
    "large": [f"{word}\n{BULK}" for word in ("first", "second", "third")],
    "new/mark1": ["one\n"],
    "new/moved": ["here\n"],
    "made": [""],
    **{name: [content] for name, content in FILES.items() if name != "large"},
}
"""What each file may hold at any moment."""
STEPS = (
    write("new/mark1", "one\n"),
    call("edit_file", reasoning="mark2", path="large", old_string="first", new_string="second"),
    shell("sleep 300 >/dev/null 2>&1 & touch made; echo mark$((3)) mark4; sleep 0.03", reasoning="mark5"),
    call("apply_patch", reasoning="mark6", patch=f"{PATCH}*** End Patch"),
    shell("setsid sleep 300 >/dev/null 2>&1 & rm -r kept; echo mark$((7))"),
    call("edit_file", reasoning="mark8", path="large", old_string="second", new_string="third"),
    say("Done, mark9."),
)


def marks(text):
    return set(re.findall(r"mark\d\b", text))


async def kill_a_run(model, project, home, chance):
    """What the process had shown, and whether it still ran."""
    steps, screen = iter(STEPS), project.parent / "screen"
    model.otherwise = lambda body: next(steps)
    requests, mode = chance.randrange(len(STEPS) + 1), chance.choice(["auto", "bypassPermissions"])
    command = [OSSBRIDGE, "run", "Work on mark0", "--verbose", "--mode", mode, "--check", "sleep 0.05"]
    with victim(command, screen, project) as run:
        # Before the first request, the moments that matter begin when the store is being made.
        await until(lambda: len(model.requests) >= requests and home.exists(), 120)
        await anyio.sleep(0.2 * chance.random() ** 3)
        killed = run.kill()
        await until(lambda: not run.orphans())
        assert run.spared_the_bystander()
    return screen.read_text(errors="replace"), killed


@pytest.mark.parametrize("number", range(KILLS))
async def test_a_kill_loses_nothing_leaves_nothing_and_can_be_undone(model, project, home, number, tally):
    chance = seeded("kill", number)
    fill(project, FILES)
    if chance.random() < 0.5:
        commit(project)
    before = picture(project)
    shown, killed = await kill_a_run(model, project, home, chance)
    assert "Traceback" not in shown
    after = {name: content.decode() for name, (_, content) in picture(project).items() if content is not None}
    # A kill can fall between naming a whole new file and renaming it. That spare must be gone by the end.
    spares = [after.pop(name) for name in [*after] if re.search(r"\.ossbridge-\w+\.tmp$", name)]
    assert all(any(spare in contents for contents in WHOLE.values()) for spare in spares)
    tally["spare files, cleared away"] += len(spares)
    assert [name for name, content in after.items() if content not in WHOLE.get(name, ())] == []
    changed = {name for name in after.keys() | FILES if after.get(name) != FILES.get(name)}
    reported = marks(shown + str(model.requests))
    tally["runs"] += 1
    tally["runs that had ended before the kill"] += not killed

    async with Bridge() as bridge:
        if not (sessions := bridge.sessions()):
            assert (reported, changed) == (set(), set())
            tally["found: no task yet"] += 1
            return
        receipt = await bridge.wait(sessions[0].id)
        log = [record.event for record in bridge.records(receipt.session_id)]
        assert reported <= marks(str([event for event in log if not isinstance(event, events.ToolStarted)]))
        assert receipt.status == "interrupted" or (receipt.status, receipt.answer) == ("completed", STEPS[-1].text)
        assert {change.path for change in receipt.changes} == changed
        if picture(project) != before:
            await bridge.undo(receipt.session_id, ["."])
            tally["undone"] += 1
        assert picture(project) == before
        model.otherwise = say("Going on.")
        assert (await bridge.run("Go on", session_id=receipt.session_id)).status == "completed"
    tally[f"found: {receipt.status}"] += 1
    tally["reported events found in the store"] += len(reported)
