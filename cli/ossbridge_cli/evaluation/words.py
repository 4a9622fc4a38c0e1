"""What the terminal and the page both say."""

from collections.abc import Iterator, Mapping
from typing import Any

from ossbridge_cli.terminal import duration

Facts = Mapping[str, Any]

HEADINGS = ("Setting", "Model", "Solved", "95% interval", "Time a solve", "Tokens a solve", "Clean receipt, yet wrong")
NO_ADVICE = "No setting is recommended: every difference between them could be chance."


def row(result: Facts) -> tuple[str, ...]:
    low, high = result["interval"]
    seconds, tokens = result["seconds_per_solved"], result["tokens_per_solved"]
    return (
        result["setting"],
        result["model"] or "",
        f"{result['solved']} of {result['tasks']}",
        f"{low:.0%} to {high:.0%}",
        "-" if seconds is None else duration(seconds),
        "-" if tokens is None else f"{tokens:,}",
        f"{result['trusted_but_wrong']} of {result['trusted']}",
    )


def origin(facts: Facts) -> str:
    reasons = "; ".join(f"{reason}: {count}" for reason, count in facts["passed_over"].items())
    passed_over = f" Passed over: {sum(facts['passed_over'].values())} ({reasons})." if reasons else ""
    return f"Tasks from {facts['source']}.{passed_over}"


def sizes(result: Facts) -> str:
    return "; ".join(f"{name}: {size['solved']} of {size['tasks']}" for name, size in result["by_size"].items())


def conclusions(facts: Facts) -> Iterator[str]:
    yield from (comparison["text"] for comparison in facts["comparisons"])
    if facts["recommended"]:
        yield f"Recommended: [{facts['recommended']}], the cheapest of those that cannot be told from the best."
    elif facts["comparisons"]:
        yield NO_ADVICE


def groups(result: Facts) -> Iterator[tuple[str, list[Facts]]]:
    """Each cause of failure and each kind of slip, with the trials that had it."""
    trials = result["trials"]
    for cause, count in result["failures"].items():
        yield f"Not solved, {count}: {cause}", [trial for trial in trials if trial["failure"] == cause]
    if count := result["server_failures"]:
        rest = [trial for trial in trials if trial["failure"] and trial["failure"] not in result["failures"]]
        yield f"Not counted, {count}: the server failed", rest
    for kind, count in result["slips"].items():
        yield f"Slips, {count}: {kind}", [trial for trial in trials if kind in trial["slips"]]
