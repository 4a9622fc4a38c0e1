"""What `run` and `ask` share: a task from its prompt to its exit code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ossbridge import BadInput, Bridge, Settings, TaskOptions
from ossbridge_cli.detached import start_detached
from ossbridge_cli.flags import absolute, read_prompt
from ossbridge_cli.progress import TerminalHost
from ossbridge_cli.receipts import exit_code, print_receipt
from ossbridge_cli.runtime import interrupts, with_bridge

STDIN = "standard input"


@dataclass(frozen=True)
class Invocation:
    """The flags that are about the command. All the others are the task's `options`."""

    options: TaskOptions
    wait_seconds: float | None
    launch: bool | None
    verbose: bool
    as_json: bool

    @classmethod
    def of(cls, flags: dict[str, Any]) -> "Invocation":
        own = {name: flags.pop(name) for name in ("wait_seconds", "launch", "verbose", "as_json")}
        options: Any = flags | ({} if flags["cwd"] or flags["session_id"] else {"cwd": _current_project()})
        if "-" in (options["files"] or ()):
            options |= {"files": [name for name in options["files"] if name != "-"], "texts": {STDIN: read_prompt("-")}}
        return cls(options, **own)

    def run(self, argument: str) -> int:
        """One task. The result is the exit code."""
        if argument == "-" and self.options.get("texts"):
            raise BadInput("Stdin can be read only once: as the prompt, or as a file. Give the prompt as an argument.")
        settings, prompt = Settings.load(launch=self.launch), read_prompt(argument)

        async def work(bridge: Bridge) -> int:
            with interrupts() as stop:
                with TerminalHost(
                    verbose=self.verbose, piped_prompt=argument == "-" or "texts" in self.options
                ) as host:
                    if self.wait_seconds is None:
                        session_id, follow = await bridge.start(prompt, host=host, **self.options), None
                    else:
                        session_id, follow = await start_detached(prompt, self.options, launch=self.launch), host.doing
                    task = bridge.session(session_id).tasks
                    ended = await stop.unless_stopped(
                        lambda: bridge.wait(session_id, self.wait_seconds, follow, task=task)
                    )
                    receipt = ended or await bridge.cancel(session_id, task=task)
                print_receipt(receipt, as_json=self.as_json)
                return exit_code(receipt, stop.received)

        return with_bridge(settings, work)


def _current_project() -> str:
    here = Path(absolute("."))
    if here in (Path.home().resolve(), Path("/")):
        raise BadInput(f"A task here could change anything in {here}. Go to a project, or insist with `--cwd .`.")
    return str(here)
