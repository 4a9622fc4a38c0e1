"""The folder in which the supervisor and its users meet."""

import dataclasses
import json
import time
from dataclasses import dataclass, field
from pathlib import Path

from ossbridge.store.locks import FileLock


@dataclass(frozen=True)
class LaunchRequest:
    """What to launch."""

    model_path: str | None
    window: int | None
    slots: int
    cache_dir: str


@dataclass(frozen=True)
class LaunchState:
    doing: str = "Starting llama-server"
    url: str = ""
    """Set once the server answers."""
    order: str = ""
    warning: str = ""
    error: str = ""
    time: float = field(default_factory=time.time)


class LaunchFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = folder / "llama-server.log"
        self.owner = FileLock(folder / "owner.lock")
        self.users = FileLock(folder / "users.lock")
        self._state = folder / "state.json"

    def read(self) -> LaunchState:
        try:
            return LaunchState(**json.loads(self._state.read_bytes()))
        except FileNotFoundError:
            return LaunchState()

    def write(self, state: LaunchState) -> None:
        draft = self._state.with_suffix(".new")
        draft.write_text(json.dumps(dataclasses.asdict(state) | {"time": time.time()}))
        draft.replace(self._state)
