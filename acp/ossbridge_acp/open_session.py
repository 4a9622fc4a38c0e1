"""A session that a client has open, and its turns."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import anyio
from acp import schema

from ossbridge import AttachedPrompt, Bridge, BridgeError, Receipt, Session, conversation, events
from ossbridge_acp.client import AcpClient
from ossbridge_acp.folder import SessionFolder
from ossbridge_acp.host import SessionHost
from ossbridge_acp.models import Models
from ossbridge_acp.options import Options
from ossbridge_acp.view import View

StopReason = Literal["end_turn", "max_tokens", "max_turn_requests", "cancelled"]


class OpenSession:
    def __init__(
        self, bridge: Bridge, client: AcpClient, models: Models, session: Session, cwd: str, *, remote: bool
    ) -> None:
        records = bridge.records(session.id)
        self.id = session.id
        self.bridge = bridge
        self.models = models
        self.folder = SessionFolder.of(session.cwd, cwd)
        self.view = View(client, self.id, self.folder)
        self.view.catch_up(records)
        self.host = SessionHost(client, self.id, self.folder, self.view, remote=remote)
        self.options = Options(bridge, models, session, self.host, conversation(records))
        self.system_prompt = ""
        self.warnings: list[str] = []
        """Shown with the next turn: outside one, a client has nowhere to put them."""
        self.attached: list[AttachedPrompt] = []
        self.prompted = False
        self.closed = False
        self._client = client
        self._turns: set[anyio.CancelScope] = set()
        self._usage: schema.Usage | None = None
        """Of the task that the current turn ran."""
        self._one_at_a_time = anyio.Lock()
        if self.folder.opened_as != Path(cwd):
            self.warnings.append(f"This session works in {session.cwd}, not in {cwd}.")

    async def turn(self, work: Callable[[], Awaitable[StopReason]]) -> schema.PromptResponse:
        """Prompts take turns. The scope is there before the first await, for a cancel in the same write."""
        scope, usage = anyio.CancelScope(), None
        self._turns.add(scope)
        try:
            with scope:
                async with self._one_at_a_time:
                    try:
                        while self.warnings:
                            await self.view.show(events.Notice(self.warnings.pop(0)))
                        reason = await work()
                    finally:
                        usage, self._usage = self._usage, None
                        with anyio.move_on_after(1, shield=True):
                            await self.view.end_turn()
        finally:
            self._turns.discard(scope)
        return schema.PromptResponse(stop_reason="cancelled" if scope.cancel_called else reason, usage=usage)

    def cancel(self) -> None:
        for scope in self._turns:
            scope.cancel()

    async def run(self, prompt: str) -> StopReason:
        with anyio.CancelScope(shield=True):
            options = self.options.for_task()
            options["system_prompt"] = self.system_prompt
            await self.bridge.start(prompt, host=self.host, **options)
        try:
            await self._show_title()
            receipt = await self.bridge.wait(self.id, host=self.host)
        except anyio.get_cancelled_exc_class():
            # When it is the process that ends, the task is left to the Bridge, and reads as interrupted.
            if self.closed or not self._client.gone:
                with anyio.CancelScope(shield=True):
                    self._usage = _usage(await self.bridge.cancel(self.id, host=self.host))
            raise
        self._usage = _usage(receipt)
        if receipt.status != "failed" and not self.options.models_known:
            await self.models.look()
        await self.show_options()
        return _stop_reason(receipt)

    async def replay(self) -> None:
        past = conversation(self.bridge.records(self.id, host=self.host))
        running = self.bridge.session(self.id, host=self.host).status == "running"
        await View(self._client, self.id, self.folder, live=False).replay(past, running=running)
        await self._show_title()

    async def show_options(self) -> None:
        if self.options.changed:
            await self.view.send(schema.ConfigOptionUpdate(config_options=[*self.options.selects()]))

    async def close(self) -> None:
        self.closed = True
        self.cancel()
        async with self._one_at_a_time:
            with suppress(BridgeError):
                # A task that still runs came through another door, and is not ours to stop.
                if self.bridge.session(self.id, host=self.host).status != "running":
                    await self.bridge.release(self.id, host=self.host)

    async def _show_title(self) -> None:
        if (session := self.bridge.session(self.id, host=self.host)).title:
            await self.view.send(schema.SessionInfoUpdate(title=session.title, updated_at=timestamp(session)))


def timestamp(session: Session) -> str:
    return datetime.fromtimestamp(session.updated, UTC).isoformat()


def _usage(receipt: Receipt) -> schema.Usage | None:
    """The protocol's kinds of token add up to its total, so cached ones are no part of its input."""
    used = receipt.usage
    if not used or not (total := used.input_tokens + used.output_tokens):
        return None
    cached = min(used.cached_tokens, used.input_tokens)
    return schema.Usage(
        total_tokens=total,
        input_tokens=used.input_tokens - cached,
        cached_read_tokens=cached,
        output_tokens=used.output_tokens,
    )


def _stop_reason(receipt: Receipt) -> StopReason:
    match receipt.status:
        case "failed":
            raise BridgeError(receipt.error)
        case "limit":
            return "max_turn_requests" if receipt.limit in ("max_turns", "loop") else "max_tokens"
        case "cancelled" | "interrupted":
            return "cancelled"
    return "end_turn"
