"""A command's output, in bounded memory however much there is."""

import codecs
import math
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream

from ossbridge.workspace.commands.excerpt import plain, telling_part
from ossbridge.workspace.commands.excerpt_file import OutputFile
from ossbridge.workspace.commands.excerpt_thinning import Thinner

MOST_BYTES = 64 << 20
"""A command that prints more is stopped."""

_LONGEST_WAITING_LINE = 64_000
_LIVE_SECONDS = 0.1
_LIVE_PIECE = 4_000
_LIVE_TOTAL = 200_000


class Output:
    """Keeps the telling part for the model, and shows a watcher the latest, a few times a second.

    Output that is over the limit is also written, whole, to a file in `folder`.
    """

    def __init__(self, limit: int, on_output: Callable[[str], Awaitable[None]], folder: Path | None = None) -> None:
        self.flooded = False
        self.saved: Path | None = None
        """That file, once `text` has been called."""
        self._limit = limit
        self._on_output = on_output
        self._thinner = Thinner(limit)
        self._file = OutputFile(folder, limit)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._open_line = self._unshown = ""
        self._bytes = self._shown = 0
        self._next_showing = -math.inf

    async def read(self, stream: ByteReceiveStream) -> None:
        """Read until the stream ends, or until it has `flooded`."""
        while not self.flooded:
            with anyio.CancelScope(deadline=self._next_showing if self._unshown else math.inf):
                try:
                    self._add(await stream.receive())
                except anyio.EndOfStream:
                    self._add(b"")
                    return
            if anyio.current_time() >= self._next_showing:
                await self.show()

    async def show(self) -> None:
        text, self._unshown = self._unshown, ""
        if text and self._shown < _LIVE_TOTAL:
            self._shown += len(text)
            self._next_showing = anyio.current_time() + _LIVE_SECONDS
            await self._on_output(text if self._shown < _LIVE_TOTAL else f"{text}\n[... the rest is not shown ...]\n")

    def text(self) -> str:
        """Call it once, when the command has ended."""
        self._keep(self._open_line)
        self.saved = self._file.finish()
        return telling_part(self._thinner.text(), self._limit)

    def _add(self, data: bytes) -> None:
        text = self._decoder.decode(data, final=not data)
        self._bytes += len(data)
        self.flooded = self._bytes > MOST_BYTES
        # A line waits for its end, since a progress bar may yet write over it.
        lines, newline, self._open_line = (self._open_line + text).rpartition("\n")
        self._keep(lines + newline)
        if len(self._open_line) > _LONGEST_WAITING_LINE:
            self._open_line = self._open_line[self._open_line.rfind("\r", 0, -1) + 1 :]
        if len(self._open_line) > _LONGEST_WAITING_LINE:
            self._keep(self._open_line)
            self._open_line = ""
        self._unshown += text
        if len(self._unshown) > _LIVE_PIECE:
            self._unshown = f"\n[...]\n{self._unshown[-_LIVE_PIECE:]}"

    def _keep(self, text: str) -> None:
        if text := plain(text):
            self._thinner.add(text)
            self._file.add(text)
