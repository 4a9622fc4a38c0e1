"""Each job in the manual, run on the sample project with the scripted model that comes with it."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.orchestrators import ScriptedOrchestrator
from support.outside import OSSBRIDGE, REPOSITORY, needs_sandbox, program
from support.scripted import call, say

pytestmark = pytest.mark.auto_strategy

JOBS = [
    pytest.param(command, output, id=f"{page}: {shlex.split(command)[1]}")
    for page in ("README.md", "docs/jobs.md")
    for command, output in re.findall(
        r"^\$ ossbridge (.*?)\n(.*?)^```",
        (REPOSITORY / page).read_text().replace("\\\n", ""),
        re.MULTILINE | re.DOTALL,
    )
]


def run(command, cwd, **options):
    return subprocess.run(command, cwd=cwd, input="", capture_output=True, text=True, **options)


def git(shop, *words):
    return run(["git", *words], shop, check=True).stdout


@pytest.fixture
def shop(home, tmp_path, monkeypatch):
    """The sample project as a repository, with mypy on PATH and the scripted model running."""
    needs_sandbox("auto")
    shop = shutil.copytree(REPOSITORY / "examples/shop", tmp_path / "shop")
    git(shop, "init", "-q")
    git(shop, "config", "user.name", "Me")
    git(shop, "config", "user.email", "me@example.com")
    git(shop, "add", ".")
    git(shop, "commit", "-qm", "Start")
    # A check does not get the virtualenv that `uv run` made active for ossbridge itself.
    monkeypatch.delenv("UV", raising=False)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    command = [sys.executable, REPOSITORY / "examples/scripted_model.py", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            monkeypatch.setenv("GPT_OSS_SERVER_URL", server.stdout.readline().strip().partition("=")[2])
            yield shop
        finally:
            server.kill()


def steady(text):
    """Its lines without ids and usage. Items finish in any order, so any commit may be the one with the label."""
    lines = re.sub(r"\b[0-9a-f]{12}\b", "ID", text).splitlines()
    return {line.removeprefix("commits").strip() for line in lines if line and not line.startswith("usage")}


@pytest.mark.parametrize(("command", "output"), JOBS)
def test_a_job_prints_what_the_page_shows(command, output, shop):
    done = run([OSSBRIDGE, *shlex.split(command)], shop)
    assert steady(output) - steady(done.stdout) == set(), done.stderr + done.stdout


def test_the_steps_that_are_shown_are_those_of_the_sample_project():
    assert (REPOSITORY / "examples/shop/steps.json").read_text() in (REPOSITORY / "docs/jobs.md").read_text()


@pytest.mark.offline
def test_claude_code_clears_the_checker_onto_a_branch_in_one_short_call(shop, tmp_path):
    page = (REPOSITORY / "docs/quickstart.md").read_text()
    written = re.search(r"```json\n(.*)\n", page)[1]
    ours = {name: os.environ[name] for name in ("OSSBRIDGE_HOME", "GPT_OSS_SERVER_URL")}
    with ScriptedOrchestrator() as orchestrator:
        environment = orchestrator.claude_environment(tmp_path, PATH=os.environ["PATH"])
        run([OSSBRIDGE, "setup", "claude-code", "--write"], shop, env=environment | ours, check=True)
        orchestrator.play(call("mcp__ossbridge__run_task", **json.loads(written)), say("It is done."))
        claude = [program("claude"), "-p", "Delegate it", "--allowedTools", "mcp__ossbridge"]
        run(claude, shop, env=environment, check=True)
    [read] = orchestrator.results
    print(f"Claude Code wrote {len(written)} characters, and read {len(read)}.")

    receipt = json.JSONDecoder().raw_decode(read, read.index("{"))[0]
    assert (receipt["status"], receipt["check"]["remaining"], len(receipt["commits"])) == ("completed", 0, 3)
    assert len(read) < 3_000
    assert git(shop, "status", "--porcelain") == ""
    git(shop, "merge", receipt["branch"])
    assert run(["mypy", "--strict", "shop"], shop).returncode == 0
