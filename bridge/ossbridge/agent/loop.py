"""The agent: ask the model, run what it calls, and go on until it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ossbridge.agent.compaction import Compactor
from ossbridge.agent.history import History
from ossbridge.agent.limits import Repetition
from ossbridge.agent.metered import MeteredModel
from ossbridge.agent.repair import repair
from ossbridge.agent.stream import Stream
from ossbridge.agent.unusable import Cut, Unusable
from ossbridge.errors import ContextOverflow, UnusableReplies
from ossbridge.events import Activity, Notice, Reply, Steer
from ossbridge.model.messages import Request
from ossbridge.settings import Effort
from ossbridge.store.journal import Journal
from ossbridge.tools.toolbox import Toolbox

REPLY_TOKENS: dict[Effort, int] = {"low": 8_192, "medium": 16_384, "off": 16_384, "high": 32_768}
LADDER = ("resample", "resample", "nudge", "resample", "nudge")
"""What follows each unusable reply in a row. One more than these ends the task."""
MAX_CUTS = 3
"""A reply that runs to the token limit costs minutes, so fewer of them are borne."""


@dataclass(frozen=True)
class Agent:
    journal: Journal
    history: History
    compactor: Compactor
    metered: MeteredModel
    toolbox: Toolbox
    system: Callable[[], str]
    effort: Effort
    expects_value: bool = False
    """The caller gave a schema, so JSON is an answer."""

    async def run(self) -> str:
        """Work on the conversation as the log has it, and return the final answer."""
        repetition = Repetition()
        while True:
            for reply in await self._next_replies():
                await self.journal.emit(reply)
                if reply.call is None:
                    return reply.text
                result = await self.toolbox.call(reply.call, self.compactor.output_limit)
                if nudge := repetition.see(reply.call, result.output):
                    await self.journal.emit(Steer(nudge))

    async def _next_replies(self) -> list[Reply]:
        """Sample until the model writes something usable."""
        faults: list[Unusable] = []
        while True:
            self.metered.meter.admit()
            await self.journal.pass_on_messages()
            await self.compactor.make_room()
            forgotten = self.toolbox.reminder(self.history.messages())
            for note in filter(None, (forgotten, self.metered.meter.last_turns_note())):
                await self.journal.emit(Steer(note))
            try:
                return await self._sample()
            except ContextOverflow as overflow:
                await self.compactor.overflowed(overflow)
            except Unusable as fault:
                faults.append(fault)
                await self._prepare_to_ask_again(faults)

    async def _prepare_to_ask_again(self, faults: Sequence[Unusable]) -> None:
        last = faults[-1]
        await self.journal.emit(Notice(f"The model's reply {last.what}.", "info", f"slip:{last.kind}"))
        if len(faults) > len(LADDER) or sum(isinstance(fault, Cut) for fault in faults) == MAX_CUTS:
            self.metered.meter.admit()  # If the caller's own limit cut the replies, that is the cause to name.
            raise UnusableReplies(
                f"The model gave {len(faults)} unusable replies in a row. The last {last.what}.",
                cure="Run `ossbridge doctor` to test the server's tool calling, or try another effort or model.",
            )
        await self.journal.emit(Activity(f"Asking again: the reply {last.what}"))
        if isinstance(last, Cut):
            await self.compactor.reply_was_cut()
        # Broken markup tends to come again for the same prompt.
        if isinstance(last, Cut) or last.kind == "broken_markup" or LADDER[len(faults) - 1] == "nudge":
            await self.journal.emit(Steer(last.nudge))

    async def _sample(self) -> list[Reply]:
        tools, size = self.toolbox.offered(), self.history.size()
        room = self.compactor.reply_room(min(REPLY_TOKENS[self.effort], self.metered.meter.tokens_left(size)))
        request = Request(self.system(), self.history.messages(), tools, self.effort, room, self.journal.session_id)
        stream = Stream(self.journal, room, gpt_oss=self.metered.model.is_gpt_oss)
        await self.journal.emit(Activity("Waiting for the model"))
        try:
            replies = repair(
                await self.metered.generate(request, stream, size),
                self.toolbox.accepted(),
                tools,
                expects_value=self.expects_value,
            )
        except Unusable:
            await stream.discard()
            raise
        await stream.finish(replies[0].text)
        return replies
