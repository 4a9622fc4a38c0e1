"""`ossbridge eval`: what your model can do on your code."""

import itertools
import time
from pathlib import Path
from typing import Any, get_args

import click

from ossbridge import Bridge, Effort, Setting, Strategy
from ossbridge_cli.evaluation.page import page
from ossbridge_cli.evaluation.table import print_report
from ossbridge_cli.flags import absolute, cwd_option, launch_option
from ossbridge_cli.progress import TerminalHost
from ossbridge_cli.runtime import interrupts, on_a_bridge
from ossbridge_cli.terminal import print_json, printable

EXAMPLES = """\b
Examples:
  ossbridge eval
  ossbridge eval --check "pytest -q {tests}" --commits 100
  ossbridge eval --check "pytest -q {tests}" --effort low --effort high
"""
VARIED = ("model", "effort", "best_of", "agent", "strategy")
AGAIN = "Give it again to compare."
COUNT = click.IntRange(1, 10**6)


@click.command(epilog=EXAMPLES)
@click.option(
    "--check",
    metavar="COMMAND",
    help="Runs the test files that {tests} stands for. Without it, the built-in suite runs.",
)
@click.option("--commits", type=COUNT, metavar="N", help="How many of the last commits to look at. Default: 100.")
@click.option("--tasks", type=COUNT, metavar="N", help="Run at most this many tasks for each setting.")
@click.option("--model", multiple=True, metavar="NAME", help=f"A model that `ossbridge models` lists. {AGAIN}")
@click.option("--effort", multiple=True, type=click.Choice(get_args(Effort)), help=f"How much it reasons. {AGAIN}")
@click.option("--best-of", multiple=True, type=int, metavar="N", help=f"Up to N tries for each task. {AGAIN}")
@click.option("--agent", multiple=True, metavar="NAME", help=f"Who does the work. {AGAIN}")
@click.option("--strategy", multiple=True, type=click.Choice(get_args(Strategy)), help=f"How it works. {AGAIN}")
@click.option("--max-turns", type=int, metavar="N", help="The limit for each task. Default: 200.")
@click.option("--max-seconds", type=float, metavar="SECONDS", help="The limit for each task.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Where to write the HTML page. Default: in ossbridge's state folder.",
)
@cwd_option("The repository. Default: the current folder.")
@launch_option
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@on_a_bridge
async def command(
    bridge: Bridge,
    check: str | None,
    commits: int | None,
    report: Path | None,
    cwd: str | None,
    as_json: bool,
    **flags: Any,
) -> int:
    """Measure your model on your git history, or a built-in suite.

    Each commit that changes both code and tests becomes a task. Your repository is not changed. After Ctrl-C or a
    kill, the same command resumes. The exit code is 0 whenever the evaluation ran.
    """
    if check is None and (commits or cwd):
        raise click.UsageError('--commits and --cwd need a --check, such as "pytest -q {tests}".')
    if report and not report.parent.is_dir():
        raise click.BadParameter(f"there is no folder {printable(str(report.parent))}", param_hint="--report")
    grid = [Setting(*values) for values in itertools.product(*(flags.pop(name) or [None] for name in VARIED))]
    with interrupts() as stop, TerminalHost() as host:
        folder = cwd or absolute(".")
        found = await stop.unless_stopped(
            lambda: bridge.evaluate(folder, check, commits=commits or 100, settings=grid, host=host, **flags)
        )
    if found is None:
        click.echo("Stopped. Run the same command again to resume.", err=True)
        return 128 + (stop.received or 0)
    facts = found.to_dict()
    report = report or bridge.settings.state_dir / "eval" / time.strftime("report-%Y%m%d-%H%M%S.html")
    try:
        report.write_text(page(facts), "utf-8")
        facts["report"] = absolute(str(report))
    except OSError as error:
        facts["warnings"].append(f"The page could not be written to {report}: {error.strerror}.")
    if as_json:
        print_json(facts)
    else:
        print_report(facts)
    return 0
