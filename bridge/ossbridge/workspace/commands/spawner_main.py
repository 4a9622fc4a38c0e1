"""The program that stays in a task's sandbox and starts its commands. It has no more rights than they have.

It runs as text on a bare interpreter, and imports little, since every task waits for it. Its input is a Unix socket.
A request is one byte, with a socket for the reply:

    r       with a pipe for the output: run the command that comes over the reply socket
    4, 6    make a socket, which stays in this network wherever it is sent

Each command gets a monitor, which adopts all that the command leaves behind. It replies `CODE LEFT` when the command
exits, where LEFT names what still runs, and an empty line when nothing does. It ends them when its socket closes.
"""

import errno
import marshal
import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress

GRACE_SECONDS = 0.2
"""Enough for git to remove its lock files."""
LINGER_SECONDS = 0.1
"""What ends this soon after its command, such as the `tee` in `> >(tee log)`, is no job."""
MOST_LOGGED_BYTES = 256 << 20
"""A job is stopped once it has added this much to a file that its output is redirected to."""

_PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 15, 36
# A model's `pkill python` is meant for its server.
_IGNORED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ)
# In a /proc of another PID namespace, the same numbers are other processes.
_ADOPTS = sys.platform == "linux" and os.path.realpath("/proc/self") == f"/proc/{os.getpid()}"

if _ADOPTS:
    import ctypes

    _prctl = ctypes.CDLL(None).prctl
    _prctl(_PR_SET_NAME, b"ossbridge-jobs")


def adopt_orphans() -> None:
    if _ADOPTS:
        _prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


class ProcessTree:
    """The processes below this one. Where orphans cannot be adopted, the group of the one that it started."""

    def __init__(self) -> None:
        self.leader = 0
        self.code: int | None = None
        self.first_sizes: dict[int, int] = {}

    def reap(self) -> bool:
        """Collect the processes that have exited, and return whether any is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.leader and self.code is None:
                    code = os.waitstatus_to_exitcode(ended[1])
                    self.code = code if code >= 0 else 128 - code
        except ChildProcessError:
            return not _ADOPTS and self.send(0)
        return True

    def members(self, *, deep: bool) -> list[int]:
        if not _ADOPTS:
            return [-self.leader] if self.leader else []
        children: dict[int, list[int]] = {}
        for name in filter(str.isdecimal, os.listdir("/proc")):
            if fields := read(f"/proc/{name}/stat").rpartition(b")")[2].split():
                children.setdefault(int(fields[1]), []).append(int(name))
        found = children.pop(os.getpid(), [])
        for pid in found if deep else ():
            found += children.pop(pid, ())
        return found

    def send(self, number: int) -> bool:
        """Send the signal to all of them, and return whether any got it."""
        reached = False
        for pid in self.members(deep=True):
            with suppress(OSError):
                os.kill(pid, number)
                reached = True
        return reached

    def outlasts(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while (left := self.reap()) and time.monotonic() < deadline:
            time.sleep(0.004)
        return left

    def end(self) -> None:
        if self.reap() and self.send(signal.SIGTERM) and self.outlasts(GRACE_SECONDS):
            while self.send(signal.SIGKILL) and self.outlasts(0.02):
                pass

    def floods_a_log(self) -> bool:
        for pid in self.members(deep=True) if _ADOPTS else ():
            for descriptor in (1, 2, 3) if read(f"/proc/{pid}/comm") == b"tee\n" else (1, 2):
                try:
                    log = os.stat(f"/proc/{pid}/fd/{descriptor}")
                except OSError:
                    continue
                if log.st_size - self.first_sizes.setdefault(log.st_ino, log.st_size) > MOST_LOGGED_BYTES:
                    return True
        return False

    def describe(self) -> bytes:
        named = (
            b"pid %d: %s" % (pid, read(f"/proc/{pid}/cmdline").replace(b"\0", b" ")[:120].strip())
            for pid in self.members(deep=False)[:4]
            if pid > 0
        )
        return b" ".join(b"; ".join(named).split()) or b"process group %d" % self.leader


def spawn(argv: list[bytes], env: dict[bytes, bytes], output: int) -> int:
    os.putenv(b"PATH", env.get(b"PATH", b""))
    # By this mark the watchdog finds what is left if this program is killed.
    env |= {name: value for name, value in os.environb.items() if name.startswith(b"_OSSBRIDGE_CHILD_")}
    streams = [(os.POSIX_SPAWN_DUP2, output, 1), (os.POSIX_SPAWN_DUP2, output, 2)]
    try:
        return os.posix_spawnp(argv[0], argv, env, file_actions=streams, setpgroup=0, setsigdef=_IGNORED)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    return spawn([b"/bin/sh", b"-c", b'exec "$@"', b"sh", *argv], env, output)  # A script without `#!`.


def monitor(line: int, output: int) -> None:
    with open(line, "rb", closefd=False) as request:
        argv, env, workdir = marshal.loads(request.read(int(request.readline())))
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    adopt_orphans()
    family, step = ProcessTree(), b"folder"
    try:
        os.chdir(workdir)
        step = b"program"
        family.leader = spawn(argv, env, output)
    except OSError as error:
        os.write(line, b"%d %s\n\n" % (-(error.errno or errno.EINVAL), step))
        return
    os.chdir("/")
    told, next_look = False, 0.0
    try:
        while True:
            left = family.reap()
            if family.code is not None and not told:
                left, told = family.outlasts(LINGER_SECONDS), True
                os.write(line, b"%d %s\n" % (family.code, family.describe() if left else b""))
            if not left:
                break
            if told and time.monotonic() > next_look:
                next_look = time.monotonic() + 0.4
                if family.floods_a_log():
                    family.end()
                    os.write(output, b"[Stopped: it wrote over %d MiB to its log.]\n" % (MOST_LOGGED_BYTES >> 20))
                    break
            ready = select.select([line, woken], [], [], None if _ADOPTS and not told else 0.2)[0]
            if line in ready:
                break
            if ready:
                os.read(woken, 4096)
    finally:
        if left:
            family.end()
    os.write(line, b"\n")


def lend_socket(family: int, line: int) -> None:
    with suppress(OSError), socket.socket(family) as made, socket.socket(fileno=os.dup(line)) as reply:
        socket.send_fds(reply, [b"."], [made.fileno()])


def serve(requests: socket.socket) -> None:
    while True:
        request, descriptors, _, _ = socket.recv_fds(requests, 1, 2)
        if not request:
            return
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        if request != b"r":
            lend_socket(socket.AF_INET if request == b"4" else socket.AF_INET6, *descriptors)
        elif not os.fork():
            try:
                requests.close()
                monitor(*descriptors)
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


def main() -> None:
    requests = socket.socket(fileno=os.dup(0))
    for stream in (0, 1, 2):
        os.dup2(nothing := os.open(os.devnull, os.O_RDWR), stream)
        os.close(nothing)
    for number in (*_IGNORED, signal.SIGCHLD):
        signal.signal(number, signal.SIG_IGN)
    adopt_orphans()
    try:
        requests.send(b".")
        serve(requests)
    finally:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        ProcessTree().end()
    os._exit(0)


if __name__ == "__main__":
    main()
