"""Keeps the harnesses away from the network, and from the user's own files and keys."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import psutil

from rig.install import PATH


def is_offline() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def restart_offline(*arguments: str) -> NoReturn:
    """Run this program again, in a network namespace that has only loopback."""
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    loopback_up = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    os.execvp("unshare", [*unshare, *loopback_up, sys.executable, *sys.argv, *arguments])


@dataclass(frozen=True)
class Room:
    """A fresh HOME and an empty project."""

    home: Path
    project: Path
    temporary: Path

    @property
    def environment(self) -> dict[str, str]:
        folders = {"HOME": str(self.home), "TMPDIR": str(self.temporary)}
        return folders | {"PATH": PATH, "LANG": "C.UTF-8", "SHELL": "/bin/bash", "DO_NOT_TRACK": "1"}

    def git(self, *arguments: str) -> None:
        settings = ("-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "gc.auto=0")
        command = ["git", *settings, *arguments]
        subprocess.run(command, cwd=self.project, env=self.environment, check=True, capture_output=True)

    def commit(self, files: Mapping[str, str | bytes]) -> None:
        """Make the project a repository of `files`."""
        write(self.project, files)
        for arguments in (("init",), ("add", "-A"), ("commit", "-m", "First")):
            self.git(*arguments)

    @contextmanager
    def running(self, command: list[str], variables: Mapping[str, str]) -> Iterator[subprocess.Popen[str]]:
        """A process with pipes for its input and output. It is killed at the end, with all that it started."""
        if not is_offline():
            raise RuntimeError("A harness is run only in a network namespace that has nothing but loopback.")
        with (
            self.log.open("w") as log,
            subprocess.Popen(
                command,
                cwd=self.project,
                env=self.environment | dict(variables),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            ) as process,
        ):
            try:
                yield process
            finally:
                kill(process.pid)

    @property
    def log(self) -> Path:
        """The standard error of the last process."""
        return self.home.with_name("stderr.txt")


@contextmanager
def fresh_room() -> Iterator[Room]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as top:
        folders = [Path(top).resolve() / name for name in ("home", "project", "tmp")]
        for folder in folders:
            folder.mkdir()
        yield Room(*folders)


def write(root: Path, files: Mapping[str, str | bytes]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode() if isinstance(text, str) else text)


def family(pid: int) -> list[psutil.Process]:
    try:
        parent = psutil.Process(pid)
        return [parent, *parent.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def kill(pid: int) -> None:
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            process.kill()


def mebibytes(pid: int, *, peak: bool) -> float:
    """Resident memory, summed over the process and those below it. The kernel keeps each one's peak."""
    return sum(own_mebibytes(process.pid, peak=peak) for process in family(pid))


def own_mebibytes(pid: int, *, peak: bool) -> float:
    """0 once the process has ended."""
    with suppress(OSError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM:" if peak else "VmRSS:")) / 1024
    return 0
