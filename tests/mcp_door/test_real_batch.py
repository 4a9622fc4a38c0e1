"""The real Claude Code sends a batch over a real package with an editable install, while its user edits it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from support.orchestrators import ScriptedOrchestrator
from support.outside import OSSBRIDGE, needs_sandbox, program
from support.scripted import call, say, shell
from support.workspaces import commit, picture

pytestmark = pytest.mark.offline

MODULES = ["core", "decorators", "exceptions", "formatting", "globals", "parser", "termui", "testing", "types", "utils"]
FAILING, CONFLICTING, MERGED = "parser", "utils", "types"
# Through the install: on the original's code, it would fail for every item.
CHECK = (
    """python -c "import importlib, sys; assert importlib.import_module(sys.argv[1]).REVIEWED is True" click.{item}"""
)
WITHOUT_ROOT = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]


@pytest.fixture
def package(project):
    shutil.copytree(Path(click.__file__).parent, project / "src/click", ignore=shutil.ignore_patterns("__pycache__"))
    (project / ".gitignore").write_text(".venv\n__pycache__\n")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    (next(project.glob(".venv/lib/*/site-packages")) / "click.pth").write_text(f"{project / 'src'}\n")
    commit(project)
    return project / "src/click"


def edit_elsewhere(path, script):
    subprocess.run(["sed", "-i", script, path], check=True)


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_good_items_land_while_the_user_edits_and_one_undo_takes_them_back(model, project, package, tmp_path, sandbox):
    needs_sandbox(sandbox)

    def worker(body):
        name, last = re.search(r"Review (\w+) now", body["messages"][1]["content"])[1], body["messages"][-1]
        if len(body["messages"]) == 2:
            return shell(f"echo 'REVIEWED = {name != FAILING}' >> src/click/{name}.py")
        if name == MERGED:
            edit_elsewhere(package / f"{name}.py", "1i # The user's line")
        if name == CONFLICTING and last["role"] == "tool":
            # Each time that the model is about to finish, so that its one chance to redo the work conflicts too.
            edit_elsewhere(package / f"{name}.py", "$a USERS = 1")
        if name == CONFLICTING and last["role"] == "user":
            return shell(f"echo 'REVIEWED = True' >> src/click/{name}.py")
        return say("Done.")

    def undo(body):
        seen.update(picture(package, without=["__pycache__"]))
        return call("mcp__ossbridge__undo_task", session_id=receipts()[0]["session_id"])

    def receipts():
        return [json.JSONDecoder().raw_decode(text, text.index("{"))[0] for text in claude.results]

    before, seen, model.otherwise = picture(package), {}, worker
    ours = {name: os.environ[name] for name in ("OSSBRIDGE_HOME", "OSSBRIDGE_STRATEGY", "GPT_OSS_SERVER_URL")}
    ours["OSSBRIDGE_SANDBOX"] = sandbox
    servers = json.dumps({"mcpServers": {"ossbridge": {"command": str(OSSBRIDGE), "args": ["mcp"], "env": ours}}})
    with ScriptedOrchestrator() as claude:
        batch = {"prompt": "Review {item} now", "cwd": str(project), "each": MODULES, "check": CHECK}
        claude.play(call("mcp__ossbridge__run_task", **batch), undo, say("Done."))
        command = [program("claude"), "-p", "Delegate it", "--allowedTools", "mcp__ossbridge", "--mcp-config", servers]
        done = subprocess.run(
            WITHOUT_ROOT + command,
            env=claude.claude_environment(tmp_path),
            cwd=project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        receipt, undone = receipts()

    good = [name for name in MODULES if name not in (FAILING, CONFLICTING)]
    expected = dict.fromkeys(good, ("completed", True)) | {
        FAILING: ("check_failed", False),
        CONFLICTING: ("conflict", False),
    }
    assert {item["item"]: (item["status"], item["applied"]) for item in receipt["items"]} == expected, receipt
    assert [name for name in MODULES if b"REVIEWED" in seen[f"{name}.py"][1]] == good
    assert sorted(change["path"] for change in undone["undone"]) == [f"src/click/{name}.py" for name in good]
    after = picture(package)
    assert sorted(name for name in after if after[name] != before.get(name)) == [f"{MERGED}.py", f"{CONFLICTING}.py"]
    assert after[f"{MERGED}.py"][1] == b"# The user's line\n" + before[f"{MERGED}.py"][1]
    assert after[f"{CONFLICTING}.py"][1] == before[f"{CONFLICTING}.py"][1] + b"USERS = 1\n" * 2
