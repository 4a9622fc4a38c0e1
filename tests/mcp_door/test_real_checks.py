"""The checks that people really pass, in the default mode: inside the sandbox, with nobody to ask."""

import subprocess
import sys
import sysconfig

from support.mcp_clients import stdio, use
from support.outside import program
from support.scripted import say, write


async def fails_once_and_then_passes(model, project, check, file, wrong, right):
    model.play(write(file, wrong), say("Done."), write(file, right), say("Now it is."))
    async with stdio() as client:
        receipt = await use(client, "run_task", prompt="Make it 42", cwd=project, check=check, wait_seconds=200)
    assert (receipt["status"], receipt["check"]["passed"], receipt.get("warnings")) == ("completed", True, None)
    assert [change["path"] for change in receipt["changes"]] == [file]
    assert "41" in model.last_message(2)


async def test_uv_run_pytest_is_a_check(model, project):
    (project / "pyproject.toml").write_text('[project]\nname = "sample"\nversion = "1"\ndependencies = ["pytest"]\n')
    (project / "test_answer.py").write_text("from answer import ANSWER\n\ndef test_it():\n    assert ANSWER == 42\n")
    subprocess.run([program("uv"), "venv", "-q", "--python", sys.executable], cwd=project, check=True)
    # Our own pytest stands in for an installed one, so that nothing is downloaded.
    next(project.glob(".venv/lib/*/site-packages")).joinpath("ours.pth").write_text(sysconfig.get_path("purelib"))
    (script := project / ".venv/bin/pytest").write_text('#!/bin/sh\nexec "$(dirname "$0")/python" -m pytest "$@"\n')
    script.chmod(0o755)
    await fails_once_and_then_passes(model, project, "uv run pytest", "answer.py", "ANSWER = 41\n", "ANSWER = 6 * 7\n")


async def test_npm_test_is_a_check(model, project):
    program("npm")
    (project / "package.json").write_text('{"scripts": {"test": "node --test"}}')
    (project / "answer.test.js").write_text('require("node:assert").strictEqual(require("./answer"), 42);\n')
    wrong, right = (f"module.exports = {number};\n" for number in (41, 42))
    await fails_once_and_then_passes(model, project, "npm test", "answer.js", wrong, right)
