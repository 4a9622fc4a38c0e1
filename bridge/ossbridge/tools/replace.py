"""Finds an `old_string`: exactly, then past characters that cannot be seen, then as a hunk of whole lines."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate, islice
from typing import Literal

from ossbridge.errors import ToolError
from ossbridge.tools import diff_marks
from ossbridge.tools.feedback import lines_now
from ossbridge.tools.patch.lines import Lines, several
from ossbridge.tools.patch.matcher import Patched, apply_hunks
from ossbridge.tools.patch.parser import Hunk
from ossbridge.workspace.files.content import BOM, MAX_FILE_BYTES, Splice, Text, lines_of, normalised
from ossbridge.workspace.files.spelling import INVISIBLE, LOOKALIKES

MAX_REPLACEMENTS = 10_000
COMPARED_WORDS = 4000

_UNSEEN = re.compile(rf"[{INVISIBLE}]+|(?<![ \t])[ \t]++(?=\n)")
_WORD = re.compile(r"\w+|.", re.DOTALL)


class _Plain:
    """A text without what cannot be seen or told apart, and the way back to its own offsets."""

    def __init__(self, text: str) -> None:
        self.text = _UNSEEN.sub("", alike := text.translate(LOOKALIKES))
        gaps = [found.span() for found in _UNSEEN.finditer(alike)]
        self._dropped = list(accumulate((stop - start for start, stop in gaps), initial=0))
        self._gaps = [start - dropped for (start, _), dropped in zip(gaps, self._dropped, strict=False)]

    def span(self, start: int, stop: int) -> tuple[int, int]:
        """What was dropped at either edge stays outside."""
        first = start + self._dropped[bisect_right(self._gaps, start)]
        return first, max(first, stop + self._dropped[bisect_left(self._gaps, stop)])


def replace(name: str, text: Text, old: str, new: str, *, everywhere: bool) -> Patched:
    old, new = (normalised(each).removeprefix(BOM) for each in (old, new))
    plain_old, plain_new = diff_marks.unmarked_edit(name, text.shown, old, new)
    patched = _replaced(name, text, plain_old, plain_new, everywhere)
    return patched if plain_new == new else Patched(patched.text, (diff_marks.NOTE, *patched.notes))


def _replaced(name: str, text: Text, old: str, new: str, everywhere: bool) -> Patched:
    if starts := _starts(name, text.shown, old, new, everywhere):
        splices = [Splice(start, start + len(old), new) for start in starts]
        return Patched(text.spliced(splices), _counted(starts))
    if patched := _past_the_unseen(name, text, old, new, everywhere):
        return patched
    file, old_lines, new_lines = Lines(lines_of(text.shown)), lines_of(old), lines_of(new)
    places = file.find(lines_of(old.strip("\n")), range(len(file.lines))) if old.strip() else []
    if not everywhere and old.strip() and (old.endswith("\n") == new.endswith("\n") or not new):
        whole = Hunk((*(f"-{line}" for line in old_lines), *(f"+{line}" for line in new_lines)))
        with suppress(ToolError):
            return apply_hunks(text, [whole], "old_string")
        if places and len(old_lines) + len(new_lines) <= COMPARED_WORDS:
            with suppress(ToolError):
                return apply_hunks(text, [_as_diff(old_lines, new_lines)], "old_string")
    if not places:
        raise ToolError(f"old_string is not in {name}; it must match exactly, spaces too. {file.nearest(old_lines)}")
    where = several(places) if places[1:] else f"line {places[0] + 1}"
    raise ToolError(
        f"old_string is in {name} at {where}, but with other indentation. Copy it exactly. {file.nearest(old_lines)}"
    )


def _as_diff(old: list[str], new: list[str]) -> Hunk:
    """Where no one rule re-indents all the lines, those that do not change can still keep the file's indentation."""
    rows: list[str] = []
    for kind, start, stop, new_start, new_stop in SequenceMatcher(None, old, new).get_opcodes():
        rows += [(" " if kind == "equal" else "-") + line for line in old[start:stop]]
        rows += [f"+{line}" for line in new[new_start:new_stop] if kind != "equal"]
    return Hunk(tuple(rows))


def _starts(name: str, text: str, old: str, new: str, everywhere: bool) -> list[int]:
    # Where one place is meant, two that overlap are as unclear as any two.
    starts = list(islice(_occurrences(text, old, len(old) if everywhere else 1), MAX_REPLACEMENTS + 1))
    if len(starts) > 1 and not everywhere:
        numbers = ", ".join(str(text.count("\n", 0, start) + 1) for start in starts[:8])
        raise ToolError(
            f"old_string is in several places in {name} (lines {numbers}{', ...' if starts[8:] else ''}). "
            "Include more of the text around it, or set replace_all."
        )
    if len(starts) > MAX_REPLACEMENTS or len(starts) * len(new) > MAX_FILE_BYTES:
        raise ToolError("That replaces too much for one edit. Use a command, such as sed.")
    return starts


def _occurrences(text: str, wanted: str, step: int) -> Iterator[int]:
    start = text.find(wanted) if wanted else -1
    while start >= 0:
        yield start
        start = text.find(wanted, start + step)


def _counted(starts: list[int]) -> tuple[str, ...]:
    return (f"Replaced it in {len(starts)} places.",) if len(starts) > 1 else ()


def _past_the_unseen(name: str, text: Text, old: str, new: str, everywhere: bool) -> Patched | None:
    """Only the words that differ between `old` and `new` are written, so the file keeps its own characters."""
    file = _Plain(text.shown)
    # An accent is one character or two, and looks the same.
    forms: tuple[Literal["NFC", "NFD"], ...] = ("NFC", "NFD")
    pairs = [(old, new), *((unicodedata.normalize(form, old), unicodedata.normalize(form, new)) for form in forms)]
    for written, replacement in pairs:
        wanted = _Plain(written).text
        if wanted.strip() and (starts := _starts(name, file.text, wanted, new, everywhere)):
            changes = list(_changes(written if len(written) == len(wanted) else wanted, replacement))
            break
    else:
        return None
    splices = [Splice(*file.span(at + start, at + stop), words) for at in starts for start, stop, words in changes]
    start, stop = file.span(starts[0], starts[0] + len(wanted))
    odd = sorted(set(text.shown[start:stop]) ^ set(old), key=lambda character: (character in old, character))
    names = [f"U+{ord(each):04X} {unicodedata.name(each, '')}".strip() for each in odd if not each.isascii()]
    note = f"old_string differs from the file in {', '.join(names[:3]) or 'spaces at the ends of lines'}."
    edited = text.spliced(splices)
    return Patched(edited, (*_counted(starts), f"{note} {lines_now(edited, splices, splices)}" if splices else note))


def _changes(old: str, new: str) -> Iterator[tuple[int, int, str]]:
    """Spans of `old`, and what takes their place."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    if len(before) + len(after) > COMPARED_WORDS:
        yield 0, len(old), new
        return
    offsets = list(accumulate(map(len, before), initial=0))
    for kind, start, stop, new_start, new_stop in SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            yield offsets[start], offsets[stop], "".join(after[new_start:new_stop])
