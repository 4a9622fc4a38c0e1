"""A process to kill, in a PID namespace of its own: a faulty clean-up there cannot reach the rest of the machine."""

import subprocess
from contextlib import contextmanager, suppress
from functools import cache

import psutil

from support.outside import program, unavailable

INIT = """
sleep 3600 & bystander=$!
"$@" </dev/null >&2 & victim=$!
read -r _; kill -KILL $victim; wait $victim; echo $?
read -r _; kill -TERM $bystander; wait $bystander; echo $?
"""


@cache
def namespace():
    command = [program("unshare"), "--map-current-user", "--pid", "--kill-child", "--mount-proc"]
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        unavailable("this system does not let a user make a PID namespace")
    return command


class Victim:
    def __init__(self, init):
        self._init = init

    def kill(self):
        """Whether it still ran."""
        return self._next_status() == 128 + 9

    def orphans(self):
        """Every process of the namespace but the first and the bystander."""
        found = []
        for process in psutil.Process(self._init.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if process.ppid() != self._init.pid and process.cmdline() != ["sleep", "3600"]:
                    found.append(process)
        return found

    def spared_the_bystander(self):
        return self._next_status() == 128 + 15

    def _next_status(self):
        self._init.stdin.write(b"\n")
        return int(self._init.stdout.readline())


@contextmanager
def victim(command, screen, cwd):
    """All that `command` prints goes to the file `screen`."""
    whole, pipe = [*namespace(), "bash", "-c", INIT, "init", *command], subprocess.PIPE
    with screen.open("wb") as file, subprocess.Popen(whole, 0, stdin=pipe, stdout=pipe, stderr=file, cwd=cwd) as init:
        try:
            yield Victim(init)
        finally:
            init.kill()
