"""What the model is told of an edit, beyond that it was made."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ossbridge.text import one_line
from ossbridge.warning import TaskWarning
from ossbridge.workspace.files import syntax
from ossbridge.workspace.files.content import Splice, Text, lines_of

AROUND = 2
FEW_LINES = 4
QUOTED_LINES = 30
QUOTED_CHARACTERS = 200

_NOT_ASCII = re.compile(r"[^\0-\x7f]+")


def syntax_note(name: str, before: str, after: str) -> str:
    """In a file that was broken already, only a fault on a new line is told: an attempt to mend it has failed."""
    if not (found := syntax.fault(name, after)):
        return ""
    lines = lines_of(after)
    if syntax.breakage(name, before, after):
        verdict = "no longer parses" if before else "does not parse"
    elif before and lines[found.line - 1] not in lines_of(before):
        verdict = "still does not parse"
    else:
        return ""
    return f"{name} {verdict}. Line {found.line}: {found.cause}.\n{_quoted(lines, [range(found.line - 1, found.line)])}"


def loss_note(name: str, before: str, after: str) -> str:
    """For a write that leaves under half of a file's lines. A model that had not read the file cannot put them back."""
    old = lines_of(before)
    had, has = (sum(bool(line.strip()) for line in lines) for lines in (old, lines_of(after)))
    if had < FEW_LINES or 2 * has >= had:
        return ""
    return f"That replaced all of {name}, which had these {len(old):,} lines:\n{_quoted(old, [range(len(old))])}"


def encoding_warning(name: str, before: Text, after: Text) -> TaskWarning | None:
    """chardet may be wrong, and new characters are where that would show."""
    if after.is_utf8 or after.encoding.startswith(("utf-16", "utf-32")):
        return None
    if Counter(_NOT_ASCII.findall(after.shown)) <= Counter(_NOT_ASCII.findall(before.shown)):
        return None
    sentence = f"{one_line(name, 160)} is not valid UTF-8. Its new text was written as {after.encoding}"
    return TaskWarning("encoding_guessed", f"{sentence}, the encoding that the file seems to have.")


def lines_now(new: Text, splices: Sequence[Splice], of: Iterable[Splice]) -> str:
    """The lines around some of the `splices` that made `new`."""
    spans: list[range] = []
    wanted, growth = set(of), 0
    for splice in splices:
        if splice in wanted and len(spans) < QUOTED_LINES:
            first = new.shown.count("\n", 0, splice.start + growth)
            spans.append(range(first, first + len(lines_of(splice.new))))
        growth += len(splice.new) - (splice.stop - splice.start)
    quoted = _quoted(lines_of(new.shown), spans)
    return f"It now reads:\n{quoted}" if quoted else "It is now empty."


def _quoted(lines: list[str], spans: Iterable[range]) -> str:
    near = {index for span in spans for index in range(span.start - AROUND, span.stop + AROUND)}
    indexes = sorted(index for index in near if 0 <= index < len(lines))
    if len(indexes) > QUOTED_LINES:
        indexes = indexes[: QUOTED_LINES // 2] + indexes[-QUOTED_LINES // 2 :]
    return "\n".join(f"{index + 1}:{lines[index][:QUOTED_CHARACTERS]}" for index in indexes)
