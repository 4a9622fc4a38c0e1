"""The terminal as a task's host. All of it goes to stderr, which leaves stdout to the receipt."""

import re
import sys
import time
from typing import Self

import anyio
from rich.console import Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from ossbridge import Answer, Host, Question, activity_of, events
from ossbridge.text import one_line
from ossbridge_cli.narration import narrate
from ossbridge_cli.questions import ask_person
from ossbridge_cli.terminal import console, styled

TAIL_CHARACTERS = 400
BAR_WIDTH = 24
ROUTINE = ("Starting", "Waiting for the model", "Thinking", "Writing", "Waiting for permission")
"""Activities that would fill a log with a line for every round."""
OF_A_TRY = re.compile(r"(Try \d+): ")


class TerminalHost(Host):
    """Use it in `with`. Each step is a line; a terminal also gets a status line that moves."""

    def __init__(self, *, verbose: bool = False, quiet: bool = False, piped_prompt: bool = False) -> None:
        self._verbose = verbose
        self._quiet = quiet
        """It then shows nothing but questions."""
        self._screen = console(stderr=True)
        self._can_ask = sys.stderr.isatty() and (piped_prompt or sys.stdin.isatty())
        self._asking = anyio.Lock()
        self._began = time.monotonic()
        self._activity, self._tail = "Starting", ""
        self._share: float | None = None
        """Of a batch's items that are done."""
        self._tries: set[str] = set()
        """Those of this task that have had their line."""
        self._spinner = Spinner("dots", style="cyan")
        self._live: Live | None = None

    def __enter__(self) -> Self:
        self._show_status()
        return self

    def __exit__(self, *error: object) -> None:
        self._hide_status()
        if sys.stderr.isatty() and not self._quiet:
            self._screen.print()

    async def observe(self, event: events.Event) -> None:
        if self._quiet:
            return
        match event:
            case events.TextDelta() | events.ThoughtDelta() | events.OutputDelta():
                self._tail = (self._tail + event.text)[-TAIL_CHARACTERS:]
            case events.Activity():
                self._share = event.done / event.total if event.total else self._share
                await self.doing(event.text)
            case events.TaskEnded():
                self._tries.clear()
            case _:
                self._activity, self._tail = activity_of(event) or self._activity, ""
                for line in narrate(event, verbose=self._verbose):
                    self._screen.print(line)

    async def doing(self, activity: str) -> None:
        if self._quiet:
            return
        activity = one_line(activity, 200)
        if not self._live and activity != self._activity and (line := self._line_for_a_log(activity)):
            self._screen.print(styled((line, "dim")))
        self._activity, self._tail = activity or self._activity, ""

    async def ask(self, question: Question) -> Answer | None:
        if not self._can_ask:
            return None
        async with self._asking:
            self._hide_status()
            try:
                return await ask_person(self._screen, question)
            finally:
                self._show_status()

    def _line_for_a_log(self, activity: str) -> str:
        """A try gets one line, as a batch's item does. The steps of the one that is kept are told at the end."""
        if found := OF_A_TRY.match(activity):
            if found[1] not in self._tries:
                self._tries.add(found[1])
                return f"{found[1]} has started"
            if not self._verbose:
                return ""
        # A try's name, or that of the agent that takes it over, stands before the activity.
        return "" if any(part.startswith(ROUTINE) for part in activity.split(": ", 1)) else activity

    def _show_status(self) -> None:
        if sys.stderr.isatty() and self._screen.is_interactive and not self._quiet:
            self._live = Live(console=self._screen, get_renderable=self._status, transient=True, redirect_stdout=False)
            self._live.start()

    def _hide_status(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _status(self) -> RenderableType:
        now = time.monotonic()
        frame = self._spinner.render(now)
        assert isinstance(frame, Text)
        if self._share is not None:
            filled = round(self._share * BAR_WIDTH)
            frame = frame + styled(" ", ("━" * filled, "cyan"), ("─" * (BAR_WIDTH - filled), "dim"))
        status = frame + styled(f" {self._activity}", (f"  {now - self._began:.0f} s", "dim"))
        tail = styled(("  " + " ".join(self._tail.split())[4 - self._screen.width :], "dim italic"))
        # A line that wrapped would not be erased.
        for line in (status, tail):
            line.truncate(self._screen.width - 1, overflow="ellipsis")
        return Group(status, tail)
