"""Works out which file each block of a reply is for, and what that file then holds. It writes nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ossbridge.agent.rewrite.form import NEW_FILE, Block, Unit
from ossbridge.agent.rewrite.splicing import spliced, with_docstrings
from ossbridge.agent.unusable import BadRewrite
from ossbridge.errors import ToolError
from ossbridge.text import one_line
from ossbridge.tools.writeback import refuse_echoes
from ossbridge.workspace.code.clues import NAME
from ossbridge.workspace.code.sources import Source
from ossbridge.workspace.files import syntax

_REMOVES = re.compile(r"\b(?:remove|delete|drop|inline|merge|move|extract|replace)\b", re.IGNORECASE)
_PATH = re.compile(r"[\w./-]*\w\.\w+")


@dataclass(frozen=True)
class Change:
    """A file's text before and after. None means that there is no such file."""

    old: str | None
    new: str | None


def changes_in(blocks: Sequence[Block], units: Sequence[Unit], folder: Path, prompt: str) -> dict[str, Change]:
    """By path. `units` are those that may change, and `folder` holds the project. Raises `Unusable`. Blocks."""
    changes: dict[str, Change] = {}
    of_unit: dict[Unit, list[str]] = {}
    for block in blocks:
        if unit := _unit_of(block, units):
            of_unit.setdefault(unit, []).append(block.code)
        elif path := _new_path(block, folder):
            changes[path] = Change(None, block.code)
    for excerpt in dict.fromkeys(unit.excerpt for unit in of_unit):
        source = excerpt.source
        written = [(unit.part, code) for unit, codes in of_unit.items() if unit.excerpt == excerpt for code in codes]
        if excerpt.is_whole and _is_whole(source, written[-1][1], prompt):
            text = written[-1][1]
        else:
            text = spliced(excerpt, written)
        is_about_docs = "docstring" in prompt.lower()
        changes[source.path] = Change(source.text, text if is_about_docs else with_docstrings(source, text))
    return changes


def usable(changes: dict[str, Change]) -> dict[str, Change]:
    """Those that change something. Raises `Unusable` if none does, or if one does damage. Blocks."""
    if not changes:
        raise BadRewrite("held no code that may be changed")
    changes = {path: one for path, one in changes.items() if one.old is None or _bare(one.old) != _bare(one.new)}
    if not changes:
        raise BadRewrite("gave the code back unchanged")
    for path, change in changes.items():
        _refuse_damage(path, change.old or "", change.new or "")
    return changes


def _unit_of(block: Block, units: Sequence[Unit]) -> Unit | None:
    """The unit of that heading; or else the whole of the file that it names, or that has the block's definitions."""
    heading = block.heading.replace("`", "").replace("*", "")
    files = [Unit(one.source.path, one) for one in dict.fromkeys(unit.excerpt for unit in units)]
    named = [
        unit for unit in (*units, *files) if re.search(rf"(?<![\w/.-]){re.escape(unit.heading)}(?![\w/]|\.\w)", heading)
    ]
    if named:
        return max(named, key=lambda unit: len(unit.heading))
    if path := _PATH.search(heading):
        fitting = [
            unit
            for unit in files
            if unit.path.endswith(f"/{path[0].removeprefix('./')}") or f"./{unit.path}" == path[0]
        ]
        if (
            fitting
            or heading.startswith(NEW_FILE)
            or Path(path[0]).suffix in {Path(unit.path).suffix for unit in files}
        ):
            return fitting[0] if len(fitting) == 1 and not heading.startswith(NEW_FILE) else None
    fitting = [
        unit for unit in files if _names(Source(unit.path, block.code)) & {part.name for part in unit.excerpt.parts}
    ]
    return fitting[0] if len(fitting) == 1 else None


def _new_path(block: Block, folder: Path) -> str | None:
    """A heading that is little more than a path names a new file. What it may be called is the patch's concern."""
    heading = re.sub(rf"^[\s#*`]*(?:{NEW_FILE}|(?:new )?file: )?[\s*`]*", "", block.heading, flags=re.IGNORECASE)
    path = re.fullmatch(rf"({_PATH.pattern})[*`:]*(?: \w+)?", heading)
    return path[1] if path and not (folder / path[1]).exists() else None


def _is_whole(source: Source, code: str, prompt: str) -> bool:
    """Asked for a whole file, a model often gives only what it changed. The task says what is really to go."""
    old, new = (
        {(part.owner, part.name) for part in one.parts if part.name} for one in (source, Source(source.path, code))
    )
    named, removes = set(NAME.findall(prompt)), _REMOVES.search(prompt)
    if not (old or removes) and 2 * len(code) < len(source.text):
        raise BadRewrite(f"left out most of {source.path}")
    lost = [name for owner, name in old - new if not (removes and (owner or name in named))]
    # As many new names as lost ones are a renaming.
    return len(lost) <= len(new - old)


def _names(source: Source) -> set[str]:
    return {part.name for part in source.parts if part.name}


def _bare(text: str | None) -> list[str]:
    return [line.rstrip() for line in (text or "").split("\n") if line.strip()]


def _refuse_damage(path: str, old: str, new: str) -> None:
    try:
        refuse_echoes(path, old, new)
    except ToolError:
        raise BadRewrite(f"left out some of the code of {path}") from None
    if fault := syntax.breakage(path, old, new):
        raise BadRewrite(f"broke the syntax of {path} at `{one_line(new.split(chr(10))[fault.line - 1])}`")
