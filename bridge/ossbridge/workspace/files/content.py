"""A file's bytes, the text that the model sees of them, and the way from an edit of that text back to bytes."""

import os
import re
import stat
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ossbridge.errors import ToolError
from ossbridge.text import scrub

MAX_FILE_BYTES = 10_000_000
MAX_FILE_LINES = 250_000
"""Memory grows with the number of lines, however short they are."""
BOM = "\ufeff"

_USE_A_COMMAND = "Use a command on it, such as head, grep or sed."
_UNDECODABLE = re.compile("[\udc80-\udcff]")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Unreadable(ToolError):
    """The file is not one that the tools take. The message continues a sentence that begins with its name."""


def read_bytes(path: Path | str) -> bytes:
    """Read a regular file of bounded size. `path` is resolved, so a link is refused, like a FIFO or a device."""
    status = os.lstat(path)
    if stat.S_ISDIR(status.st_mode):
        raise Unreadable("is a folder, not a file.")
    if stat.S_ISLNK(status.st_mode):
        raise Unreadable("is a symbolic link that leads in a loop.")
    if not stat.S_ISREG(status.st_mode):
        raise Unreadable("is a pipe, socket or device, not a regular file.")
    if status.st_size <= MAX_FILE_BYTES:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            data = file.read(status.st_size + 1) or b""
            if len(data) > status.st_size:
                data += file.read(MAX_FILE_BYTES) or b""
        if len(data) <= MAX_FILE_BYTES:
            return data
    raise Unreadable(f"is larger than {MAX_FILE_BYTES // 10**6} MB. {_USE_A_COMMAND}")


def normalised(text: str) -> str:
    """Return the text with every line ending as LF, and U+FFFD for each stray byte."""
    return scrub(text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)


def lines_of(text: str) -> list[str]:
    """Unlike `str.splitlines`, this takes no form feed or U+2028 for the end of a line."""
    return text.removesuffix("\n").split("\n") if text else []


@dataclass(frozen=True)
class Splice:
    """Put `new` in place of `Text.shown[start:stop]`."""

    start: int
    stop: int
    new: str


@dataclass(frozen=True)
class Text:
    raw: str
    """With its byte order mark and line endings. A stray byte is a lone surrogate."""
    encoding: str = "utf-8"
    is_exact: bool = True
    """Whether `raw` encodes back to the file's very bytes. Shift-JIS, for one, has two codes for some characters."""

    @classmethod
    def decode(cls, data: bytes) -> "Text":
        encoding = _encoding_of(data)
        raw = data.decode(encoding, "surrogateescape" if encoding == "utf-8" else "replace")
        if "\0" in raw:
            raise Unreadable(f"is binary, not text ({len(data):,} bytes). Use a command on it, such as file or xxd.")
        if max(map(raw.count, "\r\n")) > MAX_FILE_LINES:
            raise Unreadable(f"has more than {MAX_FILE_LINES:,} lines. {_USE_A_COMMAND}")
        return cls(raw, encoding, encoding == "utf-8" or raw.encode(encoding, "ignore") == data)

    def encode(self) -> bytes:
        """Return the bytes to save. Raises `ToolError`, whose message continues a sentence after the file's name."""
        cure = "Change it with a command, or convert it with one, such as iconv."
        if not self.is_exact:
            raise ToolError(f"is taken to be in {self.encoding}, and saving it would change other bytes. {cure}")
        try:
            return self.raw.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            lacking = f"`{error.object[error.start]}` (U+{ord(error.object[error.start]):04X})"
            raise ToolError(f"is taken to be in {self.encoding}, which has no {lacking}. {cure}") from None

    @cached_property
    def shown(self) -> str:
        """Return what the model sees, and writes its edits against."""
        return normalised(self.raw.removeprefix(BOM))

    @cached_property
    def is_utf8(self) -> bool:
        return self.encoding == "utf-8" and (self.raw.isascii() or not _UNDECODABLE.search(self.raw))

    @cached_property
    def newline(self) -> str:
        """Return the commonest line ending, which new lines get."""
        pairs = self.raw.count("\r\n")
        counts = {"\n": self.raw.count("\n") - pairs, "\r\n": pairs, "\r": self.raw.count("\r") - pairs}
        return max(counts, key=counts.__getitem__)

    def spliced(self, splices: Iterable[Splice]) -> "Text":
        """Return the edited text. `splices` are in order and do not overlap, and every byte outside them stays."""
        mark = int(self.raw.startswith(BOM))
        pairs = [found.start() - mark - count for count, found in enumerate(re.finditer("\r\n", self.raw))]
        pieces, done = [], 0
        for splice in splices:
            start, stop = (mark + offset + bisect_left(pairs, offset) for offset in (splice.start, splice.stop))
            pieces += [self.raw[done:start], self._fitted(splice.new, self.raw[start:stop])]
            done = stop
        return replace(self, raw=_joined([*pieces, self.raw[done:]]))

    def rewritten(self, new: str) -> "Text":
        """Return all new text, with this file's encoding and line endings."""
        return self.spliced([Splice(0, len(self.shown), new.removeprefix(BOM))])

    def _fitted(self, new: str, old: str) -> str:
        """Give `new` this file's line endings. Lines that a model only repeats keep their bytes."""
        new = normalised(new)
        if self.newline == "\n" and "\r" not in old and "\ufffd" not in new:
            return new
        originals: defaultdict[str, deque[str]] = defaultdict(deque)
        for line in _LINE.findall(old):
            originals[normalised(line)].append(line)
        lines = []
        for line in _LINE.findall(new):
            if same := originals.get(line):
                lines.append(same.popleft())
            elif "\ufffd" in line and not self.is_utf8:
                raise ToolError(
                    "The file has stray bytes, shown as \ufffd, which a changed line would lose. "
                    "Leave them out of the edit, or make this change with a command."
                )
            else:
                lines.append(line.replace("\n", self.newline))
        return _joined(lines)


def _encoding_of(data: bytes) -> str:
    with suppress(UnicodeDecodeError):
        if "\0" not in data.decode(errors="replace" if data.startswith(BOM.encode()) else "strict"):
            return "utf-8"
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=era, max_bytes=len(data), prefer_superset=True, compat_names=False)
    return found["encoding"] or "utf-8"


def _joined(pieces: Iterable[str]) -> str:
    """Join the pieces, and keep a lone CR before an LF from making one line ending of two."""
    kept: list[str] = []
    for piece in filter(None, pieces):
        kept.append("\r" + piece if kept and kept[-1].endswith("\r") and piece.startswith("\n") else piece)
    return "".join(kept)
