"""The tools that run commands."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from ossbridge.errors import ToolError
from ossbridge.text import first_few, one_line
from ossbridge.tools.base import Access, Action, Context, Grant, Outcome, Tool, ToolArguments, tool
from ossbridge.tools.lookup import without_root
from ossbridge.tools.shell_words import SHELLS, as_meant
from ossbridge.workspace.commands.environment import environment
from ossbridge.workspace.commands.programs import project_folders
from ossbridge.workspace.commands.runner import CommandResult
from ossbridge.workspace.files import paths

DEFAULT_SECONDS = 120
MOST_SECONDS = 600
NAMED_CHANGES = 6
FOR_THE_RECEIPT_ALONE = ("sandbox_gap", "host_refused")
"""These warnings name settings, which the model cannot change."""

_PATCH_COMMAND = re.compile(
    r"(?:^|[;&|(])[ \t]*apply_?patch(?:[ \t]*<|[ \t]+['\"$])|\|[ \t]*apply_?patch\b(?!\S)", re.M
)
_SETS_UP_A_SHELL = re.compile(
    r"(?:\A|[;&\n])\s*(?:(?:cd|pushd|export|unset|alias|(?:conda|nvm) (?:activate|use))\b[^;&|\n]*"
    r"|(?:source|\.) \S*activate|\w+=[^\s;&|]*)[;\s]*\Z"
)
"""A script whose last command does nothing but change its own shell."""
DOES_NOT_LAST = "Each command gets a new shell, so that does not last. Use workdir, or join it to the next with &&."


class Exec(ToolArguments):
    cmd: list[str]
    workdir: str = ""
    timeout: float | None = Field(None, description="ms")


class RunCommand(ToolArguments):
    command: str
    workdir: str = ""
    timeout: float | None = Field(None, description=f"Seconds, {DEFAULT_SECONDS} by default")


class Python(ToolArguments):
    code: str


async def _exec(arguments: Exec, context: Context) -> Action:
    workdir = _workdir(arguments.workdir, context)
    argv, folder = arguments.cmd, context.workspace.roots.on_disk(workdir)
    if len(argv) == 1 and not ("/" in argv[0] and os.path.isfile(folder / argv[0])):
        argv = ["bash", "-c", argv[0]]
    argv = as_meant(_without_login(argv), folder)
    return _shell_action(argv, workdir, _seconds(arguments.timeout, declared="ms"), context)


async def _run_command(arguments: RunCommand, context: Context) -> Action:
    workdir = _workdir(arguments.workdir, context)
    return _shell_action(["bash", "-c", arguments.command], workdir, _seconds(arguments.timeout, declared="s"), context)


async def _python(arguments: Python, context: Context) -> Action:
    argv = [_project_python(context), "-c", arguments.code]
    action = _action(argv, f"python <<'EOF'\n{arguments.code}\nEOF", context.root, DEFAULT_SECONDS, context)

    async def run(grant: Grant) -> Outcome:
        outcome = await action.run(grant)
        if outcome.output != _status(0):
            return outcome
        # The model was trained on a notebook, which shows the last expression and keeps its variables.
        return replace(outcome, output=f"No output. Each call is a new script: print() what you need.\n{_status(0)}")

    return replace(action, run=run)


def _shell_action(argv: Sequence[str], workdir: Path, seconds: float, context: Context) -> Action:
    is_script = len(argv) == 3 and argv[0] in ("bash", "/bin/bash", "sh", "/bin/sh") and argv[1] == "-c"
    script = argv[2] if is_script else shlex.join(argv)
    if not script.strip() or not argv[0]:
        raise ToolError("The command is empty.")
    if _PATCH_COMMAND.search(script):
        raise ToolError(
            "Nothing was run: apply_patch is a tool, not a program. "
            "Call the apply_patch tool with the patch alone, then run the other commands."
        )
    return _action(argv, script.strip(), workdir, seconds, context)


def _action(argv: Sequence[str], script: str, workdir: Path, seconds: float, context: Context) -> Action:
    async def run(grant: Grant) -> Outcome:
        result = await context.workspace.run(
            argv,
            workdir=workdir,
            confinement=grant.confinement,
            seconds=seconds,
            limit=max(context.output_limit - 600, context.output_limit // 2),
            on_output=grant.on_output,
        )
        return Outcome(
            _report(result, seconds, script),
            ok=result.exit_code == 0,
            exit_code=result.exit_code,
            blocked=result.blocked,
            warnings=result.warnings,
        )

    place = "" if workdir == context.root else f"cd {shlex.quote(paths.show(context.root, workdir))} && "
    title = visible(place + script)
    access: Access = "command" if workdir.is_relative_to(context.root) else "edit_outside"
    # No prefix of a command is safe to allow for ever: `git -c`, `find -exec` and `pytest -p` each run anything.
    scope = f"exactly `{title}`" if title == place + script and "\\" not in title else f"exactly {place + script!r}"
    return Action("execute", title, access, run, scope=scope)


def visible(command: str) -> str:
    """A person approves what they read, so nothing in it may hide, move the cursor or turn the text around."""
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in command)


def _report(result: CommandResult, seconds: float, script: str) -> str:
    notes = [f"The whole output is in {result.saved}. Open or search it there."] if result.saved else []
    if result.advice:
        notes.append(f"The sandbox stopped it. {result.advice}" if result.blocked else result.advice)
    if result.exit_code == 0 and _SETS_UP_A_SHELL.search(script):
        notes.append(DOES_NOT_LAST)
    if result.timed_out:
        more = f" A longer timeout is possible, up to {MOST_SECONDS} s." if seconds < MOST_SECONDS else ""
        notes.append(f"Timed out after {seconds:g} s.{more}")
    if result.changed:
        notes.append(f"Changed: {first_few([one_line(path, 60) for path in result.changed], NAMED_CHANGES)}")
    warnings = (warning for warning in result.warnings if warning.kind not in FOR_THE_RECEIPT_ALONE)
    lines = [result.output.rstrip("\n"), *(f"[{note}]" for note in (*notes, *result.jobs, *warnings))]
    return "\n".join(filter(None, [*lines, _status(result.exit_code)]))


def _status(exit_code: int) -> str:
    return f"[exit code {exit_code}]"


def _seconds(timeout: float | None, *, declared: Literal["ms", "s"]) -> float:
    """Models mix up the units, and a command that is stopped early costs more than one that is waited for.

    So a number is taken for milliseconds only where it looks like nothing else: 900, 1000 and 3600 are seconds.
    """
    if timeout is None or timeout <= 0:
        return DEFAULT_SECONDS
    milliseconds = timeout % 1000 == 0 and timeout >= (2_000 if declared == "ms" else 10_000)
    return min(timeout / 1000 if milliseconds else timeout, MOST_SECONDS)


def _workdir(given: str, context: Context) -> Path:
    roots = context.workspace.roots
    workdir = roots.resolve(without_root(roots, given)) if given else context.root
    if not os.path.isdir(roots.on_disk(workdir)):
        raise ToolError(f"There is no folder {given or workdir}. Without workdir, a command runs in {context.root}.")
    return workdir


def _without_login(argv: list[str]) -> list[str]:
    """A login shell would reset PATH, and read the secrets in the user's profile."""
    match argv:
        case [shell, "-lc" | "-cl" | "lc", *rest] | [shell, "-l" | "--login", "-c", *rest] if (
            os.path.basename(shell) in SHELLS
        ):
            return [shell, "-c", *rest]
    return argv


def _project_python(context: Context) -> str:
    roots = context.workspace.roots
    for folder in project_folders(roots.root, roots.root, roots.disk):
        if any(map(os.path.exists, (folder / "python", roots.on_disk(folder / "python")))):
            return str(folder / "python")
    path = environment(context.settings)["PATH"]
    return shutil.which("python3", path=path) or shutil.which("python", path=path) or sys.executable


def shell_tools() -> tuple[Tool, ...]:
    return (
        tool("exec", "Run a command in the workspace.", Exec, _exec, "command", "container.exec"),
        tool("run_command", "Run a bash command in the workspace.", RunCommand, _run_command, "command"),
        tool("python", "Run a Python script.", Python, _python, "command", "python"),
    )
