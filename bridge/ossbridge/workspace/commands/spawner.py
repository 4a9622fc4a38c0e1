"""Our side of the program that starts a task's commands (see spawner_main.py).

Commands could take it over, so nothing that it says is trusted: no process is ever signalled on its word.
"""

import fcntl
import marshal
import os
import re
import socket
import subprocess
import sys
import termios
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream, TaskGroup

from ossbridge.workspace.commands.connection import BareSocket
from ossbridge.workspace.commands.processes import child
from ossbridge.workspace.commands.sandbox.plan import Launch

# Not a virtualenv's link to it, which may lie where the sandbox does not show it.
PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
ARGV = (PYTHON, "-ISc", "import os; exec(os.environ['OSSBRIDGE'])")

_SECONDS_TO_START, _SECONDS_TO_END = 20, 5
_LONGEST_REPLY = 2_000


class NotStarted(OSError):
    """The spawner, or the sandbox around it, did not start. The message is what they printed."""


@dataclass(frozen=True)
class Exit:
    code: int
    """Negative if the command could not start: an `errno`."""
    detail: str = ""
    """What it left running. If it could not start, whether the `folder` or the `program` was at fault."""


class RunningCommand(ByteReceiveStream):
    """A command and all that it starts. As a stream it is their output, until the command exits."""

    def __init__(self, line: BareSocket, output: int) -> None:
        self.exit = Exit(128 + 9)
        self.exited = anyio.Event()
        self.ended = anyio.Event()
        """Nothing of it is left, unless it is `lost`."""
        self.lost = True
        """Its monitor was killed, so only the end of the spawner ends it for sure."""
        self.mask: Callable[[bytes], bytes] = lambda data: data
        """Given each piece of output, and an empty one at the end, it returns what may be shown."""
        self._line = line
        self._output = output
        self._unread: int | None = None
        self._reading_on = False
        self._waiting = anyio.CancelScope()
        os.set_blocking(output, False)

    async def follow(self) -> None:
        try:
            with self._line, suppress(OSError):
                reply = await self._line.receive_until(b"\n", _LONGEST_REPLY)
                if found := re.fullmatch(rb"(-?\d{1,3}) (.*)\n", reply):
                    self.exit = Exit(int(found[1]), found[2].decode(errors="replace"))
                    if not self._reading_on:
                        self._end_stream()
                    self.exited.set()
                    reply = await self._line.receive(1)
                self.lost = reply != b"\n"
        finally:
            self._end_stream()
            self.exited.set()
            self.ended.set()

    @property
    def left_running(self) -> str:
        return self.exit.detail if self.exit.code >= 0 else ""

    def read_on(self) -> None:
        """Let the stream last until all has ended."""
        self._reading_on, self._unread = True, None
        if self.ended.is_set():
            self._end_stream()

    async def receive(self, max_bytes: int = 65536) -> bytes:
        while True:
            data = await self._read(max_bytes)
            if shown := self.mask(data):
                return shown
            if not data:
                raise anyio.EndOfStream

    async def _read(self, max_bytes: int) -> bytes:
        await anyio.lowlevel.checkpoint()
        while self._unread != 0:
            try:
                if not (data := os.read(self._output, min(max_bytes, self._unread or max_bytes))):
                    break
                self._unread = self._unread and self._unread - len(data)
                return data
            except BlockingIOError:
                if self._unread:
                    break
                with anyio.CancelScope() as self._waiting:
                    await anyio.wait_readable(self._output)
        return b""

    async def stop(self) -> None:
        """Send SIGTERM, and soon SIGKILL, to the command and all that it started."""
        self._line.send_end()
        with anyio.move_on_after(_SECONDS_TO_END, shield=True):
            await self.ended.wait()

    async def aclose(self) -> None:
        await self.stop()
        self._line.close()
        if self._output >= 0:
            anyio.notify_closing(self._output)
            os.close(self._output)
            self._output, self._unread = -1, 0

    def _end_stream(self) -> None:
        """End the stream after what has been written so far, since a job may go on writing for ever."""
        if self._output >= 0:
            self._unread = int.from_bytes(fcntl.ioctl(self._output, termios.FIONREAD, bytes(4)), sys.byteorder)
            self._waiting.cancel()


class Spawner:
    def __init__(self, requests: BareSocket, pid: int, background: TaskGroup) -> None:
        self.pid = pid
        """The id of the sandbox's own program if it has one, and else of the spawner."""
        self._requests = requests
        self._background = background

    @property
    def alive(self) -> bool:
        try:
            self._requests.raw.recv(1)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    async def start(self, argv: Sequence[str], env: Mapping[str, str], workdir: Path) -> RunningCommand:
        variables = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
        request = marshal.dumps(([*map(os.fsencode, argv)], variables, os.fsencode(workdir)))
        output, theirs = os.pipe()
        with ExitStack() as unless_started:
            unless_started.callback(os.close, output)
            try:
                line = unless_started.enter_context(self._ask(b"r", theirs))
            finally:
                os.close(theirs)
            await line.send(b"%d\n%s" % (len(request), request))
            running = RunningCommand(line, output)
            self._background.start_soon(running.follow)
            unless_started.pop_all()
        return running

    async def socket(self, family: socket.AddressFamily) -> BareSocket:
        """Return a TCP socket in the commands' network."""
        with self._ask(b"4" if family == socket.AF_INET else b"6") as line:
            descriptors = await line.receive_descriptors()
            if descriptors:
                return BareSocket(socket.socket(family, fileno=descriptors[0]))
        raise OSError("the sandbox gave no socket")

    def _ask(self, request: bytes, *descriptors: int) -> BareSocket:
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                socket.send_fds(self._requests.raw, [request], [theirs.fileno(), *descriptors])
            except OSError:
                ours.close()
                raise
        return BareSocket(ours)


@asynccontextmanager
async def spawner(launch: Launch, background: TaskGroup) -> AsyncIterator[Spawner]:
    """Run the spawner, given the launch of `ARGV`. All that it starts dies when the block or our process ends."""
    env = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"} | {"OSSBRIDGE": _source()}
    ours, theirs = socket.socketpair()
    with BareSocket(ours) as requests, theirs:
        async with child(
            launch.argv,
            cwd="/",
            env=env,
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            before_exec=launch.before_exec,
            contained=sys.platform == "linux",
        ) as process:
            theirs.close()
            assert process.stderr
            complaint, ready = b"it hung", b""
            with anyio.move_on_after(_SECONDS_TO_START):
                ready = await requests.receive(1)
                if not ready:
                    complaint = b"".join([chunk async for chunk in process.stderr]).strip() or b"it ended at once"
            if not ready:
                raise NotStarted(complaint.decode(errors="replace").splitlines()[-1])
            try:
                yield Spawner(requests, process.pid, background)
            finally:
                requests.send_end()
                with anyio.move_on_after(1, shield=True):
                    await process.wait()


@cache
def _source() -> str:
    return Path(__file__).with_name("spawner_main.py").read_text("ascii")
