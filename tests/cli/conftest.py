import json
import os
import pty
import re
import select
import subprocess
from contextlib import ExitStack, suppress

import pytest
from click.testing import CliRunner

from ossbridge_cli.main import main
from support.outside import OSSBRIDGE


class Command:
    """The installed command, run in the project."""

    def __init__(self, project, cleanup):
        self.project = project
        self.cleanup = cleanup

    def __call__(self, *arguments, input=b"", cwd=None):
        done = subprocess.run([OSSBRIDGE, *arguments], input=input, cwd=cwd or self.project, capture_output=True)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments, **more):
        return json.loads(self(*arguments, "--json", **more).stdout)

    def start(self, *arguments, **streams):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        process = self.cleanup.enter_context(subprocess.Popen([OSSBRIDGE, *arguments], cwd=self.project, **streams))
        self.cleanup.callback(process.kill)
        return process

    def on_terminal(self, *arguments, **streams):
        ours, theirs = pty.openpty()
        self.cleanup.callback(os.close, ours)
        process = self.start(*arguments, **{"stdin": theirs, "stdout": theirs, "stderr": theirs} | streams)
        os.close(theirs)
        return Terminal(process, ours)


class Terminal:
    def __init__(self, process, descriptor):
        self.process = process
        self.descriptor = descriptor
        self.raw = b""

    @property
    def text(self):
        return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", self.raw.decode(errors="replace"))

    def expect(self, text):
        while text not in self.text:
            assert self._read(), f"{text!r} never came:\n{self.text}"

    def type(self, line):
        os.write(self.descriptor, f"{line}\n".encode())

    def finish(self):
        while self._read():
            pass
        return self.process.wait()

    def _read(self):
        assert select.select([self.descriptor], [], [], 60)[0], f"the terminal went quiet:\n{self.text}"
        piece = b""
        with suppress(OSError):  # Linux reports the other side's closing as an error.
            piece = os.read(self.descriptor, 65536)
        self.raw += piece
        return piece


@pytest.fixture
def here(project, monkeypatch):
    """The command in this process, which saves its start. For tests that need no real streams or signals."""
    monkeypatch.chdir(project)

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False, prog_name="ossbridge")
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def cli(project, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    with ExitStack() as cleanup:
        yield Command(project, cleanup)
