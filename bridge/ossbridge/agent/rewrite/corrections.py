"""The short form of a rewrite: single lines, each quoted and then corrected.

A small model often names the right fix and then copies the function back without it. Here it has nothing to copy.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence

from ossbridge.agent.rewrite.form import Block, Unit
from ossbridge.agent.unusable import BadRewrite

ASK = """\
This time, do not repeat the code. Quote each wrong line of it, and write the right line that replaces it:
Wrong line: `…`
Right line: `…`"""
MOST_LINES = 6

_CORRECTION = re.compile(r"^\W*Wrong line\W*?`(.+)`\s+\W*Right line\W*?`(.*)`", re.MULTILINE)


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


def corrected(reply: str, units: Sequence[Unit]) -> list[Block]:
    """Each unit in which the reply corrects a line, as if it had come back whole."""
    right = {old.strip(): new.strip() for old, new in _CORRECTION.findall(reply)}
    if not right.keys() <= set(quotable(units)):
        raise BadRewrite("quoted a line that does not stand in the code exactly once")
    blocks = []
    for unit in units:
        lines = unit.code.split("\n")
        if any(line.strip() in right for line in lines):
            changed = (line.replace(line.strip(), right.get(line.strip(), line.strip())) for line in lines)
            blocks.append(Block(unit.heading, "".join(f"{line}\n" for line in changed)))
    return blocks
