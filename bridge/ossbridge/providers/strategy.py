"""The local model's two ways of working, and the choice between them."""

from dataclasses import dataclass, replace
from typing import Self

from anyio import to_thread

from ossbridge.agent.loop import Agent
from ossbridge.agent.rewrite.rewriter import Rewriter
from ossbridge.agent.shown_code import as_read
from ossbridge.events import CodeShown, Compacted, Steer
from ossbridge.providers.base import Job
from ossbridge.settings import Way
from ossbridge.store.queues import Slots
from ossbridge.workspace.code.finder import Found

LOOK_FURTHER = "An attempt without tools did not finish this task. Read the code as it is now, and then change it."


@dataclass
class LocalWorker:
    job: Job
    agent: Agent
    rewriter: Rewriter
    model: str
    slots: Slots | None
    window: int | None
    fresh: bool = False
    _ways: tuple[Way, ...] = ()
    """The present one, and those to fall back on. They are chosen at the first run, when the check has spoken."""
    _has_shown_code: bool = False

    @property
    def has_guessed(self) -> bool:
        return self._ways[:1] == ("rewrite",) and self.rewriter.has_guessed

    async def run(self) -> str:
        found = None
        if not self._ways:
            found = await self._find()
            self._ways = self._choose(found)
        if self._ways[0] == "rewrite":
            return await self.rewriter.run()
        if not self._has_shown_code:
            self._has_shown_code = True
            await self._begin_with_tools(found)
        return await self.agent.run()

    def fallback(self) -> Self | None:
        """A model that has edited with its tools would do no better without them."""
        rest = self._ways[1:]
        if not rest or (rest[0] == "rewrite" and self.job.context.workspace.changed_by_agent):
            return None
        return replace(self, _ways=rest)

    async def compact(self, instruction: str) -> Compacted:
        return await self.agent.compactor.on_request(instruction)

    def _choose(self, found: Found) -> tuple[Way, ...]:
        job, briefing = self.job, self.rewriter.briefing
        strategy = job.options.get("strategy") or job.context.settings.strategy
        if strategy == "tools" or job.gate.mode == "plan" or job.options.get("schema") is not None:
            return ("tools",)
        if strategy == "rewrite":
            return ("rewrite",)
        # Only a failing check would notice that a change left out the places that were not shown.
        fits = found.is_known and (briefing.check_fails or found.is_complete)
        has_a_place = self.rewriter.offer(found)[1] or briefing.started.covers
        if not (fits and has_a_place and briefing.wants_a_change):
            return ("tools",)
        # GPT-OSS was trained on its tools.
        tools_first = self.agent.metered.model.is_gpt_oss != job.options.get("other_way_first", False)
        return ("tools", "rewrite") if tools_first else ("rewrite", "tools")

    async def _find(self) -> Found:
        briefing = self.rewriter.briefing
        return await to_thread.run_sync(self.rewriter.finder.find, briefing.clues(briefing.terms))

    async def _begin_with_tools(self, found: Found | None) -> None:
        """A small model that reads its own failed rewrites only repeats them, so it does not see them."""
        self.job.meter.check()
        await self.rewriter.take_back()
        briefing, began = self.rewriter.briefing, self.rewriter.began
        found, given = found or await self._find(), {block.heading for block in briefing.given}
        excerpts = [excerpt for excerpt in found.excerpts if excerpt.source.path not in given]
        text = as_read(excerpts, "\n".join(message.text for message in self.agent.history.messages()))
        if text or began:
            await self.job.journal.emit(CodeShown(text, began))
        if began:
            await self.job.journal.emit(Steer(LOOK_FURTHER))
