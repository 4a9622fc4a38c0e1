"""The form of a rewrite: code in fences, each below a heading that says which file or function it is."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from ossbridge.agent.unusable import Cut
from ossbridge.text import fenced
from ossbridge.workspace.code.excerpt import Excerpt
from ossbridge.workspace.code.outline import Part
from ossbridge.workspace.code.parsing import language_of

NEW_FILE = "Create "
"""A small model takes "New file" for the new text of an old one."""
MOST_NEW_FILES = 3

_FENCE = re.compile(r"(?P<indent> {0,8})(?P<fence>`{3,}|~{3,})(?P<label>[^`]*)")


@dataclass(frozen=True)
class Unit:
    """What is shown under one heading: a small file, or one part of a large one."""

    heading: str
    excerpt: Excerpt
    part: Part | None = None

    @property
    def path(self) -> str:
        return self.excerpt.source.path

    @property
    def code(self) -> str:
        source = self.excerpt.source
        return source.text_of(self.part) if self.part else source.text.removesuffix("\n")

    @property
    def language(self) -> str:
        return language_of(self.path) or re.sub(r"\W", "", PurePath(self.path).suffix)

    def __str__(self) -> str:
        return fenced(self.heading, self.code, self.language)


@dataclass(frozen=True)
class Block:
    """Code that the model wrote, with the line above its fence and the fence's own label."""

    heading: str
    code: str


def units_of(excerpt: Excerpt) -> Iterator[Unit]:
    path, names = excerpt.source.path, Counter(part.full_name for part in excerpt.parts)
    if excerpt.is_whole:
        yield Unit(path, excerpt)
        return
    for part in excerpt.parts:
        lines = f"lines {part.lines.start + 1}-{part.lines.stop}"
        name = lines if not part.name else part.full_name + f", {lines}" * (names[part.full_name] > 1)
        yield Unit(f"{path}: {name}", excerpt, part)


def grammar(units: Sequence[Unit], *, cause_first: bool, new_files: bool) -> str:
    """The GBNF rules of a `reply` that holds only changes to these units, and perhaps new files.

    There are none for code with a fence in it, since they could not tell that fence from the block's end.
    A small model tends to repeat its block or to explain it. So the blocks come in the order shown, starting at any
    one, and a line that opens no further block is the reply's last.
    """
    if any("```" in unit.code for unit in units):
        return ""
    openings = [json.dumps(f"{unit.heading}\n```{unit.language}\n", ensure_ascii=False) for unit in units]
    if new_files or not units:
        openings += [rf'"{NEW_FILE}" [a-zA-Z0-9_] [a-zA-Z0-9_./-]+ "\n```" [a-z]* "\n"'] * MOST_NEW_FILES
    blocks = [f"block{number}" for number in range(len(openings))]
    orders = [
        " ".join([first, *(f"(gap {later})?" for later in (*blocks[number + 1 :], *blocks[:number]))])
        for number, first in enumerate(blocks[: len(units) + 1])
    ]
    cause = r'"Cause: " [^\n]{10,260} "\nFix: " [^\n]{10,200} "\n\n" ' if cause_first else ""
    longest = max((len(unit.heading) for unit in units), default=1)
    return "\n".join(
        [
            rf"reply ::= {cause}({' | '.join(orders)}) (gap [^`\n]{{0,{longest}}})?",
            *(f'{block} ::= {opening} line* "```"' for block, opening in zip(blocks, openings, strict=True)),
            r'gap ::= "\n" "\n"?',
            r'line ::= "`"{0,2} ([^`\n] [^\n]*)? "\n"',
        ]
    )


def schema(units: Sequence[Unit], *, new_files: bool) -> dict[str, Any]:
    """The same as JSON, for a server that takes no grammar."""
    heading = {"type": "string"} if new_files else {"enum": [unit.heading for unit in units]}
    piece = {"type": "object", "properties": {"heading": heading, "code": {"type": "string"}}}
    pieces = {"type": "array", "minItems": 1, "items": piece | {"required": ["heading", "code"]}}
    return {
        "type": "object",
        "properties": {"cause": {"type": "string"}, "pieces": pieces},
        "required": ["cause", "pieces"],
    }


def read_reply(reply: str) -> tuple[str, list[Block]]:
    """What the model says before its first block, and the blocks. Raises `Cut` if one is never closed."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        value = json.loads(reply)
        return value["cause"].strip(), [
            Block(one["heading"].strip(), one["code"].rstrip() + "\n") for one in value["pieces"]
        ]
    lines = iter(reply.replace("\r\n", "\n").split("\n"))
    blocks: list[Block] = []
    said: list[str] = []
    above = ""
    for line in lines:
        opening = _FENCE.fullmatch(line)
        if opening:
            blocks.append(Block(f"{above} {opening['label']}".strip(), "".join(_fenced_lines(lines, opening))))
            above = ""
        elif line.strip():
            above = line
            said += [] if blocks else [line]
    return "\n".join(said[:-1] if blocks else said), blocks


def _fenced_lines(lines: Iterator[str], opening: re.Match[str]) -> Iterator[str]:
    """A fence with a label opens an inner block, as in a Markdown file, and one that is indented further is text."""
    inner = 0
    for line in lines:
        fence = _FENCE.fullmatch(line.rstrip())
        if fence and fence["fence"].startswith(opening["fence"]) and len(fence["indent"]) <= len(opening["indent"]):
            inner += 1 if fence["label"] else -1
            if inner < 0:
                return
        yield f"{line.removeprefix(opening['indent'])}\n"
    raise Cut
