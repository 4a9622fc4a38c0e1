"""A file's bytes, the text that the model sees of them, and the way from an edit of that text back to bytes."""

import os
import re
import stat
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ossbridge.errors import ToolError
from ossbridge.text import one_line, scrub
from ossbridge.workspace.files.encoding import UTF8, Encoding, decode

MAX_FILE_BYTES = 10_000_000
MAX_FILE_LINES = 250_000
"""Memory grows with the number of lines, however short they are."""
BOM = "\ufeff"

_USE_A_COMMAND = "Use a command on it, such as head, grep or sed."
_UNDECODABLE = re.compile("[\udc80-\udcff]")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_WORD = re.compile("[\\w\ufffd\udc80-\udcff]+")


class Unreadable(ToolError):
    """The file is not one that the tools take. The message continues a sentence that begins with its name."""


def read_bytes(path: Path | str) -> bytes:
    """A regular file of bounded size. `path` is resolved, so a link at its end is refused, like a FIFO or a device."""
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
    """With every line ending as LF, and U+FFFD for each stray byte."""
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
    """It encodes back to the file's very bytes."""
    encoding: Encoding = UTF8

    @classmethod
    def decode(cls, data: bytes) -> "Text":
        if not (decoded := decode(data)):
            raise Unreadable(f"is binary, not text ({len(data):,} bytes). Use a command on it, such as file or xxd.")
        if max(map(decoded[0].count, "\r\n")) > MAX_FILE_LINES:
            raise Unreadable(f"has more than {MAX_FILE_LINES:,} lines. {_USE_A_COMMAND}")
        return cls(*decoded)

    def encode(self) -> bytes:
        return self.encoding.encode(self.raw)

    @cached_property
    def shown(self) -> str:
        """What the model sees, and writes its edits against."""
        return normalised(self.raw.removeprefix(BOM))

    @cached_property
    def is_utf8(self) -> bool:
        return self.encoding == UTF8 and (self.raw.isascii() or not _UNDECODABLE.search(self.raw))

    @cached_property
    def newline(self) -> str:
        """The commonest line ending, which new lines get."""
        pairs = self.raw.count("\r\n")
        counts = {"\n": self.raw.count("\n") - pairs, "\r\n": pairs, "\r": self.raw.count("\r") - pairs}
        return max(counts, key=counts.__getitem__)

    def spliced(self, splices: Iterable[Splice]) -> "Text":
        """`splices` are in order and do not overlap. Every byte outside them stays."""
        mark = int(self.raw.startswith(BOM))
        pairs = [found.start() - mark - count for count, found in enumerate(re.finditer("\r\n", self.raw))]
        pieces, done = [], 0
        for splice in splices:
            start, stop = (mark + offset + bisect_left(pairs, offset) for offset in (splice.start, splice.stop))
            pieces += [self.raw[done:start], self._fitted(splice.new, self.raw[start:stop])]
            done = stop
        return replace(self, raw=_joined([*pieces, self.raw[done:]]))

    def rewritten(self, new: str) -> "Text":
        """All new text, in this file's conventions."""
        return self.spliced([Splice(0, len(self.shown), new.removeprefix(BOM))])

    def _fitted(self, new: str, old: str) -> str:
        """Models repeat lines that they do not change, and those keep their bytes."""
        new = normalised(new)
        if self.newline == "\n" and "\r" not in old and "\ufffd" not in new:
            return new
        originals: defaultdict[str, deque[str]] = defaultdict(deque)
        for line in _LINE.findall(old):
            originals[normalised(line)].append(line)
        spellings = {} if self.is_utf8 else self._spellings | _spellings(old)
        return _joined(
            same.popleft() if (same := originals.get(line)) else _respelled(line, spellings).replace("\n", self.newline)
            for line in _LINE.findall(new)
        )

    @cached_property
    def _spellings(self) -> dict[str, set[str]]:
        return _spellings(self.raw)


def _spellings(raw: str) -> dict[str, set[str]]:
    """For each word that is shown with U+FFFD in it, what it may stand for."""
    found = defaultdict(set)
    for word in _WORD.finditer(raw):
        if "\ufffd" in (shown := scrub(word[0])):
            found[shown].add(word[0])
    return found


def _respelled(line: str, spellings: dict[str, set[str]]) -> str:
    """Give the words of a changed line their own bytes back. To write U+FFFD in their place would destroy them."""

    def original(word: re.Match[str]) -> str:
        choices = spellings.get(word[0], set()) if "\ufffd" in word[0] else {word[0]}
        if len(choices) != 1:
            raise ToolError(
                f"The file has stray bytes, and it is unclear which bytes `{one_line(word[0])}` stands for. "
                "Leave such words as they are, or make this change with a command."
            )
        return next(iter(choices))

    return _WORD.sub(original, line) if spellings and "\ufffd" in line else line


def _joined(pieces: Iterable[str]) -> str:
    """A lone CR that came to stand before an LF would make one line ending of two."""
    kept: list[str] = []
    for piece in filter(None, pieces):
        kept.append("\r" + piece if kept and kept[-1].endswith("\r") and piece.startswith("\n") else piece)
    return "".join(kept)
