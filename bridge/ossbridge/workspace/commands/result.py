"""How a command is to be confined, and what became of it."""

import errno
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ossbridge.errors import BadInput
from ossbridge.warning import TaskWarning
from ossbridge.workspace.commands.spawner import NotStarted

Confinement = Literal["none", "write", "read"]
"""Outside the sandbox; in it with a writable workspace; in it with a read-only one."""

# The shell's exit codes.
TIMED_OUT, CANNOT_RUN, NOT_FOUND, SIGNALLED = 124, 126, 127, 128


@dataclass(frozen=True)
class CommandResult:
    exit_code: int
    output: str
    """Both streams as they came, cut to the limit."""
    timed_out: bool = False
    blocked: str = ""
    """If the sandbox seems to have stopped it: a sentence with what it needed and the setting that allows that."""
    warnings: tuple[TaskWarning, ...] = ()
    changed: tuple[str, ...] = ()
    """The paths that it changed in the workspace, which the `Workspace` fills in."""
    advice: str = ""
    """The cause in `blocked`, with what the model can do about it."""
    saved: Path | None = None
    """The whole output, if it was cut."""
    jobs: tuple[str, ...] = ()
    """For the model: what the command left running, and which earlier jobs have ended."""


def unstartable(argv: Sequence[str], root: Path) -> CommandResult | None:
    try:
        if any(b"\0" in os.fsencode(word) for word in argv):
            return CommandResult(CANNOT_RUN, "A command cannot hold a NUL character. Write it as an escape.")
    except UnicodeEncodeError:
        return CommandResult(CANNOT_RUN, "A command cannot hold a lone surrogate. Write it as an escape.")
    return None if os.path.isdir(root) else not_started(argv, root, errno.ENOENT, "folder")


def not_started(argv: Sequence[str], workdir: Path, code: int, culprit: str) -> CommandResult:
    """Explain a command that did not start. `code` is the `errno` that the `folder` or the `program` gave."""
    if culprit == "folder":
        return CommandResult(CANNOT_RUN, f"There is no folder {workdir} to run the command in.")
    if code in (errno.ENOENT, errno.ENOTDIR):
        return CommandResult(NOT_FOUND, f"{argv[0]}: command not found")
    if code == errno.EACCES:
        return CommandResult(CANNOT_RUN, f"{argv[0]}: not an executable file")
    cause = "the command is too long. Write it to a file, and run that" if code == errno.E2BIG else os.strerror(code)
    return CommandResult(CANNOT_RUN, f"Cannot run {argv[0]}: {cause}.")


def failed_to_start(argv: Sequence[str], error: Exception) -> CommandResult:
    """Explain an error that came before the command itself."""
    if isinstance(error, NotStarted):
        cause = f"The sandbox could not start ({error})."
        blocked, advice = f"{cause} Choose another with the sandbox setting.", f"{cause} Say so."
        return CommandResult(CANNOT_RUN, str(error), blocked=blocked, advice=advice)
    return CommandResult(CANNOT_RUN, str(error) if isinstance(error, BadInput) else f"Cannot run {argv[0]}: {error}.")
