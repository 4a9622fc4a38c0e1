"""`ossbridge stats`: real use, summed up."""

from collections import Counter
from contextlib import closing

import click

from ossbridge import SessionReader, Settings, Stats
from ossbridge.text import first_few, one_line
from ossbridge_cli.flags import cwd_option, moment_option
from ossbridge_cli.terminal import console, print_json, styled

MOST_NAMED = 6


@click.command()
@moment_option("--since", "Only tasks that ended since then: an age such as 7d or 12h, or a date such as 2026-01-31.")
@cwd_option("Only the tasks in this folder and below it, such as `.`.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def command(since: float | None, cwd: str | None, as_json: bool) -> None:
    """Sum up the tasks in the store.

    A batch counts as its items. The tasks of `ossbridge eval` are left out.
    """
    with closing(SessionReader(Settings.load())) as reader:
        found = reader.stats(cwd, since or 0)
    if as_json:
        print_json(found.to_dict())
    elif not found.tasks:
        click.echo("No task has ended there, or in that time." if cwd or since else "No task has ended yet.")
    else:
        for label, text in _rows(found).items():
            if text:
                console().print(styled((f"{label:10}", "dim"), text))


def _rows(found: Stats) -> dict[str, str]:
    cached = f" ({found.cached_tokens / found.input_tokens:.0%} from the cache)" if found.input_tokens else ""
    return {
        "tasks": f"{found.tasks:,}: {_commonest(found.statuses, len(found.statuses))}",
        "models": _commonest(found.models),
        "projects": _commonest(found.projects),
        "checks": f"{found.passed_first:,} of {found.checked:,} passed at the first attempt" if found.checked else "",
        "tries": f"{found.tries:,} in {found.with_tries:,} tasks with best_of" if found.tries else "",
        "work": f"{found.undone:,} undone, {found.unapplied:,} still unapplied",
        "tokens": f"{found.input_tokens:,} in{cached}, {found.output_tokens:,} out",
        "warnings": _commonest(found.warnings),
        "slips": _commonest(found.slips),
    }


def _commonest(counts: Counter[str], most: int = MOST_NAMED) -> str:
    return first_few([f"{one_line(name)} {count:,}" for name, count in counts.most_common()], most)
