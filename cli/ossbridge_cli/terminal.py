"""Everything that reaches the terminal goes through here, so that no text can act as an escape or as markup."""

import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.text import Text

from ossbridge.text import scrub

# Control characters but tab and newline, and those that reorder a line on the screen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_DIFF_STYLES = (("+++", "bold"), ("---", "bold"), ("diff", "bold"), ("@@", "cyan"), ("+", "green"), ("-", "red"))


def printable(text: str) -> str:
    """`text` with its control characters spelt out. They are shown, not dropped: a person may be approving it."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], scrub(text).replace("\r\n", "\n"))


def styled(*parts: str | tuple[str, str]) -> Text:
    """One text from parts that are `text` or `(text, style)`."""
    pairs = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((printable(text), style) for text, style in pairs))


def indented(text: str, style: str = "", margin: str = "    ") -> Text:
    return styled(("\n".join(margin + line for line in printable(text).rstrip("\n").split("\n")), style))


def coloured_diff(diff: str) -> Text:
    def style(line: str) -> str:
        return next((style for start, style in _DIFF_STYLES if line.startswith(start)), "")

    return Text("\n").join(Text(line, style(line)) for line in printable(diff).removesuffix("\n").split("\n"))


class _ErrorConsole(Console):
    def on_broken_pipe(self) -> None:
        """A task goes on, and its receipt is printed, though nobody reads the progress any more."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def console(*, stderr: bool = False) -> Console:
    """Lines are never wrapped or cut, so they can be copied and searched."""
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="replace")
    width = None if stream.isatty() else 10_000
    kind = _ErrorConsole if stderr else Console
    return kind(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True, width=width)


def print_table(headers: Sequence[str], rows: Sequence[Sequence[Text]]) -> None:
    """One line for each row. Only the end of a line gives way on a narrow terminal, so that ids stay whole."""
    screen, table = console(), [[Text(header, "dim") for header in headers], *rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*table, strict=True)]
    for row in table:
        line = Text("  ").join(cell + " " * (width - cell.cell_len) for cell, width in zip(row, widths, strict=True))
        line.rstrip()
        line.truncate(screen.width, overflow="ellipsis")
        screen.print(line)


def print_json(value: Any) -> None:
    """One line of ASCII, which is as safe on a terminal as in a pipe."""
    click.echo(json.dumps(scrub(value)))


def short_path(path: str | Path) -> str:
    path = Path(path)
    return str("~" / path.relative_to(Path.home())) if path.is_relative_to(Path.home()) else str(path)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"
