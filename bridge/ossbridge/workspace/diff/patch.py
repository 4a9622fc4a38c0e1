"""Writes one file's change in the form that `git apply` takes."""

import base64
import hashlib
import os
import re
import stat
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ossbridge.workspace.diff.lines import Span, differences, split

CONTEXT = 3
MAX_ENCODED_BYTES = 100_000
VIEW_MARGIN = 500
"""A patch that is hardly longer than its view can be read as it is."""


@dataclass(frozen=True)
class Version:
    mode: int
    content: bytes

    @property
    def git_mode(self) -> str:
        return "120000" if stat.S_ISLNK(self.mode) else "100755" if self.mode & stat.S_IXUSR else "100644"


@dataclass(frozen=True)
class FilePatch:
    text: str | None
    """None for a large file that is not UTF-8 text."""
    added: int = 0
    removed: int = 0
    encoded: bool = False
    counted: bool = True


def patch(path: str, old: Version | None, new: Version | None, deadline: float) -> FilePatch:
    if old and new and stat.S_IFMT(old.mode) != stat.S_IFMT(new.mode):
        gone, come = patch(path, old, None, deadline), patch(path, None, new, deadline)
        both = None if gone.text is None or come.text is None else gone.text + come.text
        return FilePatch(both, come.added, gone.removed, gone.encoded or come.encoded, gone.counted and come.counted)
    before, after = old.content if old else b"", new.content if new else b""
    a, b = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    modes = _modes(old, new)
    head = f"diff --git {a} {b}\n{modes}"
    if before == after:
        return FilePatch(head if modes else "")
    added = removed = 0
    if counted := b"\0" not in before and b"\0" not in after:
        old_lines, new_lines = split(before), split(after)
        spans = differences(old_lines, new_lines, deadline)
        added, removed = _counts(spans)
        hunks = b"".join(_hunks(old_lines, new_lines, spans))
        # Bytes that are not UTF-8 would not survive the way to the caller, so they go encoded.
        if (text := hunks.decode(errors="replace")).encode() == hunks:
            tab = "\t" if " " in path else ""
            names = f"--- {a + tab if old else '/dev/null'}\n+++ {b + tab if new else '/dev/null'}\n"
            return FilePatch(head + names + text, added, removed)
    if len(before) + len(after) > MAX_ENCODED_BYTES:
        return FilePatch(None, added, removed, counted=counted)
    body = f"index {_object_name(old)}..{_object_name(new)}\nGIT binary patch\n{_literal(after)}{_literal(before)}"
    return FilePatch(head + body, added, removed, encoded=True, counted=counted)


def with_view(found: FilePatch, old: str, new: str, deadline: float) -> FilePatch:
    """Add the change as the file reads, such as a notebook's cells. `git apply` passes over the added lines."""
    old_lines, new_lines = split(old.encode(errors="replace")), split(new.encode(errors="replace"))
    spans = differences(old_lines, new_lines, deadline)
    if not spans:
        return found
    hunks = b"".join(b"# " + line for line in split(b"".join(_hunks(old_lines, new_lines, spans)))).decode()
    if found.text and not found.encoded and len(found.text) < 2 * len(hunks) + VIEW_MARGIN:
        return found
    text = found.text and f"{found.text}# The same change, as the file reads:\n{hunks}"
    return FilePatch(text, *_counts(spans), found.encoded)


def _counts(spans: Sequence[Span]) -> tuple[int, int]:
    return sum(span.new_end - span.new_start for span in spans), sum(span.end - span.start for span in spans)


def _modes(old: Version | None, new: Version | None) -> str:
    if old and new:
        return f"old mode {old.git_mode}\nnew mode {new.git_mode}\n" if old.git_mode != new.git_mode else ""
    return f"new file mode {new.git_mode}\n" if new else f"deleted file mode {old.git_mode}\n" if old else ""


def _quoted(path: str) -> str:
    if path.isprintable() and not re.search(r'["\\]| $', path):
        return path
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in os.fsencode(path))
    return f'"{"".join(plain)}"'


def _hunks(old: Sequence[bytes], new: Sequence[bytes], spans: Sequence[Span]) -> Iterator[bytes]:
    groups: list[list[Span]] = []
    for span in spans:
        if not groups or span.start - groups[-1][-1].end > 2 * CONTEXT:
            groups.append([])
        groups[-1].append(span)
    for group in groups:
        first, last = group[0], group[-1]
        lead, trail = min(CONTEXT, first.start), min(CONTEXT, len(old) - last.end)
        ranges = _range(first.start - lead, last.end + trail), _range(first.new_start - lead, last.new_end + trail)
        yield b"@@ -%s +%s @@\n" % ranges
        done = first.start - lead
        for span in group:
            yield _marked(b" ", old[done : span.start])
            yield _marked(b"-", old[span.start : span.end])
            yield _marked(b"+", new[span.new_start : span.new_end])
            done = span.end
        yield _marked(b" ", old[done : done + trail])


def _range(start: int, end: int) -> bytes:
    return b"%d" % end if end - start == 1 else b"%d,%d" % (start + (end > start), end - start)


def _marked(mark: bytes, lines: Sequence[bytes]) -> bytes:
    if not lines:
        return b""
    return mark + mark.join(lines) + (b"" if lines[-1].endswith(b"\n") else b"\n\\ No newline at end of file\n")


def _object_name(version: Version | None) -> str:
    if version is None:
        return "0" * 40
    return hashlib.sha1(b"blob %d\0%s" % (len(version.content), version.content), usedforsecurity=False).hexdigest()


def _literal(content: bytes) -> str:
    deflated = zlib.compress(content)
    chunks = (deflated[start : start + 52] for start in range(0, len(deflated), 52))
    lines = (f"{chr(len(c) + (64 if len(c) <= 26 else 70))}{base64.b85encode(c, pad=True).decode()}\n" for c in chunks)
    return f"literal {len(content)}\n{''.join(lines)}\n"
