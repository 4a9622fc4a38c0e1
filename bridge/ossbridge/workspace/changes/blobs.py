"""The contents that change sets name by their digests."""

import io
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from ossbridge.workspace.changes.state import MAX_FILE_BYTES, State, is_streamed, look, open_file, present
from ossbridge.workspace.changes.vault import Vault


class Blobs:
    """Reads the vault, and holds new contents in memory, so it writes nothing. Every method blocks."""

    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        self.added: dict[bytes, bytes] = {}

    def content(self, state: State | None) -> bytes | None:
        """Return what the file or link held. None if that was not kept, or is too large to have in memory."""
        return self.added[state.digest] if state and state.digest in self.added else self.vault.content(state)

    def open(self, state: State) -> BinaryIO | None:
        """Open the content, whatever its size. None if it was not kept."""
        if state.size > MAX_FILE_BYTES:
            return self.vault.open_large(state.digest)
        content = self.content(state)
        return None if content is None else io.BytesIO(content)

    def keep(self, state: State, content: bytes) -> State:
        """Return `state` with this content, which is kept."""
        state = state.holding(content)
        self._add(state.digest, content)
        return state

    def take(self, path: Path) -> State | None:
        """Return what is at `path`, and keep its content if that can be read."""
        state, content = present(path)
        if state and content is not None:
            self._add(state.digest, content)
        return state

    def _add(self, digest: bytes, content: bytes) -> None:
        if not self.vault.has(digest):
            self.added[digest] = content


class PinnedBlobs(Blobs):
    """Stores new contents in the vault, pinned for one session. Pruning spares them, and they cost undo no room."""

    def __init__(self, vault: Vault, session_id: str) -> None:
        super().__init__(vault)
        self._session_id = session_id

    def keep(self, state: State, content: bytes) -> State:
        if len(content) <= MAX_FILE_BYTES:
            return super().keep(state, content)
        return replace(state, size=len(content), digest=self.vault.pin_large(self._session_id, io.BytesIO(content))[0])

    def take(self, path: Path) -> State | None:
        state = look(path)
        if not (state and is_streamed(state)):
            return super().take(path)
        try:
            file = open_file(path)
        except OSError:
            return state
        with file:
            digest, size = self.vault.pin_large(self._session_id, file)
        return replace(state, size=size, digest=digest)

    def _add(self, digest: bytes, content: bytes) -> None:
        self.vault.pin(self._session_id, {digest: content})
