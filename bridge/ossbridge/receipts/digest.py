"""A long diff in short: each repeated replacement once, then the hunks that fit none."""

import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from ossbridge.receipts.digest_parts import ChangedLines, DiffSection, files_of
from ossbridge.text import clip, one_line
from ossbridge.workspace.changes import named

REPEATS = 3
"""A replacement counts as repeated if it occurs this many times."""
MAX_REPLACEMENTS = 12
"""The hunks of any others are shown as hunks, so that no edit hides in a long list."""
MAX_REPLACEMENT_CHARACTERS = 1_500
SECONDS = 0.5
"""After this much processor time, lines are no longer compared word by word."""
_MAX_WORDS = 200
_LEAST_HUNK = 400
_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
_SEE = 'get_task with include="diff" and paths'


class Replacement(NamedTuple):
    old: str
    new: str
    whole_lines: bool = False


@dataclass(frozen=True)
class OtherHunk:
    path: str
    text: str


@dataclass(frozen=True)
class Digest:
    repeated: tuple[str, ...] = ()
    odd: tuple[OtherHunk, ...] = ()

    def text(self, size: int) -> str:
        """Write it in about `size` characters. The longest hunks are cut first: a stray edit is usually short."""
        if not (self.repeated or self.odd):
            return ""
        repeated = "\n".join(["Repeated:", *self.repeated]) if self.repeated else ""
        wanted = sum(len(hunk.text) + 1 for hunk in self.odd)
        if len(repeated) + wanted > size:
            share = max(size - wanted, size // 4) // max(len(self.repeated), 1)
            repeated = repeated and "\n".join(["Repeated:", *(clip(one, max(share, 120)) for one in self.repeated)])
            repeated = clip(repeated, max(size, 100))
        title = ("Other hunks:" if self.odd else "No other hunks.") if repeated else ""
        return "\n".join(filter(None, (repeated, title, *self._hunks(size - len(repeated)))))

    def _hunks(self, room: int) -> Iterator[str]:
        shown, left = dict[int, str](), len(self.odd)
        for at in sorted(range(left), key=lambda at: len(self.odd[at].text)):
            text = clip(self.odd[at].text, max(room // left, _LEAST_HUNK), f"use {_SEE}")
            if len(text) > room + 100:
                break
            shown[at], room, left = text, room - len(text) - 1, left - 1
        yield from (shown[at] for at in sorted(shown))
        if left:
            paths = {hunk.path for at, hunk in enumerate(self.odd) if at not in shown}
            yield f"[{left:,} more hunk{'s' * (left > 1)} not shown, in {named(paths)}: use {_SEE}]"


def digest(diff: str) -> Digest:
    deadline = time.thread_time() + SECONDS
    compare_words = cache(_replaced_words)

    def replacements(run: ChangedLines) -> list[Replacement]:
        old, new = run.side("-"), run.side("+")
        if len(old) == len(new) and 2 * len(old) == len(run.lines) and time.thread_time() < deadline:
            pairs = zip(old, new, strict=True)
            return [
                one
                for pair in pairs
                for one in (compare_words(*pair) if time.thread_time() < deadline else [Replacement(*pair)])
            ]
        return [Replacement("\n".join(run.lines), "", whole_lines=True)]

    files = files_of(diff)
    notes = dict(_notes(files))
    runs = [(file, run, replacements(run)) for file in files if not _is_told(file, notes) for run in file.runs()]
    counts = Counter(
        one for _, _, found in runs for one in found if len(one.old + one.new) <= MAX_REPLACEMENT_CHARACTERS
    )
    repeated = {one for one, count in counts.most_common(MAX_REPLACEMENTS) if count >= REPEATS}
    places = defaultdict[Replacement, list[tuple[str, int]]](list)
    odd = [OtherHunk(path, note) for path, note in notes.items() if note]
    for file, run, found in runs:
        for one in repeated.intersection(found):
            places[one].append((file.path, run.line))
        if not repeated.issuperset(found):
            title = f"@@ {one_line(file.path, 200)}:{run.line}" + " (new file)" * file.head.startswith("new file")
            odd.append(OtherHunk(file.path, "\n".join((title, *run.above, *run.lines, *run.below))))
    told = (_told(one, count, places[one]) for one, count in counts.most_common(MAX_REPLACEMENTS) if one in repeated)
    return Digest(tuple(told), tuple(odd))


def _notes(files: Sequence[DiffSection]) -> Iterator[tuple[str, str]]:
    """Yield what happened to each file as a whole. A move is told once, so the note of its new place is empty."""
    gone = {_content(file): file.path for file in files if file.head.startswith("deleted file") and _content(file)}
    origins = {
        file.path: gone.pop(_content(file))
        for file in files
        if file.head.startswith("new file") and _content(file) in gone
    }
    places = {origin: place for place, origin in origins.items()}
    for file in files:
        title = f"@@ {one_line(file.path, 200)}"
        if file.path in origins:
            yield file.path, ""
        elif file.path in places:
            yield file.path, f"{title} moved, unchanged, to {one_line(places[file.path], 200)}"
        elif file.head.startswith("deleted file"):
            yield file.path, f"{title} deleted"
        elif "GIT binary patch" in file.head:
            yield file.path, f"{title} is binary or not UTF-8, and {'is new' if file.head[:3] == 'new' else 'changed'}"
        elif file.head.startswith("old mode") or "\n@@ " not in file.text:
            yield file.path, f"{title}: {', '.join(file.head.splitlines()[:2])}"


def _is_told(file: DiffSection, notes: dict[str, str]) -> bool:
    return notes.get(file.path) == "" or file.head.startswith("deleted file")


def _content(file: DiffSection) -> tuple[str, ...]:
    """Return the mode and the lines of a file that was added or deleted."""
    lines = [line[1:] for run in file.runs() for line in run.lines]
    return (file.head.partition("\n")[0][-6:], *lines) if lines else ()


def _replaced_words(old: str, new: str) -> list[Replacement]:
    before, after = _WORD.findall(old), _WORD.findall(new)
    if max(len(before), len(after)) > _MAX_WORDS:
        return [Replacement(old, new)]
    if len(before) == len(after):
        # A rename keeps the words in step, and this is far quicker.
        differing = [at for at, word in enumerate(before) if word != after[at]]
        if all(one + 1 != other for one, other in pairwise(differing)):
            return [Replacement(before[at], after[at]) for at in differing]
    return [
        Replacement("".join(before[start:end]), "".join(after[new_start:new_end]))
        for verb, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        if verb != "equal"
    ]


def _told(replacement: Replacement, count: int, places: Sequence[tuple[str, int]]) -> str:
    paths = {path for path, _ in places}
    first = f"{one_line(places[0][0], 200)}:{places[0][1]}"
    where = f"in {named(paths)}" if len(paths) <= REPEATS else f"in {len(paths):,} files, first at {first}"
    if replacement.whole_lines:
        return f"{count:,} times {where}:\n{replacement.old}"
    old, new = (json.dumps(side, ensure_ascii=False) for side in replacement[:2])
    return f"{old} -> {new}: {count:,} times {where}"
