import json
import os
import subprocess

import pytest

from support.scripted import Failure, say, write

NOTICE = "add `--file -`"


def test_a_pipe_is_read_as_a_file_or_gets_a_notice(cli, model):
    model.otherwise = say("Because.")
    assert NOTICE not in cli("ask", "Why?", "--file", "-", input=b"FAILED test_a").stderr
    assert "FAILED test_a" in str(model.requests[-1])
    assert NOTICE in cli("ask", "Why?", "-q", input=b"FAILED test_a").stderr
    assert "FAILED test_a" not in str(model.requests[-1])


@pytest.mark.parametrize(
    ("kind", "noticed"),
    [("slow pipe", True), ("full pipe", True), ("file", True), ("ended pipe", False), ("nothing", False)],
)
def test_only_input_that_is_or_may_be_there_gets_the_notice_and_none_is_consumed(here, model, tmp_path, kind, noticed):
    model.otherwise = say("Because.")
    (tmp_path / "log").write_text("line")
    reader, writer = os.pipe()
    source = {"file": tmp_path / "log", "nothing": os.devnull}.get(kind)
    with open(reader, "rb") as pipe, open(writer, "wb", 0) as feed, open(source or os.devnull) as file:
        if kind == "full pipe":
            feed.write(b"line")
        if kind != "slow pipe":
            feed.close()
        saved = os.dup(0)
        os.dup2((file if source else pipe).fileno(), 0)
        try:
            assert (NOTICE in here("ask", "Why?").stderr) == noticed
            if kind in ("full pipe", "file"):
                assert os.read(0, 9) == b"line"
        finally:
            os.dup2(saved, 0)
            os.close(saved)


def test_quiet_prints_the_answer_alone_and_warnings_on_stderr(here, model):
    model.play(write("a.txt", "a\n"), say("Made\tit."), say("See ../gone.py:3."))
    done = here("run", "Add a", "--quiet")
    assert (done.stdout, done.stderr) == ("Made\tit.\n", "")
    done = here("ask", "Where?", "-q")
    assert (done.stdout, done.stderr.split()[0], "gone.py" in done.stderr) == ("See ../gone.py:3.\n", "warning", True)
    assert here("wait", "-q").stdout == done.stdout
    here("ask", "Where?", "-q", "-v", status=2)


def test_quiet_shows_nothing_but_the_answer_on_a_terminal(cli, model):
    model.play(write("a.txt", "a\n"), say("Made."))
    terminal = cli.on_terminal("run", "Add a", "-q", stdin=subprocess.DEVNULL)
    assert (terminal.finish(), terminal.raw) == (0, b"Made.\r\n")


def test_quiet_prints_data_as_json_and_a_batch_by_item(here, model):
    model.otherwise = say('{"good": true}')
    assert json.loads(here("ask", "Good?", "-q", "--schema", '{"type": "object"}').stdout) == {"good": True}
    batch = here("ask", "Is {item} good?", "-q", "--each", "a", "--each", "b", "--schema", '{"type": "object"}')
    assert batch.stdout == 'a: {"good": true}\nb: {"good": true}\n'


def test_quiet_counts_what_a_partial_batch_applied(here, model, project):
    (project / "good").touch()
    model.otherwise = lambda body: write("a.txt", "a\n") if len(body["messages"]) < 4 else say("Made.")
    done = here("run", "Add a", "-q", "--each", "good", "--each", "bad", "--check", "test -e {item}", status=1)
    assert "1 of 2 items" in done.stderr and "ossbridge apply" not in done.stderr


def test_quiet_hides_neither_a_failure_nor_unapplied_work(here, model):
    model.play(write("a.txt", "a\n"), say("Made."), Failure(400))
    assert "ossbridge apply" in here("run", "Add a", "-q", "--apply", "manual").stderr
    done = here("ask", "Why?", "-q", status=1)
    assert (done.stdout, done.stderr.split()[:3]) == ("", ["status", "failed", "error"])
