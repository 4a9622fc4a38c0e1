"""Places a hunk whose context is wrong: by its `-` lines, if they fit in one place and nothing points elsewhere."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from ossbridge.errors import ToolError
from ossbridge.tools.patch.lines import MAX_PLACES, Lines, indent_of, several
from ossbridge.tools.patch.parser import Hunk
from ossbridge.workspace.files.spelling import folded

MAX_HUNK_LINES = 1000
MAX_WRONG_LINES = 8
"""Lines of context that are nowhere in the file."""
MAX_SKIPPED_LINES = 60
"""Between two lines of context, unless `...` stands for them."""
CONFIRMING_LINES = 2
ALIKE = 0.6
"""How much of a line is right where it is misremembered, and not made up."""
TWIN = 0.75

Places = dict[int, int]
"""For lines of `Hunk.old`, their index in the file."""


def place(file: Lines, hunk: Hunk) -> Places | None:
    """Raises `ToolError` if the `-` lines fit in several places."""
    if len(hunk.lines) > MAX_HUNK_LINES or not (changed := _changed_lines(file, hunk)):
        return None
    return _with_all_context(file, hunk, dict(changed)) or _despite_stray_context(file, hunk, dict(changed))


def _with_all_context(file: Lines, hunk: Hunk, places: Places) -> Places | None:
    """If every line of context is in its order and its scope, or else nowhere in the file."""
    if not _add_context(file, hunk, places):
        return None
    removed = {index for change in hunk.changes for index in change.old}
    for (upper, top), (lower, bottom) in pairwise(sorted(places.items())):
        skipped = range(top + 1, bottom)
        is_declared = any(map(is_ellipsis, hunk.old[upper + 1 : lower]))
        if not skipped or (len(skipped) < lower - upper and not is_declared):
            continue
        beside = [hunk.old[index] for index in (upper, lower) if index in removed]
        if _changes_scope(file, skipped):
            return None
        if not is_declared and (len(skipped) > MAX_SKIPPED_LINES or has_twin(file, skipped, beside)):
            return None
    return places


def _despite_stray_context(file: Lines, hunk: Hunk, places: Places) -> Places | None:
    """If intact context confirms the place, and no other line leads to one that is like the hunk."""
    old, confirming = list(map(folded, hunk.old)), 0
    for step in (1, -1):
        for index in range(len(old))[::step]:
            at = places.get(index - step, -2) + step
            if index not in places and 0 <= at < len(file.lines) and file.folded[at] == old[index]:
                places[index] = at
                confirming += _tells(old[index])
    strays = [index for index, line in enumerate(old) if index not in places and _tells(line)]
    if confirming < CONFIRMING_LINES or len(strays) > MAX_WRONG_LINES:
        return None
    removed = [line[1:] for line in hunk.lines if line[0] == "-"]
    for index in strays:
        nearest = min(places, key=lambda each: abs(each - index))
        expected = places[nearest] + index - nearest
        meant = _meant(file, old[index], file.folded[max(0, expected - 2) : expected + 3])
        found = [at for at, line in enumerate(file.folded) if line == meant]
        others = set(filter(_tells, old)) - {old[index], meant}
        for at in found[:MAX_PLACES] if all(abs(at - expected) > 2 for at in found) else ():
            around = range(max(0, at - index - 2), min(len(file.lines), at - index + len(old) + 2))
            if others.intersection(file.folded[around.start : around.stop]) or has_twin(file, around, removed):
                return None
    return places


def is_ellipsis(line: str) -> bool:
    return line.strip().lstrip("#/*([ ").startswith(("...", "…"))


def has_twin(file: Lines, among: range, lines: Sequence[str]) -> bool:
    """Whether the model may have meant, and misremembered, one of those lines of the file."""
    wanted = [folded(line) for line in lines if _tells(line)][:3]
    return any(_likeness(line, folded(file.lines[index])) >= TWIN for index in among[:500] for line in wanted)


def _tells(line: str) -> bool:
    """A blank line or a bracket says nothing of where it is."""
    return any(map(str.isalnum, line)) and not is_ellipsis(line)


def _changed_lines(file: Lines, hunk: Hunk) -> Places:
    """Empty unless there is exactly one way to find them all, in order."""
    everywhere = range(len(file.lines))
    cores: list[range] = []
    for change in hunk.changes:
        core = _core(hunk.old, change.old)
        if cores:
            both = range(min(cores[-1].start, core.start), max(cores[-1].stop, core.stop))
            if core.start < cores[-1].stop or file.find(hunk.old[both.start : both.stop], everywhere):
                core = both
                cores.pop()
        cores.append(core)
    found = [file.find(hunk.old[core.start : core.stop], everywhere) if core else [] for core in cores]
    first: list[int] = []
    last: list[int] = []
    floor, ceiling = 0, len(file.lines)
    for core, starts in zip(cores, found, strict=True):
        if not (later := [start for start in starts if start >= floor]):
            return {}
        first.append(later[0])
        floor = later[0] + len(core)
    for core, starts in zip(reversed(cores), reversed(found), strict=True):
        last.insert(0, ceiling := max(start for start in starts if start + len(core) <= ceiling))
    for starts, earliest, latest in zip(found, first, last, strict=True):
        if earliest != latest or len(starts) == MAX_PLACES:
            if any(change.old for change in hunk.changes):
                nearest = file.nearest(hunk.old)
                raise ToolError(f"has `-` lines that fit in {several(starts)}, and context that fits none. {nearest}")
            return {}
    return {index: start + index - core.start for core, start in zip(cores, first, strict=True) for index in core}


def _core(old: Sequence[str], removed: range) -> range:
    """The lines that must be found as they are. Lines that are only added need their neighbours on both sides."""
    if any(map(_tells, old[removed.start : removed.stop])):
        return removed
    start = next((index for index in reversed(range(removed.start)) if _tells(old[index])), 0)
    return range(start, next((index + 1 for index in range(removed.stop, len(old)) if _tells(old[index])), len(old)))


def _add_context(file: Lines, hunk: Hunk, places: Places) -> bool:
    """Find each line of context, working outwards from the changes. False if one is somewhere that it cannot be."""
    top, wrong = min(places), 0
    changed = {folded(hunk.old[index]) for index in places}
    for index in (*reversed(range(top)), *range(top, len(hunk.old))):
        if index in places or not _tells(line := hunk.old[index]):
            continue
        above = max((at for each, at in places.items() if each < index), default=-1)
        below = min((at for each, at in places.items() if each > index), default=len(file.lines))
        room = range(above + 1, below)[:: -1 if index < top else 1]
        meant, adjacent = folded(line), [file.folded[at] for at in room[:4]]
        # Models repeat a `-` line as context.
        if meant in changed and meant not in adjacent:
            continue
        if (wrong := wrong + (meant not in file.folded)) > MAX_WRONG_LINES:
            return False
        if real := _meant(file, meant, adjacent):
            if (at := next((at for at in room if file.folded[at] == real), None)) is None:
                return False
            places[index] = at
    return True


def _meant(file: Lines, line: str, adjacent: list[str]) -> str | None:
    """The folded line of the file that `line` stands for, if any. An adjacent one wins a tie."""
    if line in file.folded:
        return line
    closest = max([*adjacent, *file.alike(line)], key=lambda real: _likeness(line, real), default="")
    return closest if _likeness(line, closest) >= ALIKE else None


def _changes_scope(file: Lines, skipped: range) -> bool:
    """Whether the lines on either side of `skipped` are in two functions or sections, as the hunk does not say."""
    upper, lower = file.lines[skipped.start - 1], file.lines[skipped.stop]
    between = [line for index in skipped if (line := file.lines[index]).strip()[:1] not in "){"]
    opens = len(indent_of([*between, lower][0])) > len(indent_of(upper))
    depth = min(len(indent_of(upper)) + opens, len(indent_of(lower)))
    is_heading = upper.startswith(("[", "#"))
    return any(
        len(indent_of(line)) < depth or line.startswith(upper[0] if is_heading else ("[", "## ")) for line in between
    )


def _likeness(one: str, other: str) -> float:
    matcher = SequenceMatcher(None, one[:120], other[:120])
    return matcher.ratio() if matcher.quick_ratio() >= ALIKE else 0
