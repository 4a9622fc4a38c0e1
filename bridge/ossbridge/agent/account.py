"""Accounts for every request to the model."""

from dataclasses import dataclass

from ossbridge.agent.history import BYTES_PER_TOKEN
from ossbridge.agent.limits import Meter
from ossbridge.events import RoundUsage
from ossbridge.model.messages import Tokens
from ossbridge.model.server import Model
from ossbridge.settings import Settings


@dataclass(frozen=True)
class Account:
    model: Model
    meter: Meter
    settings: Settings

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
        usage = RoundUsage(used.input, used.cached, used.output, cost, context_used, self.model.window, int(turn))
        await self.meter.record(usage)
