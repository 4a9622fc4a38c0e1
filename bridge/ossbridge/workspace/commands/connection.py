"""Bare sockets, awaited. anyio's streams cannot connect a socket that was made in another network."""

import os
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self, TypeVar

import anyio

T = TypeVar("T")
CHUNK = 65536


class BareSocket:
    """A socket whose calls are awaited. Every failure is an `OSError`."""

    def __init__(self, raw: socket.socket) -> None:
        raw.setblocking(False)
        self.raw = raw

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def connect(self, address: tuple[str, int]) -> None:
        try:
            self.raw.connect(address)
        except BlockingIOError:
            await anyio.wait_writable(self.raw)
            if code := self.raw.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                raise OSError(code, os.strerror(code)) from None

    async def accept(self) -> "BareSocket":
        return BareSocket((await self._read(self.raw.accept))[0])

    async def receive(self, most: int = CHUNK) -> bytes:
        """Return the next bytes, or none at the end of the stream."""
        return await self._read(lambda: self.raw.recv(most))

    async def receive_until(self, mark: bytes, most: int) -> bytes:
        """Read up to and including `mark`. The result lacks it if the stream ended, or `most` bytes came, first."""
        taken = b""
        while not taken.endswith(mark) and len(taken) < most:
            ahead = await self._read(lambda: self.raw.recv(most, socket.MSG_PEEK))
            if not ahead:
                break
            before, found, _ = (taken + ahead).partition(mark)
            taken += self.raw.recv(len(before + found) - len(taken))
        return taken

    async def receive_descriptors(self) -> Sequence[int]:
        descriptors = (await self._read(lambda: socket.recv_fds(self.raw, 1, 1)))[1]
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        return descriptors

    async def send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self.raw.send(rest) :]
            except BlockingIOError:
                await anyio.wait_writable(self.raw)

    def send_end(self) -> None:
        with suppress(OSError):
            self.raw.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        if self.raw.fileno() >= 0:
            anyio.notify_closing(self.raw)
            self.raw.close()

    async def _read(self, attempt: Callable[[], T]) -> T:
        await anyio.lowlevel.checkpoint()
        while True:
            try:
                return attempt()
            except BlockingIOError:
                try:
                    await anyio.wait_readable(self.raw)
                except anyio.ClosedResourceError:
                    raise ConnectionAbortedError from None
