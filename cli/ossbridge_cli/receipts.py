"""A receipt for a person or for a script, and the exit code that goes with it."""

import json
import signal
from collections.abc import Iterator
from dataclasses import replace

import click
from rich.text import Text

from ossbridge import Change, Item, Receipt, Status, Usage, kind_of
from ossbridge.text import one_line
from ossbridge_cli.terminal import console, counted, duration, indented, print_json, printable, styled

STATUS_STYLES: dict[Status, str] = {
    "running": "cyan",
    "completed": "green",
    "needs_review": "yellow",
    "check_failed": "red",
    "limit": "yellow",
    "cancelled": "yellow",
    "interrupted": "yellow",
    "failed": "red",
    "blocked": "yellow",
    "conflict": "yellow",
    "partial": "yellow",
    "skipped": "dim",
}
EXIT_CODES: dict[Status, int] = {"completed": 0, "running": 3}
NOTES = ("kept", "discarded")
"""The kinds of warning that an undo gives when all went well."""


def print_receipt(receipt: Receipt, *, as_json: bool = False, quiet: bool = False) -> None:
    if as_json:
        print_json(receipt.to_dict())
    elif quiet:
        _print_answer(receipt)
    else:
        console().print(Text("\n").join(receipt_lines(receipt)))


def _print_answer(receipt: Receipt) -> None:
    """Stdout gets what the model said, and stderr whatever must not be missed."""
    if receipt.data is not None:
        print_json(receipt.data)
    elif receipt.answer:
        click.echo(printable(receipt.answer.strip("\n")))
    for item in receipt.items:
        if said := item.answer.strip("\n") if item.data is None else json.dumps(item.data):
            click.echo(printable(f"{one_line(item.item)}: {said}"))
    for line in _concerns(receipt):
        console(stderr=True).print(line)


def _concerns(receipt: Receipt) -> Iterator[Text]:
    for item in receipt.items:
        for text in ("" if item.status == "completed" else item.status, item.error, *item.warnings):
            if text:
                yield _row("warning", (f"{one_line(item.item)}: {text}", "yellow"))
    if receipt.status != "completed" or receipt.applied is False:
        yield from receipt_lines(replace(receipt, answer="", data=None, usage=None, agent=""), list_items=False)
    else:
        yield from (_row("warning", (warning, "yellow")) for warning in receipt.warnings)


def exit_code(receipt: Receipt, stopped_by: signal.Signals | None = None) -> int:
    code = EXIT_CODES.get(receipt.status, 1)
    return 128 + stopped_by if code and stopped_by else code


def receipt_lines(receipt: Receipt, *, in_story: bool = False, list_items: bool = True) -> Iterator[Text]:
    """The evidence comes last, where the eye is when a command ends. A story has named the session and the agent."""
    if receipt.answer:
        yield styled(receipt.answer.strip("\n"), "\n")
    if receipt.data is not None:
        yield styled(json.dumps(receipt.data, ensure_ascii=False, indent=2), "\n")
    for item in receipt.items if list_items else ():
        yield from _item_lines(item)
    status = f"{receipt.status} ({receipt.limit})" if receipt.limit else receipt.status
    yield _row("status", (status, f"bold {STATUS_STYLES[receipt.status]}"))
    if receipt.activity:
        yield _row("doing", receipt.activity)
    if receipt.error:
        yield _row("error", (receipt.error, "red"))
    if receipt.attempts:
        yield _row("tries", str(receipt.attempts))
    if receipt.applied is not None:
        merged, whole = sum(bool(item.applied) for item in receipt.items), "yes" if receipt.applied else "no"
        share = f"{merged} of {len(receipt.items)} items" if 0 < merged < len(receipt.items) else whole
        is_held = not receipt.applied and _awaits_apply(receipt)
        hint = f"  (these changes are not in your files; to take them: ossbridge apply {receipt.session_id})" * is_held
        yield _row("applied", (share, "green" if share == "yes" else "yellow"), (hint, "dim"))
    for label, lines in (
        ("branch", [receipt.branch if receipt.commits else "no commit was made"] * bool(receipt.branch)),
        ("commits", [f"{commit.id[:12]} {commit.subject}" for commit in receipt.commits]),
        ("steps", receipt.steps),
        ("conflict", receipt.conflicts),
        ("earlier", receipt.earlier_changes),
        ("cited", [f"{one.path}:{one.line}: {one.text}" for one in receipt.citations]),
    ):
        if lines:
            yield _row(label, "\n".join(map(one_line, lines)))
    for label, changes in (("changes", receipt.changes), ("undone", receipt.undone)):
        for index, change in enumerate(changes):
            yield _row("" if index else label, *_change(change))
    for label, check in (("check", receipt.check), ("suite", receipt.regression_check)):
        if check is None:
            continue
        yield _row(label, _verdict(check.passed, check.exit_code), f": {check.command}")
        if check.summary:
            yield _row("", check.summary, (f"  (before: {check.before})" if check.before else "", "dim"))
        if check.remaining and check.fixed is not None:
            yield _row("", f"{check.fixed} fixed, {check.new} new, {check.remaining} remaining")
        if check.output and not check.passed:
            yield indented(check.output, "dim", " " * 9)
    if mutants := receipt.mutants:
        yield _row(
            "faults", f"{mutants.caught} of {mutants.planted} caught", (f"  (before: {mutants.caught_before})", "dim")
        )
    if test := receipt.last_test:
        yield _row("tested", _verdict(not test.exit_code, test.exit_code), f": {test.command}")
    for preview in receipt.previews:
        yield _row("preview", f"{preview.name}  {preview.url}")
    for warning in receipt.warnings:
        yield _row("note", warning) if kind_of(warning) in NOTES else _row("warning", (warning, "yellow"))
    if receipt.usage and receipt.usage.turns:
        yield _row("usage", _usage(receipt.usage))
    if in_story:
        return
    if receipt.agent:
        by_rewrite = ", by rewrite" if receipt.strategy == "rewrite" else ""
        yield _row("agent", receipt.agent, f" ({receipt.model})" if receipt.model else "", by_rewrite)
    hint = f"  (ossbridge wait {receipt.session_id})" if receipt.status == "running" else ""
    yield _row("session", receipt.session_id, (hint, "dim"))


def _awaits_apply(receipt: Receipt) -> bool:
    """Work that was undone reads as not applied too, and is gone."""
    if "undone" in map(kind_of, receipt.warnings):
        return False
    if not receipt.items:
        return bool(receipt.changes)
    left = (item for item in receipt.items if item.status == "completed" and not item.applied)
    return any("undone" not in map(kind_of, item.warnings) for item in left)


def _item_lines(item: Item) -> Iterator[Text]:
    status = f"{item.status}{', not applied' * (item.applied is False)}"
    yield styled(
        (one_line(item.item), "bold"), "  ", (status, STATUS_STYLES[item.status]), (f"  {item.session_id}", "dim")
    )
    said = item.answer if item.data is None else json.dumps(item.data, ensure_ascii=False)
    for text, style in ((said, ""), (item.error, "red"), *((warning, "yellow") for warning in item.warnings)):
        if text:
            yield indented(text, style, "  ")
    yield Text()


def _verdict(passed: bool, code: int | None) -> tuple[str, str]:
    return ("passed", "green") if passed else (f"failed (exit {code})", "red")


def _row(label: str, *parts: str | tuple[str, str]) -> Text:
    """Further lines are indented, so that no text can pass for a row of its own."""
    return styled((f"{label:9}", "dim")) + Text("\n" + " " * 9).join(styled(*parts).split("\n"))


def _change(change: Change) -> tuple[str | tuple[str, str], ...]:
    added, removed = (f" {sign}{n}" if n else "" for sign, n in (("+", change.added), ("-", change.removed)))
    return (
        f"{change.kind:9}{change.path}",
        (added, "green"),
        (removed, "red"),
        (" (by the check)" * bool(change.by), "dim"),
    )


def _usage(usage: Usage) -> str:
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    parts = [counted(usage.turns, "turn"), duration(usage.seconds)]
    parts.append(f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out")
    if usage.context_used and usage.context_window:
        parts.append(f"context {usage.context_used / usage.context_window:.0%} full")
    if usage.cost_usd is not None:
        parts.append(f"${usage.cost_usd:.4f}")
    return ", ".join(parts)
