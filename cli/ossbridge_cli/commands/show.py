"""`ossbridge show`: what happened in a session."""

import sys
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from typing import TYPE_CHECKING

import click
from rich.text import Text

from ossbridge import Receipt, SessionReader, Settings, conversation, events
from ossbridge_cli.flags import ID_HELP, session_argument, verbose_option
from ossbridge_cli.narration import narrate
from ossbridge_cli.receipts import print_receipt, receipt_lines
from ossbridge_cli.runtime import with_bridge
from ossbridge_cli.session_ids import resolve
from ossbridge_cli.terminal import coloured_diff, console, indented, printable, short_path, styled

if TYPE_CHECKING:
    from ossbridge import Bridge


@click.command(epilog=ID_HELP)
@session_argument()
@click.option("--task", type=int, metavar="N", help="Only the task of this number, counted from 1.")
@click.option("--diff", is_flag=True, help="Print only the diff of that task, or of the latest.")
@click.option("--session-diff", is_flag=True, help="Print only the net change of the tasks that were not undone.")
@verbose_option
@click.option("--json", "as_json", is_flag=True, help="Print only that task's receipt, or the latest, as JSON.")
def command(
    session_id: str | None, task: int | None, diff: bool, session_diff: bool, verbose: bool, as_json: bool
) -> None:
    """Show a session: each prompt, its steps and its receipt."""

    async def work(bridge: "Bridge") -> Receipt:
        receipt = await bridge.wait(session, 0, task=task)
        return await bridge.session_diff(receipt) if session_diff else receipt

    with closing(SessionReader(settings := Settings.load())) as reader:
        session = resolve(reader, session_id)
        # The receipt comes first: waiting for it writes the ending of a task whose process has died.
        latest = (None if session_diff else reader.receipt(session, task=task)) or with_bridge(settings, work)
        records = conversation(reader.records(session, task=task))
    if as_json:
        print_receipt(latest, as_json=True)
    elif diff or session_diff:
        _print_diff(latest, "the session" if session_diff else f"task {task}" if task else "the latest task")
    else:
        console().print(Text("\n").join(_story(latest, records, verbose)))


def _story(latest: Receipt, records: list[events.Record], verbose: bool) -> Iterator[Text]:
    yield styled((f"Session {latest.session_id}", "bold"), f" in {short_path(latest.cwd)}")
    for record in records:
        match event := record.event:
            case events.TaskStarted():
                kind = "question" if event.question else f"{event.mode} mode"
                yield styled((f"\n── {datetime.fromtimestamp(record.time):%Y-%m-%d %H:%M}, {kind} ──", "dim"))
                yield indented(event.prompt, "bold", "> ")
            case events.TaskEnded():
                # What became of a batch's items since is in their logs, and so only in its present receipt.
                is_latest_batch = bool(latest.items) and event.receipt.task == latest.task
                yield Text()
                yield from receipt_lines(latest if is_latest_batch else event.receipt, in_story=True)
            case events.Applied():
                yield styled((f"Applied: {', '.join(change.path for change in event.changes)}", "green"))
            case _:
                yield from narrate(event, verbose=verbose)
    if latest.status == "running":
        yield Text()
        yield from receipt_lines(latest)


def _print_diff(receipt: Receipt, subject: str) -> None:
    if not receipt.diff:
        why = "is still running" if receipt.status == "running" else "changed no text"
        click.echo(f"There is no diff: {subject} {why}.", err=True)
    elif sys.stdout.isatty():
        console().print(coloured_diff(receipt.diff))
    else:
        # Tabs and line endings stay as they are, so that `git apply` takes it.
        shown = "\r\n".join(map(printable, receipt.diff.split("\r\n")))
        sys.stdout.buffer.write(shown.encode())
        if shown != receipt.diff:
            click.echo("Control characters in this diff are spelt out. --json has its exact text.", err=True)
