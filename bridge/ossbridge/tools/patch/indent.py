"""Fits a hunk's new lines to the file, where its old lines were written with other indentation than they have."""

from collections.abc import Callable, Iterable, Mapping

from ossbridge.errors import ToolError
from ossbridge.tools.patch.lines import indent_of
from ossbridge.tools.patch.parser import Hunk, HunkChange

Reindent = Callable[[str], str | None]
"""From indentation as it was written to the file's. None where that cannot be done."""
Pair = tuple[str, str]
"""An old line's indentation, as it was written and as it is."""


def fitted(hunk: Hunk, real: Mapping[int, str]) -> list[list[str]]:
    """The new lines of each change. `real` has the file's line for each of `hunk.old` that was found."""
    signs = [line[0] for line in hunk.lines if line[0] != "+"]
    pairs = {}
    for index in sorted(real):
        written, wanted = indent_of(hunk.old[index]), indent_of(real[index])
        if real[index].strip():
            # Context that lacks its leading space loses a space of its indentation, which is no fault of the rest.
            pairs[index] = (wanted if signs[index] == " " and wanted == written + " " else written, wanted)
    if all(written == wanted for written, wanted in pairs.values()):
        return [list(change.new) for change in hunk.changes]
    common = _way(pairs.values())
    return [_fit(change, pairs, common) for change in hunk.changes]


def _fit(change: HunkChange, pairs: Mapping[int, Pair], common: Reindent | None) -> list[str]:
    written = [indent_of(line) for line in change.new if line.strip()]
    if not written:
        return list(change.new)
    replaced = [pairs[index] for index in change.old if index in pairs]
    above = [pair for index, pair in pairs.items() if index < change.old.start][-1:]
    below = [pair for index, pair in pairs.items() if index >= change.old.stop][:1]
    guides = replaced or above + below
    way = common or _way(guides)
    indents: list[str | None] = [way(indent) for indent in written] if way else [None]
    given, actual = guides[0]
    if [indent for indent, _ in replaced] == written:
        indents = [indent for _, indent in replaced]
    elif written[0] == actual != given and len(indents[0] or "") > max(len(indent) for _, indent in guides):
        # The new lines may be right already, and only the old ones careless. Or they are meant to go one level in.
        indents = indents if replaced and common and above + below else [None]
    if None in indents:
        raise ToolError(
            "has other indentation than the file, and it is unclear how its new lines should be indented. "
            "Copy the lines with their own indentation."
        )
    each = iter(indents)
    return [f"{next(each)}{line.lstrip()}" if line.strip() else line for line in change.new]


def _way(pairs: Iterable[Pair]) -> Reindent | None:
    """One rule that explains all of `pairs`."""
    distinct = set(pairs)
    written, wanted = max(distinct, key=lambda pair: (len(pair[1]), pair), default=("", ""))
    ways: list[Reindent] = []
    if wanted.endswith(written):
        ways.append(lambda indent: wanted.removesuffix(written) + indent)
    elif written.endswith(wanted):
        spare = written.removesuffix(wanted)
        ways.append(lambda indent: indent.removeprefix(spare) if indent.startswith(spare) else None)
    if written and wanted:
        # Tabs for spaces, or two spaces for four.
        for levels in range(min(len(written), len(wanted)), 0, -1)[-40:]:
            if len(written) % levels == len(wanted) % levels == 0:
                ways.append(_exchange(written[: len(written) // levels], wanted[: len(wanted) // levels]))
    return next((way for way in ways if all(way(given) == right for given, right in distinct)), None)


def _exchange(level: str, real_level: str) -> Reindent:
    return lambda indent: indent.replace(level, real_level)
