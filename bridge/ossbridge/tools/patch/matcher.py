"""Finds the one place where each hunk belongs, and makes the new text. It refuses rather than guesses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from ossbridge.errors import ToolError
from ossbridge.text import one_line
from ossbridge.tools.patch.lines import MAX_PLACES, Lines, indent_of
from ossbridge.tools.patch.parser import Hunk
from ossbridge.workspace.files.content import Splice, Text, lines_of


@dataclass(frozen=True)
class Patched:
    text: Text
    notes: tuple[str, ...]
    """What the model should know of how its hunks were taken."""


def apply_hunks(text: Text, hunks: Sequence[Hunk]) -> Patched:
    # A last line without an ending is lent one, so that it is a line like the others.
    unfinished = bool(text.shown) and not text.shown.endswith("\n")
    whole = Text(text.raw + text.newline) if unfinished else text
    file = Lines(lines_of(whole.shown))
    splices: list[Splice] = []
    notes, cursor = [], 0
    for count, written in enumerate(hunks, 1):
        try:
            hunk, start = _place(file, written, cursor)
        except ToolError as error:
            raise ToolError(f"Hunk {count} {error}") from None
        cursor = start + len(hunk.old) if hunk.old else cursor
        real = file.lines[start : start + len(hunk.old)]
        reindent = _reindenting(hunk, real)
        if any(reindent(line) != line for line in hunk.new):
            notes.append(f"Hunk {count} was indented to fit line {start + 1}.")
        splices += _splices(file, hunk, start, reindent)
    splices.sort(key=lambda splice: (splice.start, splice.stop))
    if any(first.stop > second.start for first, second in pairwise(splices)):
        raise ToolError("Two hunks change the same lines. Make one hunk of them.")
    new = whole.spliced(splices)
    # An empty last line would vanish with its ending.
    if unfinished and new.shown[-2:].strip("\n"):
        new = Text(new.raw.removesuffix("\n").removesuffix("\r"))
    return Patched(new, tuple(notes))


def _place(file: Lines, hunk: Hunk, cursor: int) -> tuple[Hunk, int]:
    """The hunk as it fits, and the index of its first line."""
    anchors = _anchors(file, hunk, cursor)
    for form in (hunk, _without_blank_edges(hunk)):
        places = _places(file, form, anchors, cursor) if form.old else _insertion_points(file, form, anchors)
        if hunk.number and hunk.number - 1 in places and form.old:
            return form, hunk.number - 1
        # A hunk that changes nothing only says that the next one comes after it.
        if len(places) == 1 or (places and form.old == form.new):
            return form, places[0]
        if places:
            numbers = ", ".join(str(place + 1) for place in places[:8]) + (", ..." if len(places) > 8 else "")
            raise ToolError(
                f"fits in several places (lines {numbers}). "
                "Add unchanged lines around it, or name its function or class after `@@`."
            )
    everywhere = range(len(file.lines))
    if anchors and (elsewhere := file.find(hunk.old, everywhere)):
        raise ToolError(f"fits at line {elsewhere[0] + 1}, but that is not below its `@@` line.")
    added = any(line[0] == "+" and line[1:].strip() for line in hunk.lines)
    done = " Its new lines are there already." if added and file.find(hunk.new, everywhere) else ""
    raise ToolError(f"does not match the file.{done} {file.nearest(hunk.old)}")


def _anchors(file: Lines, hunk: Hunk, cursor: int) -> list[int]:
    """The lines that the innermost anchor may mean."""
    found: list[int] = []
    end = len(file.lines)
    for anchor in hunk.anchors:
        inside = {index for outer in found for index in file.find_anchor(anchor, file.block(outer)[1:])}
        found = sorted(inside)[:MAX_PLACES] or file.find_anchor(anchor, range(found[0] + 1 if found else 0, end))
        if not found:
            raise ToolError(f"names `{one_line(anchor)}` after `@@`, which was not found. {file.nearest([anchor])}")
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


def _reindenting(hunk: Hunk, real: list[str]) -> Callable[[str], str]:
    """If the hunk's old lines are all indented wrongly in one way, its new lines are too."""
    pairs = set()
    for line, actual in zip((line for line in hunk.lines if line[0] != "+"), real, strict=True):
        written, wanted = indent_of(line[1:]), indent_of(actual)
        # Context that lacks its leading space loses a space of its indentation, and says nothing of the other lines.
        if actual.strip() and not (line[0] == " " and wanted == written + " "):
            pairs.add((written, wanted))
    written, wanted = max(pairs, key=lambda pair: (len(pair[1]), pair), default=("", ""))
    ways: list[Callable[[str], str]] = [str]
    if wanted.endswith(written):
        ways.append(lambda indent: wanted.removesuffix(written) + indent)
    elif written.endswith(wanted):
        ways.append(lambda indent: indent.removeprefix(written.removesuffix(wanted)))
    elif "\t" in wanted and (width := len(written) // len(wanted)):
        ways.append(lambda indent: indent.replace(" " * width, "\t"))
    elif "\t" in written:
        ways.append(lambda indent: indent.replace("\t", " " * (len(wanted) // len(written))))
    way = next((way for way in ways if all(way(given) == right for given, right in pairs)), ways[0])
    return lambda line: way(indent_of(line)) + line.lstrip() if line.strip() else line


def _splices(file: Lines, hunk: Hunk, index: int, reindent: Callable[[str], str]) -> Iterator[Splice]:
    """One for each run of changed lines. Context is never written, so a loose match leaves it as it was."""
    for is_context, group in groupby(hunk.lines, key=lambda line: line[0] == " "):
        run = list(group)
        old = [line[1:] for line in run if line[0] != "+"]
        if not is_context:
            new = "".join(reindent(line[1:]) + "\n" for line in run if line[0] == "+")
            yield Splice(file.offset(index), file.offset(index + len(old)), new)
        index += len(old)
