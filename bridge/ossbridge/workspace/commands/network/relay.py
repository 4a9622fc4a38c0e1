"""Listens and dials on a loopback, ours or a sandbox's, and passes bytes between connections."""

import re
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from ossbridge.workspace.commands.connection import BareSocket

Network = Callable[[socket.AddressFamily], Awaitable[BareSocket]]
"""Makes a TCP socket in one network."""
Handler = Callable[[BareSocket], Awaitable[None]]

LOOPBACK = ("127.0.0.1", "::1")
MOST_CONNECTIONS = 128
"""One listener takes so many. More wait their turn, so that a command cannot use up our descriptors."""
_SECONDS_TO_CONNECT = 10


async def ours(family: socket.AddressFamily) -> BareSocket:
    return BareSocket(socket.socket(family))


def listening_ports(process: int | str) -> set[int]:
    """Return the ports that are listened on in the network of that entry of /proc. None are found on macOS."""
    found: set[int] = set()
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            rows = Path(f"/proc/{process}/net/{table}").read_text()
            found.update(int(port, 16) for port in re.findall(r"^ *\d+: \w+:(\w+) \S+ 0A ", rows, re.MULTILINE))
    return found


async def dial(network: Network, addresses: Sequence[str], port: int) -> BareSocket:
    """Connect to the first address that answers."""
    failures: list[OSError] = []
    for address in addresses:
        try:
            connection = await network(_family(address))
            try:
                with anyio.fail_after(_SECONDS_TO_CONNECT):
                    await connection.connect((address, port))
            except BaseException:
                connection.close()
                raise
            return connection
        except OSError as error:
            failures.append(error)
    raise failures[0]


async def splice(one: BareSocket, other: BareSocket) -> None:
    """Pass bytes both ways until both connections have ended, or one fails."""

    async def pour(source: BareSocket, sink: BareSocket) -> None:
        try:
            sink.raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := await source.receive():
                await sink.send(data)
            sink.send_end()
        except OSError:
            group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        group.start_soon(pour, one, other)
        group.start_soon(pour, other, one)


class Listener:
    """Accepts connections on the loopback only. Closing it also ends its connections."""

    def __init__(self, sockets: Sequence[BareSocket], handle: Handler, background: TaskGroup) -> None:
        self.port: int = sockets[0].raw.getsockname()[1]
        self._sockets = sockets
        self._handle = handle
        self._room = anyio.Semaphore(MOST_CONNECTIONS)
        self._life = anyio.CancelScope()
        background.start_soon(self._serve)

    @classmethod
    async def open(cls, network: Network, port: int, handle: Handler, background: TaskGroup) -> "Listener":
        """Listen on the port, where 0 is any free one. Raises `OSError` if it is taken."""
        sockets = [await _listen(network, LOOPBACK[0], port)]
        with suppress(OSError), anyio.move_on_after(_SECONDS_TO_CONNECT, shield=True):  # There may be no IPv6.
            sockets.append(await _listen(network, LOOPBACK[1], sockets[0].raw.getsockname()[1]))
        return cls(sockets, handle, background)

    def close(self) -> None:
        self._life.cancel()
        for each in self._sockets:
            each.close()

    async def _serve(self) -> None:
        with self._life:
            async with anyio.create_task_group() as group:
                for each in self._sockets:
                    group.start_soon(self._accept, each, group)

    async def _accept(self, listening: BareSocket, group: TaskGroup) -> None:
        while True:
            await self._room.acquire()
            try:
                group.start_soon(self._visit, await listening.accept())
            except OSError:
                self._room.release()
                await anyio.sleep(0.1)

    async def _visit(self, visitor: BareSocket) -> None:
        with visitor, suppress(OSError):
            await self._handle(visitor)
        self._room.release()


async def _listen(network: Network, address: str, port: int) -> BareSocket:
    made = await network(_family(address))
    try:
        made.raw.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.raw.bind((address, port))
        made.raw.listen(1024)
    except OSError:
        made.close()
        raise
    return made


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET
