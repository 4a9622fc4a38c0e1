"""The quickstart's commands give what the page shows."""

import re
import shlex
import shutil
import subprocess
import sys

from support.outside import OSSBRIDGE, REPOSITORY


def steady(text):
    """Without ids and times, and without the plural that doctest drops in Python 3.13."""
    lines = re.sub(r"\b[0-9a-f]{12}\b", "ID", text).replace("1 failures.", "1 failure.").splitlines()
    return [line for line in lines if line and not line.startswith("usage")]


def test_each_command_prints_what_the_page_shows(tmp_path, monkeypatch):
    page = (REPOSITORY / "docs/quickstart.md").read_text()
    shown = re.findall(r"^\$ ossbridge (.*)\n((?:(?!\$ |```).*\n)*)", page, re.MULTILINE)
    assert len(shown) == 4
    shop = shutil.copytree(REPOSITORY / "examples/shop", tmp_path / "shop")
    before = {path.name: path.read_bytes() for path in shop.glob("*.py")}
    command = [sys.executable, REPOSITORY / "examples/scripted_model.py", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            monkeypatch.setenv("GPT_OSS_SERVER_URL", server.stdout.readline().strip().partition("=")[2])
            for words, output in shown:
                done = subprocess.run(
                    [OSSBRIDGE, *shlex.split(words)], cwd=shop, input="", capture_output=True, text=True
                )
                assert set(steady(output)) <= set(steady(done.stderr + done.stdout))
        finally:
            server.kill()
    assert {path.name: path.read_bytes() for path in shop.glob("*.py")} == before
