import sys
from pathlib import Path

import psutil
import pytest

from ossbridge import McpServer


class Odd:
    """Configures odd_server.py, and tells what became of its processes."""

    def __init__(self, log):
        self.log = log
        log.touch()

    def __call__(self, *arguments, trust="all", **env):
        command = [sys.executable, "-S", str(Path(__file__).with_name("odd_server.py")), *arguments]
        return McpServer(command=command, env={"LOG": str(self.log), **env}, trust=trust)

    def heard(self, text):
        return text in self.log.read_text()

    def alive(self):
        pids = {int(line.split()[0]) for line in self.log.read_text().splitlines()}
        found = psutil.process_iter(["status"])
        return {process.pid for process in found if process.pid in pids and process.info["status"] != "zombie"}


@pytest.fixture
def odd(tmp_path):
    return Odd(tmp_path / "heard.log")


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """On a loaded machine, a server that is well can take longer than a first task waits."""
    monkeypatch.setattr("ossbridge.tools.attached.session.WAIT_SECONDS", 120)
