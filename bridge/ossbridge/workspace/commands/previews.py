"""Dev servers that the user can open in a browser. Each has a sandbox of its own, so it outlasts its task."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from ossbridge.errors import BadInput, StoreError, ToolError
from ossbridge.warning import TaskWarning
from ossbridge.workspace.commands.confined_shell import open_shell
from ossbridge.workspace.commands.connection import BareSocket
from ossbridge.workspace.commands.excerpt import plain
from ossbridge.workspace.commands.network.relay import LOOPBACK, Listener, dial, ours, splice
from ossbridge.workspace.commands.result import CommandResult, Confinement, failed_to_start, not_started, unstartable
from ossbridge.workspace.commands.shell import Shell, ShellContext
from ossbridge.workspace.commands.spawner import RunningCommand

MOST_PER_SESSION, MOST_IN_ALL = 4, 16
MOST_LOG_BYTES = 64 << 10
SECONDS_TO_ANSWER = 90
SECONDS_BETWEEN_LOOKS = 2

_PRINTED_URL = re.compile(r"\b(https?)://(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):(\d{1,5})(/[\w./~-]*)?", re.A)


class Preview:
    def __init__(self, name: str, shell: Shell, wanted: Callable[[], bool]) -> None:
        """`wanted` turns false when its session has been deleted, which another process may do."""
        self._wanted = wanted
        self.name = name
        self.shell = shell
        self.url = ""
        self.port = 0
        """Its port on the user's loopback."""
        self.ending = ""
        """Why it no longer runs."""
        self._log = b""
        self._running: RunningCommand | None = None
        self._listener: Listener | None = None
        self._done = anyio.Event()

    @property
    def log(self) -> str:
        return self.shell.as_seen(plain(self._log.decode(errors="replace")))

    @property
    def lasts(self) -> bool:
        """Return whether it outlasts its task. One in a private copy ends when that is closed."""
        return not self.shell.context.layout.is_copy

    def describe(self) -> str:
        return f"The preview {self.name} runs at {self.url}"

    async def start(self, argv: Sequence[str], workdir: Path, ports: set[int]) -> CommandResult:
        """Returns once it answers, with exit code 0, or has been stopped. `ports` are those of other previews."""
        try:
            self._running = running = await self.shell.start(argv, workdir, ports)
            running.read_on()
            self.shell.context.background.start_soon(self._live, running)
            with anyio.move_on_after(SECONDS_TO_ANSWER):
                while not running.ended.is_set() and not await self._publish():
                    await anyio.sleep(0.05)
        finally:
            ended = self._running and self._running.ended.is_set()
            if not self.url:
                await self.stop("" if ended else f"nothing answered HTTP on any port within {SECONDS_TO_ANSWER} s")
        if running.exit.code < 0:
            return not_started(argv, workdir, -running.exit.code, running.exit.detail)
        result = CommandResult(0 if self.url else running.exit.code or 1, self.log)
        return self.shell.explain(result, argv, workdir)

    async def stop(self, why: str = "it was stopped") -> None:
        self.ending = self.ending or why
        with anyio.CancelScope(shield=True):
            if not self._running:
                self.ending = "it could not start"
                await self.shell.aclose()
                return
            await self._running.stop()
            if not self._running.ended.is_set():
                await self.shell.aclose()
            with anyio.move_on_after(10):
                await self._done.wait()

    async def _live(self, running: RunningCommand) -> None:
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._look_after, running)
                async for data in running:
                    self._log = (self._log + data)[-MOST_LOG_BYTES:]
                    await anyio.sleep(0.01)  # A flood waits in its pipe, and does not take our time.
                await running.ended.wait()
                group.cancel_scope.cancel()
        finally:
            self.ending = self.ending or f"it ended with exit code {running.exit.code}"
            if self._listener:
                self._listener.close()
            with anyio.CancelScope(shield=True):
                await running.aclose()
                with suppress(OSError):
                    await self.shell.aclose()
            self._done.set()

    async def _look_after(self, running: RunningCommand) -> None:
        while not self.ending:
            await anyio.sleep(SECONDS_BETWEEN_LOOKS)
            # This runs beside all else in the Bridge, which a passing fault must not bring down.
            with suppress(OSError, StoreError):
                self.ending = self.ending or self._reason_to_stop()
        await running.stop()

    def _reason_to_stop(self) -> str:
        guarded_folder = self.shell.context.guarded_folder
        changes = guarded_folder.sweep() if self.shell.guarded and not guarded_folder.commands else []
        # The user commits all the time. Any other change may be theirs too: stopping means that it is undone once.
        if found := [warning for warning in changes if warning.kind != "head"]:
            reason = "what configures git or an agent changed while it ran"
            guarded_folder.hold([*found, TaskWarning("preview_stopped", f"Stopped the preview {self.name}: {reason}.")])
            return reason
        return "" if self._wanted() else "its session was deleted"

    async def _publish(self) -> bool:
        """Open the first port that answers to the user. A printed URL comes first: others may be a debugger's."""
        printed = {int(found[2]): found for found in reversed([*_PRINTED_URL.finditer(self.log)])}
        listening = await anyio.to_thread.run_sync(self.shell.listening)
        for port in sorted(listening, key=lambda port: (printed[port].start() if port in printed else 1 << 30, port)):
            scheme, _, path = printed[port].groups("/") if port in printed else ("http", "", "/")
            address = await self._answers(port, tls=scheme == "https")
            if address:
                self.port = await self._open(port) if self.shell.isolated else port
                host = "[::1]" if address == "::1" and not self.shell.isolated else "127.0.0.1"
                self.url = f"{scheme}://{host}:{self.port}{path.rstrip('.')}"
                return True
        return False

    async def _answers(self, port: int, *, tls: bool) -> str:
        """Return the address at which the port answers, if any. A first page may take long to compile."""
        for address in LOOPBACK:
            with suppress(OSError), anyio.move_on_after(20), await dial(self.shell.network, [address], port) as server:
                if not tls:
                    await server.send(b"HEAD / HTTP/1.1\r\nHost: localhost:%d\r\nConnection: close\r\n\r\n" % port)
                if tls or (await server.receive_until(b"\r\n\r\n", 8192)).startswith(b"HTTP/"):
                    return address
        return ""

    async def _open(self, port: int) -> int:
        """Relay the port to the user's loopback, under the same number if possible, since pages and logs name it."""
        listen = partial(
            Listener.open, ours, handle=partial(self._relay, port), background=self.shell.context.background
        )
        with suppress(OSError), await dial(ours, LOOPBACK, port):
            port = 0  # The user's own server, perhaps on only one of the two addresses.
        try:
            self._listener = await listen(port if port not in self.shell.context.settings.sandbox_ports else 0)
        except OSError:
            self._listener = await listen(0)
        if self.ending:
            self._listener.close()
        return self._listener.port

    async def _relay(self, port: int, visitor: BareSocket) -> None:
        with await dial(self.shell.network, LOOPBACK, port) as server:
            await splice(visitor, server)


PreviewTable = dict[tuple[str, str], Preview]
"""A Bridge's previews, by session and name. One that has ended is kept for its log, until another starts."""


class Previews:
    """The previews of one session."""

    def __init__(self, table: PreviewTable, session_id: str, exists: Callable[[str], bool]) -> None:
        self._wanted = partial(exists, session_id)
        self._table = table
        self._session_id = session_id

    def __iter__(self) -> Iterator[Preview]:
        return iter([preview for (session_id, _), preview in self._table.items() if session_id == self._session_id])

    def running(self) -> list[Preview]:
        return [preview for preview in self if preview.url and not preview.ending]

    def ports(self) -> set[int]:
        return {preview.port for preview in self.running()}

    def describe(self) -> list[str]:
        return [preview.describe() for preview in self.running()]

    def get(self, name: str) -> Preview:
        """Return the preview of that name, or without a name the only one."""
        known = list(self)
        if found := known[0] if len(known) == 1 and not name else self._table.get((self._session_id, name)):
            return found
        names = ", ".join(preview.name for preview in known)
        raise ToolError(f"Name one of these previews: {names}." if known else "No preview has been started.")

    async def start(
        self, name: str, argv: Sequence[str], context: ShellContext, confinement: Confinement
    ) -> CommandResult:
        """Start a preview, in place of one of the same name. Raises `ToolError` if there is no room for it."""
        mechanism = await context.sandbox.mechanism() if confinement != "none" else None
        if mechanism and (lacking := context.sandbox.no_previews(mechanism, context.settings)):
            return CommandResult(1, "", blocked=lacking, advice="This sandbox cannot serve a page.")
        if refusal := unstartable(argv, context.layout.disk):
            return refusal
        if earlier := self._table.get((self._session_id, name)):
            await earlier.stop()
        try:
            preview = Preview(name, await open_shell(context, confinement, None), self._wanted)
            self._admit(preview)
            result = await preview.start(argv, context.layout.seen, self.ports())
        except (OSError, BadInput) as error:
            return failed_to_start(argv, error)
        return replace(result, warnings=(*context.guarded_folder.take(), *result.warnings, *_exposed(preview)))

    async def stop_in(self, disk: Path) -> None:
        for preview in self:
            if preview.shell.context.layout.disk == disk:
                await preview.stop("its private copy was closed")

    async def stop_all(self) -> None:
        for preview in self:
            await preview.stop()
            self._table.pop((self._session_id, preview.name), None)

    def _admit(self, preview: Preview) -> None:
        for key in [key for key, other in self._table.items() if other.ending]:
            if key[0] == self._session_id or len(self._table) >= MOST_IN_ALL:
                del self._table[key]
        if len(ours := list(self)) >= MOST_PER_SESSION:
            raise ToolError(f"{len(ours)} previews run already. Stop one of: {', '.join(each.name for each in ours)}.")
        if len(self._table) >= MOST_IN_ALL:
            raise ToolError(f"{MOST_IN_ALL} previews run already in ossbridge's sessions, and that is the limit.")
        self._table[self._session_id, preview.name] = preview


def _exposed(preview: Preview) -> list[TaskWarning]:
    """Warn if other machines can reach it. Outside an isolated sandbox, the server chooses its own address."""
    if not preview.url or not (addresses := preview.shell.listening().get(preview.port, set()) - {*LOOPBACK}):
        return []
    sentence = f"The preview {preview.name} listens on {min(addresses)}, so other machines may reach it."
    return [TaskWarning("sandbox_gap", f"{sentence} Start it on 127.0.0.1.")]
