"""Child processes that leave nothing behind, even when our own process is killed."""

import os
import secrets
import select
import signal
import subprocess
import threading
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import IO, Any

import anyio
from anyio.abc import AsyncResource, ByteReceiveStream, ByteSendStream

Stream = int | IO[Any] | None
"""As for `subprocess.Popen`: PIPE, DEVNULL, STDOUT, an open file, or None for our own."""

# Each child has a watchdog: a shell that waits for the end of its input, which also comes if we are SIGKILLed. It then
# kills the child's group, every process with the child's mark in its environment, and all that those have started.
# A process is stopped before its children are listed, so that it cannot start more. In the middle of an exec, a
# process's environment and arguments read as empty, so the environments are read again once those execs are over.
# If we die before we have sent the mark, there is no child yet, and the watchdog must do nothing: an empty mark is
# found in every process.
_WATCHDOG = r"""
read -r mark && [ "$mark" ] || exit
read -r leader; read -r _
if [ -e /proc/self/environ ]; then
    in_exec() { [ -e "$1/exe" ] && { read -r word <"$1/cmdline"; [ -z "$word" ]; }; }
    marked() {
        grep -lF "$mark" /proc/[0-9]*/environ
        for file in $(grep -L '' /proc/[0-9]*/environ); do
            for pause in 0.001 0.01 0.1 0.5; do in_exec "${file%/*}" || break; sleep "$pause"; done
        done
        grep -lF "$mark" /proc/[0-9]*/environ
    }
    children() { cat /proc/"$1"/task/*/children; }
else
    marked() { ps -axEww -o pid= -o command= | while read -r p l; do case $l in *"$mark"*) echo "$p"; esac; done; }
    children() { pgrep -P "$1"; }
fi
fell() { kill -s STOP "$1" && { for next in $(children "$1"); do fell "$next"; done; kill -s KILL "$1"; }; }
[ "$leader" ] && { fell "$leader"; kill -s KILL -- "-$leader"; }
for _ in 1 2 3 4 5 6 7 8; do
    found=$(marked)
    [ "$found" ] || break
    for pid in $found; do pid=${pid#/proc/}; fell "${pid%/*}"; done
done
"""
_SECONDS_TO_DIE = 5
_SECONDS_BETWEEN_LOOKS = 1


@asynccontextmanager
async def child(
    argv: Sequence[str],
    *,
    cwd: Path | str | None = None,
    env: Mapping[str, str],
    stdin: Stream = subprocess.PIPE,
    stdout: Stream = subprocess.PIPE,
    stderr: Stream = subprocess.PIPE,
    grace: float = 0,
    before_exec: Callable[[], None] | None = None,
    contained: bool = False,
) -> AsyncIterator["ChildProcess"]:
    """Run a program, found on the PATH of `env`, for as long as the block lasts. Raises `OSError` if it cannot start.

    It and its descendants are killed when the block ends, however it ends, and when our own process dies. Descendants
    are also killed when the program exits, so its pipes do reach their end. With `grace`, the end of the block first
    closes its input and sends SIGTERM, and waits that many seconds. `before_exec` runs in the forked child.
    `contained` says that the program takes its descendants with it when it exits, which saves the search for them.
    """
    mark = f"_OSSBRIDGE_CHILD_{secrets.token_hex(8)}"
    with ExitStack() as unless_started:
        watchdog = unless_started.enter_context(watchdog_shell(_WATCHDOG))
        assert watchdog.stdin
        watchdog.stdin.write(f"{mark}\n".encode())
        popen = subprocess.Popen(
            argv,
            bufsize=0,
            cwd=cwd,
            env={**env, mark: "1"},
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            preexec_fn=before_exec,
        )
        watchdog.stdin.write(f"{popen.pid}\n".encode())
        process = ChildProcess(popen, watchdog, grace, contained)
        unless_started.pop_all()
    async with process:
        yield process


def watchdog_shell(script: str, name: str = "ossbridge-watchdog") -> "subprocess.Popen[bytes]":
    """Start a shell that outlives us. Its input is a pipe, which ends when we do, and `name` is its `$0`."""
    return subprocess.Popen(
        ["/bin/sh", "-c", script, name],
        bufsize=0,
        cwd="/",
        env={"PATH": os.pathsep.join([os.defpath, *os.get_exec_path()])},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


class _Pipe(ByteReceiveStream, ByteSendStream):
    """Our end of a pipe. Once `abandoned` it ends when it is dry, though some runaway may hold the other end."""

    def __init__(self, file: IO[bytes], abandoned: threading.Event | None = None) -> None:
        self._file = file
        self._abandoned = abandoned
        os.set_blocking(file.fileno(), False)

    async def receive(self, max_bytes: int = 65536) -> bytes:
        await anyio.lowlevel.checkpoint()
        while True:
            last_try = self._abandoned and self._abandoned.is_set()
            try:
                if data := os.read(self._descriptor(), max_bytes):
                    return data
                raise anyio.EndOfStream
            except BlockingIOError:
                if last_try:
                    raise anyio.EndOfStream from None
                with anyio.move_on_after(_SECONDS_BETWEEN_LOOKS):
                    await anyio.wait_readable(self._descriptor())

    async def send(self, item: bytes) -> None:
        await anyio.lowlevel.checkpoint()
        rest = memoryview(item)
        while rest:
            try:
                rest = rest[os.write(self._descriptor(), rest) :]
            except BlockingIOError:
                await anyio.wait_writable(self._descriptor())
            except BrokenPipeError as error:
                raise anyio.BrokenResourceError from error

    async def aclose(self) -> None:
        if not self._file.closed:
            anyio.notify_closing(self._file.fileno())
            self._file.close()

    def _descriptor(self) -> int:
        if self._file.closed:
            raise anyio.ClosedResourceError
        return self._file.fileno()


class ChildProcess(AsyncResource):
    """A running program. The event loop's own processes copy our address space to start, which `Popen` does not."""

    def __init__(
        self, popen: "subprocess.Popen[bytes]", watchdog: "subprocess.Popen[bytes]", grace: float, contained: bool
    ) -> None:
        self.pid = popen.pid
        self._popen = popen
        self._watchdog = watchdog
        self._grace = grace
        self._grace_ends = 0.0
        self._dead = threading.Event()
        self.stdin, self.stdout, self.stderr = (
            _Pipe(file, self._dead) if file else None for file in (popen.stdin, popen.stdout, popen.stderr)
        )
        ended, ending = os.pipe()
        self._ended = _Pipe(open(ended, "rb", buffering=0))  # noqa: SIM115
        self._waiting = anyio.Lock()
        threading.Thread(target=self._reap, args=(ending, contained), daemon=True).start()

    def _reap(self, ending: int, contained: bool) -> None:
        if self._popen.wait() >= 0 and contained:
            self._watchdog.kill()
        self._wait_out_grace()
        self.kill()
        self._watchdog.wait()
        self._dead.set()
        os.close(ending)

    def _wait_out_grace(self) -> None:
        """Wait until the output is closed. A launcher dies of SIGTERM at once, before the program behind it is done."""
        if (output := self._popen.stdout) and (seconds := self._grace_ends - time.monotonic()) > 0:
            hangup = select.poll()
            with suppress(ValueError):  # Its reader has closed it.
                hangup.register(output, select.POLLHUP)
                hangup.poll(seconds * 1000)

    async def wait(self) -> int:
        async with self._waiting:
            with suppress(anyio.EndOfStream, anyio.ClosedResourceError):
                await self._ended.receive()
        return -signal.SIGKILL if self.returncode is None else self.returncode

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            if self.stdin:
                await self.stdin.aclose()
            try:
                if self._grace:
                    self._grace_ends = time.monotonic() + self._grace
                    self._signal(signal.SIGTERM)
                    with anyio.move_on_after(self._grace):
                        await self.wait()
                self.kill()
                with anyio.move_on_after(_SECONDS_TO_DIE):
                    await self.wait()
            finally:
                self._signal(signal.SIGKILL)
                for pipe in (self.stdout, self.stderr, self._ended):
                    if pipe:
                        await pipe.aclose()

    def _signal(self, number: signal.Signals) -> None:
        """Signal the whole group, as a terminal does, since the program may be a mere launcher."""
        if self.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def kill(self) -> None:
        assert self._watchdog.stdin
        self._watchdog.stdin.close()

    @property
    def returncode(self) -> int | None:
        return self._popen.returncode
