"""What rlog and ATIF both say of a session."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from ossbridge.events import AgentChosen, Compacted, Record, RoundUsage


def timestamp(time: float, timespec: str = "seconds") -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec=timespec).replace("+00:00", "Z")


def first_model(records: Sequence[Record]) -> str:
    return next((record.event.model for record in records if isinstance(record.event, AgentChosen)), "unknown")


def total(events: Iterable[object]) -> RoundUsage:
    """The sum of the `RoundUsage`s among `events`. The cost is None if none of them has one."""
    rounds = [event for event in events if isinstance(event, RoundUsage)]
    costs = [usage.cost_usd for usage in rounds if usage.cost_usd is not None]
    return RoundUsage(
        input_tokens=sum(usage.input_tokens for usage in rounds),
        cached_tokens=sum(usage.cached_tokens for usage in rounds),
        output_tokens=sum(usage.output_tokens for usage in rounds),
        cost_usd=round(sum(costs), 6) if costs else None,
        turns=sum(usage.turns for usage in rounds),
    )


def compaction_note(event: Compacted) -> str:
    return f"compacted from {event.tokens_before} to {event.tokens_after} tokens"
