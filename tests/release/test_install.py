"""An installed copy, outside the checkout, runs a task through all three doors."""

import json
import os
import subprocess

import pytest

import ossbridge
from support import editor, mcp_clients
from support.outside import REPOSITORY, program, unavailable
from support.scripted import say, shell


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    run(program("uv"), "build", "--wheel", "--out-dir", folder, REPOSITORY)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (REPOSITORY / ".git").exists():
        unavailable("this is not a git checkout")
    return f"git+{REPOSITORY.as_uri()}"


def uv_tool(source, python, folder):
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    run(program("uv"), "tool", "install", "--python", python, *CONSTRAINTS, source, env=os.environ | places)


def pip(source, python, folder):
    run(python, "-m", "venv", folder)
    run(folder / "bin/pip", "install", "--no-compile", "--constraint", CONSTRAINTS[1], source)


CONSTRAINTS = ("--constraints", REPOSITORY / "constraints.txt")


@pytest.mark.parametrize(
    ("source", "installer", "version"),
    [(wheel, uv_tool, "3.11"), (wheel, pip, "3.13"), (git_url, uv_tool, "3.13"), (git_url, pip, "3.11")],
)
async def test_an_installed_copy_works(model, project, tmp_path, monkeypatch, source, installer, version):
    found = subprocess.run([program("uv"), "python", "find", "--system", version], capture_output=True, text=True)
    python = found.stdout.strip() or unavailable(f"Python {version} is not installed; .ci/install installs it")
    monkeypatch.chdir(project)
    installer(source(tmp_path / "dist"), python, tmp_path / "installed")
    command = str(tmp_path / "installed/bin/ossbridge")
    monkeypatch.setattr(mcp_clients, "OSSBRIDGE", command)
    monkeypatch.setattr(editor, "OSSBRIDGE", command)
    monkeypatch.setenv("OSSBRIDGE_MAX_MODE", "bypassPermissions")
    monkeypatch.setenv("OSSBRIDGE_MODE", "bypassPermissions")
    assert ossbridge.__version__ in run(command, "--version")
    assert "name: " in run(command, "setup", "claude-code", "--skill")

    for door in ("cli", "mcp", "acp"):
        model.play(shell(f"touch {door}"), say("Done."))
    assert json.loads(run(command, "run", "Go", "--json"))["status"] == "completed"
    async with mcp_clients.stdio() as client:
        assert (await mcp_clients.use(client, "run_task", prompt="Go", cwd=project))["status"] == "completed"
    client = editor.StdioEditor(tmp_path / "acp.log")
    try:
        client.initialize()
        client.new(project)
        assert client.prompt("Go") == "end_turn"
    finally:
        client.close()
    assert sorted(os.listdir(project)) == ["acp", "cli", "mcp"]
