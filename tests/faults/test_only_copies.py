"""Seeded runs of follow-ups, moves, kills, the user's own edits and repeated undos, with a very small vault.

The oracle: every byte that existed is in the workspace, or where a receipt says it is.
"""

import itertools
import os
import re
import shlex
from pathlib import Path

import pytest

from faults.runs import LONG, seeded
from faults.victim import victim
from ossbridge import Bridge, UndoRefused
from ossbridge.errors import NothingToUndo
from support.hosts import until
from support.outside import OSSBRIDGE
from support.scripted import say, shell
from support.workspaces import fill, picture

RUNS = int(os.environ.get("FAULTS_RUNS", 60 if LONG else 1))
ROUNDS = 12 if LONG else 6
LARGE = 270_000
"""Just over what a vault of one megabyte keeps of a file."""
LINES = "".join(f"line {number}\n" for number in range(40))


class World:
    """The tasks move and copy what the user has, and delete nothing without a copy. So all of it must survive."""

    def __init__(self, project, chance):
        self.project, self.chance = project, chance
        self.numbers, self.places = itertools.count(), set()
        files = {name: chance.randbytes(LARGE) for name in ("data/large", "data/deep/large", "src/large")}
        files |= {name: f"{name}\n".encode() for name in ("data/rows", ".env", "src/.env", "src/a", "src/sub/b")}
        fill(project, files | {".gitignore": "data*\n.env\n", "notes": LINES})
        self.precious, self.lines = set(files.values()), set()

    def paths(self):
        return sorted(picture(self.project).keys() - {".gitignore", "notes"})

    def script(self):
        new, source = f"new{next(self.numbers)}", shlex.quote(self.chance.choice(self.paths() or ["nothing"]))
        return self.chance.choice(
            [
                f"mv {source} {new}",
                f"mv {source} data-{new}",
                f"mkdir {new}; mv {source} {new}/",
                f"cp -r {source} {new} && rm -r {source}",
                f"head -c 200000 /dev/urandom > {new}",
                f"sed -i 's/^line {self.chance.randrange(40)}$/{new}/' notes",
            ]
        )

    def user_works(self):
        text = f"user {next(self.numbers)}\n"
        with (self.project / "notes").open("a") as notes:
            notes.write(text)
        self.lines.add(text)
        folders = [path for path in self.paths() if (self.project / path).is_dir()]
        fill(self.project, {f"{self.chance.choice(['.', *folders])}/{text.split()[1]}.txt": text})
        self.precious.add(text.encode())

    def judge(self, *receipts):
        for warning in (warning for receipt in receipts for warning in receipt.warnings):
            self.places.update(map(Path, re.findall(r"kept in (/.+?)\. ", warning)))
        found = {content for place in (self.project, *self.places) for _, content in picture(place).values()}
        assert [content[:20] for content in self.precious - found] == []
        assert self.lines <= set((self.project / "notes").read_text().splitlines(keepends=True))


async def kill_in_a_command(world, model, session):
    begun = world.project.parent / f"begun{next(world.numbers)}"
    model.play(shell(f"{world.script()}; touch {begun}; sleep 300"))
    command = [OSSBRIDGE, "run", "Work", "--mode", "bypassPermissions", "--session", session]
    with victim(command, world.project.parent / "screen", world.project) as run:
        await until(begun.exists, 120)
        assert run.kill()
        await until(lambda: not run.orphans())


@pytest.mark.parametrize("number", range(RUNS))
async def test_no_byte_is_lost(model, project, monkeypatch, number, tally):
    monkeypatch.setenv("OSSBRIDGE_UNDO_MEGABYTES", "1")
    world = World(project, chance := seeded("only copies", number))

    async def task(session=None):
        model.play(*(shell(world.script()) for _ in range(chance.randint(1, 3))), say("Done."))
        receipt = await bridge.run("Work", cwd=project, mode="bypassPermissions", session_id=session)
        assert receipt.status == "completed"
        world.judge(receipt)
        tally["follow-ups" if session else "first tasks"] += 1
        return receipt.session_id

    async def undo(session):
        before = picture(project)
        try:
            world.judge(receipt := await bridge.undo(session, chance.choice([[], ["."]])))
        except UndoRefused as refusal:
            assert picture(project) == before, refusal
            if not isinstance(refusal, NothingToUndo):
                assert re.search("changed since|pruned|[Nn]ame the", str(refusal))
                tally[f"undos refused for {'pruning' if 'pruned' in str(refusal) else 'a conflict or a doubt'}"] += 1
            return False
        tally["undos"] += 1
        tally["undos that merged round later work"] += any(warning.kind == "merged" for warning in receipt.warnings)
        return True

    async with Bridge() as bridge:
        sessions = [await task(), await task()]
        for action in chance.choices(["task", "undo", "user", "kill"], [4, 3, 2, 1], k=ROUNDS):
            chance.shuffle(sessions)
            if action == "task":
                await task(sessions[0])
            elif action == "undo":
                await undo(sessions[0])
            elif action == "user":
                world.user_works()
            else:
                await kill_in_a_command(world, model, sessions[0])
                await task(sessions[1])
                tally["kills, each followed by another session's task"] += 1
        while any([await undo(session) for session in sessions]):
            pass
    tally["runs"] += 1
