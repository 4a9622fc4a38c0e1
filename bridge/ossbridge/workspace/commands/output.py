"""A command's output, in bounded memory however much there is."""

import codecs
import math
from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import ByteReceiveStream

MOST_BYTES = 64 << 20
"""A command that prints more is stopped."""

_HINT = "to see them, narrow the command with grep, head or tail"
_LIVE_SECONDS = 0.1
_LIVE_PIECE = 4_000
_LIVE_TOTAL = 200_000


class Output:
    """Keeps the head and the tail for the model, and shows a watcher the latest, a few times a second."""

    def __init__(self, limit: int, on_output: Callable[[str], Awaitable[None]]) -> None:
        self.flooded = False
        self._half = max(limit // 2, 1)
        self._on_output = on_output
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._head = self._tail = self._unshown = ""
        self._bytes = self._characters = self._shown = 0
        self._next_showing = -math.inf

    async def read(self, stream: ByteReceiveStream) -> None:
        """Until the stream ends, or `flooded`."""
        while not self.flooded:
            with anyio.CancelScope(deadline=self._next_showing if self._unshown else math.inf):
                try:
                    self._add(await stream.receive())
                except anyio.EndOfStream:
                    return self._add(b"")
            if anyio.current_time() >= self._next_showing:
                await self.show()
        return None

    async def show(self) -> None:
        text, self._unshown = self._unshown, ""
        if text and self._shown < _LIVE_TOTAL:
            self._shown += len(text)
            self._next_showing = anyio.current_time() + _LIVE_SECONDS
            await self._on_output(text if self._shown < _LIVE_TOTAL else f"{text}\n[... the rest is not shown ...]\n")

    def text(self) -> str:
        cut = self._characters - len(self._head) - len(self._tail)
        return self._head + (f"\n[... {cut:,} characters cut; {_HINT} ...]\n" if cut else "") + self._tail

    def _add(self, data: bytes) -> None:
        text = self._decoder.decode(data, final=not data)
        self._bytes += len(data)
        self._characters += len(text)
        self.flooded = self._bytes > MOST_BYTES
        room = self._half - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-self._half :]
        self._unshown += text
        if len(self._unshown) > _LIVE_PIECE:
            self._unshown = f"\n[...]\n{self._unshown[-_LIVE_PIECE:]}"
