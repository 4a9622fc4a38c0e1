"""Each sample of unapplied work was written by a released version, and is never changed."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ossbridge import Bridge
from ossbridge.workspace.changes.schema import MIGRATIONS
from ossbridge.workspace.changes.unapplied import FORMAT_VERSION
from release.make_unapplied import FILES, WORK
from support.scripted import say, shell
from support.workspaces import fill, picture, sh

SAMPLES = sorted(Path(__file__).parent.glob("unapplied-*"))


@pytest.fixture(params=SAMPLES, ids=lambda folder: folder.name)
def sessions(request, home, project):
    shutil.copytree(request.param / "home", home)
    shutil.copytree(request.param / "project", project, dirs_exist_ok=True)
    sh(project, "chmod -R u=rwX,go=rX .")
    with closing(sqlite3.connect(home / "store.sqlite3")) as database, database:
        database.execute("UPDATE sessions SET cwd = ?", [os.fsencode(project)])
    return json.loads((request.param / "expected.json").read_text())


def test_the_current_formats_have_a_sample(tmp_path):
    vault = shutil.copy(Path(__file__).with_name(f"unapplied-{FORMAT_VERSION}") / "home/undo/vault.sqlite3", tmp_path)
    with closing(sqlite3.connect(vault)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS),)


async def test_it_is_checked_merged_and_undone(sessions, project, tmp_path):
    fill(expected := tmp_path / "expected", FILES)
    sh(expected, f"{WORK}; sed -i 's/note 7/later/' notes.txt; echo A > a; echo B > b; chmod +x b")
    sh(project, "sed -i 's/note 7/later/' notes.txt; touch veto")
    async with Bridge() as bridge:
        assert (await bridge.apply(sessions["whole"])).status == "conflict"
        (project / "veto").unlink()
        assert [(await bridge.apply(session)).applied for session in sessions.values()] == [True, True]
        assert picture(project) == picture(expected)
        for session in sessions.values():
            await bridge.undo(session)
    files = {path: content for path, (_, content) in picture(project).items() if content is not None}
    assert files == {path: text.replace("note 7", "later").encode() for path, text in FILES.items()}


async def test_a_follow_up_goes_on_with_it_and_can_be_discarded_alone(sessions, model, project):
    model.play(shell("cat b > c"), say("Done."))
    async with Bridge() as bridge:
        assert "+B" in (await bridge.run("Go on", session_id=sessions["in part"])).diff.partition("+++ b/c")[2]
        await bridge.undo(sessions["in part"])
        await bridge.apply(sessions["in part"])
    assert ((project / "b").read_text(), (project / "c").exists()) == ("B\n", False)
