"""When a task must stop: at the caller's limits, or when it goes in circles."""

import json
import re
from collections import deque
from dataclasses import dataclass, field

from ossbridge.errors import LimitReached, Stuck
from ossbridge.events import Notice, RoundUsage, ToolCall
from ossbridge.store.journal import Journal

DEFAULT_TURNS = 200
FEW_TURNS = 10
GO_ON = "Continue the session with another prompt, or raise the limit."


@dataclass
class Meter:
    """Adds up a task's usage, over every agent that works on it."""

    journal: Journal
    max_turns: int | None = None
    max_tokens: int | None = None
    max_budget: float | None = None
    turns: int = 0
    tokens: int = 0
    cost_usd: float = 0.0
    seconds: float = 0.0
    """Of work, which `max_seconds` counts."""
    default_turns: int = DEFAULT_TURNS
    """Where the task counts as stuck if the caller set no `max_turns`."""
    shared: "Meter | None" = None
    """That of the task whose try this is. Its limits bind all the tries together."""
    _under_way: set[int] = field(default_factory=set)
    """The tries that have been admitted to a round, and have not recorded it yet."""
    _warned: bool = False

    async def record(self, usage: RoundUsage) -> None:
        for meter in filter(None, (self, self.shared)):
            meter._under_way.discard(id(self))
            meter.turns += usage.turns
            meter.tokens += usage.input_tokens + usage.output_tokens
            meter.cost_usd += usage.cost_usd or 0.0
        await self.journal.emit(usage)

    async def unpriced(self, cure: str) -> None:
        """Whoever cannot tell what a round cost says so here."""
        if (self.shared or self).max_budget is not None and not self._warned:
            self._warned = True
            await self.journal.emit(Notice(f"max_budget cannot bind: {cure}", kind="limit_unbound"))

    def tokens_left(self, prompt: int) -> int:
        """For a reply to a prompt of that size. Never so few that the round could achieve nothing."""
        return 10**9 if self.max_tokens is None else max(self.max_tokens - self.tokens - prompt, 512)

    def admit(self) -> None:
        """Raises `LimitReached` if no further round may begin."""
        self.check()
        if self.shared:
            self.shared._under_way.add(id(self))

    def check(self) -> None:
        """As `admit`, but no round is about to begin."""
        if self.shared:
            self.shared._check_limits(len(self.shared._under_way - {id(self)}))
        self._check_limits(0)
        if (self.shared or self).max_turns is None and self.turns >= self.default_turns:
            raise Stuck("max_turns", f"Stopped at the default max_turns ({DEFAULT_TURNS}).", GO_ON)

    def last_turns_note(self) -> str:
        """What the model is told at the one turn when a fifth of its turns, or `FEW_TURNS`, are left."""
        counted = self.shared if self.shared and self.shared.max_turns else self
        limit = counted.max_turns or self.default_turns
        left = limit - counted.turns
        is_due = left == min(FEW_TURNS, limit // 5) > 1
        return f"You have {left} turns left. Finish the task with what you know, and then answer." if is_due else ""

    @property
    def is_spent(self) -> bool:
        """A limit that the caller set is reached, or will be by the rounds under way."""
        try:
            self._check_limits(len(self._under_way))
        except LimitReached:
            return True
        return False

    def _check_limits(self, rounds_under_way: int) -> None:
        if self.max_turns is not None and self.turns + rounds_under_way >= self.max_turns:
            raise LimitReached("max_turns", f"Stopped at max_turns ({self.max_turns}). {GO_ON}")
        if self.max_tokens is not None and self.tokens >= self.max_tokens:
            raise LimitReached("max_tokens", f"Stopped at max_tokens: {self.tokens:,} of {self.max_tokens:,}. {GO_ON}")
        if self.max_budget is not None and self.cost_usd >= self.max_budget:
            spent = f"${self.cost_usd:.4f} of ${self.max_budget:g}"
            raise LimitReached("max_budget", f"Stopped at max_budget: {spent}. {GO_ON}")


CYCLES = {1: (3, 6), 2: (4, 7), 3: (6, 9), 4: (8, 10)}
"""By a cycle's length: after how many rounds in it the model is nudged, and stopped."""
REPEATING = "You are repeating the same steps with the same results. Try another way, or stop and say what blocks you."
_VOLATILE = re.compile(r"\b\d+(\.\d+)? ?(ms|s|seconds)\b|\b\d\d:\d\d:\d\d(\.\d+)?|\b0x[0-9a-f]{8,}")


class Repetition:
    """Notices the same calls giving the same results. A new edit in between breaks the cycle."""

    def __init__(self) -> None:
        self._recent: deque[int] = deque(maxlen=max(CYCLES))
        self._streaks = dict.fromkeys(CYCLES, 0)

    def see(self, call: ToolCall, result: str) -> str | None:
        """A nudge when one is due. Raises `Stuck` when the nudge has not helped."""
        if call.name in ("exec", "run_command", "python"):
            result = _VOLATILE.sub("", result)
        step = hash((call.name, json.dumps(call.arguments, sort_keys=True), result))
        for length in CYCLES:
            repeated = len(self._recent) >= length and self._recent[-length] == step
            self._streaks[length] = self._streaks[length] + 1 if repeated else 0
        self._recent.append(step)
        length = max(CYCLES, key=self._streaks.__getitem__)
        rounds, (nudge, stop) = self._streaks[length] + length, CYCLES[length]
        if rounds >= stop:
            raise Stuck(
                "loop",
                f"The model repeated the same steps ({call.name}) for {rounds} rounds with the same results.",
                "Continue the session with a hint or a narrower task, or use a stronger model.",
            )
        return REPEATING if rounds == nudge else None
