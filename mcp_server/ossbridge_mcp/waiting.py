"""One call's wait for a task, with the questions that the task asks meanwhile."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import anyio
from mcp import MCPError
from mcp_types import InputRequiredResult
from pydantic import BaseModel, ConfigDict, ValidationError

from ossbridge import BadInput, Bridge, Receipt
from ossbridge.racing import race
from ossbridge_mcp.caller import Caller
from ossbridge_mcp.questions import McpHost, OpenQuestion

MAX_ROUNDS = 8
"""Questions in one call. The SDK's client gives up after ten, so the call returns `running` before that."""


class WaitState(BaseModel):
    """Where a wait stands, as the `requestState` of a call that is retried. It grants no more than `get_task` does."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    session_id: str
    until: float
    """Unix time."""
    task: int | None = None
    rounds: int = 0

    @classmethod
    def of(cls, request_state: str) -> Self:
        try:
            return cls.model_validate_json(request_state)
        except ValidationError:
            raise BadInput("`requestState` is not one that ossbridge gave. Send it back unchanged.") from None


@dataclass
class Wait:
    bridge: Bridge
    caller: Caller
    state: WaitState
    hosts: Mapping[str, McpHost]
    """By session. A task that is not one of this server's has none."""

    async def outcome(self) -> Receipt | InputRequiredResult:
        if host := self.hosts.get(self.state.session_id):
            host.deliver(self.caller.params.input_responses)
        # A person may think for longer than the model meant to wait, but not for longer than the client will.
        hang_up = max(self.state.until, time.time() + self.caller.patience)
        while isinstance(news := await self._news(host), OpenQuestion):
            if self.caller.modern and self.state.rounds < MAX_ROUNDS:
                state = self.state.model_copy(update={"rounds": self.state.rounds + 1}).model_dump_json()
                return InputRequiredResult(input_requests={news.id: news.request()}, request_state=state)
            if not self.caller.modern:
                await self._put(news, hang_up - time.time())
            if not news.settled.is_set():
                return await self.bridge.wait(self.state.session_id, 0, task=self.state.task, host=McpHost())
        return news

    async def _news(self, host: McpHost | None) -> Receipt | OpenQuestion:
        if not (host and self.caller.can_elicit):
            return await self._receipt()
        if host.question:
            return host.question
        return await race(self._receipt, host.next_question)

    async def _receipt(self) -> Receipt:
        state, report = self.state, self.caller.progress.report
        seconds = max(state.until - time.time(), 0)
        return await self.bridge.wait(state.session_id, seconds, report, task=state.task, host=McpHost())

    async def _put(self, question: OpenQuestion, seconds: float) -> None:
        """Show the form until it is answered, here or elsewhere. After `seconds`, the next call shows it again."""
        context, form = self.caller.context, question.form()

        async def elicit() -> None:
            try:
                question.settle(
                    await context.session.elicit_form(form.message, form.requested_schema, context.request_id)
                )
            except (MCPError, ValidationError):
                question.settle(None)

        with anyio.move_on_after(seconds):
            await race(elicit, question.settled.wait)
