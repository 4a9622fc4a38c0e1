"""What `run` and `ask` share: a task from its prompt to its exit code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from ossbridge import BadInput, Bridge, Settings, TaskOptions
from ossbridge_cli.flags import absolute, has_piped_input, read_prompt
from ossbridge_cli.progress import TerminalHost
from ossbridge_cli.receipts import exit_code, print_receipt
from ossbridge_cli.runtime import interrupts, with_bridge
from ossbridge_cli.session_ids import announce, latest, resolve

STDIN = "standard input"


@dataclass(frozen=True)
class Invocation:
    """The flags that are about the command. All the others are the task's `options`."""

    options: TaskOptions
    wait_seconds: float | None
    launch: bool | None
    verbose: bool
    quiet: bool
    as_json: bool
    resume: bool

    @classmethod
    def of(cls, flags: dict[str, Any]) -> "Invocation":
        own = {name: flags.pop(name) for name in ("wait_seconds", "launch", "verbose", "quiet", "as_json", "resume")}
        if own["resume"] and flags["session_id"] is not None:
            raise click.UsageError("Give either -c or --session.")
        if own["quiet"] and own["verbose"]:
            raise click.UsageError("Give either --quiet or --verbose.")
        if flags.get("detach") and own["wait_seconds"] is None:
            own["wait_seconds"] = 0
        located = flags["cwd"] or flags["session_id"] or own["resume"]
        options: Any = flags | ({} if located else {"cwd": _current_project()})
        if "-" in (options["files"] or ()):
            options |= {"files": [name for name in options["files"] if name != "-"], "texts": {STDIN: read_prompt("-")}}
        return cls(options, **own)

    def prompt(self, argument: str) -> str:
        if argument == "-" and self.options.get("texts"):
            raise BadInput("Stdin can be read only once: as the prompt, or as a file. Give the prompt as an argument.")
        if argument != "-" and "texts" not in self.options and has_piped_input():
            click.secho("The piped input is not read. To give it to the model, add `--file -`.", fg="yellow", err=True)
        return read_prompt(argument)

    def run(self, argument: str) -> int:
        """One task. The result is the exit code."""
        settings, prompt = Settings.load(launch=self.launch), self.prompt(argument)
        piped = argument == "-" or "texts" in self.options

        async def work(bridge: Bridge) -> int:
            options: TaskOptions = {**self.options, "session_id": self._session(bridge)}
            with interrupts() as stop:
                with TerminalHost(verbose=self.verbose, quiet=self.quiet, piped_prompt=piped) as host:
                    if self.wait_seconds is None or options.get("detach"):
                        session_id = await bridge.start(prompt, host=host, **options)
                    else:
                        session_id = await bridge.start_in_background(prompt, **options)
                    follow = None if self.wait_seconds is None else host.doing
                    task = bridge.session(session_id).tasks
                    ended = await stop.unless_stopped(
                        lambda: bridge.wait(session_id, self.wait_seconds, follow, task=task)
                    )
                    receipt = ended or await bridge.cancel(session_id, task=task)
                print_receipt(receipt, as_json=self.as_json, quiet=self.quiet)
                return exit_code(receipt, stop.received)

        return with_bridge(settings, work)

    def _session(self, bridge: Bridge) -> str | None:
        if self.resume:
            session = latest(bridge, self.options.get("cwd") or absolute("."))
            return session.id if self.quiet else announce(session).id
        given = self.options.get("session_id")
        return resolve(bridge, given) if given else given


def _current_project() -> str:
    here = Path(absolute("."))
    if here in (Path.home().resolve(), Path("/")):
        raise BadInput(f"A task here could change anything in {here}. Go to a project, or insist with `--cwd .`.")
    return str(here)
