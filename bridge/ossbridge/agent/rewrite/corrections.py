"""The short form of a rewrite: single lines, each quoted and then corrected.

A small model often names the right fix and then copies the function back without it. Here it has nothing to copy.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence

from ossbridge.agent.rewrite.form import Unit
from ossbridge.agent.rewrite.placing import Change
from ossbridge.agent.unusable import BadRewrite
from ossbridge.workspace.code.sources import Source

ASK = """\
This time, do not repeat the code. Quote each wrong line of it, and write the right line that replaces it:
Wrong line: `…`
Right line: `…`"""
MOST_LINES = 6

_CORRECTION = re.compile(r"^\W*Wrong line\W*?`([^`\n]+)`\s+\W*Right line\W*?`([^`\n]*)`[ .*]*$", re.MULTILINE)


def quotable(units: Sequence[Unit]) -> list[str]:
    """The lines of code that a quotation can name, without indentation. One that stands twice names no one place."""
    counts = Counter(line.strip() for unit in units for line in unit.code.split("\n"))
    sources = {unit.excerpt.source for unit in units}
    prose = {source.lines[at].strip() for source in sources for part in source.parts for at in part.docstring or ()}
    return [line for line, count in counts.items() if line and count == 1 and "`" not in line and line not in prose]


def grammar(units: Sequence[Unit], flagged: frozenset[str]) -> str:
    """The GBNF rules of a `reply` that corrects lines of these units.

    If a checker has flagged some, only those may be quoted. A small model would often take the line beside one.
    """
    lines = quotable(units)
    lines = [line for line in lines if line in flagged] or lines
    return "\n".join(
        [
            rf'reply ::= correction ("\n" correction){{0,{MOST_LINES - 1}}}',
            r'correction ::= "Wrong line: `" quoted "`\nRight line: `" [^`\n]+ "`"',
            f"quoted ::= {' | '.join(json.dumps(line, ensure_ascii=False) for line in lines)}",
        ]
    )


def corrected(reply: str, units: Sequence[Unit]) -> dict[str, Change]:
    """By path. A corrected line keeps its indentation."""
    right = {old.strip(): new.strip() for old, new in _CORRECTION.findall(reply)}
    if not right.keys() <= set(quotable(units)):
        raise BadRewrite("quoted a line that does not stand in the code exactly once")
    files: dict[Source, list[str]] = {}
    for unit in units:
        source = unit.excerpt.source
        for index in unit.part.lines if unit.part else range(len(source.lines)):
            old = source.lines[index].strip()
            if old in right:
                lines = files.setdefault(source, list(source.lines))
                lines[index] = lines[index].replace(old, right[old])
    return {source.path: Change(source.text, "\n".join([*lines, ""])) for source, lines in files.items()}
