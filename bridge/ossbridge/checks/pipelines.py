"""Makes `pytest | tail` fail when pytest does.

bash's `pipefail` would do that, but it also makes `! mypy . | grep calc.py` pass whenever mypy fails, and
`yes | head -1 && pytest` fail. So traps watch the pipelines, and change only the exit code of a check that passed.
"""

import re
from dataclasses import replace

from ossbridge.workspace.commands.runner import CommandResult

NOTE = "[A part of a pipeline failed.]"
_WATCH = (
    # pytest exits with 1 when its reader leaves, so a `head` that names no file reads on, up to a bound for `yes`.
    # Bytes alone would take minutes in short, unbuffered lines. A bound in seconds would excuse a slow test's failure.
    "_read_on() { command head -c 16000000 | command head -n 200000 >/dev/null || true; }; "
    'head() { command head "$@" && case "$*" in *[!0-9nc\\ -]*) ;; *) _read_on;; esac; }; '
    # The arguments are the exit codes of a pipeline's parts. 141 and 120 come from a reader that stopped reading.
    '_piped() { [ "${!#}" != 0 ] || for _code; do case $_code in 0|120|141) ;; *) _failed=$_code;; esac; done; }; '
    '_ended() { _piped "${@:2}"; '
    f'[ "$1" != 0 ] || [ -z "${{_failed-}}" ] || {{ echo "{NOTE}"; exit $_failed; }}; }}; '
    """trap '_ended $? "${PIPESTATUS[@]}"' EXIT; trap '_piped "${PIPESTATUS[@]}"' DEBUG; """
)
_READER_LEFT = re.compile(r"Broken pipe|\bEPIPE\b")


def watched(command: str) -> str:
    return _WATCH + command if re.search(r"(?<!\|)\|(?!\|)", command) else command


def excused(process: CommandResult) -> CommandResult:
    """Some programs report a reader that stopped reading as an error of their own."""
    if NOTE in process.output and _READER_LEFT.search(process.output):
        return replace(process, exit_code=0)
    return process
