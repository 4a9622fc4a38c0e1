"""The client's side of ACP."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import anyio
from acp import schema
from pydantic import ValidationError

from ossbridge.errors import AgentError, BadInput
from ossbridge.events import AgentChosen, AgentSession, Compacted, Notice, RoundUsage, Steer
from ossbridge.model.server import ModelInfo
from ossbridge.providers.acp.updates import Updates
from ossbridge.providers.base import Job
from ossbridge.providers.exchange import Exchange
from ossbridge.providers.process import AgentProcess, AgentRefused, Message
from ossbridge.providers.profiles import Profile
from ossbridge.text import one_line
from ossbridge.version import __version__

PROTOCOL_VERSION = 1
AUTH_REQUIRED, METHOD_NOT_FOUND = -32000, -32601
COMMANDS_SECONDS = 3
"""An agent lists its commands some time after its session has begun."""
STOPS = {
    "refusal": "its model refused to go on",
    "max_tokens": "its reply was cut off at its own token limit",
    "max_turn_requests": "it reached its own limit on requests",
    "cancelled": "it cancelled its own turn",
}


class AcpDriver:
    def __init__(self, process: AgentProcess) -> None:
        self.native_id = self.model = ""
        self.models: tuple[ModelInfo, ...] = ()
        self._process = process
        self._ids = itertools.count(1)
        self._options: dict[str, schema.SessionConfigOptionSelect] = {}
        self._modes: list[str] = []
        self._commands: list[str] | None = None
        self._updates: Updates | None = None
        self._prompt_id: int | None = None
        self._context: tuple[int | None, int | None] = None, None
        self._cost: float | None = None
        self._cost_recorded = 0.0

    async def begin(self, job: Job, native_id: str | None) -> bool:
        hello = {
            "protocolVersion": PROTOCOL_VERSION,
            "clientInfo": {"name": "ossbridge", "version": __version__},
            # Without `notices`, an adapter's warnings come as the model's own words.
            "clientCapabilities": {"session": {"notices": {}, "compaction": {}}},
        }
        agent = self._process.parse(schema.InitializeResponse, await self._request("initialize", hello))
        if agent.protocol_version != PROTOCOL_VERSION:
            raise self._process.failure(f"it speaks ACP {agent.protocol_version}, not 1", "Use another version of it")
        profile, meter = self._process.profile, job.meter
        budget = meter.max_budget and max(meter.max_budget - meter.cost_usd, 1e-6)
        meta = profile.session_meta(budget) if profile.session_meta else {}
        where = {"cwd": str(job.workspace.root), "mcpServers": [], "_meta": meta}
        can = agent.agent_capabilities or schema.AgentCapabilities()
        extras = can.session_capabilities or schema.SessionCapabilities()
        resumes = extras.resume is not None
        if native_id and (resumes or can.load_session):
            with suppress(AgentRefused):
                self.native_id = native_id
                result = await self._request("session/resume" if resumes else "session/load", self._about(**where))
                self._adopt(self._process.parse(schema.ResumeSessionResponse, result))
                self._cost, self._cost_recorded = None, _cost_so_far(job, profile, native_id)
                return True
        session = self._process.parse(schema.NewSessionResponse, await self._request("session/new", where))
        self.native_id = session.session_id
        self._adopt(session)
        if extras.title is not None:
            # Else the agent pays a model for a title, and Codex does so in a thread that none of our restraints bind.
            await self._request("session/set_title", self._about(title=f"ossbridge {job.journal.session_id}"))
        return False

    async def choose(self, job: Job, model: str | None) -> None:
        name = self._process.profile.name
        if model and not await self._select("model", model):
            offered = ", ".join(model.id for model in self.models)
            cure = f"It offers: {offered}" if offered else "It offers no choice; leave `model` out"
            raise BadInput(f"{name} has no model {one_line(model)!r}. {cure}.")
        effort = job.options.get("effort")
        if effort not in (None, "off") and not await self._select("thought_level", str(effort)):
            await job.journal.emit(self._process.effort_ignored(effort))

    async def prompt(self, exchange: Exchange, text: str) -> None:
        await self._hold(exchange)
        while True:
            updates = Updates(exchange, *self._context)
            stop = await self._prompt(updates, text)
            if stop != "cancelled" or not updates.denial:
                break
            # Some agents take a no for the end of the turn.
            updates.estimate = 0
            exchange.job.meter.admit()
            await exchange.job.journal.emit(Steer(text := updates.denial))
        if stop != "end_turn":
            exchange.job.meter.admit()
            raise self._process.failure(STOPS[stop])

    async def interrupt(self) -> None:
        if not (updates := self._updates):
            return
        self._updates, usage = None, None
        try:
            await self._process.send({"jsonrpc": "2.0", "method": "session/cancel", "params": self._about()})
            usage = self._process.parse(schema.PromptResponse, await self._response(self._prompt_id)).usage
        finally:
            with anyio.CancelScope(shield=True):
                await self._account(updates, usage)

    async def compact(self, exchange: Exchange, instruction: str, tokens_before: int) -> Compacted:
        with anyio.move_on_after(COMMANDS_SECONDS):
            while self._commands is None:
                await self._handle(await self._process.receive())
        if "compact" not in (self._commands or ()):
            raise AgentError(f"{self._process.profile.name} cannot be asked to compact. Start a new session instead.")
        await self._hold(exchange)
        updates = Updates(exchange, tokens_before)
        stop = await self._prompt(updates, f"/compact {instruction}".strip())
        if stop != "end_turn" or updates.compaction_error:
            raise self._process.failure(f"it did not compact: {updates.compaction_error or STOPS[stop]}")
        return Compacted(tokens_before, updates.context_used or 0)

    async def _hold(self, exchange: Exchange) -> None:
        """Put the agent into a mode of its own in which it asks us. It may have left that since the last turn."""
        profile, mode = self._process.profile, exchange.job.gate.mode
        with anyio.move_on_after(0.01):
            while True:
                # Whatever it sent while nobody listened belongs to no turn.
                await self._handle(await self._process.receive())
        bypass = mode == "bypassPermissions"
        exchange.unguarded = bypass and profile.free_mode in self._modes
        wanted = (profile.free_mode,) if exchange.unguarded else profile.asking_modes
        if native := next((name for name in wanted if name in self._modes), None):
            if "mode" in self._options:
                await self._set(self._options["mode"], native)
            else:
                await self._request("session/set_mode", self._about(modeId=native))
        elif bypass:
            exchange.unguarded = True
        elif self._modes or profile.package:
            raise AgentError(
                f"{profile.name} cannot be held to {mode} mode: none of its modes ({', '.join(self._modes)}) is known "
                "to ask before it acts. Use mode bypassPermissions, or another agent."
            )
        if not bypass and not profile.package:
            await exchange.job.journal.emit(
                Notice(f"{mode} mode held {profile.name} only in what it asked or reported.", kind="mode_unenforced")
            )

    async def _prompt(self, updates: Updates, text: str) -> str:
        self._prompt_id = await self._send("session/prompt", self._about(prompt=[{"type": "text", "text": text}]))
        self._updates = updates
        try:
            response = self._process.parse(schema.PromptResponse, await self._response(self._prompt_id))
        except AgentRefused:
            self._updates = None
            await self._account(updates, None)
            # The error may be that the budget which we gave it is spent.
            if updates.exchange.job.meter.max_budget:
                updates.exchange.job.meter.admit()
            raise
        self._updates = None
        error = updates.exchange.retract() if updates.failed else ""
        await updates.exchange.end_message()
        await updates.log_compaction()
        await self._account(updates, response.usage)
        if updates.failed:
            raise self._process.failure(error or "its model's server gave an error")
        return response.stop_reason

    async def _account(self, updates: Updates, usage: schema.Usage | None) -> None:
        meter, profile = updates.exchange.job.meter, self._process.profile
        cost = None
        if self._cost is not None:
            # The cost is the session's, unless the agent has begun to count anew.
            cost = self._cost - self._cost_recorded if self._cost > self._cost_recorded - 1e-9 else self._cost
            cost, self._cost_recorded = max(cost, 0), self._cost
        else:
            await meter.unpriced(f"{profile.name} reported no cost. Use max_turns, max_tokens or max_seconds.")
        if usage and usage.total_tokens:
            cached, written = usage.cached_read_tokens or 0, usage.cached_write_tokens or 0
            tokens = usage.input_tokens + cached + written, cached, usage.output_tokens
        else:
            tokens = updates.estimate, 0, 0
            if meter.max_tokens and not self._context[0]:
                await meter.journal.emit(
                    Notice(f"max_tokens cannot bind: {profile.name} reported no token counts.", kind="limit_unbound")
                )
        await meter.record(RoundUsage(*tokens, cost, *self._context, turns=0))

    async def _select(self, category: str, wanted: str) -> bool:
        """Choose by a value, or by a part that only one choice has. An agent may accept more than it lists."""
        if not (option := self._options.get(category)):
            return False
        choices = _choices(option)
        found = [choice for choice in choices if choice.value == wanted] or [
            choice for choice in choices if wanted.lower() in f"{choice.value} {choice.name}".lower()
        ]
        value = found[0].value if len(found) == 1 else wanted
        try:
            if value != option.current_value:
                await self._set(option, value)
        except AgentRefused:
            return False
        return True

    async def _set(self, option: schema.SessionConfigOptionSelect, value: str) -> None:
        result = await self._request("session/set_config_option", self._about(configId=option.id, value=value))
        self._keep_options(self._process.parse(schema.SetSessionConfigOptionResponse, result).config_options)

    def _adopt(self, session: schema.NewSessionResponse | schema.ResumeSessionResponse) -> None:
        self._modes = [mode.id for mode in session.modes.available_modes] if session.modes else []
        self._keep_options(session.config_options or ())

    def _keep_options(self, options: Sequence[object]) -> None:
        selects = (option for option in options if isinstance(option, schema.SessionConfigOptionSelect))
        self._options = {option.category or option.id: option for option in selects}
        if option := self._options.get("mode"):
            self._modes = [choice.value for choice in _choices(option)]
        if option := self._options.get("model"):
            self.model = _model_name(option)
            self.models = tuple(ModelInfo(choice.value, self._process.profile.name) for choice in _choices(option))

    def _about(self, **params: object) -> Message:
        return {"sessionId": self.native_id, **params}

    async def _request(self, method: str, params: Message) -> Any:
        return await self._response(await self._send(method, params))

    async def _send(self, method: str, params: Message) -> int:
        request_id = next(self._ids)
        await self._process.send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        return request_id

    async def _response(self, request_id: int | None) -> Any:
        while True:
            message = await (self._updates.exchange if self._updates else self._process).receive()
            if "method" in message or message.get("id") != request_id:
                await self._handle(message)
            elif isinstance(error := message.get("error"), dict):
                said = f"{error.get('message')} {error.get('data') or ''}".strip()
                explained = self._process.not_logged_in if error.get("code") == AUTH_REQUIRED else self._process.failure
                raise AgentRefused(str(explained(said)))
            else:
                return message.get("result") or {}

    async def _handle(self, message: Message) -> None:
        reply: Message = {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}
        if message.get("method") == "session/update":
            await self._update(message.get("params"))
        elif message.get("method") == "session/request_permission":
            request = self._process.parse(schema.RequestPermissionRequest, message.get("params"))
            option = await self._updates.permit(request) if self._updates else None
            outcome = {"outcome": "cancelled"} if option is None else {"outcome": "selected", "optionId": option}
            reply = {"result": {"outcome": outcome}}
        if "method" in message and "id" in message:
            await self._process.send({"jsonrpc": "2.0", "id": message["id"], **reply})

    async def _update(self, params: object) -> None:
        try:
            update = schema.SessionNotification.model_validate(params).update
        except ValidationError:
            return  # A kind of update that is newer than the SDK.
        match update:
            case schema.AvailableCommandsUpdate():
                self._commands = [command.name for command in update.available_commands]
            case schema.ConfigOptionUpdate():
                self._keep_options(update.config_options)
            case schema.UsageUpdate():
                self._context = update.used, update.size
                if update.cost and update.cost.currency == "USD":
                    self._cost = update.cost.amount
        if self._updates:
            await self._updates.see(update)


def _cost_so_far(job: Job, profile: Profile, native_id: str) -> float:
    if profile.resumed_cost:
        return profile.resumed_cost(profile.environment(job.settings), native_id)
    cost, counting = 0.0, False
    for record in job.journal.whole(AgentChosen, AgentSession, RoundUsage):
        match event := record.event:
            case AgentChosen() | AgentSession():
                counting = isinstance(event, AgentSession) and event.native_id == native_id
            case RoundUsage() if counting:
                cost += event.cost_usd or 0
    return cost


def _model_name(option: schema.SessionConfigOptionSelect) -> str:
    """Claude Code calls its model "default", and names the real one in that choice's description."""
    described = {choice.value: choice.description for choice in _choices(option)}.get("default")
    return one_line(described, 40) if described and option.current_value == "default" else option.current_value


def _choices(option: schema.SessionConfigOptionSelect) -> list[schema.SessionConfigSelectOption]:
    groups = (item.options if isinstance(item, schema.SessionConfigSelectGroup) else [item] for item in option.options)
    return [choice for group in groups for choice in group]
