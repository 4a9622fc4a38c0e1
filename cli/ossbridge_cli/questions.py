"""Asks the person at the terminal whether a call may run."""

import json
import os
import sys
import termios
from collections.abc import Iterator

import anyio
from rich.console import Console
from rich.text import Text

from ossbridge import Answer, Question, unified_diff
from ossbridge_cli.terminal import coloured_diff, indented, styled

ANSWERS = {
    "y": Answer(True),
    "yes": Answer(True),
    "a": Answer(True, always=True),
    "always": Answer(True, always=True),
    "n": Answer(False),
    "no": Answer(False),
}


async def ask_person(screen: Console, question: Question) -> Answer | None:
    """Reads the terminal that stderr is on, since stdin may have brought the prompt."""
    keyboard = os.open(os.ttyname(sys.stderr.fileno()), os.O_RDONLY | os.O_NOCTTY)
    try:
        screen.print(Text("\n").join(_lines(question)))
        # What was typed before the question appeared is no answer to it.
        termios.tcflush(keyboard, termios.TCIFLUSH)
        screen.print(styled(("Allow? [y/a/N] ", "bold")), end="")
        await anyio.wait_readable(keyboard)
        typed = os.read(keyboard, 4096).decode(errors="replace")
    finally:
        os.close(keyboard)
        screen.print()
    return ANSWERS.get(typed.strip().lower(), Answer(False, typed.strip())) if typed else None


def _lines(question: Question) -> Iterator[Text]:
    action = question.action
    yield styled("\n", (question.reason, "yellow"))
    yield from (coloured_diff(unified_diff(diff)) for diff in action.diffs)
    if not action.diffs:
        yield indented(action.title, "bold")
        # A title may be cut, and nobody should approve what they cannot see.
        for name, value in action.call.arguments.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            words = value if isinstance(value, list) and all(isinstance(word, str) for word in value) else [text]
            if not all(word in action.title for word in words):
                yield indented(f"{name}: {text}")
    always = "this very call" if question.scope == action.title else question.scope
    yield styled((f"y  yes, once\na  yes, and from now on: {always}\nn  no; or type a reason for the model", "dim"))
