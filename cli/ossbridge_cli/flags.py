"""The flags and arguments that several commands take."""

import fcntl
import json
import os
import re
import select
import stat
import sys
import termios
import time
from collections.abc import Callable
from datetime import datetime
from functools import reduce
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import click

from ossbridge import MAX_PROMPT_CHARACTERS, BadInput, OfferedOption, offered_options
from ossbridge_cli import completion

F = TypeVar("F", bound=Callable[..., Any])

UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
ID_HELP = "ID is a session's id, or its first characters. Default: this folder's latest session."
COMPLETIONS = {
    "session_id": completion.session_ids,
    "files": completion.files,
    "schema": completion.files,
    "subtasks": completion.files,
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print the receipt alone on stdout, as JSON.")
verbose_option = click.option("-v", "--verbose", is_flag=True, help="Also show reasoning, diffs and tool results.")
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Print the answer alone, and warnings on stderr.")
continue_option = click.option(
    "-c", "--continue", "resume", is_flag=True, help="Continue this folder's latest session."
)
paths_argument = click.argument("paths", metavar="[PATH]...", nargs=-1, shell_complete=completion.files)
# Left out it is None, so that the `launch` setting counts.
launch_option = click.option(
    "--launch", is_flag=True, default=None, help="Use a llama-server that ossbridge starts, in place of your own."
)


def session_argument(*, required: bool = False) -> Callable[[F], F]:
    """For `session_ids.resolve`."""
    metavar = "ID" if required else "[ID]"
    return click.argument("session_id", required=required, metavar=metavar, shell_complete=completion.session_ids)


def cwd_option(help: str, default: str = "") -> Callable[[F], F]:
    def resolve(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
        return absolute(value or default) if value or default else None

    return click.option("--cwd", metavar="FOLDER", callback=resolve, help=help, shell_complete=completion.folders)


def wait_option(help: str) -> Callable[[F], F]:
    def check(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
        if value is not None and not value >= 0:  # Not `< 0`, which lets nan through.
            raise click.BadParameter("must be 0 or more")
        return value

    return click.option("--wait-seconds", type=float, callback=check, metavar="SECONDS", help=help)


def moment_option(flag: str, help: str) -> Callable[[F], F]:
    """An age or a date, which the command gets as a Unix time."""

    def parse(context: click.Context, option: click.Parameter, value: str | None) -> float | None:
        if value is None:
            return None
        if age := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", value.strip()):
            return time.time() - float(age[1]) * UNIT_SECONDS[age[2]]
        try:
            return datetime.fromisoformat(value.strip()).timestamp()
        except (ValueError, OverflowError):
            raise click.BadParameter(
                "must be an age such as 30m, 12h, 7d or 2w, or a date such as 2026-01-31"
            ) from None

    return click.option(flag, callback=parse, metavar="WHEN", help=help)


def text_argument(name: str, *, required: bool = True) -> Callable[[F], F]:
    """Prose. Its words are not joined: without quotes, the shell has already had its way with them."""

    def one(context: click.Context, argument: click.Parameter, words: tuple[str, ...]) -> str | None:
        if len(words) > 1:
            raise click.UsageError(f"{name.upper()} must be one argument, not {len(words)}. Put it in quotes.")
        return words[0] if words else None

    metavar = name.upper() if required else f"[{name.upper()}]"
    return click.argument(name, nargs=-1, required=required, callback=one, metavar=metavar)


def task_options(name: Literal["run", "ask"]) -> Callable[[F], F]:
    """A flag for each of the task's options, and those that are about the command."""
    options: list[Callable[[F], F]] = [
        continue_option,
        *map(_flag, offered_options(name)),
        wait_option("Return after this long; the task goes on in the background, with nobody to ask for permission."),
        launch_option,
        verbose_option,
        quiet_option,
        json_option,
    ]
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def _flag(option: OfferedOption) -> Callable[[F], F]:
    if option.name == "cwd":
        return cwd_option(option.offer.help)
    origin, arguments = get_origin(option.type), get_args(option.type)
    kinds: dict[object, dict[str, Any]] = {
        Literal: {"type": click.Choice(arguments)},
        bool: {"is_flag": True, "default": None},
        list: {"multiple": True, "callback": lambda context, option, values: list(values) or None},
        dict: {"callback": _json_object},
    }
    if option.name == "subtasks":
        origin = dict
    kind = kinds.get(origin or option.type, {"type": option.type})
    if complete := COMPLETIONS.get(option.name):
        kind |= {"shell_complete": complete}
    return click.option(option.flag, option.name, metavar=option.offer.metavar, help=option.offer.help, **kind)


def _json_object(context: click.Context, option: click.Parameter, value: str | None) -> object:
    """Written out, or in the file of that name."""
    if value is None:
        return None
    try:
        return json.loads(value if value.lstrip().startswith(("{", "[")) else Path(value).read_bytes())
    except OSError as error:
        raise click.BadParameter(f"it is no JSON, and as a file it cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"it is not JSON: {error}") from None


def absolute(folder: str) -> str:
    try:
        return os.path.realpath(os.path.expanduser(folder))
    except FileNotFoundError:
        raise BadInput("The current folder no longer exists. Go to the project, or give its path in --cwd.") from None


def read_prompt(argument: str) -> str:
    if argument != "-":
        return argument
    # Enough bytes to be over the limit in any script, and no more.
    prompt = sys.stdin.buffer.read(4 * MAX_PROMPT_CHARACTERS + 8).decode("utf-8-sig", errors="replace")
    if "\0" in prompt:
        raise BadInput("What came on stdin is not UTF-8 text. Save it as UTF-8.")
    return prompt.replace("\r\n", "\n")


def has_piped_input() -> bool:
    """Whether stdin holds something, or is a pipe that yet may. It reads nothing: the input may be a shell loop's."""
    try:
        status = os.fstat(0)
        if stat.S_ISREG(status.st_mode):
            return status.st_size > os.lseek(0, 0, os.SEEK_CUR)
        if stat.S_ISCHR(status.st_mode):
            return False
        # At its end a pipe is ready, with nothing waiting. A socket is how some programs give any child its stdin.
        ready = select.select([0], [], [], 0)[0]
        return any(fcntl.ioctl(0, termios.FIONREAD, bytes(4))) if ready else stat.S_ISFIFO(status.st_mode)
    except OSError:
        return False
