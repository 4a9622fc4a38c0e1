"""Hides the secrets in a project's `.env` files from what is shown. Commands still read the files as they are."""

import io
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from dotenv.parser import parse_stream

from ossbridge.folder_names import CACHES, PACKAGES
from ossbridge.text import with_strings
from ossbridge.workspace.commands.environment import looks_secret
from ossbridge.workspace.files.content import Text, Unreadable, read_bytes
from ossbridge.workspace.git import top_of
from ossbridge.workspace.ignore import Ignores

T = TypeVar("T")

MASK = "[secret hidden by ossbridge]"
DEEPEST, MOST_FOLDERS, MOST_BYTES = 3, 500, 200_000
"""Files are looked for from the top of the repository down to the workspace, and that many levels below it."""
SHORTEST_ALONE = 10
"""A shorter secret, such as `postgres`, is hidden only after its name: it may be part of any other text."""

_ENV_FILE = re.compile(r"\.env(?:rc|\..+)?|.+\.env")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=]{16,}")
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")


@dataclass(frozen=True)
class Secrets:
    replacements: Mapping[bytes, bytes]
    """The longest first, since one may hold another."""

    @classmethod
    def of(cls, root: Path) -> Self:
        found = {old.encode(errors="replace"): new.encode() for file in _files(root) for old, new in _secrets(file)}
        return cls({old: found[old] for old in sorted(found, key=len, reverse=True)})

    def masked(self, value: T) -> T:
        """Return a text, or an event with all of its texts, with the secrets hidden."""
        return with_strings(value, lambda text: _as_text(self.masked_bytes(_as_bytes(text))))

    def masked_bytes(self, data: bytes) -> bytes:
        for old, new in self.replacements.items():
            data = data.replace(old, new)
        return data

    def stream(self) -> Callable[[bytes], bytes]:
        """Return a filter for output that comes in pieces, of which the last is empty."""
        waiting = b""

        def mask(piece: bytes) -> bytes:
            nonlocal waiting
            data = self.masked_bytes(waiting + piece)
            # What could be the start of a secret waits for the next piece.
            starts = (size for old in self.replacements for size in range(1, len(old)) if data.endswith(old[:size]))
            end = len(data) - (max(starts, default=0) if piece else 0)
            waiting = data[end:]
            return data[:end]

        return mask

    def text_stream(self) -> Callable[[str], str]:
        """Return the same filter as `stream`, for text."""
        mask = self.stream()
        return lambda piece: _as_text(mask(_as_bytes(piece)))


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _as_text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def _files(root: Path) -> Iterator[Path]:
    """Yield the env files that are ignored or called `.env`. The others, such as `.env.example`, are public."""
    above = root.parents[: len(root.parts) - len(top_of(root).parts)]
    ignores, waiting = Ignores(root), [*((folder, DEEPEST) for folder in above), (root, 0)]
    for folder, depth in waiting:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    is_own = entry.name not in CACHES | PACKAGES and entry.name != ".git"
                    if is_own and depth < DEEPEST and len(waiting) < MOST_FOLDERS:
                        waiting.append((Path(entry), depth + 1))
                elif _ENV_FILE.fullmatch(entry.name) and (entry.name == ".env" or ignores.ignored(entry.path)):
                    yield Path(entry)


def _secrets(file: Path) -> Iterator[tuple[str, str]]:
    """Yield each text to hide, and what is shown in its place."""
    try:
        text = Text.decode(read_bytes(os.path.realpath(file))[:MOST_BYTES]).shown
    except (OSError, Unreadable):
        return
    for name, value, original, _ in parse_stream(io.StringIO(text)):
        if not (name and value and (looks_secret(name, value) or _RANDOM.fullmatch(value))):
            continue
        written = original.string.partition("=")[2].strip().strip("'\"")
        for part in {*value.splitlines(), *written.splitlines(), *_PASSWORD_IN_URL.findall(value)}:
            if len(part) >= SHORTEST_ALONE:
                yield part, MASK
            elif part == value:
                for start in (f"{name}{equals}{quote}" for equals in ("=", " = ") for quote in ("", "'", '"')):
                    yield start + part, start + MASK
