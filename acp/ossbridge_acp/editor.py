"""The client's buffers. The disk is the truth, except where a buffer holds edits that are not saved yet."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import anyio
from acp import schema

from ossbridge_acp.client import AcpClient
from ossbridge_acp.folder import SessionFolder

MAX_FILE_BYTES = 2 * 2**20
ANSWER_SECONDS = 15
RELOAD_SECONDS = 3
"""Zed has reloaded a file this long after it changed on disk. Until then, a buffer that differs may be stale."""
BOM = "\ufeff"


@dataclass(frozen=True)
class BufferState:
    """How a buffer stood to its file, and hashes of both."""

    state: Literal["saved", "unsaved", "stale"]
    disk: int
    buffer: int


class Buffers:
    def __init__(self, client: AcpClient, session_id: str, folder: SessionFolder) -> None:
        self._client = client
        self._session_id = session_id
        self._folder = folder
        self._seen: dict[Path, BufferState] = {}

    async def read(self, path: Path) -> str | None:
        if not (self._client.has("fs.readTextFile") and path.is_relative_to(self._folder.root)):
            return None
        deadline = anyio.current_time() + RELOAD_SECONDS
        # A file that is not on disk is never asked for: Zed would answer that it is empty.
        while (disk := _on_disk(path)) is not None:
            buffer = await self._buffer(path)
            if buffer is None:
                break
            look = self._compare(path, disk, buffer)
            if look.state != "unsaved" or not _just_changed(path) or anyio.current_time() > deadline:
                self._seen[path] = look
                return _styled(buffer, like=disk) if look.state == "unsaved" else None
            await anyio.sleep(0.2)
        return None

    async def write(self, path: Path, text: str) -> bool:
        before = _on_disk(path)
        if not (self._client.has("fs.writeTextFile") and path.is_relative_to(self._folder.root)):
            return False
        if (before is None and path.exists()) or len(text) > MAX_FILE_BYTES or _styled(text, like=text) != text:
            return False
        # Zed applies a write as a diff against the text that we last read, so that must be current.
        await self.read(path)
        if before is not None and path in self._seen and self._seen[path].state == "stale":
            return False
        request = schema.WriteTextFileRequest(
            session_id=self._session_id, path=self._folder.for_client(path), content=text.removeprefix(BOM)
        )
        with anyio.move_on_after(ANSWER_SECONDS):
            await self._client.request("fs/write_text_file", request, schema.WriteTextFileResponse)
        if (saved := _on_disk(path)) is None or (saved == before != text):
            return False
        self._seen[path] = BufferState("saved", hash(saved), hash(_plain(saved)))
        # Formatting on save is the user's wish. The loss of CRLF or a BOM is not.
        return _styled(saved, like=text) == saved

    async def _buffer(self, path: Path) -> str | None:
        request = schema.ReadTextFileRequest(session_id=self._session_id, path=self._folder.for_client(path))
        with anyio.move_on_after(ANSWER_SECONDS):
            response = await self._client.request("fs/read_text_file", request, schema.ReadTextFileResponse)
            return _plain(response.content) if response else None
        return None

    def _compare(self, path: Path, disk: str, buffer: str) -> BufferState:
        """A buffer is stale if it stood still while its file changed."""
        if buffer == _plain(disk):
            return BufferState("saved", hash(disk), hash(buffer))
        last = self._seen.get(path)
        stale = last and last.buffer == hash(buffer) and (last.disk != hash(disk) or last.state == "stale")
        return BufferState("stale" if stale else "unsaved", hash(disk), hash(buffer))


def _on_disk(path: Path) -> str | None:
    """None for a file that is missing, or that no editor should be trusted with."""
    try:
        return path.read_bytes().decode() if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES else None
    except (OSError, UnicodeDecodeError):
        return None


def _just_changed(path: Path) -> bool:
    try:
        return time.time() - path.stat().st_ctime < RELOAD_SECONDS
    except OSError:
        return False


def _plain(text: str) -> str:
    """Return the text as Zed holds it, without a BOM and with plain newlines."""
    return text.removeprefix(BOM).replace("\r\n", "\n").replace("\r", "\n")


def _styled(text: str, like: str) -> str:
    """`text` with the BOM and the line ending of `like`."""
    ending = "\r\n" if like.partition("\n")[0].endswith("\r") else "\n"
    return (BOM if like.startswith(BOM) else "") + _plain(text).replace("\n", ending)
