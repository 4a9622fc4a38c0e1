"""The real Claude Code and the real Codex, set up as a new user would, with every model scripted."""

import json
import os
import subprocess
import threading
from contextlib import nullcontext
from pathlib import Path

import pytest

from ossbridge_mcp.idle import Idle
from support.mcp_clients import served
from support.orchestrators import ScriptedOrchestrator
from support.outside import OSSBRIDGE, REPOSITORY, program
from support.scripted import call, say, write

pytestmark = pytest.mark.offline


@pytest.fixture
def orchestrator():
    with ScriptedOrchestrator() as orchestrator:
        yield orchestrator


def run(command, environment, cwd=None):
    done = subprocess.run(
        command, env=environment, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def our_settings():
    return {name: os.environ[name] for name in ("OSSBRIDGE_HOME", "GPT_OSS_SERVER_URL")}


def setup(environment, *arguments):
    """Only `setup` sees our settings. The client has to get them from its configuration."""
    return run([OSSBRIDGE, "setup", *arguments], environment | our_settings())


def claude_code(orchestrator, folder, project, flags):
    environment = orchestrator.claude_environment(folder)
    printed = ["--mcp-config", setup(environment, "claude-code", *flags)]
    run([program("claude"), "-p", "Delegate it", "--allowedTools", "mcp__ossbridge", *printed], environment, project)


def codex(orchestrator, folder, project, flags):
    environment = orchestrator.codex_environment(folder)
    with Path(environment["HOME"], ".codex/config.toml").open("a") as config:
        config.write(setup(environment, "codex", *flags))
    run([program("codex"), "exec", "--skip-git-repo-check", "Delegate it"], environment, project)


def receipt_in(text):
    """Clients put words of their own around it."""
    return json.JSONDecoder().raw_decode(text, text.index("{"))[0]


def delegate(tool, **arguments):
    return call(f"mcp__ossbridge__{tool}", **arguments)


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("client", [claude_code, codex])
def test_it_delegates_a_checked_task_and_a_long_one_and_undoes(
    client, transport, orchestrator, model, project, tmp_path
):
    (project / "answer.txt").write_text("0\n")
    release, seen = threading.Event(), []
    model.play(write("answer.txt", "41\n"), say("Done."), write("answer.txt", "42\n"), say("Now it is 42."))
    model.play(write("late.txt", "late\n"), say("That took a while.", hold=release))

    def follow_up(tool):
        def step(body):
            release.set()
            seen.append((project / "late.txt").exists())
            return delegate(tool, session_id=receipt_in(orchestrator.results[-1])["session_id"])

        return step

    # Codex has no roots, so over HTTP nothing else can tell where it works.
    where = {"cwd": str(project)} if (client, transport) == (codex, "http") else {}
    orchestrator.play(
        delegate("run_task", prompt="Make it 42", check="grep -x 42 answer.txt", **where),
        delegate("run_task", prompt="Take your time", wait_seconds=0.2, **where),
        follow_up("get_task"),
        follow_up("undo_task"),
        delegate("run_task", prompt="x", colour="red"),
        say("All done."),
    )
    with served() if transport == "http" else nullcontext() as server:
        client(orchestrator, tmp_path, project, ["--url", f"{server.url}/mcp"] if server else [])

    checked, running, finished, undone = map(receipt_in, orchestrator.results[:4])
    assert (checked["status"], checked["check"]["passed"], checked["cwd"]) == ("completed", True, str(project))
    assert checked["changes"] == [{"path": "answer.txt", "kind": "modified", "added": 1, "removed": 1}]
    assert "grep -x 42 answer.txt" in model.last_message(2), "the model was not told of the failed check"
    assert running["status"] == "running"
    assert (finished["status"], finished["answer"]) == ("completed", "That took a while.")
    assert [change["path"] for change in undone["undone"]] == ["late.txt"]
    assert (seen[-1], (project / "late.txt").exists(), (project / "answer.txt").read_text()) == (True, False, "42\n")
    assert "`colour` is not known" in orchestrator.results[4]
    assert "Delegate to a coding agent on the user's own GPU" in json.dumps(orchestrator.requests[0])


@pytest.mark.parametrize("name", ["claude_code", "codex"])
def test_the_example_script_delegates(name, orchestrator, model, project, tmp_path):
    program(name.removesuffix("_code"))
    model.play(write("a.txt", "x\n"), say("Wrote it."))
    orchestrator.play(delegate("run_task", prompt="Write a.txt", check="test -f a.txt"), say("It is done."))
    make = orchestrator.codex_environment if name == "codex" else orchestrator.claude_environment
    environment = make(tmp_path, PATH=f"{Path(OSSBRIDGE).parent}:{os.environ['PATH']}", **our_settings())
    job = 'Write "$HOME" and `date` to a.txt'
    assert "It is done." in run([REPOSITORY / f"examples/{name}.sh", job, "test -f a.txt"], environment, project)
    assert json.dumps(job)[1:-1] in json.dumps(orchestrator.requests[0])
    assert receipt_in(orchestrator.results[0])["check"]["passed"]


def test_claude_code_finds_the_written_entry_and_skill_and_polls_a_task(orchestrator, model, project, tmp_path):
    """With streamed input it announces the tasks extension, as it does in a terminal."""
    environment = orchestrator.claude_environment(tmp_path, CLAUDE_AUTO_BACKGROUND_TASKS="1")
    setup(environment, "claude-code", "--write")
    model.play(say("The answer from the GPU."))
    orchestrator.play(delegate("run_task", prompt="Go"))
    orchestrator.otherwise = say("Noted.")
    streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    command = [program("claude"), "-p", *streams, "--allowedTools", "mcp__ossbridge"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, cwd=project, text=True, **pipes) as claude:
        print(json.dumps({"type": "user", "message": {"role": "user", "content": "Go"}}), file=claude.stdin, flush=True)
        for _ in claude.stdout:
            if "The answer from the GPU." in json.dumps(orchestrator.requests[-1:]):
                break
        claude.communicate()
    assert "Not for small fixes" in json.dumps(orchestrator.requests[0])
    assert "The answer from the GPU." not in orchestrator.results[0], "the call blocked, and was not polled"
    assert "The answer from the GPU." in json.dumps(orchestrator.requests[-1])


@pytest.mark.parametrize("client", [claude_code, codex])
def test_a_conversation_that_calls_no_tool_needs_no_sdk(client, orchestrator, model, project, tmp_path, monkeypatch):
    heard, tap, configure = tmp_path / "heard", tmp_path / "tap", setup
    tap.write_text(f"#!/bin/sh\ntee {heard} | {OSSBRIDGE} mcp\n")
    tap.chmod(0o755)
    monkeypatch.setitem(globals(), "setup", lambda *arguments: configure(*arguments).replace(str(OSSBRIDGE), str(tap)))
    orchestrator.play(say("Nothing to delegate."))
    client(orchestrator, tmp_path, project, [])
    idle = Idle(unread=heard.read_bytes() + b"end\n")
    assert b"tools/list" in idle.unread
    idle.serve(until_listed=False)
    assert idle.unread == b"end\n"


def test_gemini_cli_delegates_a_checked_task(orchestrator, model, project, tmp_path):
    (project / "answer.txt").write_text("0\n")
    model.play(write("answer.txt", "42\n"), say("Now it is 42."))
    task = {"prompt": "Make it 42", "check": "grep -x 42 answer.txt", "schema": {}, "max_turns": 0}
    orchestrator.play(delegate("run_task", **task, wait_for_previous=True), say("Delegated."))
    servers = json.loads(setup(orchestrator.claude_environment(tmp_path), "claude-code"))
    environment = orchestrator.gemini_environment(tmp_path, servers)
    said = run([program("gemini"), "-m", "scripted", "--yolo", "-p", "Delegate it"], environment, project)
    assert "wait_for_previous" in json.dumps(orchestrator.requests[0]["tools"])
    assert "completed" in orchestrator.results[0], orchestrator.results
    assert ("Delegated." in said, (project / "answer.txt").read_text()) == (True, "42\n")
