"""One prompt to another agent, as our events. Both protocols report through it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import anyio

from ossbridge.errors import AgentError
from ossbridge.events import Event, Reply, TextDelta, ThoughtDelta, ToolFinished, ToolStarted
from ossbridge.providers.base import Job
from ossbridge.providers.process import AgentProcess, Message
from ossbridge.text import clip
from ossbridge.workspace.commands.masking import Secrets
from ossbridge.workspace.diff.excerpt import for_the_log

OUTPUT_CHARACTERS = 16_000
MODE_POLL_SECONDS = 0.2


@dataclass
class Exchange:
    job: Job
    process: AgentProcess
    answer: str = ""
    """The last message, unless a call came after it."""
    unguarded: bool = False
    """The agent asks nothing in this turn, which only bypassPermissions allows."""
    running: set[str] = field(default_factory=set)
    """The calls that have started and not finished."""
    ran_a_command: bool = False
    _text: list[str] = field(default_factory=list)
    _reasoning: list[str] = field(default_factory=list)
    _streams: dict[Callable[[str], Event], Callable[[str], str]] = field(default_factory=dict)
    """For each kind of piece that is being streamed, the filter that masks a secret which is split between two."""

    @property
    def secrets(self) -> Secrets:
        return self.job.workspace.secrets

    async def receive(self) -> Message:
        while not self.unguarded or self.job.gate.mode == "bypassPermissions":
            with anyio.move_on_after(MODE_POLL_SECONDS if self.unguarded else None):
                return await self.process.receive()
        raise AgentError(
            f"{self.process.profile.name} was stopped: it cannot change to {self.job.gate.mode} mode while it works. "
            "Continue the session."
        )

    async def say(self, text: str) -> None:
        self._text.append(text)
        await self._stream(TextDelta, text)

    async def think(self, text: str) -> None:
        self._reasoning.append(text)
        await self._stream(ThoughtDelta, text)

    async def end_message(self, whole: Reply | None = None) -> None:
        """Store what has been streamed, or `whole` where the agent repeats the message at its end."""
        while self._streams:
            kind, mask = self._streams.popitem()
            if rest := mask(""):
                await self.job.journal.emit(kind(rest))
        reply = self.secrets.masked(whole or Reply("".join(self._text), "".join(self._reasoning)))
        self._text, self._reasoning = [], []
        if reply.text.strip() or reply.reasoning.strip():
            self.answer = reply.text.strip()
            await self.job.journal.emit(reply)

    def retract(self) -> str:
        """Take back the text that has been streamed, and return it: it was not the model's."""
        text, self._text = "".join(self._text), []
        return text.strip()

    async def start(self, started: ToolStarted) -> None:
        await self.end_message()
        self.answer = ""
        self.running.add(started.call.id)
        self.ran_a_command |= started.kind == "execute"
        started = self.secrets.masked(started)
        await self.job.journal.emit(started, await for_the_log(started))

    async def finish(self, call_id: str, output: str, ok: bool, exit_code: int | None = None) -> None:
        if call_id in self.running:
            self.running.remove(call_id)
            shown = clip(self.secrets.masked(output), OUTPUT_CHARACTERS)
            await self.job.journal.emit(ToolFinished(call_id, shown, ok, exit_code))
            await self.job.workspace.catch_up()

    async def _stream(self, kind: Callable[[str], Event], piece: str) -> None:
        mask = self._streams.setdefault(kind, self.secrets.text_stream())
        if piece and (shown := mask(piece)):
            await self.job.journal.emit(kind(shown))
