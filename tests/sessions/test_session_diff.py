import subprocess

import pytest

from ossbridge import Change, SessionBusy, kind_of
from support.hosts import until
from support.outside import OSSBRIDGE
from support.scripted import call, hang, say, shell, write

LINES = "".join(f"line {number}\n" for number in range(30))


def edit(old, new):
    return call("edit_file", path="a.txt", old_string=old, new_string=new), say("Done.")


@pytest.fixture
async def session(bridge, model, project):
    (project / "a.txt").write_text(LINES)
    model.play(*edit("line 2\n", "two\n"))
    return (await bridge.run("One", cwd=project)).session_id


def changed_lines(receipt):
    return [line for line in receipt.diff.splitlines() if line[:1] in "+-" and line[:3] not in ("+++", "---")]


async def test_it_leaves_out_the_users_edits_undone_tasks_and_what_cancels_out(bridge, model, project, session):
    (project / "a.txt").write_text((project / "a.txt").read_text().replace("line 15\n", "mine\n"))
    model.play(write("gone.txt", "x\n"), *edit("line 28\n", "late\n"), shell("rm gone.txt"), say("Done."))
    model.play(write("undone.txt", "x\n"), say("Done."))
    for prompt in ("Two", "Three", "Four"):
        latest = await bridge.run(prompt, session_id=session)
    await bridge.undo(session)
    net = await bridge.session_diff(latest)
    assert changed_lines(net) == ["-line 2", "+two", "-line 28", "+late"]
    assert net.changes == (Change("a.txt", "modified", 2, 2),)
    assert changed_lines(await bridge.session_diff(await bridge.wait(session, task=1))) == ["-line 2", "+two"]


async def test_a_users_edit_of_the_same_line_is_named(bridge, model, project, session):
    (project / "a.txt").write_text(LINES.replace("line 2\n", "mine\n"))
    model.play(*edit("mine\n", "again\n"))
    net = await bridge.session_diff(await bridge.run("Two", session_id=session))
    assert (changed_lines(net), [*map(kind_of, net.warnings)]) == (["-line 2", "+again"], ["mixed"])


async def test_show_takes_a_task_and_the_net_change(bridge, model, session):
    model.play(*edit("line 28\n", "late\n"))
    await bridge.run("Two", session_id=session)

    def show(*flags):
        shown = subprocess.check_output([OSSBRIDGE, "show", session, *flags], text=True)
        return "+two" in shown, "+late" in shown

    assert [show("--diff"), show("--diff", "--task", "1"), show("--session-diff")] == [
        (False, True),
        (True, False),
        (True, True),
    ]


async def test_undo_refuses_while_another_task_writes_in_the_workspace(bridge, model, project, session):
    model.play(hang())
    other = await bridge.start("Other", cwd=project)
    await until(lambda: len(model.requests) == 3)
    with pytest.raises(SessionBusy, match="A task is writing"):
        await bridge.undo(session)
    assert "two" in (project / "a.txt").read_text()
    await bridge.cancel(other)
    await bridge.undo(session)
    assert (project / "a.txt").read_text() == LINES
