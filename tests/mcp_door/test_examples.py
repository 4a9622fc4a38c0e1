import os
import subprocess
import sys

import pytest

from support.mcp_clients import served
from support.outside import REPOSITORY
from support.scripted import say, write

FIXED = "import re\n\n\ndef slugify(title):\n    return '-'.join(re.findall('[a-z0-9]+', title.lower()))\n"


def example(name, *arguments, **variables):
    command = [sys.executable, REPOSITORY / "examples" / name, *arguments]
    return subprocess.run(
        command, env=os.environ | variables, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=200
    )


@pytest.mark.auto_strategy
@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_the_demo_falls_back_to_a_scripted_model_and_says_so(sandbox):
    done = example("demo.py", OSSBRIDGE_SANDBOX=sandbox)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    for line in ("Using a scripted model", "status: completed", "check: passed", '.strip("-")', "undone:"):
        assert line in done.stdout
    assert ("Allowed:" in done.stdout) == (sandbox == "off")


def test_the_demo_uses_a_server_that_answers(model):
    model.play(write("slug.py", FIXED), say("Rewrote it."))
    done = example("demo.py")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, f"Using your model server at {model.url}.")
    assert "Rewrote it." in done.stdout


def test_the_orchestrator_keeps_what_passed_and_undoes_what_did_not(model, tmp_path):
    def work(body):
        return write("out.txt", "42\n") if len(body["messages"]) == 2 else say("Done.")

    model.otherwise, folders = work, {tmp_path / "right": "42\n", tmp_path / "wrong": "43\n"}
    for folder, wanted in folders.items():
        folder.mkdir()
        (folder / "wanted.txt").write_text(wanted)
    with served(env={"OSSBRIDGE_WAIT_SECONDS": "0.1"}) as server:
        arguments = ["Write it", *folders, "--check", "cmp out.txt wanted.txt", "--url", f"{server.url}/mcp"]
        done = example("fan_out.py", *arguments, OSSBRIDGE_TOKEN=server.token)
        refused = example("fan_out.py", *arguments, OSSBRIDGE_TOKEN="wrong")
    assert (done.returncode, done.stderr) == (1, "")
    assert "right: completed, changed out.txt" in done.stdout
    assert "wrong: check_failed, changed out.txt" in done.stdout
    assert [(folder / "out.txt").exists() for folder in folders] == [True, False]
    assert (refused.returncode, "token is missing or wrong" in refused.stderr) == (1, True)


def test_the_batch_takes_a_relative_folder(model, project, monkeypatch):
    (project / "a.txt").write_text("old\n")
    model.play(write("a.txt", "new\n"), say("Done."))
    monkeypatch.chdir(project)
    done = example("batch.py", ".", "*.txt", "Renew {item}", "grep new {item}")
    assert (done.returncode, done.stdout.partition("\n")[0]) == (0, "a.txt: completed, applied"), done.stderr
