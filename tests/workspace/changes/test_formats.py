"""A vault of an earlier format opens whole. tests/release has one with ended tasks."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from ossbridge import StoreError
from ossbridge.workspace.changes.schema import MIGRATIONS
from support.workspaces import fill, kinds, picture, sh, working


def vault(home):
    return closing(sqlite3.connect(home / "undo/vault.sqlite3", isolation_level=None))


async def test_a_task_that_was_killed_under_format_1_is_settled_and_undone(project, home):
    fill(project, {".gitignore": ".env*\ndata\n", ".env": "1", ".env.same": "1", "data/rows": "", "a": "0\n"})
    async with working(project) as work:
        await work.run("true")
        await work.tracker.aclose()
    marks = {name: f"1 {os.stat(project / name).st_mtime_ns}" for name in (".env", ".env.same")} | {"data": "there"}
    with vault(home) as database:
        scope = json.loads(database.execute("SELECT scope FROM tasks").fetchone()[0])
        del scope["inventory"]
        database.execute("UPDATE tasks SET watching = 1, scope = ?", [json.dumps(scope | {"left_out": marks})])
        database.executescript(
            "DROP TABLE pins; DROP TABLE large; "
            "DROP TABLE moves; ALTER TABLE tasks DROP root; ALTER TABLE tasks DROP began; PRAGMA user_version = 1"
        )
    sh(project, "echo 1 | tee a .env; rm -r data")
    async with working(project) as work:
        await work.next().write("later", "1")
        report = await work.report()
        await work.undo(".")
    assert kinds(report) == {"a": "modified"}
    assert report.warnings[0].endswith("cannot restore them: .env, data.")
    assert [picture(project)[name][1] for name in ("a", "later")] == [b"0\n", b"1"]


async def test_the_record_of_a_copy_that_was_killed_under_format_2_is_not_taken_for_a_merge(project, home):
    (copy := home.resolve() / "cache/copies/0a1b2c-session/files/project").mkdir(parents=True)
    async with working(copy) as work:
        await work.write("a", "1")
        await work.tracker.aclose()
    with vault(home) as database:
        database.executescript("DROP TABLE pins; DROP TABLE large; PRAGMA user_version = 2")
    async with working(project) as work:
        assert list(await work.changes.tracker(copy, "session", 0, copy_of=project).work()) == ["a"]
        assert not await work.tracker.work()


async def test_a_newer_vault_is_refused_and_left_as_it_is(project, home):
    (home / "undo").mkdir(parents=True)
    with vault(home) as database:
        database.execute(f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
    before = (home / "undo/vault.sqlite3").read_bytes()
    async with working(project) as work:
        with pytest.raises(StoreError, match="newer ossbridge"):
            await work.run("touch a")
    assert ((home / "undo/vault.sqlite3").read_bytes(), picture(project)) == (before, {})
