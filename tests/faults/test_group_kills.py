"""SIGKILL at any moment of a group. The user's files stay whole, and a follow-up redoes no finished item."""

import json
from collections import Counter

import pytest

from faults.runs import LONG, seeded
from faults.test_copy_kills import assert_nothing_is_left, kill
from ossbridge import Bridge
from support.items import plays
from support.outside import OSSBRIDGE
from support.scripted import shell
from support.workspaces import commit, fill, picture, sh

NAMES = ("one", "two", "three")
KINDS = {
    "a batch": [*(f"--each={name}/00" for name in NAMES), "--check", "grep -q new {item}"],
    "each_failure": ["--each-failure", "--check", "! grep -Hn old */00"],
    "subtasks": [
        "--subtasks",
        json.dumps([{"prompt": f"<<{name}/00>>", "check": f"grep -q new {name}/00"} for name in NAMES]),
    ],
}


@pytest.mark.parametrize("number", range(24 if LONG else 3))
async def test_a_follow_up_after_a_kill_finishes_the_group(model, project, home, number, tally, monkeypatch):
    chance, kind, on_branch = seeded("group kill", number), list(KINDS)[number % 3], number % 2 == 1
    fill(project, {f"{name}/{file:02}": "old\n" for name in NAMES for file in range(30)})
    commit(project)
    sh(project, "git config user.name A; git config user.email a@example.com")
    before, asked = picture(project), Counter()
    plays(model, lambda item, _: asked.update([item]) or shell(f"sed -i s/old/new/ {item[:-2]}*"))
    command = [
        OSSBRIDGE,
        "run",
        "Work" if kind == "subtasks" else "<<{item}>>",
        *KINDS[kind],
        *["--branch=work"] * on_branch,
    ]
    replies, landed = (
        chance.choice([1, 3, 5, 6, None, None]),
        project / (".git/refs/heads/work" if on_branch else "one/00"),
    )

    def began():
        return len(model.requests) >= replies if replies else landed.exists() and landed.read_text() != "old\n"

    killed = await kill(command, project, began, chance.random() * (1 if replies else 0.01))
    tally["runs"] += 1
    tally["kills that cut a merge in two"] += len({path.read_text() for path in project.glob("[ot]*/[0-9]*")}) > 1
    tally["runs that had ended before the kill"] += not killed

    async with Bridge() as bridge:
        receipt = await bridge.wait(bridge.sessions()[0].id)
        contents = {path.read_text() for path in project.glob("[ot]*/*")}
        assert contents == {"new\n" if receipt.applied and not on_branch else "old\n"}
        assert_nothing_is_left(home)
        finished = [item.item.strip("<>") for item in receipt.items if item.status == "completed"]
        tally[f"group: {len(finished)} of 3 items were finished"] += 1
        if not receipt.applied:
            assert (await bridge.run("Go on", session_id=receipt.session_id)).status == "completed"
        assert [asked[item] for item in finished] == [1] * len(finished)
        if on_branch:
            assert picture(project) == before
            sh(project, "! git grep -q old work && test $(git rev-list --count HEAD..work) = 3")
        else:
            assert {path.read_text() for path in project.glob("[ot]*/*")} == {"new\n"}
        await bridge.undo(receipt.session_id)
        assert picture(project) == before
        sh(project, "! git rev-parse -q --verify work")
