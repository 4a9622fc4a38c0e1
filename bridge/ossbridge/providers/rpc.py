"""The JSON-lines RPC mode of pi and indusagi. These agents never ask before they act."""

import itertools
import os
import secrets
from contextlib import suppress
from typing import Any

import anyio
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from ossbridge.errors import BadInput
from ossbridge.events import (
    Activity,
    Compacted,
    CompactionFailed,
    CompactionStarted,
    Location,
    Reply,
    RoundUsage,
    ToolCall,
    ToolKind,
    ToolStarted,
)
from ossbridge.model.server import ModelInfo
from ossbridge.providers.base import Job
from ossbridge.providers.exchange import Exchange
from ossbridge.providers.process import AgentProcess, AgentRefused, Message
from ossbridge.text import one_line

KINDS: dict[str, ToolKind] = {
    "read": "read",
    "ls": "read",
    "edit": "edit",
    "write": "edit",
    "grep": "search",
    "find": "search",
    "bash": "execute",
}
DIALOGS = ("select", "confirm", "input", "editor")
SETTLE_SECONDS = 0.3
"""indusagi has no `agent_settled`: its turn is over when nothing follows `agent_end` and it says that it is idle."""


class _Loose(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Model(_Loose):
    id: str = ""
    provider: str = ""
    context_window: int | None = None

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.id}"


class _State(_Loose):
    model: _Model | None = None
    session_file: str = ""
    thinking_level: str = ""
    is_streaming: bool = False
    is_compacting: bool = False


class _Models(_Loose):
    models: list[_Model] = Field(default_factory=list)


class _Block(_Loose):
    type: str = ""
    text: str = ""
    thinking: str = ""


class _Cost(_Loose):
    total: float = 0


class _Usage(_Loose):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: _Cost = _Cost()


class _Result(_Loose):
    """An assistant's message, or the result of a call or a compaction."""

    content: list[_Block] = Field(default_factory=list)
    usage: _Usage | None = None
    stop_reason: str = ""
    error_message: str = ""
    tokens_before: int = 0
    estimated_tokens_after: int = 0
    summary: str = ""

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.content)


class RpcDriver:
    def __init__(self, process: AgentProcess) -> None:
        self.native_id = self.model = ""
        self.models: tuple[ModelInfo, ...] = ()
        self._process = process
        self._ids = itertools.count(1)
        self._offered: list[_Model] = []
        self._window: int | None = None
        self._exchange: Exchange | None = None
        self._calls: dict[object, str] = {}
        self._last = _Result()
        self._phase = ""

    async def begin(self, job: Job, native_id: str | None) -> bool:
        # Told to switch to a file that is gone, pi would start an empty session there.
        if native_id and os.path.isfile(native_id):
            with suppress(AgentRefused):
                await self._command("switch_session", sessionPath=native_id)
        self._offered = self._process.parse(_Models, await self._command("get_available_models")).models
        if not self._offered:
            raise self._process.not_logged_in("it has no model to use")
        name = self._process.profile.name
        self.models = tuple(ModelInfo(model.name, name, model.context_window) for model in self._offered)
        await self._state()
        return bool(native_id) and self.native_id == native_id

    async def choose(self, job: Job, model: str | None) -> None:
        name = self._process.profile.name
        if model and model != self.model:
            found = [offer for offer in self._offered if model in (offer.name, offer.id)] or [
                offer for offer in self._offered if model.lower() in offer.name.lower()
            ]
            if len(found) != 1:
                offered = one_line(", ".join(offer.name for offer in found or self._offered), 1000)
                raise BadInput(f"{name} has no one model {one_line(model)!r}. It offers: {offered}.")
            await self._command("set_model", provider=found[0].provider, modelId=found[0].id)
        if (effort := job.options.get("effort")) and effort != "off":
            await self._command("set_thinking_level", level=effort)
        if (await self._state()).thinking_level != effort and effort:
            await job.journal.emit(self._process.effort_ignored(effort))

    async def prompt(self, exchange: Exchange, text: str) -> None:
        exchange.unguarded = True
        self._exchange, self._last, self._phase = exchange, _Result(), "running"
        if (await self._command("prompt", message=text)).get("disposition") == "handled":
            self._phase = "settled"
        while self._phase != "settled":
            with anyio.move_on_after(SETTLE_SECONDS if self._phase == "ended" else None) as quiet:
                message = await exchange.receive()
            if not quiet.cancelled_caught:
                await self._handle(message)
                continue
            state = await self._state()
            if self._phase == "ended" and not (state.is_streaming or state.is_compacting):
                break
        self._exchange = None
        if self._last.stop_reason not in ("stop", ""):
            said = self._last.error_message or f"its reply ended with `{self._last.stop_reason}`"
            raise self._process.not_logged_in(said) if said.startswith("401") else self._process.failure(said)

    async def interrupt(self) -> None:
        if self._exchange:
            self._exchange = None
            await self._command("abort")

    async def compact(self, exchange: Exchange, instruction: str, tokens_before: int) -> Compacted:
        await exchange.job.journal.emit(CompactionStarted())
        result = await self._command("compact", **({"customInstructions": instruction} if instruction else {}))
        return await self._compacted(exchange, self._process.parse(_Result, result))

    async def _state(self) -> _State:
        state = self._process.parse(_State, await self._command("get_state"))
        self.native_id = state.session_file
        if state.model:
            self.model, self._window = state.model.name, state.model.context_window
        return state

    async def _command(self, kind: str, **fields: str) -> Any:
        command_id = str(next(self._ids))
        await self._process.send({"id": command_id, "type": kind, **fields})
        while True:
            message = await self._process.receive()
            if message.get("type") == "response" and message.get("id") == command_id:
                break
            await self._handle(message)
        if not message.get("success"):
            raise AgentRefused(str(self._process.failure(f"it refused `{kind}`: {message.get('error')}")))
        return data if isinstance(data := message.get("data"), dict) else {}

    async def _handle(self, event: Message) -> None:
        if event.get("type") == "extension_ui_request" and event.get("method") in DIALOGS:
            await self._process.send({"type": "extension_ui_response", "id": event.get("id"), "cancelled": True})
        if not (exchange := self._exchange):
            return
        match event:
            case {"type": "message_update", "assistantMessageEvent": {"type": "text_delta", "delta": str(text)}}:
                await exchange.say(text)
            case {"type": "message_update", "assistantMessageEvent": {"type": "thinking_delta", "delta": str(text)}}:
                await exchange.think(text)
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                last = self._last = self._process.parse(_Result, message)
                await self._account(exchange, last.usage, turns=1)
                exchange.answer = ""
                await exchange.end_message(Reply(last.text, "".join(block.thinking for block in last.content)))
            case {"type": "tool_execution_start", "toolCallId": str(native), "toolName": str(name)}:
                self._calls[native] = secrets.token_hex(6)
                arguments = event["args"] if isinstance(event.get("args"), dict) else {}
                await exchange.start(_started(ToolCall(self._calls[native], name, arguments), exchange.job))
            case {"type": "tool_execution_end", "toolCallId": str(native)} if native in self._calls:
                output = self._process.parse(_Result, event.get("result") or {}).text
                await exchange.finish(self._calls.pop(native), output, not event.get("isError"))
            case {"type": "turn_end"} if self._last.stop_reason == "toolUse":
                exchange.job.meter.admit()
            case {"type": "auto_retry_start"}:
                self._phase = "running"
                await exchange.job.journal.emit(Activity(f"{self._process.profile.name} is asking its model again"))
            case {"type": "auto_retry_end", "success": False} | {"type": "agent_end"}:
                # Only pi, which will say when it has settled, sends `willRetry`.
                self._phase = "running" if "willRetry" in event else "ended"
            case {"type": "agent_start" | "agent_settled" as kind}:
                self._phase = "running" if kind == "agent_start" else "settled"
            case {"type": "compaction_start" | "auto_compaction_start"}:
                await exchange.job.journal.emit(CompactionStarted())
            case {"type": "compaction_end" | "auto_compaction_end", "result": dict(result)}:
                await self._compacted(exchange, self._process.parse(_Result, result))
            case {"type": "compaction_end" | "auto_compaction_end"}:
                await exchange.job.journal.emit(
                    CompactionFailed(self._process.redact(str(event.get("errorMessage", ""))))
                )

    async def _compacted(self, exchange: Exchange, result: _Result) -> Compacted:
        await self._account(exchange, result.usage, turns=0)
        compacted = Compacted(result.tokens_before, result.estimated_tokens_after, result.summary)
        await exchange.job.journal.emit(compacted)
        return compacted

    async def _account(self, exchange: Exchange, usage: _Usage | None, turns: int) -> None:
        usage, meter = usage or _Usage(), exchange.job.meter
        read = usage.input + usage.cache_read + usage.cache_write
        if read and not usage.cost.total:
            await meter.unpriced(f"{self._process.profile.name} has no price for {self.model}. Give it one there.")
        context = read + usage.output if turns else None
        cost = usage.cost.total or None
        await meter.record(RoundUsage(read, usage.cache_read, usage.output, cost, context, self._window, turns))


def _started(call: ToolCall, job: Job) -> ToolStarted:
    path, command = call.arguments.get("path"), call.arguments.get("command")
    title = command if isinstance(command, str) else f"{call.name} {call.arguments.get('pattern') or path or ''}"
    locations = (Location(str(job.workspace.root / path)),) if isinstance(path, str) else ()
    return ToolStarted(call, KINDS.get(call.name, "other"), title.strip(), locations)
