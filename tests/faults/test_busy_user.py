"""Seeded runs of tasks, applies and undos, while the user edits, stashes, commits and switches branch.

The oracles: every line that the user wrote is in their files, in git, or where an undo kept it for good. And whenever
completed work has arrived, its check passes in their folder.
"""

import itertools
import subprocess

import pytest

from faults.runs import LONG, seeded
from ossbridge import Host, UndoRefused, events
from support.scripted import say, shell
from support.workspaces import commit, fill, picture, sh

RUNS, ROUNDS = (30, 8) if LONG else (1, 5)
NAMES = ("a", "b", "src/c")
LINES = "".join(f"line {number}\n" for number in range(12))


class User(Host):
    """Acts once in a task or an apply: while a check runs, or else when `act` is called."""

    def __init__(self, project, chance, tally):
        self.project, self.chance, self.tally = project, chance, tally
        self.numbers, self.lines, self.checks_to_go = itertools.count(), set(), None

    def act(self):
        mark, name = f"user {next(self.numbers)}.", self.chance.choice(NAMES)
        action, script = self.chance.choice(
            [
                ("edits", f"sed -i '{self.chance.randint(1, 12)}i {mark}' {name}"),
                ("edits", f"echo {mark} >> {name}"),
                ("edits that fail the check", f"echo '{mark} veto' >> {name}"),
                ("edits of an ignored file that fail the check", f"echo '{mark} veto' >> .env"),
                ("stashes", "git stash -q"),
                ("commits", "git commit -qam work --allow-empty"),
                ("switches of branch", "git stash -q; git checkout -q $(git branch | grep -v '^[*]')"),
            ]
        )
        sh(self.project, script)
        self.lines.update([mark] if mark in script else ())
        self.tally[f"the user's {action}"] += 1

    async def observe(self, event):
        if isinstance(event, events.OutputDelta) and "checking" in event.text and self.checks_to_go is not None:
            self.checks_to_go -= 1
            if self.checks_to_go == 0:
                self.act()

    def assert_nothing_is_lost(self, home):
        in_git = sh(self.project, "git log -p -m --all $(git stash list --format=%H)")
        folders = (self.project, home / "undo/only-copies")
        found = in_git + b"".join(content or b"" for one in folders for _, content in picture(one).values())
        assert [line for line in self.lines if line.encode() not in found] == []


@pytest.mark.parametrize("number", range(RUNS))
async def test_the_users_work_survives_and_completed_work_passes(bridge, model, project, home, number, tally):
    fill(project, dict.fromkeys(NAMES, LINES) | {".gitignore": ".env\n", ".env": ""})
    commit(project)
    sh(project, "git checkout -qb other; echo other >> b; git commit -qam other; git checkout -q -")
    user, sessions = User(project, chance := seeded("busy user", number), tally), []
    for step in range(ROUNDS):
        sh(project, f"sed -i 's/ veto//' .env {' '.join(NAMES)}")
        mark, name, apply = (
            f"task {step}.",
            chance.choice(NAMES),
            chance.choice(["on_success"] * 2 + ["manual", "direct"]),
        )
        check = f"echo checking; grep -q '{mark}' {name} && ! grep -q veto .env {' '.join(NAMES)}"
        moment = chance.choice(["first check", "answer", "answer", "last check", "apply"])
        user.checks_to_go = {"first check": 1, "last check": 2}.get(moment)
        edit = f"sed -i '{chance.randint(1, 12)}i {mark}' {name}"
        # After a conflict the model either makes its edit again, or writes the file as it remembers it.
        stale = f"printf '%s' '{(project / name).read_text()}' > {name}; {edit}"
        redo = edit if apply == "direct" else chance.choice([edit, stale])
        replies = iter([shell(edit), moment == "answer", shell(redo)])

        def reply(body, replies=replies):
            turn = next(replies, False)
            if turn is True:
                user.act()
            return say("Done.") if isinstance(turn, bool) else turn

        model.otherwise = reply
        receipt = await bridge.run("Work", cwd=project, check=check, apply=apply, host=user)
        user.checks_to_go = None
        if apply == "manual" and receipt.status == "completed":
            if moment == "apply":
                user.act()
            receipt = await bridge.apply(receipt.session_id)
        tally[f"{apply}: {receipt.status}"] += 1
        assert receipt.status != "failed", receipt.error
        # In place, nothing can hold for an edit that the user makes during the last check.
        if receipt.status == "completed" and (apply, moment) != ("direct", "last check"):
            assert subprocess.run(["bash", "-c", check], cwd=project, capture_output=True).returncode == 0
        sessions.append(receipt.session_id)
        if chance.random() < 0.5:
            user.act()
            try:
                await bridge.undo(session := sessions.pop(chance.randrange(len(sessions))))
                await bridge.delete(session)
                tally["undos"] += 1
            except UndoRefused:
                tally["undos refused"] += 1
        user.assert_nothing_is_lost(home)
    tally["runs"] += 1
