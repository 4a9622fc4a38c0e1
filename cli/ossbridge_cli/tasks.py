"""What `run` and `ask` share: their flags, and a task from its prompt to its exit code."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from ossbridge import MAX_PROMPT_CHARACTERS, BadInput, Bridge, Effort, Settings, TaskOptions
from ossbridge_cli.detached import start_detached
from ossbridge_cli.progress import TerminalHost
from ossbridge_cli.receipts import exit_code, json_option, print_receipt
from ossbridge_cli.runtime import interrupts, with_bridge

F = TypeVar("F", bound=Callable[..., Any])


def _seconds(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not value >= 0:  # Not `< 0`, which lets nan through.
        raise click.BadParameter("must be 0 or more")
    return value


def wait_option(help: str) -> Callable[[F], F]:
    return click.option("--wait-seconds", type=float, callback=_seconds, metavar="SECONDS", help=help)


def task_options(command: F) -> F:
    options: list[Callable[[F], F]] = [
        click.option("--cwd", metavar="FOLDER", help="The workspace. Default: the session's, else the current folder."),
        click.option("--session", "session_id", metavar="ID", help="Continue this session."),
        click.option("--model", metavar="NAME", help="A model that `ossbridge models` lists."),
        click.option("--effort", type=click.Choice(get_args(Effort)), help="How much the model reasons."),
        wait_option("Return after this long; the task goes on in the background, with nobody to ask for permission."),
        click.option(
            "--launch", is_flag=True, help="Use the model server that ossbridge starts, and start it if need be."
        ),
        click.option("-v", "--verbose", is_flag=True, help="Also show reasoning, diffs and tool results."),
        json_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


@dataclass(frozen=True)
class Invocation:
    """The flags that are about the command. All the others are the task's `options`."""

    options: TaskOptions
    wait_seconds: float | None
    launch: bool
    verbose: bool
    as_json: bool

    @classmethod
    def of(cls, flags: dict[str, Any]) -> "Invocation":
        own = {name: flags.pop(name) for name in ("wait_seconds", "launch", "verbose", "as_json")}
        options: Any = flags | {"cwd": _workspace(flags["cwd"], flags["session_id"])}
        return cls(options, **own)

    def run(self, argument: str) -> int:
        """One task. The result is the exit code."""
        settings, prompt = Settings.load(launch=self.launch or None), read_prompt(argument)

        async def work(bridge: Bridge) -> int:
            with interrupts() as stop:
                with TerminalHost(verbose=self.verbose, piped_prompt=argument == "-") as host:
                    if self.wait_seconds is None:
                        session_id, follow = await bridge.start(prompt, host=host, **self.options), None
                    else:
                        session_id, follow = await start_detached(prompt, self.options, launch=self.launch), host.doing
                    ended = await stop.unless_stopped(lambda: bridge.wait(session_id, self.wait_seconds, follow))
                    receipt = ended or await bridge.cancel(session_id)
                print_receipt(receipt, as_json=self.as_json)
                return exit_code(receipt, stop.received)

        return with_bridge(settings, work)


def read_prompt(argument: str) -> str:
    if argument != "-":
        return argument
    # Enough bytes to be over the limit in any script, and no more.
    prompt = sys.stdin.buffer.read(4 * MAX_PROMPT_CHARACTERS + 8).decode("utf-8-sig", errors="replace")
    if "\0" in prompt:
        raise BadInput("The prompt on stdin is not UTF-8 text. Save it as UTF-8.")
    return prompt.replace("\r\n", "\n")


def _workspace(cwd: str | None, session_id: str | None) -> str | None:
    try:
        if cwd or session_id:
            return cwd and os.path.realpath(os.path.expanduser(cwd))
        here = Path.cwd()
    except FileNotFoundError:
        raise BadInput("The current folder no longer exists. Go to the project, or give its path in --cwd.") from None
    if here in (Path.home().resolve(), Path("/")):
        raise BadInput(f"A task here could change anything in {here}. Go to a project, or insist with `--cwd .`.")
    return str(here)
