"""Turns what an ACP agent sends during one prompt into our events, and answers its questions."""

import secrets
from dataclasses import dataclass, field, replace

from acp import schema

from ossbridge.errors import AgentError
from ossbridge.events import Compacted, CompactionFailed, CompactionStarted, Notice, OutputDelta, RoundUsage
from ossbridge.providers.acp.calls import AgentCall, Update
from ossbridge.providers.exchange import OUTPUT_CHARACTERS, Exchange
from ossbridge.text import one_line
from ossbridge.tools.policy import Denied


@dataclass
class Updates:
    """ACP has no word for a request to the model. A round is taken to begin with the first output after the calls."""

    exchange: Exchange
    context_used: int | None = None
    context_window: int | None = None
    denial: str = ""
    """What the agent would be told of the latest call that was denied. ACP's answer cannot carry it."""
    compaction_error: str = ""
    failed: bool = False
    """Codex gives an error as if the model had said it, and ends the turn as usual. Only its thread's status tells."""
    estimate: int = 0
    """The tokens of the rounds so far, by the size of their context. The true counts come only at the end."""
    _calls: dict[str, AgentCall] = field(default_factory=dict)
    _in_round: bool = False
    _round_seen: bool = False
    _message_id: str | None = None
    _compacting_from: int | None = None
    _compacted: bool = False

    async def see(self, update: object) -> None:
        exchange, emit = self.exchange, self.exchange.job.journal.emit
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                if self._message_id and update.message_id not in (None, self._message_id):
                    await exchange.end_message()
                await self._round()
                self._message_id = update.message_id
                await exchange.say(text)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                await self._round()
                await exchange.think(text)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                await self._progress(await self._call(update), update)
            case schema.SessionUpdateNotice():
                text = exchange.process.redact(" ".join(filter(None, (update.title, update.description))))
                said = f"{exchange.process.profile.name} says: {one_line(text, 300)}"
                await emit(Notice(said, "info" if update.severity == "info" else "warning", "agent"))
            case schema.SessionInfoUpdate(field_meta={"codex": {"threadStatus": {"type": "systemError"}}}):
                self.failed = True
            case schema.UsageUpdate():
                self.context_used, self.context_window = update.used, update.size
                if exchange.process.profile.hides_rounds and self._compacting_from is None:
                    if not self._round_seen:
                        await self._round()
                        self._next_round()
                    self._round_seen = False
            case schema.SessionUpdateCompactionUpdate(status="in_progress"):
                self._compacting_from = self.context_used or 0
                await emit(CompactionStarted())
            case schema.SessionUpdateCompactionUpdate(status="failed" | "cancelled"):
                self._compacting_from = None
                self.compaction_error = exchange.process.redact(update.error or update.status)
                await emit(CompactionFailed(self.compaction_error))
            case schema.SessionUpdateCompactionUpdate(status="completed"):
                self._compacted = self._compacting_from is not None

    async def log_compaction(self) -> None:
        """Log a completed compaction. That is put off until now, since the new size may come after its end."""
        if self._compacted:
            await self.exchange.job.journal.emit(Compacted(self._compacting_from or 0, self.context_used or 0))
            self._compacting_from, self._compacted = None, False

    async def permit(self, request: schema.RequestPermissionRequest) -> str | None:
        """Return the option to answer with. It is never "always": the agent would stop asking, and might save that."""
        call, job = await self._call(request.tool_call), self.exchange.job
        call.asked = True
        await self._show(call)
        access, wanted = call.access(), "allow_once"
        try:
            if call.state.kind == "switch_mode":
                raise Denied("Not done: only the user changes the mode.")
            trusted = access == "web" and job.settings.web == "trusted"
            await job.gate.admit(call.started(), access, call.scope(), trusted=trusted, confinable=False)
        except Denied as denial:
            self.denial, wanted = f"`{one_line(call.started().title, 160)}`: {denial}", "reject_once"
            # Codex never ends such a call.
            await self.exchange.finish(call.id, str(denial), ok=False)
        return next((option.option_id for option in request.options if option.kind == wanted), None)

    async def _call(self, update: Update) -> AgentCall:
        if (call := self._calls.get(update.tool_call_id)) is None:
            await self._round()
            await self.exchange.end_message()
            state = schema.ToolCallUpdate(tool_call_id=update.tool_call_id)
            roots, hides_moves = self.exchange.job.workspace.roots, self.exchange.process.profile.hides_moves
            call = AgentCall(secrets.token_hex(6), roots, state, hides_moves, self.exchange.secrets.text_stream())
            self._calls[update.tool_call_id] = call
        call.merge(update)
        return call

    async def _show(self, call: AgentCall) -> None:
        """Show the call, once. It is too early when it is announced, since its arguments may still be streaming."""
        if not call.shown:
            call.shown = True
            await self.exchange.start(call.started())

    async def _progress(self, call: AgentCall, update: Update) -> None:
        if call.ended or call.state.status in (None, "pending"):
            return
        await self._show(call)
        piece = (update.field_meta or {}).get("terminal_output_delta")
        if isinstance(piece, dict) and isinstance(text := piece.get("data"), str):
            call.streamed = (call.streamed + text)[-OUTPUT_CHARACTERS:]
            if text and (shown := call.mask(text)):
                await self.exchange.job.journal.emit(OutputDelta(call.id, shown))
        if call.state.status == "in_progress":
            return
        call.ended = True
        await self.exchange.finish(call.id, call.output(), call.state.status == "completed", call.exit_code())
        self._require_asked(call)
        if all(other.ended for other in self._calls.values()):
            self._next_round()

    def _next_round(self) -> None:
        """End the present round. Raises `LimitReached` if there may be no other."""
        if self._in_round:
            self._in_round = False
            self.estimate += self.context_used or 0
        meter = self.exchange.job.meter
        replace(meter, tokens=meter.tokens + self.estimate).admit()

    async def _round(self) -> None:
        if not self._in_round:
            self._in_round = self._round_seen = True
            await self.log_compaction()
            usage = RoundUsage(context_used=self.context_used, context_window=self.context_window)
            await self.exchange.job.meter.record(usage)

    def _require_asked(self, call: AgentCall) -> None:
        gate, profile, access = self.exchange.job.gate, self.exchange.process.profile, call.access()
        if call.asked or call.state.status != "completed" or access in (*profile.confined, "attached"):
            return
        trusted = self.exchange.job.settings.web == "trusted"
        if gate.rule(access, trusted=trusted, confinable=False) != "yes":
            raise AgentError(
                f"{profile.name} was stopped: it did `{one_line(call.started().title, 160)}` without asking, which "
                f"{gate.mode} mode does not allow. Make it ask in its own settings, or use mode bypassPermissions."
            )
