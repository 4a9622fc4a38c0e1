"""Puts names into a caller's shell command so that they stay text."""

import re
import shlex
from collections.abc import Sequence

from ossbridge.errors import BadInput
from ossbridge.text import one_line

_INTERPRETER = (
    r"(?:\b(?:ba|da|z|k|fi)?sh|\bpython[\d.]*|\bnode|\bperl|\bruby|\bphp|\bsu|\bflock|\bscript|\$\{?SHELL\}?)\b"
)
_READ_AGAIN = re.compile(
    rf"{_INTERPRETER}[^;&|\n]*\s(?:-\w*[cepr]\w*|--(?:command|eval|print))\s+(?:--\s+)?$|\b(?:eval|ssh|watch|g?awk)\s"
)
"""What stands before a word that a program takes as code."""


def filled(command: str, mark: str, words: Sequence[str]) -> str:
    """`command` with the shell-quoted `words` for each `mark`. The caller's own quotes are closed around them."""
    quoted = shlex.join(words)
    if quoted == " ".join(words):
        return command.replace(mark, quoted)
    done, quote, nested, word_start = "", "", False, 0
    for token in re.findall(rf"{re.escape(mark)}|\\[^{{]|\$\(|<<|.", command, re.DOTALL):
        if token == mark:
            # Past these, the shell or another program would read the words a second time, as code.
            if nested or _READ_AGAIN.search(done[:word_start]) or done.endswith(("\\", "$")):
                raise BadInput(
                    f"{one_line(' '.join(words))!r} cannot be kept as text where {mark} stands in the check. "
                    f"Make {mark} a plain argument there."
                )
            token = f"{quote}{quoted}{quote}"
        elif quote == "'":
            quote = "" if token.endswith("'") else quote
        elif token in ("'", '"'):
            quote = "" if quote == token else quote or token
        elif token == "`" or token == ("$(" if quote else "<<"):
            nested = True
        done += token
        if token.isspace() and not quote:
            word_start = len(done)
    return done
