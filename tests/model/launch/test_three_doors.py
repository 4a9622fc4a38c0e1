"""One task on the real llama-server, with the scripted GGUF, through each door."""

import json
import shlex
import subprocess
import sys

import pytest

from support.editor import StdioEditor
from support.mcp_clients import stdio, use
from support.outside import OSSBRIDGE
from support.puppet import calls, final, llama_server

pytestmark = pytest.mark.xdist_group("three doors")

PATCH = "*** Begin Patch\n*** Update File: calc.py\n@@\n-    return a - b\n+    return a + b\n*** End Patch"
SCRIPT = {
    "": [
        calls("repo_browser.open_file", {"path": "calc.py"}, "Look."),
        calls("repo_browser.apply_patch", {"patch": PATCH}),
        calls("container.exec", {"cmd": ["sh", "test.sh"]}),
        final("Fixed."),
    ]
}


@pytest.fixture(scope="module")
def server():
    with llama_server(SCRIPT) as url:
        yield url


@pytest.fixture(autouse=True)
def bug(server, home, project, monkeypatch):
    monkeypatch.setenv("GPT_OSS_SERVER_URL", server)
    (project / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    test = "import calc; assert calc.add(2, 2) == 4; print('1 passed')"
    (project / "test.sh").write_text(shlex.join([sys.executable, "-c", test]))


def assert_fixed(receipt, project):
    assert (receipt["status"], receipt["answer"]) == ("completed", "Fixed.")
    assert receipt["changes"] == [{"path": "calc.py", "kind": "modified", "added": 1, "removed": 1}]
    assert (project / "calc.py").read_text() == "def add(a, b):\n    return a + b\n"
    log = subprocess.check_output([OSSBRIDGE, "export", receipt["session_id"], "--format", "jsonl"], text=True)
    results = [line for line in log.splitlines() if '"tool_finished"' in line]
    assert any("return a - b" in line for line in results)
    assert any("1 passed" in line for line in results)


def test_the_command_line(project):
    run = subprocess.run(
        [OSSBRIDGE, "run", "Fix add", "--check", "sh test.sh", "--json"], cwd=project, stdout=subprocess.PIPE
    )
    assert_fixed(json.loads(run.stdout), project)
    assert run.returncode == 0


async def test_mcp(project):
    async with stdio() as client:
        receipt = await use(
            client, "run_task", prompt="Fix add", cwd=str(project), check="sh test.sh", wait_seconds=250
        )
    assert_fixed(receipt, project)


def test_acp(project, tmp_path):
    editor = StdioEditor(tmp_path / "agent.log")
    try:
        editor.initialize()
        editor.new(project)
        assert editor.prompt("Fix add") == "end_turn"
        assert (editor.said(), len(editor.calls("session/request_permission"))) == ("Fixed.", 2)
    finally:
        editor.close()
    assert_fixed(json.loads(subprocess.check_output([OSSBRIDGE, "wait", editor.session, "--json"])), project)
