"""What commands do to ignored paths: it is warned of, a move is taken back, and no only copy is ever pruned."""

import os
import random
import re
from pathlib import Path

import pytest

from ossbridge import UndoRefused
from ossbridge.workspace.changes import ignored
from support.workspaces import Work, fill, kinds, picture, sh, working

LARGE = 270_000
FILES = {
    ".gitignore": ".env*\ndata\nbackup\n*.log\nlogs/\n.idea/\ndist/\nenv/\nreport.xml\n",
    ".env": "KEY=1\n",
    "data/rows": "1,2\n",
    "data/deep/large": random.Random(0).randbytes(LARGE),
    "pkg/a.py": "a\n",
    "pkg/.env": "KEY=2\n",
    "pkg/node_modules/x/index.js": "x\n",
    "one.bin": random.Random(1).randbytes(LARGE),
    "two.bin": random.Random(2).randbytes(LARGE),
}


@pytest.fixture(autouse=True)
def small_vault(home, project, monkeypatch):
    monkeypatch.setenv("OSSBRIDGE_UNDO_MEGABYTES", "1")
    fill(project, FILES)
    sh(project, "find . -exec touch -d yesterday {} +")


@pytest.fixture
async def work(small_vault, project):
    """The random test of moves also runs with inotify."""
    async with working(project) as work:
        yield work


async def warned(work):
    return {warning.kind: warning.rpartition(": ")[2] for warning in (await work.report()).warnings}


def kept_in(restored):
    return Path(re.search(r"kept in (.+)\. Copy", restored.warnings[0])[1])


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo 1 > .env.local", {"created": ".env.local."}),
        ("mkdir new; echo 1 > new/.env; echo 1 > data/more", {"created": "data/more, new/.env."}),
        ("rm data/rows data/deep/*", {"damaged": "data/deep/large, data/rows."}),
        ("rm -r data/*", {"damaged": "data/deep, data/rows."}),
        ("echo 3,4 >> data/rows", {"damaged": "data/rows."}),
        ("rm -r data; mkdir dataset; echo 1,2 > dataset/rows", {"damaged": "data."}),
        ("mv data backup", {"moved": "data to backup."}),
        ("mv data backup; rm backup/rows", {"moved": "data to backup.", "damaged": "data/rows."}),
        ("cat data/rows .env; echo 1 > .env.passing; rm .env.passing", {}),
        ("mkdir dist logs env data/__pycache__; touch dist/a logs/a env/pyvenv.cfg a.log data/b.log", {}),
        ("rm -r pkg/node_modules/*; mkdir node_modules", {}),
    ],
)
async def test_what_happens_to_ignored_paths_is_warned_of(work, script, expected):
    await work.run(script)
    assert await warned(work) == expected


async def test_what_the_check_an_edit_or_the_user_creates_is_not(work, project):
    fill(project, {".idea/workspace.xml": ""})
    async with work.tracker.watching(by_check=True):
        fill(project, {"report.xml": ""})
    fill(project, {".env.theirs": "", ".idea/workspace.xml": "changed"})
    await work.write(".env.edited", "1")
    await work.write("data/rows", "edited")
    await work.run("touch report.xml")
    assert await warned(work) == {}


async def test_the_look_at_ignored_folders_is_bounded(work, project, monkeypatch):
    monkeypatch.setattr(ignored, "MAX_IN_A_FOLDER", 10)
    monkeypatch.setattr(ignored, "MAX_ENTRIES", 30)
    many = ("data/many", "backup/a", "backup/b", "backup/c", "node_modules/x", "env")
    fill(project, {f"{folder}/{number}": "" for folder in many for number in range(100)} | {"env/pyvenv.cfg": ""})
    sh(project, "touch -d yesterday data/many backup/*")
    looked, quick_mark = [], ignored.quick_mark
    monkeypatch.setattr(ignored, "quick_mark", lambda path: looked.append(path) or quick_mark(path))
    await work.run("rm data/many/* backup/c/7")
    damaged = (await warned(work))["damaged"]
    assert re.fullmatch(r"backup/c, data/many\.", damaged)
    assert len(set(looked)) < 60
    assert [path for path in looked if "node_modules/" in path or "/env/" in path] == []


MOVES = [
    "mv data dataset",
    "mv data backup",
    "mkdir -p x/y; mv data x/y/set",
    "mv data dataset; ln -s dataset data",
    "mv data dataset; mkdir data; echo new > data/rows",
    "mv data dataset; mv dataset/rows rows; mv .env dataset/settings",
    "mv data/deep deep; mv data deep/rest",
    "mv data/deep/large .; mv data/rows data/renamed",
    "mkdir dataset; mv data/* dataset",
    "mv .env settings; echo new > .env",
    "mv .env pkg/a.py",
    "mv pkg lib",
    "mv pkg lib; ln -s lib pkg",
    "mv pkg/node_modules modules",
    "mv two.bin three.bin; mv one.bin two.bin",
    "mv one.bin pkg/a.py; mkdir one.bin; touch one.bin/new",
]


@pytest.mark.parametrize("script", MOVES)
async def test_a_move_is_taken_back_as_a_move(work, project, script):
    before, inode = picture(project), (project / "data/deep/large").stat().st_ino
    await work.run(script)
    assert not {"damaged", "not_kept"} & (await warned(work)).keys()
    for _ in "ab":
        await work.undo()
        assert picture(project) == before
    assert (project / "data/deep/large").stat().st_ino == inode


async def test_what_was_written_in_a_moved_folder_goes_back_with_it(work, project):
    await work.run("mv data dataset; echo 1 > dataset/new")
    await work.report()
    fill(project, {"dataset/later": "theirs"})
    await work.undo()
    assert sorted(os.listdir(project / "data")) == ["deep", "later", "new", "rows"]


@pytest.mark.parametrize(("later", "named"), [("mkdir data; touch data/theirs", "data"), ("mv dataset far", "dataset")])
async def test_a_move_is_not_taken_back_over_later_work(work, project, later, named):
    await work.run("mv data dataset")
    await work.report()
    sh(project, later)
    before = picture(project)
    with pytest.raises(UndoRefused, match=rf"since the task: {named}\."):
        await work.undo()
    assert picture(project) == before


async def test_a_swap_that_cannot_be_taken_back_loses_nothing(work, project):
    await work.run("mv one.bin x; mv two.bin one.bin; mv x two.bin")
    await work.report()
    with pytest.raises(UndoRefused, match="too large to keep"):
        await work.undo()
    assert (await work.undo(".")).skipped == {"one.bin", "two.bin"}
    assert (project / "one.bin").read_bytes() == FILES["two.bin"]


@pytest.mark.parametrize(
    ("script", "name", "content"),
    [
        ("cp -r data dataset; rm -r data", "dataset/rows", b"1,2\n"),
        ("mv .env settings; echo more >> settings", "settings", b"KEY=1\nmore\n"),
        ("mv pkg/node_modules/x/index.js .", "index.js", b"x\n"),
        ("mv ../outside .", "outside", b"precious\n"),
        ("cp one.bin copy.bin; rm one.bin", "copy.bin", FILES["one.bin"]),
    ],
    ids=range(5),
)
async def test_what_may_exist_nowhere_else_is_never_pruned(project, script, name, content):
    sh(project.parent, "echo precious > outside; touch -d yesterday outside")
    async with working(project) as work:
        await work.run(script)
        await work.report()
        restored, places = await work.undo(), []
        for _ in range(3):
            await (work := work.next()).run("head -c 150000 /dev/urandom > noise")
            await work.report()
            merged = await work.tracker.work()
            await (work := work.next()).tracker.record(merged)
            places.append(kept_in(await work.undo()))
    assert "never pruned" in restored.warnings[0]
    assert (kept_in(restored) / name).read_bytes() == content
    assert [place.exists() for place in places] == [False, False, True]


@pytest.mark.parametrize("script", ["mv data dataset", "mv data pkg/set", "mv pkg/.env settings", "mv one.bin pkg"])
async def test_a_move_across_the_allowed_paths_is_put_back(work, project, script):
    before = picture(project)
    assert "put back" in (await work.run(script, ["pkg/"])).warnings[0]
    assert picture(project) == before
    assert (await work.report()).warnings == ()


async def test_a_killed_tasks_move_is_taken_back(project):
    before = picture(project)
    async with working(project) as work:
        await work.run("mv data dataset")
        await work.tracker.aclose()
        successor = Work(work.changes, project)
        assert "dataset/rows" in kinds(await successor.report())
        await successor.undo(".")
    assert picture(project) == before
