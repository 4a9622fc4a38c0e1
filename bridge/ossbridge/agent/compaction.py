"""Keeps the conversation inside the window: first by pruning old results, then by a summary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ossbridge.agent.history import BYTES_PER_TOKEN, TELLING_TOKENS, Entry, History
from ossbridge.agent.metered import MeteredModel
from ossbridge.agent.summary import UNKNOWN_WINDOW, summarise, summary_tokens
from ossbridge.errors import ContextOverflow, LimitReached, ServerError, UnusableReplies
from ossbridge.events import Compacted, CompactionFailed, CompactionStarted, Notice
from ossbridge.model.messages import ToolResult
from ossbridge.model.overflow import Overflow
from ossbridge.store.journal import Journal
from ossbridge.text import clip

MAX_OUTPUT_CHARACTERS = 16_000
MIN_REPLY_TOKENS = 256
MOST_REPLY_TOKENS = 32_768
DENSE = 1.25
"""Up to this density, the usual margin of the reply's room is enough."""
DENSEST = BYTES_PER_TOKEN
"""No text has more than a token for each byte."""
MAX_KEPT_TOKENS = 20_000
PRUNED_CHARACTERS = 160
ENOUGH = 0.7
"""Pruning is enough if it gets this far below the threshold. Each compaction costs the server's cache."""
PAUSE = 0.1
"""After a compaction that did not get below the threshold, this share of the window must fill before the next."""
LEAST_WINDOW = 2048


@dataclass
class Compactor:
    history: History
    metered: MeteredModel
    journal: Journal
    percent: int | Literal["off"]
    _not_before: int = 0
    _refused_at: int | None = None
    """`history.counts` at the last refusal that left the size unknown."""

    @property
    def window(self) -> int | None:
        return self.metered.window

    @property
    def output_limit(self) -> int:
        """Characters for one tool result: about a seventh of the window."""
        return min(MAX_OUTPUT_CHARACTERS, (self.window or UNKNOWN_WINDOW) // 2)

    def reply_room(self, wanted: int) -> int:
        """Some servers refuse a `max_tokens` that could overrun the window, and our size is partly an estimate."""
        if not self.window:
            return wanted
        size = self.history.size()
        room = self.window - size
        doubt = min(max(size - self.history.counted, 0) // 3 + 64, room // 2)
        safe = max(self.window - self._feared_size() - 64, min(room // 4, self.window // 8))
        return min(wanted, max(min(room - doubt, safe), MIN_REPLY_TOKENS))

    async def make_room(self) -> None:
        """Before each request. Some servers truncate in silence, so a prompt that cannot fit is never sent."""
        if not self.window:
            return
        await self._measure(self.window)
        size = self.history.size()
        if size + MIN_REPLY_TOKENS > self.window:
            await self._force(self.window)
        elif self.percent != "off":
            full = size >= max(self.window * self.percent / 100, self._not_before)
            if full or self._feared_size() > max(self.window * 7 // 8, size + TELLING_TOKENS):
                await self._shrink(self.window, self.percent)

    async def overflowed(self, error: ContextOverflow) -> None:
        """Learn from the server's refusal, and make the next request smaller."""
        metered, known, believed = self.metered, self.window, self.history.size()
        at_least = error.at_least if isinstance(error, Overflow) else None
        metered.refused(error)
        if error.prompt_tokens:
            self.history.calibrate(error.prompt_tokens)
        elif not (await self._count() and self.history.size() >= (at_least or 0)):
            # All that is known is that the estimate was too low. Creeping up on the size would cost a refusal a step.
            self._refused_at = self.history.counts
            self.history.assume(max(believed, at_least or 0))
        size = self.history.size()
        if not error.window:
            guess = max(int(size * (0.9 if metered.refusals == 1 else 0.7)), LEAST_WINDOW)
            metered.own_window = min(guess, known or guess)
        window = self.window or UNKNOWN_WINDOW
        learned = window != known or size > believed
        fits = size + MIN_REPLY_TOKENS <= window if error.prompt_tokens or at_least else size < window * 0.8
        # A prompt that fits was refused for the room that we asked for the reply, which is smaller from now on.
        if not (learned and fits):
            await self._force(window)

    async def reply_was_cut(self) -> None:
        """If a full window left the reply too little room, make some."""
        if self.window and self.percent != "off" and self.history.size() > max(self.window // 2, self._not_before):
            await self._shrink(self.window, 50)

    async def on_request(self, instruction: str) -> Compacted:
        """Summarise now. Raises if the model cannot."""
        size = self.history.size()
        await self.journal.emit(CompactionStarted())
        try:
            change = await self._summarised(Compacted(size, size), self.window or UNKNOWN_WINDOW, instruction)
        except (ServerError, UnusableReplies, LimitReached) as error:
            await self.journal.emit(CompactionFailed(str(error)))
            raise
        return await self._commit(change)

    def _feared_size(self) -> int:
        """The size, if the text that the server has not counted is as dense as any before it."""
        history, size = self.history, self.history.size()
        if self.metered.refusals > 1 or self._refused_at == history.counts:
            return max(history.size_at(DENSEST), size)
        if history.density > DENSE or not history.counts:
            return max(history.size_at(min(history.density * 1.1, DENSEST)), size)
        return size

    async def _measure(self, window: int) -> None:
        """Have the new text counted, unless it could not come near the end of the window however dense it is."""
        history = self.history
        size, most = history.size(), history.size_at(DENSEST)
        if most + MOST_REPLY_TOKENS > window and most - history.size_at(1) > TELLING_TOKENS and size < window * 2:
            await self._count()

    async def _count(self) -> bool:
        """Whether the server could count the new text."""
        history, texts = self.history, self.history.uncounted()
        tokens = await self.metered.model.count_tokens("\n".join(texts)) if texts else None
        if tokens is not None:
            history.calibrate(history.size_with(tokens + tokens // 50))
        return tokens is not None

    async def _force(self, window: int) -> None:
        before = self.history.size()
        if self.percent != "off":
            await self._shrink(window, self.percent)
        size = self.history.size()
        if size > before * 0.97 or size + MIN_REPLY_TOKENS > window:
            cure = "Run `compact`, or turn auto_compact on" if self.percent == "off" else "Shorten the prompt"
            raise LimitReached(
                "context",
                f"The conversation, about {size:,} tokens, does not fit the model's window of {window:,}. "
                f"{cure}, or give the server a larger context.",
            )

    async def _shrink(self, window: int, percent: int) -> None:
        size, threshold = self.history.size(), window * percent / 100
        await self.journal.emit(CompactionStarted())
        change = self._sized(Compacted(size, size, pruned=self._pruned(window)))
        if change.tokens_after > threshold * ENOUGH:
            try:
                change = await self._summarised(change, window, "")
            except (ServerError, UnusableReplies) as error:
                await self.journal.emit(
                    Notice(f"The conversation could not be summarised. {error}", kind="compaction_failed")
                )
            except LimitReached as limit:
                await self.journal.emit(CompactionFailed(str(limit)))
                raise
        await self._commit(change)
        await self._measure(window)
        self._not_before = self.history.size() + int(window * PAUSE)

    async def _commit(self, change: Compacted) -> Compacted:
        if (change.summary or change.pruned) and change.tokens_after < change.tokens_before:
            await self.journal.emit(change)
            return change
        await self.journal.emit(CompactionFailed("The conversation is as short as it can be made."))
        return Compacted(change.tokens_before, change.tokens_before)

    def _sized(self, change: Compacted) -> Compacted:
        return replace(change, tokens_after=self.history.size_after(change))

    def _recent(self, window: int) -> int:
        """The index of the first entry that is kept word for word. A result is never parted from its call."""
        entries, scale = self.history.entries, self.history.scale
        budget = self.metered.settings.keep_recent_tokens
        if budget is None:
            budget = min(window // 5, MAX_KEPT_TOKENS, int(sum(entry.tokens for entry in entries) * scale / 2))
        room, start = min(budget, window // 3) / scale, len(entries)
        while start and (room := room - entries[start - 1].tokens) >= 0:
            start -= 1
        if entries and isinstance(entries[-1].message, ToolResult):
            # The model has not seen the newest result yet.
            start = min(start, len(entries) - 2)
        return start + (start < len(entries) and isinstance(entries[start].message, ToolResult))

    def _seq_at(self, index: int) -> int:
        entries = self.history.entries
        return entries[index].seq if index < len(entries) else self.journal.next_seq

    def _pruned(self, window: int) -> dict[str, str]:
        pruned, recent = {}, self._recent(window)
        for index, entry in enumerate(self.history.entries):
            if isinstance(result := entry.message, ToolResult):
                if index >= recent:
                    # These are too large only if they were made before the real window was known.
                    text = clip(result.text, self.output_limit + 500, "ask for less at a time")
                elif entry.uneventful:
                    text = "(nothing of note)"
                else:
                    text = clip(result.text, PRUNED_CHARACTERS, "repeat the call to see it")
                if len(text) < len(result.text) * 0.8:
                    pruned[result.call.id] = text
        return pruned

    async def _summarised(self, change: Compacted, window: int, instruction: str) -> Compacted:
        """`change` with a summary of the older entries, if that is smaller."""
        entries: Sequence[Entry] = self.history.entries
        recent = self._recent(window)
        kept = self.history.size_after(replace(change, summary="-", kept_from=self._seq_at(recent)))
        if kept + summary_tokens(window) + MIN_REPLY_TOKENS > window:
            # Even the newest step must go, as after long reasoning. The summary tells of it.
            recent = len(entries)
        if all(entry.seq == self.history.task_seq for entry in entries[:recent]):
            return change
        summary = await summarise(self.metered, self.history, [e.message for e in entries[:recent]], instruction)
        summarised = self._sized(replace(change, summary=summary, kept_from=self._seq_at(recent)))
        return min(change, summarised, key=lambda candidate: candidate.tokens_after)
