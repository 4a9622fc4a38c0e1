import sys
from pathlib import Path

import pytest

from ossbridge import McpServer
from support.hosts import gone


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
        return {pid for pid in pids if not gone(pid)}


@pytest.fixture
def odd(tmp_path):
    return Odd(tmp_path / "heard.log")


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """On a loaded machine, a server that is well can take longer than a first task waits."""
    monkeypatch.setattr("ossbridge.tools.attached.session.WAIT_SECONDS", 120)
