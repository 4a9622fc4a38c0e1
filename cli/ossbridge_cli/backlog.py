"""The backlog on a terminal: its table, and `ossbridge run --with-issues`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from ossbridge import Bridge, Issue, Settings
from ossbridge.text import one_line
from ossbridge_cli.progress import TerminalHost
from ossbridge_cli.runtime import interrupts, with_bridge
from ossbridge_cli.tasks import Invocation
from ossbridge_cli.terminal import console, counted, print_json, print_table, styled

STYLES = {"open": "", "running": "cyan", "done": "green", "blocked": "red"}


class UnattendedHost(TerminalHost):
    """A question would hold up the whole backlog until somebody looked."""

    async def ask(self, question: object) -> None:
        return None


def work_through(call: Invocation, argument: str) -> int:
    """The result is the exit code: 0 only if every issue that was taken is done."""
    if call.wait_seconds is not None:
        raise click.UsageError("--with-issues runs to the end of the backlog. Leave out --wait-seconds.")
    if call.resume or call.options.get("session_id"):
        raise click.UsageError("Each issue gets a fresh session. Leave out --session and -c.")
    return with_bridge(Settings.load(launch=call.launch), partial(_work, call, call.prompt(argument)))


async def _work(call: Invocation, guidance: str, bridge: Bridge) -> int:
    options = call.options
    backlog, ended = bridge.backlog(options.get("cwd") or ""), []
    screen = console(stderr=True)
    screen.quiet = call.quiet

    async def announce(issue: Issue) -> None:
        if issue.status == "running":
            left = sum(other.status == "open" for other in backlog.issues())
            screen.print(styled((f"Issue {issue.id}: {one_line(issue.text)}", "bold"), (f"  ({left} open)", "dim")))
        else:
            ended.append(issue)
            screen.print(styled((f"Issue {issue.id} is {issue.status}: {outcome(issue)}\n", STYLES[issue.status])))

    with interrupts() as stop:
        try:
            with UnattendedHost(verbose=call.verbose, quiet=call.quiet) as host:
                await stop.unless_stopped(lambda: backlog.work(guidance, host=host, on_issue=announce, **options))
        finally:
            print_issues(ended, as_json=call.as_json, nothing="No issue was ended.")
    return 128 + stop.received if stop.received else int(any(issue.status != "done" for issue in ended))


def print_issues(issues: Sequence[Issue], *, as_json: bool, nothing: str) -> None:
    if as_json:
        print_json([_as_dict(issue) for issue in issues])
    elif not issues:
        console().print(nothing)
    else:
        rows = [
            [
                styled(str(issue.id)),
                styled((issue.status, STYLES[issue.status])),
                styled(issue.session_id or ""),
                styled(one_line(issue.text, 48)),
                styled(outcome(issue)),
            ]
            for issue in issues
        ]
        print_table(["ID", "STATUS", "SESSION", "ISSUE", "RESULT"], rows)


def outcome(issue: Issue) -> str:
    receipt = issue.receipt
    if receipt is None:
        return f"check: {one_line(issue.check, 60)}" if issue.check else ""
    if issue.status == "done":
        parts = [f"{counted(len(receipt.changes), 'file')} changed", "check passed" if receipt.check else "no check"]
        return ", ".join(parts + ([counted(len(receipt.warnings), "warning")] if receipt.warnings else []))
    return one_line(" ".join([f"{receipt.status}.", receipt.error, *receipt.warnings[:1]]), 300)


def _as_dict(issue: Issue) -> dict[str, Any]:
    fields = {"id": issue.id, "status": issue.status, "text": issue.text, "check": issue.check}
    more = {"session_id": issue.session_id, "receipt": issue.receipt and issue.receipt.to_dict()}
    return {name: value for name, value in (fields | more).items() if value is not None}
