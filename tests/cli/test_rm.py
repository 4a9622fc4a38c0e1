import json
import os
import sqlite3
from contextlib import closing

import anyio

from support.hosts import until
from support.scripted import hang, say, write


def started(here, *arguments):
    return json.loads(here(*arguments, "--json").stdout)


def in_store(home, sql, *values):
    with closing(sqlite3.connect(home / "store.sqlite3", isolation_level=None)) as database:
        return database.execute(sql, values).fetchall()


def kept(home):
    return {session for (session,) in in_store(home, "SELECT id FROM sessions")}


def age(home, session, days):
    in_store(home, "UPDATE events SET time = time - ? WHERE session_id = ?", days * 86_400, session)


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_rm_gives_the_space_back_each_time_and_leaves_files_and_other_sessions(here, model, home, project):
    model.play(write("a.txt", "a\n"), say("Made."))
    other = started(here, "run", "Add a")["session_id"]
    for name in ("first.txt", "second.txt"):
        before = size(home)
        model.play(write(name, os.urandom(40_000).hex()), say("Made."))
        session = started(here, "run", "Add more")["session_id"]
        assert size(home) > before + 200_000
        assert here("rm", session[:6], session).stdout == "Removed 1 session.\n"
        assert (size(home) < before + 20_000, kept(home), (project / name).exists()) == (True, {other}, True)
    here("undo", other)
    assert not (project / "a.txt").exists()


def test_rm_removes_nothing_if_it_is_not_clear_what_is_meant(here, model, home):
    model.otherwise = say("Done.")
    session = started(here, "run", "Go")["session_id"]
    for arguments in ((), ("--force",), (session, "--older-than", "1d"), ("--older-than", "30")):
        here("rm", *arguments, status=2)
    for wrong in ("", "nosuch"):
        here("rm", session, wrong, status=1)
    assert kept(home) == {session}


def test_older_than_goes_by_the_last_activity_in_a_session_or_its_items(here, model, home):
    model.otherwise = say("Yes.")
    old, new = (started(here, "run", "Go")["session_id"] for _ in range(2))
    batch = started(here, "ask", "Is {item} good?", "--each", "tea")
    item = batch["items"][0]["session_id"]
    for session, days in ((old, 31), (new, 29), (batch["session_id"], 40), (item, 10)):
        age(home, session, days)
    here("rm", "--older-than", "30d")
    assert kept(home) == {new, batch["session_id"], item}
    assert here("rm", "--older-than", "1w").stdout == "Removed 2 sessions.\n"
    assert kept(home) == set()


def test_unapplied_work_is_kept_unless_forced_and_that_of_an_item_too(here, model, home, project):
    model.play(write("a.txt", "a\n"), say("Made."), write("b.txt", "b\n"), say("Made."), say("Nothing."))
    single = started(here, "run", "Add a", "--apply", "manual")["session_id"]
    batch = started(here, "run", "Add {item}", "--each", "b", "--apply", "manual")
    item = batch["items"][0]["session_id"]
    started(here, "run", "Rest")
    done = here("rm", "--older-than", "0s", status=1)
    assert (done.stdout, done.stderr.count("has unapplied work")) == ("Removed 1 session.\n", 2)
    assert "is part of session" in here("rm", item, "--force", status=1).stderr
    assert kept(home) == {single, batch["session_id"], item}
    here("apply", single)
    here("rm", single)
    here("rm", batch["session_id"], "--force")
    assert (kept(home), os.listdir(home / "unapplied"), os.listdir(project)) == (set(), [], ["a.txt"])


async def test_a_session_that_runs_or_whose_item_runs_is_kept_even_if_forced(cli, bridge, model, home, project):
    model.play(say("Yes."))
    model.otherwise = lambda body: hang()
    batch = await bridge.run("Is {item} good?", cwd=project, question=True, each=["tea"])
    item = await bridge.start("Why?", session_id=batch.items[0].session_id, question=True)
    running = {item, await bridge.start("Go", cwd=project)}
    await until(lambda: len(model.requests) == 3)
    done = await anyio.to_thread.run_sync(cli, "rm", "--older-than", "0s", "--force")
    assert (done.returncode, done.stderr.count("is running"), kept(home)) == (1, 2, {*running, batch.session_id})
