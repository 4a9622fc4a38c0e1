"""Asks for changed code, and writes it. Each request stands alone, and each that follows a failure differs."""

import math
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from anyio import to_thread

from ossbridge.agent.briefing import Briefing
from ossbridge.agent.compaction import MIN_REPLY_TOKENS
from ossbridge.agent.history import estimate
from ossbridge.agent.leaks import recover
from ossbridge.agent.metered import MeteredModel
from ossbridge.agent.rewrite.corrections import corrected
from ossbridge.agent.rewrite.form import Unit, read_reply, units_of
from ossbridge.agent.rewrite.patch import patch_of
from ossbridge.agent.rewrite.placing import Change, changes_in, usable
from ossbridge.agent.rewrite.question import APPROACHES, NO_CHANGE, Approach, Question
from ossbridge.agent.stream import Stream
from ossbridge.agent.unusable import BadRewrite, Cut, Unusable
from ossbridge.errors import ContextOverflow, UnusableReplies
from ossbridge.events import Activity, Notice, Reply, ToolCall
from ossbridge.model.control import unescape
from ossbridge.model.messages import Request
from ossbridge.settings import Effort
from ossbridge.store.journal import Journal
from ossbridge.text import one_line
from ossbridge.tools.toolbox import Toolbox
from ossbridge.workspace.code.finder import Finder, Found

REPLY_TOKENS = 16_384
RESULT_CHARACTERS = 2_000


@dataclass
class Rewriter:
    journal: Journal
    briefing: Briefing
    finder: Finder
    metered: MeteredModel
    toolbox: Toolbox
    system: str
    effort: Effort
    may_change: Callable[[str], bool]
    began: int | None = None
    """The `seq` in the log at which it was first run."""
    has_guessed: bool = False
    """Whether the last edit was by line."""
    _requests: int = 0
    _failures: int = 0
    _best_gain: int = 0
    """By how much the count of findings has fallen at most."""
    _written: dict[str, list[Change]] = field(default_factory=dict)
    """Each edit of a file since the last gain, joined to those that it builds on. The task may go back to any."""
    _news: dict[tuple[Change, ...], str] = field(default_factory=dict)
    """What was first said of each state of the files, which holds again when an attempt is taken back."""

    async def run(self) -> str:
        """Write one change, and return the answer. Raises `UnusableReplies` when no approach is left."""
        self.began = self.began or self.journal.next_seq
        check, fault = self.briefing.check, None
        gain = check.fixed - (check.new or 0) if check and check.fixed else 0
        if gain > self._best_gain:
            self._best_gain, self._failures = gain, 0
            self._written.clear()
            self._news.clear()
        # Without a failing check, a reply with no change is more likely right than one that is forced.
        for approach in APPROACHES[self._failures : None if self.briefing.check_fails else self._failures + 1]:
            self._failures += 1
            try:
                return await self._try(approach, fault.nudge if fault else "")
            except Unusable as error:
                fault = error
                await self.journal.emit(Notice(f"The model's reply {fault.what}.", "info", f"slip:{fault.kind}"))
        self.metered.meter.admit()
        raise UnusableReplies(
            f"The model did not manage to rewrite the code.{f' Its last reply {fault.what}.' if fault else ''}",
            cure="Name the function that must change, or use the strategy `tools` or a stronger model.",
        )

    async def take_back(self) -> None:
        """Undo the edits that gained nothing, where the files are still as they left them."""
        standing = await to_thread.run_sync(self._standing)
        if standing:
            await self._write({path: Change(one.new, one.old) for path, one in standing.items()})

    def offer(self, found: Found) -> tuple[list[Unit], list[Unit]]:
        """The code that may only be read, and the code that may change."""
        fixed: list[Unit] = []
        free: list[Unit] = []
        for excerpt in found.excerpts:
            path = excerpt.source.path
            is_wanted = path in self._written or self.briefing.wants_changed(excerpt.source)
            (free if is_wanted and self.may_change(path) else fixed).extend(units_of(excerpt))
        return fixed, free

    async def _try(self, approach: Approach, fault: str) -> str:
        self.metered.meter.admit()
        await self.journal.pass_on_messages()
        if approach.afresh:
            await self.take_back()
        question = await self._question(approach, fault)
        reply = await self._ask(question.request(self.system))
        guess = corrected(reply.text, question.free) if question.is_by_line else {}
        said, blocks = ("", []) if guess else read_reply(reply.text)
        if said.startswith(NO_CHANGE) and not (blocks or self.briefing.check_fails):
            await self.journal.emit(reply)
            return said
        changes = guess or await to_thread.run_sync(
            changes_in, blocks, question.free, self.finder.roots.disk, self.briefing.task
        )
        changes = await to_thread.run_sync(usable, changes)
        await self._write(changes, reply.reasoning)
        self.has_guessed = bool(guess)
        for path, change in changes.items():
            # A text that was not written here holds someone else's work, which must never be taken back.
            edits = self._written.setdefault(path, [])
            first = next((one.old for one in edits if one.new == change.old), change.old)
            edits.append(Change(first, change.new))
        answer = Reply(f"{said}\nChanged {', '.join(changes)}.".strip())
        await self.journal.emit(answer)
        return answer.text

    async def _question(self, approach: Approach, fault: str) -> Question:
        briefing, standing = self.briefing, await to_thread.run_sync(self._standing)
        news = briefing.latest_news if self._requests else briefing.terms
        news = self._news.setdefault(tuple(standing.values()), news.replace(f"{self.finder.roots.root}/", ""))
        enough = approach.enough if briefing.check_fails else math.inf
        found = await to_thread.run_sync(self.finder.find, briefing.clues(news), enough, approach.least)
        self._requests += 1
        fixed, free = self.offer(found)
        if approach.narrow and (failing := found.failing):
            only = [unit for unit in free if (unit.excerpt.source, unit.part) == (failing.source, failing.part)]
            if only:
                fixed, free = [unit for unit in (*fixed, *free) if unit not in only], only
        given, takes_schema = briefing.given_text(found), self.metered.model.takes_only_schemas
        return Question(
            briefing, approach, fixed, free, found.flagged, given, news, self._requests, fault, takes_schema
        )

    async def _ask(self, request: Request) -> Reply:
        size, window = estimate(request.system + request.messages[0].text), self.metered.window or 10**9
        room = min(REPLY_TOKENS, self.metered.meter.tokens_left(size), max(window - size * 4 // 3, MIN_REPLY_TOKENS))
        request = replace(request, effort=self.effort, max_tokens=room, cache_key=self.journal.session_id)
        stream = Stream(self.journal, room, gpt_oss=self.metered.model.is_gpt_oss)
        await self.journal.emit(Activity("Waiting for the model"))
        try:
            draft = recover(await self.metered.generate(request, stream, size))
        except ContextOverflow:
            raise BadRewrite("did not fit the window") from None
        text = unescape(draft.text)
        await stream.finish(text)
        await stream.discard()
        if draft.finish == "length":
            raise Cut
        return Reply(text, unescape(draft.reasoning))

    async def _write(self, changes: Mapping[str, Change], reasoning: str = "") -> None:
        """The log holds it as the model's own call, which a later task of the session can read."""
        call = ToolCall(
            f"c{secrets.token_hex(4)}", "apply_patch", {"patch": await to_thread.run_sync(patch_of, changes)}
        )
        await self.journal.emit(Reply("", reasoning, call))
        result = await self.toolbox.call(call, RESULT_CHARACTERS)
        if not result.ok:
            self._failures = len(APPROACHES)
            raise UnusableReplies(f"The rewritten code was not written. {one_line(result.output, 300)}")

    def _standing(self) -> dict[str, Change]:
        changed = [(path, one) for path, edits in self._written.items() for one in edits if one.old != one.new]
        return {path: one for path, one in changed if self.finder.holds(path, one.new or "")}
