"""What tracking needs from a git repository, read from its files: git itself runs programs that they name."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

MAX_BYTES = 200_000_000
_EXCLUDES_FILE = re.compile(r'^\s*excludesfile\s*=\s*"?([^"\r\n]+?)"?\s*$', re.IGNORECASE | re.MULTILINE)


def contents(path: Path) -> bytes:
    """Empty unless `path` is a regular file that can be read."""
    try:
        status = path.stat()
        return path.read_bytes() if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_BYTES else b""
    except (OSError, ValueError):
        return b""


def text(path: Path) -> str:
    return contents(path).decode("utf-8-sig", "surrogateescape")


@dataclass(frozen=True)
class Repository:
    top: Path
    private: Path
    """The git folder of this worktree."""
    common: Path

    @classmethod
    def at(cls, folder: Path) -> Self | None:
        private = folder / ".git"
        if link := text(private).partition("gitdir:")[2].strip():
            private = folder / link
        if not os.path.isfile(private / "HEAD"):
            return None
        return cls(folder, private, private / text(private / "commondir").strip())

    @classmethod
    def around(cls, folder: Path) -> Self | None:
        return next(filter(None, map(cls.at, (folder, *folder.parents))), None)

    def head(self) -> str:
        """The branch and its commit."""
        head = text(self.private / "HEAD").strip()
        if not (branch := head.partition("ref: ")[2]):
            return head
        if commit := text(self.common / branch).strip():
            return f"{branch} {commit}"
        packed = re.search(rf"^(\w+) {re.escape(branch)}$", text(self.common / "packed-refs"), re.MULTILINE)
        return f"{branch} {packed[1] if packed else ''}"

    def excludes(self) -> str:
        """The ignore rules that are in no `.gitignore`."""
        home = Path(os.path.expanduser("~"))
        user = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config") / "git"
        configuration = "\n".join(map(text, (user / "config", home / ".gitconfig", self.common / "config")))
        named = _EXCLUDES_FILE.findall(configuration)
        personal = self.top / os.path.expanduser(named[-1]) if named else user / "ignore"
        return f"{text(personal)}\n{text(self.common / 'info' / 'exclude')}"

    def tracked(self) -> Iterator[str]:
        """The paths in the index, from `top`."""
        hash_bytes = 32 if re.search(r"(?i)objectformat\s*=\s*sha256", text(self.common / "config")) else 20
        for index in (self.private / "index", *self.private.glob("sharedindex.*")):
            yield from map(os.fsdecode, filter(None, _index_paths(contents(index), hash_bytes)))


def _index_paths(index: bytes, hash_bytes: int) -> Iterator[bytes]:
    """See gitformat-index(5). A damaged index gives what can be read of it."""
    version, count = int.from_bytes(index[4:8]), int.from_bytes(index[8:12])
    entry, path = 12, b""
    for _ in range(count if index.startswith(b"DIRC") else 0):
        flags = entry + 40 + hash_bytes
        try:
            name = flags + (4 if index[flags] & 0x40 else 2)
            if version < 4:
                end = index.index(0, name)
                path, entry = index[name:end], entry + (end - entry + 8) // 8 * 8
            else:
                dropped = index[name] & 0x7F
                while index[name] & 0x80 and dropped < len(path):
                    name += 1
                    dropped = (dropped + 1) << 7 | index[name] & 0x7F
                end = index.index(0, name + 1)
                path, entry = path[: len(path) - dropped] + index[name + 1 : end], end + 1
        except (IndexError, ValueError):
            return
        yield path
