"""Turns a session's events into ACP updates, alike as they happen and in a replay."""

import secrets
import time
from collections.abc import Iterator, Sequence

from acp import schema
from pydantic import BaseModel

from ossbridge import Receipt, events
from ossbridge.text import one_line
from ossbridge_acp import content
from ossbridge_acp.calls import CallView
from ossbridge_acp.client import AcpClient
from ossbridge_acp.folder import SessionFolder

STOPPED = {"cancelled": "The task was cancelled.", "interrupted": "The task was interrupted."}
HOLD_UP_SECONDS = 20
"""ACP has no line of progress to overwrite, so a wait is reported only this often."""


class View:
    def __init__(self, client: AcpClient, session_id: str, folder: SessionFolder, *, live: bool = True) -> None:
        self._client = client
        self._session_id = session_id
        self._folder = folder
        self._live = live
        self._terminal = client.has("_meta.terminal_output")
        self._notices = live and client.has("session.notices")
        self._compactions = client.has("session.compaction")
        self._calls: dict[str, CallView] = {}
        self._warned: set[str] = set()
        self._compaction: str | None = None
        self._cost: float | None = None
        self._context: tuple[int, int] | None = None
        self._mid_message = False
        self._quiet_until = 0.0

    async def send(self, *updates: BaseModel) -> None:
        for update in updates:
            if isinstance(update, (schema.AgentMessageChunk, schema.ToolCallStart, schema.UserMessageChunk)):
                self._mid_message = isinstance(update, schema.AgentMessageChunk)
            await self._client.update(self._session_id, update)

    async def show(self, event: events.Event) -> None:
        await self.send(*self._translate(event))

    async def say(self, text: str) -> None:
        """Words of our own, in a paragraph of their own."""
        await self.send(self._paragraph(text))

    async def replay(self, past: Sequence[events.Record], *, running: bool) -> None:
        unfinished = False
        for record in past:
            await self.show(record.event)
            if isinstance(record.event, (events.TaskStarted, events.TaskEnded)):
                unfinished = isinstance(record.event, events.TaskStarted)
        if running:
            await self.say("*This task is still running. Open the session again to see the rest.*")
        elif unfinished:
            for call_id in list(self._calls):
                await self.show(events.ToolFinished(call_id, STOPPED["interrupted"], ok=False))
            await self.say(f"*{STOPPED['interrupted']}*")
        await self.send(*self._usage())

    def catch_up(self, past: Sequence[events.Record]) -> None:
        """Cost adds up over a session's whole life."""
        for record in past:
            if isinstance(record.event, events.RoundUsage):
                self._count(record.event)

    async def end_turn(self) -> None:
        """A compaction that was stopped has no event for its end."""
        if self._compaction and self._compactions:
            await self.send(self._compaction_update("cancelled"))
        self._compaction, self._mid_message = None, False

    def call(self, started: events.ToolStarted) -> CallView:
        if started.call.id not in self._calls:
            self._calls[started.call.id] = CallView(started, self._folder, terminal=self._terminal)
        return self._calls[started.call.id]

    def _translate(self, event: events.Event) -> Iterator[BaseModel]:
        match event:
            case events.TaskStarted():
                self._warned.clear()
                self._quiet_until = 0.0
                if not self._live:
                    yield schema.UserMessageChunk(content=content.text(event.prompt))
            case events.ThoughtDelta():
                yield schema.AgentThoughtChunk(content=content.text(event.text))
            case events.TextDelta():
                yield schema.AgentMessageChunk(content=content.text(event.text))
            case events.Reply() if not self._live:
                yield from self._translate(events.ThoughtDelta(event.reasoning)) if event.reasoning else ()
                yield from self._translate(events.TextDelta(event.text)) if event.text else ()
            case events.ToolStarted():
                yield self.call(event).start()
            case events.OutputDelta() if event.call_id in self._calls:
                yield from filter(None, [self._calls[event.call_id].output(event.text)])
            case events.ToolFinished() if event.call_id in self._calls:
                yield self._calls.pop(event.call_id).finish(event)
            case events.RoundUsage():
                self._count(event)
                yield from self._usage() if self._live else ()
            case events.Notice(slip=None):
                self._warned.add(event.text)
                yield self._notice(event.text, event.level)
            case events.Activity(held_up=True) if time.monotonic() >= self._quiet_until:
                self._quiet_until = time.monotonic() + HOLD_UP_SECONDS
                yield self._notice(event.text, "info")
            case events.CompactionStarted() if self._compactions:
                yield self._compaction_update("in_progress")
            case events.CompactionStarted():
                yield self._paragraph("*Compacting the conversation…*")
            case events.CompactionFailed() if self._compactions:
                yield self._compaction_update("failed", error=event.reason)
            case events.CompactionFailed():
                yield self._notice(f"Compaction failed: {event.reason}", "warning")
            case events.Compacted():
                yield from self._compacted(event)
            case events.Undone() if not self._live:
                yield self._paragraph(f"*Undone: {one_line(', '.join(event.paths), 1000)}*")
            case events.Applied() if not self._live:
                yield self._paragraph(f"*Applied: {one_line(', '.join(c.path for c in event.changes), 1000)}*")
            case events.TaskEnded():
                yield from self._ending(event.receipt)

    def _ending(self, receipt: Receipt) -> Iterator[BaseModel]:
        """What the harness observed, which the model's own answer may not admit."""
        for warning in receipt.warnings:
            if warning not in self._warned:
                yield self._notice(warning, "warning")
        if receipt.check:
            verdict = "passed" if receipt.check.passed else f"still fails (exit {receipt.check.exit_code})"
            yield self._paragraph(f"**The check {verdict}.**")
        if receipt.regression_check and not receipt.regression_check.passed:
            yield self._paragraph("**The regression check has new failures.**")
        if receipt.status == "needs_review":
            yield self._paragraph("**The pass may not have been earned. Read the changes.**")
        for preview in receipt.previews if self._live else ():
            yield self._paragraph(f"Preview `{preview.name}`: <{preview.url}>")
        if receipt.status == "blocked":
            yield self._paragraph(f"**The model cannot go on:** {receipt.answer}")
        if 0 < (merged := sum(bool(item.applied) for item in receipt.items)) < len(receipt.items):
            yield self._paragraph(f"**The work of {merged} of {len(receipt.items)} items was merged into your files.**")
        elif receipt.applied is not None and receipt.changes:
            held = "**Your files are unchanged.** Send `/apply` to take the work, or `/undo` to discard it."
            yield self._paragraph("**The work was merged into your files.**" if receipt.applied else held)
        if receipt.status in ("limit", "conflict") or (receipt.error and not self._live):
            yield self._paragraph(receipt.error)
        elif receipt.status in STOPPED and not self._live:
            yield self._paragraph(f"*{STOPPED[receipt.status]}*")

    def _compacted(self, event: events.Compacted) -> Iterator[BaseModel]:
        sizes = f"Compacted the conversation from {event.tokens_before:,} to {event.tokens_after:,} tokens."
        if self._compactions:
            yield self._compaction_update("completed", summary=event.summary or sizes)
        else:
            yield self._paragraph(f"*{sizes}*")
        if self._context:
            self._context = event.tokens_after, self._context[1]
        yield from self._usage() if self._live else ()

    def _compaction_update(self, status: str, summary: str = "", error: str | None = None) -> BaseModel:
        name = self._compaction or secrets.token_hex(6)
        self._compaction = name if status == "in_progress" else None
        return schema.SessionUpdateCompactionUpdate(
            compaction_id=name, status=status, summary=[content.text(summary)] if summary else None, error=error
        )

    def _count(self, usage: events.RoundUsage) -> None:
        if usage.cost_usd is not None:
            self._cost = (self._cost or 0) + usage.cost_usd
        if usage.context_used is not None and usage.context_window:
            self._context = usage.context_used, usage.context_window

    def _usage(self) -> Iterator[BaseModel]:
        if self._context:
            cost = None if self._cost is None else schema.Cost(amount=self._cost, currency="USD")
            yield schema.UsageUpdate(used=self._context[0], size=self._context[1], cost=cost)

    def _notice(self, text: str, level: str) -> BaseModel:
        if not self._notices:
            return self._paragraph(f"**Warning:** {text}" if level == "warning" else text)
        title = one_line(text, 160)
        return schema.SessionUpdateNotice(severity=level, title=title, description=None if title == text else text)

    def _paragraph(self, text: str) -> BaseModel:
        gap = "\n\n" if self._mid_message else ""
        return schema.AgentMessageChunk(content=content.text(f"{gap}{text}\n\n"))
