"""One task's use of the model: every request that made it write is accounted for, however it ended."""

from dataclasses import dataclass

import anyio

from ossbridge.agent.history import BYTES_PER_TOKEN
from ossbridge.agent.limits import Meter
from ossbridge.agent.stream import Stream
from ossbridge.agent.unusable import NO_CALL, Unusable
from ossbridge.errors import ContextOverflow, LimitReached, MalformedReply, ServerError
from ossbridge.events import RoundUsage
from ossbridge.model.failures import BrokenMarkup
from ossbridge.model.messages import Draft, Request, Tokens
from ossbridge.model.server import Model
from ossbridge.settings import Settings, Way
from ossbridge.text import one_line

REFUSALS = 3
"""A task goes on after so many refusals for length, unless they came in a row."""


@dataclass
class MeteredModel:
    model: Model
    meter: Meter
    settings: Settings
    strategy: Way = "tools"
    own_window: int | None = None
    """A guess, or a refusal's word against the advertised window. It may be wrong, so no other task inherits it."""
    refusals: int = 0
    """How many of the task's requests the server has refused as too long."""
    _refusals_in_a_row: int = 0

    @property
    def window(self) -> int | None:
        return min(filter(None, (self.model.window, self.own_window)), default=None)

    def refused(self, overflow: ContextOverflow) -> None:
        """Learn the window that a refusal names. Raises `LimitReached` if the task has borne enough of them."""
        self.refusals += 1
        self._refusals_in_a_row += 1
        if overflow.window:
            self.model.learn_window(overflow.window)
            self.own_window = min(overflow.window, self.own_window or overflow.window)
        if self.refusals > REFUSALS or self._refusals_in_a_row == REFUSALS:
            problem = f"The server refused {self.refusals} requests as too long. {overflow}"
            raise LimitReached("context", problem, "Set context_window to what it really takes, or a little less.")

    async def generate(self, request: Request, stream: Stream, prompt_estimate: int) -> Draft:
        """One turn. Raises `Unusable` if the server could not parse the reply."""
        draft = Draft(finish="length")  # It stays so if `stream` cuts the reply short.
        try:
            with stream.scope:
                draft = await self.model.complete(request, stream)
        except MalformedReply as error:
            await self.charge(Tokens(), prompt_estimate, stream.characters)
            raise _unusable(error) from None
        except (ServerError, anyio.get_cancelled_exc_class()):
            if stream.characters:
                with anyio.CancelScope(shield=True):
                    await self.charge(Tokens(), prompt_estimate, stream.characters)
            raise
        self._refusals_in_a_row = 0
        await self.charge(draft.tokens, prompt_estimate, stream.characters + sum(len(c.arguments) for c in draft.calls))
        return draft

    async def charge(self, tokens: Tokens, prompt_estimate: int, characters: int, *, turn: bool = True) -> None:
        """Record one request. Where the server gave no counts, the limits still bind, by our estimates."""
        used = Tokens(
            tokens.input or prompt_estimate, tokens.cached, tokens.output or int(characters / BYTES_PER_TOKEN)
        )
        cost = tokens.cost_usd
        price_input, price_output = self.settings.price_input, self.settings.price_output
        if price_input is not None or price_output is not None:
            cost = (used.input * (price_input or 0) + used.output * (price_output or 0)) / 1e6
        if cost is None:
            await self.meter.unpriced("the model has no price. Set price_input and price_output.")
        context_used = used.input + used.output if turn else None
        usage = RoundUsage(
            used.input, used.cached, used.output, cost, context_used, self.window, int(turn), self.strategy
        )
        await self.meter.record(usage)


def _unusable(error: MalformedReply) -> Unusable:
    fault = one_line(str(error), 200)
    what = f"could not be parsed by the server ({fault})"
    if isinstance(error, BrokenMarkup):
        # The usual advice, to write JSON, would mislead a model that writes its calls in XML.
        return Unusable(what, f"Your call was not run: {fault}. Write it again, and close every tag.", "broken_markup")
    return Unusable(what, NO_CALL)
