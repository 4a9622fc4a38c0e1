"""Remembers which settings were found good. Validating them takes pydantic, which would double an idle server."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from ossbridge import __version__

PREFIXES = ("OSSBRIDGE_", "GPT_OSS_", "OPENAI_")
FILES = ("config.toml", ".env")
MOST_KEPT = 16
"""Each client may pass other variables."""


class KnownSettings:
    """A digest of all that `Settings.load` would read now. Whatever goes wrong here, they count as unknown."""

    def __init__(self) -> None:
        home = Path(os.path.expanduser(name)) if (name := os.environ.get("OSSBRIDGE_HOME")) else None
        folder = home or platformdirs.user_config_path("ossbridge")
        self._path = (home / "cache" if home else platformdirs.user_cache_path("ossbridge")) / "good-settings"
        self._digest = b""
        self._known: list[bytes] = []
        variables = sorted(item for item in os.environ.items() if item[0].startswith(PREFIXES))
        with suppress(OSError):
            inputs = __version__, variables, [_content(folder / name) for name in FILES]
            self._digest = hashlib.sha256(ascii(inputs).encode()).hexdigest().encode()
            self._known = self._path.read_bytes().split()

    @property
    def are_good(self) -> bool:
        return self._digest in self._known

    def remember(self) -> None:
        with suppress(OSError):
            for folder in (self._path.parent.parent, self._path.parent):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            self._path.touch(0o600)
            self._path.write_bytes(b"\n".join([self._digest, *self._known][:MOST_KEPT]))


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
