"""Finds the one place where each hunk belongs, and makes the new text. It refuses rather than guesses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ossbridge.errors import ToolError
from ossbridge.text import one_line
from ossbridge.tools.feedback import lines_now
from ossbridge.tools.patch import indent, near, slips
from ossbridge.tools.patch.lines import MAX_PLACES, Lines, several
from ossbridge.tools.patch.parser import Hunk
from ossbridge.workspace.files.content import Splice, Text, lines_of

MAX_NEAR_MISSES = 30
"""In one file. Each costs some passes over all of its lines."""
_BE_CLEARER = "Add unchanged lines around it, or name its function or class after `@@`."


@dataclass(frozen=True)
class Patched:
    text: Text
    notes: tuple[str, ...]
    """What the model should know of how its hunks were taken."""


@dataclass(frozen=True)
class _Fit:
    hunk: Hunk
    """As it was understood."""
    places: near.Places
    """For a hunk without old lines, where a first one would be."""
    is_near_miss: bool = False


def apply_hunks(text: Text, hunks: Sequence[Hunk], label: str = "") -> Patched:
    """Notes call each hunk by its number, or else `label`."""
    # A last line without an ending is lent one, so that it is a line like the others.
    unfinished = bool(text.shown) and not text.shown.endswith("\n")
    whole = replace(text, raw=text.raw + text.newline) if unfinished else text
    file = Lines(lines_of(whole.shown))
    splices: list[Splice] = []
    loose: list[Splice] = []
    notes, cursor, near_misses = [], 0, 0
    for count, written in enumerate(hunks, 1):
        name = label or f"Hunk {count}"
        try:
            fit = _fit(file, written, cursor, forgiving=near_misses < MAX_NEAR_MISSES)
            made = list(_splices(file, fit))
        except ToolError as error:
            raise ToolError(f"{name} {error}") from None
        cursor = max(fit.places.values()) + 1 if fit.hunk.old else cursor
        near_misses += fit.is_near_miss
        splices += made
        if made and (note := _looseness(file, fit)):
            notes.append(f"{name} {note}")
            loose += made
    splices.sort(key=lambda splice: (splice.start, splice.stop))
    if any(first.stop > second.start for first, second in pairwise(splices)):
        raise ToolError("Two hunks change the same lines. Make one hunk of them.")
    new = whole.spliced(splices)
    # An empty last line would vanish with its ending.
    if unfinished and new.shown[-2:].strip("\n"):
        new = replace(new, raw=new.raw.removesuffix("\n").removesuffix("\r"))
    return Patched(new, (" ".join([*notes[:5], lines_now(new, splices, loose)]),) if loose else ())


def _fit(file: Lines, written: Hunk, cursor: int, *, forgiving: bool) -> _Fit:
    """As it was written; then mended of a slip; then without its anchors; then by its `-` lines alone."""
    anchors, everywhere = _anchors(file, written, cursor), range(len(file.lines))
    if anchors is not None and (fit := _whole(file, written, anchors, cursor)):
        return fit
    hunk = slips.mended(file, written) if forgiving else written
    if anchors is not None and hunk != written and (fit := _whole(file, hunk, anchors, cursor)):
        return replace(fit, is_near_miss=True)
    done = any(line[0] == "+" and line[1:].strip() for line in hunk.lines) and file.find(hunk.new, everywhere)
    if forgiving and hunk.old:
        fit = _whole(file, hunk, [], 0) if hunk.anchors else None
        # With context, new lines that are there already mean that the hunk was sent twice.
        if not fit and not (done and any(line[0] == " " for line in hunk.lines)):
            fit = _Fit(hunk, places) if (places := near.place(file, hunk)) else None
        if fit and _anchors_object(file, fit, anchors or []):
            raise ToolError(f"fits at line {min(fit.places.values()) + 1}, but that is not below its `@@` line.")
        if fit:
            return replace(fit, is_near_miss=True)
    if anchors is None:
        anchor = next((each for each in hunk.anchors if not file.find_anchor(each, everywhere)), hunk.anchors[-1])
        raise ToolError(f"names `{one_line(anchor)}` after `@@`, which was not found. {file.nearest([anchor])}")
    already = " Its new lines are there already." if done else ""
    raise ToolError(f"does not match the file.{already} {file.nearest(hunk.old)}")


def _whole(file: Lines, hunk: Hunk, anchors: list[int], cursor: int) -> _Fit | None:
    """Where all of its old lines stand together."""
    for form in (hunk, _without_blank_edges(hunk)):
        starts = _places(file, form, anchors, cursor) if form.old else _insertion_points(file, form, anchors)
        if hunk.number and hunk.number - 1 in starts and form.old:
            starts = [hunk.number - 1]
        # A hunk that changes nothing only says that the next one comes after it.
        if len(starts) == 1 or (starts and form.old == form.new):
            return _Fit(form, {index: starts[0] + index for index in range(len(form.old) or 1)})
        if starts:
            raise ToolError(f"fits in {several(starts)}. {_BE_CLEARER}")
    return None


def _anchors_object(file: Lines, fit: _Fit, anchors: list[int]) -> bool:
    """Whether the lines are outside the anchor's block, and that has some like them, which may be the ones meant."""
    blocks = [file.block(index) for index in anchors]
    blocks = [block if len(block) > 1 else range(block.start, len(file.lines))[:20] for block in blocks]
    if any(place in block for block in blocks for place in fit.places.values()):
        return False
    lines = [line[1:] for line in fit.hunk.lines if line[0] == "-"] or fit.hunk.old
    return any(near.has_twin(file, block[1:], lines) for block in blocks)


def _looseness(file: Lines, fit: _Fit) -> str:
    """Empty if the hunk was taken as it was written."""
    old = fit.hunk.old
    differing = [
        index for index, line in enumerate(old) if index not in fit.places or line != file.lines[fit.places[index]]
    ]
    if not (differing or fit.is_near_miss):
        return ""
    # The model may have meant to add such a line.
    lines = (old[index] for index in differing if index not in fit.places and not near.is_ellipsis(old[index]))
    absent = next((line for line in lines if line.strip() and not file.find([line], range(len(file.lines)))), "")
    return f"matched loosely{f': `{one_line(absent, 80)}` is not in the file, and was not added' if absent else ''}."


def _anchors(file: Lines, hunk: Hunk, cursor: int) -> list[int] | None:
    """The lines that the innermost anchor may mean. None if one is not in the file."""
    found: list[int] = []
    end = len(file.lines)
    for anchor in hunk.anchors:
        inside = {index for outer in found for index in file.find_anchor(anchor, file.block(outer)[1:])}
        found = sorted(inside)[:MAX_PLACES] or file.find_anchor(anchor, range(found[0] + 1 if found else 0, end))
        if not found:
            return None
    if len(found) == MAX_PLACES and hunk.old:
        return []
    # Hunks come in the file's order, so a block that ended before the last hunk is meant only if no other can be.
    return [index for index in found if file.block(index).stop > cursor] or found


def _places(file: Lines, hunk: Hunk, anchors: list[int], cursor: int) -> list[int]:
    old, end = hunk.old, len(file.lines)
    if hunk.at_end and (last := file.find(old, range(max(0, end - len(old)), end))):
        return last
    # A hunk that is out of order is forgiven, where no place follows the last hunk.
    if not anchors:
        return file.find(old, range(cursor, end)) or file.find(old, range(end))
    blocks = [file.block(index) for index in anchors]
    for floor in (cursor, 0):
        if inside := {place for block in blocks for place in file.find(old, range(max(floor, block[0]), block.stop))}:
            return sorted(inside)
    below: set[int] = set()
    for block in blocks:
        places = file.find(old, range(block.stop, end))
        # Nothing is indented under a heading or a `[section]`: there the anchor means the next place.
        is_flat = not any(line.strip() for line in file.lines[block.start + 1 : block.stop])
        below.update(places[:1] if is_flat else places)
    return sorted(below)


def _insertion_points(file: Lines, hunk: Hunk, anchors: list[int]) -> list[int]:
    """For a hunk of nothing but new lines."""
    if anchors and not hunk.at_end:
        return [index + 1 for index in anchors]
    return [len(file.lines) if hunk.number is None or hunk.at_end else min(hunk.number, len(file.lines))]


def _without_blank_edges(hunk: Hunk) -> Hunk:
    filled = [index for index, line in enumerate(hunk.lines) if line.strip()] or [0]
    trimmed = replace(hunk, lines=hunk.lines[filled[0] : filled[-1] + 1])
    return trimmed if trimmed.old else hunk


def _splices(file: Lines, fit: _Fit) -> Iterator[Splice]:
    """One for each change. Context is never written, so a loose match leaves it as it was."""
    hunk, places = fit.hunk, fit.places
    real = {index: file.lines[place] for index, place in places.items()} if hunk.old else {}
    for change, lines in zip(hunk.changes, indent.fitted(hunk, real), strict=True):
        start = places[change.old.start] if change.old.start in places else places[change.old.start - 1] + 1
        yield Splice(file.offset(start), file.offset(start + len(change.old)), "".join(f"{line}\n" for line in lines))
