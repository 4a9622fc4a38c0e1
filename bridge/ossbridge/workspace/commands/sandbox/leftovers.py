"""Notes what this process has yet to clear away, so that the next one can do so if it is killed."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from ossbridge.store.locks import FileLock
from ossbridge.trees import is_folder, listing, remove
from ossbridge.workspace.commands.processes import watchdog_shell
from ossbridge.workspace.commands.sandbox.plan import real_path

_TEMP, _ENDED, _NOTE = "temp", "ended", "note-"
# Its input ends when we die. It waits until the watchdogs have ended our commands, and then marks the time.
_MARKS_OUR_END = 'read -r _; sleep 0.3; : > "$0"'


class Leftovers:
    """Each process has a folder in `state`, and a lock that says that it lives. Creating this touches no disk."""

    def __init__(self, state: Path) -> None:
        self._all = state / "running"
        self._name = secrets.token_hex(4)
        self._held = ExitStack()
        self._marks_its_end = False

    def temp_folder(self) -> Path:
        """Make a folder that `close` removes at the latest."""
        return real_path(tempfile.mkdtemp(dir=(self._folder / _TEMP).readlink(), prefix=f"ossbridge-{self._name}-"))

    def note(self, key: str, data: bytes) -> None:
        """Keep `data` for whoever finds this process dead. Empty data takes the note back."""
        place = self._folder / f"{_NOTE}{key}"
        if not data:
            place.unlink(missing_ok=True)
            return
        (self._folder / "new").write_bytes(data)
        (self._folder / "new").replace(place)
        if not self._marks_its_end:
            self._marks_its_end = True
            marker = self._held.enter_context(watchdog_shell(_MARKS_OUR_END, str(self._folder / _ENDED)))
            self._held.callback(marker.kill)

    def of_the_dead(self) -> Iterator[tuple[bytes, float]]:
        """Clear away after killed processes. Yields each of their notes, with the time of the kill if that is known."""
        for name, entry in listing(self._all).items():
            lock, folder = FileLock(self._all / f"{name}.lock"), self._all / name
            if not is_folder(entry) or not lock.try_acquire():
                continue
            try:
                ended = (folder / _ENDED).stat().st_mtime if (folder / _ENDED).exists() else float("inf")
                for note in folder.glob(f"{_NOTE}*"):
                    yield note.read_bytes(), ended
                _clear(folder)
            finally:
                lock.release()

    def close(self) -> None:
        self._held.close()

    @cached_property
    def _folder(self) -> Path:
        folder = self._all / self._name
        self._held.enter_context(FileLock(self._all / f"{self._name}.lock").held())
        folder.mkdir(mode=0o700)
        (folder / _TEMP).symlink_to(tempfile.gettempdir())
        self._held.callback(_clear, folder)
        return folder


def _clear(folder: Path) -> None:
    with suppress(OSError):
        for temp in (folder / _TEMP).readlink().glob(f"ossbridge-{folder.name}-*"):
            remove(temp)
    with suppress(OSError):
        remove(folder)
