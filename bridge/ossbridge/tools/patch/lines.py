"""Looks for lines in a file: exactly, then ever more loosely, and failing that for what comes nearest."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import accumulate, islice

from ossbridge.text import one_line
from ossbridge.workspace.files.spelling import folded

MAX_PLACES = 50
"""More places than this are not told apart."""

_WORD = re.compile(r"[^\W_]+")
_COMPARED_CHARACTERS = 120
_COMPARED_LINES = 5000
_QUOTED_LINES = 30

Pass = Callable[[str], str]
PASSES: tuple[Pass, ...] = (str, str.rstrip, str.strip, folded)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def several(places: Sequence[int]) -> str:
    return f"several places (lines {', '.join(str(place + 1) for place in places[:8])}{', ...' if places[8:] else ''})"


class Lines:
    """A file's lines. Each pass joins them once, so that a search is one `str.find`, whatever the file repeats."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self._joined: dict[Pass, tuple[str, list[int]]] = {}

    @cached_property
    def folded(self) -> list[str]:
        return list(map(folded, self.lines))

    def alike(self, line: str) -> list[str]:
        """The folded lines that share the most words with `line`."""
        words = set(_WORD.findall(line))
        distinct = islice(dict.fromkeys(self.folded), _COMPARED_LINES)
        return sorted(distinct, key=lambda each: -len(words.intersection(_WORD.findall(each[:200]))))[:50]

    def offset(self, index: int) -> int:
        """Where that line starts in the text."""
        return self._join(str)[1][index]

    def find(self, wanted: Sequence[str], starts: range) -> list[int]:
        """Where, among `starts`, the strictest pass that finds `wanted` at all finds it."""
        found = (list(islice(self._places(key, wanted, starts), MAX_PLACES)) for key in PASSES)
        return next(filter(None, found), [])

    def find_anchor(self, anchor: str, starts: range) -> list[int]:
        """Indentation is seldom copied into an anchor, and often only the line's beginning is, as in `def name`."""
        if whole := list(islice(self._places(folded, [anchor], starts), MAX_PLACES)):
            return whole
        part = folded(anchor).rstrip(":{ ")
        after = ((index, folded(self.lines[index]).partition(part)) for index in starts) if part else ()
        cut_between_words = (index for index, (_, found, rest) in after if found and not _one_word(part[-1] + rest[:1]))
        return list(islice(cut_between_words, MAX_PLACES))

    def block(self, index: int) -> range:
        """That line and those that are indented under it."""
        depth = len(indent_of(self.lines[index]))
        # A signature that is spread over lines closes at the depth at which it opened.
        later = (each for each in range(index + 1, len(self.lines)) if self.lines[each].strip()[:1] not in "){")
        return range(index, next((i for i in later if len(indent_of(self.lines[i])) <= depth), len(self.lines)))

    def nearest(self, wanted: Sequence[str]) -> str:
        """The real lines that are most like `wanted`, for a model that must try again."""
        start = self._likeliest_start(wanted)
        if start is None and 0 < len(self.lines) <= _QUOTED_LINES:
            return f"Nothing in the file is like it. All its lines are:\n{self._listing(range(len(self.lines)))}"
        if start is None:
            return "Nothing in the file is like it. Read the file again."
        quoted = range(max(0, start - 2), min(len(self.lines), start + len(wanted) + 2))
        pairs = zip(range(start, len(self.lines)), wanted, strict=False)
        wrong = next(((index, line) for index, line in pairs if folded(self.lines[index]) != folded(line)), None)
        if wrong and len(quoted) > _QUOTED_LINES:
            quoted = range(max(quoted.start, wrong[0] - 5), quoted.stop)
        difference = f"\nLine {wrong[0] + 1} is not `{one_line(wrong[1], 200)}`." if wrong else ""
        return f"The nearest lines are:\n{self._listing(quoted)}{difference}"

    def _listing(self, indexes: range) -> str:
        return "\n".join(f"{index + 1}:{self.lines[index][:300]}" for index in indexes[:_QUOTED_LINES])

    def _likeliest_start(self, wanted: Sequence[str]) -> int | None:
        """Each wanted line votes for the starts that would put it in place; a long and rare one counts most."""
        keys = [line.strip()[:_COMPARED_CHARACTERS] for line in wanted[:200]]
        places = defaultdict(list)
        for index, line in enumerate(self.lines):
            if key := line.strip()[:_COMPARED_CHARACTERS]:
                places[key].append(index)
        if (longest := max(keys, key=len, default="")) not in places:
            words = set(longest.split())
            alike = sorted(islice(places, _COMPARED_LINES), key=lambda key: -len(words.intersection(key.split())))
            for close in get_close_matches(longest, alike[:500], n=1):
                places[longest] = places[close]
        votes: Counter[int] = Counter()
        for position, key in enumerate(keys):
            for index in places[key][:MAX_PLACES]:
                votes[max(0, index - position)] += 1 + len(key) * MAX_PLACES // len(places[key])
        return votes.most_common(1)[0][0] if votes else None

    def _places(self, key: Pass, wanted: Sequence[str], starts: range) -> Iterator[int]:
        text, offsets = self._join(key)
        needle = "\n".join(["", *map(key, wanted), ""])
        last = len(self.lines)
        position = offsets[min(starts.start, last)]
        end = offsets[min(starts.stop, last)] + len(needle) - 1
        while (position := text.find(needle, position, end)) >= 0:
            yield bisect_left(offsets, position)
            position += 1

    def _join(self, key: Pass) -> tuple[str, list[int]]:
        if key not in self._joined:
            keys = list(map(key, self.lines))
            self._joined[key] = "\n".join(["", *keys, ""]), list(accumulate((len(k) + 1 for k in keys), initial=0))
        return self._joined[key]


def _one_word(pair: str) -> bool:
    return len(pair) == 2 and f"_{pair}".isidentifier()
