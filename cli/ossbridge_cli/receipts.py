"""A receipt for a person or for a script, and the exit code that goes with it."""

import signal
from collections.abc import Iterator

from rich.text import Text

from ossbridge import Change, CheckResult, Receipt, Status, Usage
from ossbridge_cli.terminal import console, counted, duration, indented, print_json, styled

STATUS_STYLES: dict[Status, str] = {
    "running": "cyan",
    "completed": "green",
    "check_failed": "red",
    "limit": "yellow",
    "cancelled": "yellow",
    "interrupted": "yellow",
    "failed": "red",
}
EXIT_CODES: dict[Status, int] = {"completed": 0, "running": 3}


def print_receipt(receipt: Receipt, *, as_json: bool = False) -> None:
    if as_json:
        print_json(receipt.to_dict())
    else:
        console().print(Text("\n").join(receipt_lines(receipt)))


def exit_code(receipt: Receipt, stopped_by: signal.Signals | None = None) -> int:
    code = EXIT_CODES.get(receipt.status, 1)
    return 128 + stopped_by if code and stopped_by else code


def receipt_lines(receipt: Receipt, *, in_story: bool = False) -> Iterator[Text]:
    """The evidence comes last, where the eye is when a command ends. A story has named the session and the agent."""
    if receipt.answer:
        yield styled(receipt.answer.strip("\n"), "\n")
    status = f"{receipt.status} ({receipt.limit})" if receipt.limit else receipt.status
    yield _row("status", (status, f"bold {STATUS_STYLES[receipt.status]}"))
    if receipt.activity:
        yield _row("doing", receipt.activity)
    if receipt.error:
        yield _row("error", (receipt.error, "red"))
    for label, changes in (("changes", receipt.changes), ("undone", receipt.undone)):
        for index, change in enumerate(changes):
            yield _row("" if index else label, *_change(change))
    if receipt.check:
        yield _row("check", *_verdict(receipt.check))
        if receipt.check.output and not receipt.check.passed:
            yield indented(receipt.check.output, "dim", " " * 9)
    for warning in receipt.warnings:
        yield _row("warning", (warning, "yellow"))
    if receipt.usage and receipt.usage.turns:
        yield _row("usage", _usage(receipt.usage))
    if in_story:
        return
    if receipt.agent:
        yield _row("agent", receipt.agent, f" ({receipt.model})" if receipt.model else "")
    hint = f"  (ossbridge wait {receipt.session_id})" if receipt.status == "running" else ""
    yield _row("session", receipt.session_id, (hint, "dim"))


def _verdict(check: CheckResult) -> tuple[tuple[str, str], str]:
    return ("passed", "green") if check.passed else (f"failed (exit {check.exit_code})", "red"), f": {check.command}"


def _row(label: str, *parts: str | tuple[str, str]) -> Text:
    """Further lines are indented, so that no text can pass for a row of its own."""
    return styled((f"{label:9}", "dim")) + Text("\n" + " " * 9).join(styled(*parts).split("\n"))


def _change(change: Change) -> tuple[str | tuple[str, str], ...]:
    added, removed = (f" {sign}{n}" if n else "" for sign, n in (("+", change.added), ("-", change.removed)))
    return f"{change.kind:9}{change.path}", (added, "green"), (removed, "red")


def _usage(usage: Usage) -> str:
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    parts = [counted(usage.turns, "turn"), duration(usage.seconds)]
    parts.append(f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out")
    if usage.context_used and usage.context_window:
        parts.append(f"context {usage.context_used / usage.context_window:.0%} full")
    if usage.cost_usd is not None:
        parts.append(f"${usage.cost_usd:.4f}")
    return ", ".join(parts)
