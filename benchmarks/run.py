"""Runs ossbridge beside its peers on one scripted server. README.md beside this file gives the method."""

import sys
import time
from pathlib import Path

import click

import report
from chart import chart
from figures import Findings
from measures import (
    batches,
    crowd,
    footprint,
    large_repository,
    long_session,
    many_tasks,
    private_copy,
    slips,
    stats,
    tool_slips,
    whole_job,
)
from rig.install import CHECKOUT, install
from rig.isolation import restart_offline
from rig.server import serving
from rig.trial import Invalid

PARTS = {
    "footprint": footprint.measure,
    "slips": slips.measure,
    "long-session": long_session.measure,
    "many-tasks": many_tasks.measure,
    "large-repository": large_repository.measure,
    "private-copy": private_copy.measure,
    "batches": batches.measure,
    "whole-job": whole_job.measure,
    "stats": stats.measure,
    "tool-slips": tool_slips.measure,
    "crowd": crowd.measure,
}
CHART = CHECKOUT / "benchmarks" / "chart.svg"


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--runs", default=5, show_default=True, type=click.IntRange(1), help="Each time is a median of so many.")
@click.option("--chart", "picture", type=Path, help="Where to draw. A whole run draws benchmarks/chart.svg.")
@click.option("--offline", is_flag=True, hidden=True)
def main(parts: tuple[str, ...], runs: int, picture: Path | None, offline: bool) -> None:
    """Measure every part, or those that are named, and print the figures."""
    if not offline:
        install()
        batches.puppet()
        private_copy.install()
        restart_offline("--offline")
    print(report.machine(), flush=True)
    findings, invalid = Findings(), []
    with serving() as server:
        for name in parts or PARTS:
            began = time.monotonic()
            try:
                findings.add(PARTS[name](server, runs))
            except Invalid as error:
                invalid.append(f"There are no figures for {name}. {error}")
            print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    for table in report.tables(findings):
        print(f"\n{table}")
    if invalid:
        raise click.ClickException("\n".join(invalid))
    if findings.comparisons and (picture or not parts):
        (picture or CHART).write_text(chart(findings.comparisons))


if __name__ == "__main__":
    main()
