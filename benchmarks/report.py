"""The findings as Markdown tables that also read well in a terminal."""

import os
import platform
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from figures import Comparison, Findings, Target, amount
from rig.install import PYTHON


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    node = subprocess.check_output(["node", "--version"], text=True).strip()
    hardware = f"{os.cpu_count()} cores of {processor[1] if processor else platform.machine()}"
    return f"{hardware}, Python {PYTHON}, Node {node}, load {os.getloadavg()[0]:.1f} at the start"


def tables(findings: Findings) -> Iterator[str]:
    if findings.comparisons:
        yield _table([["", *findings.comparisons[0].values], *map(_compared, findings.comparisons)])
    if findings.targets:
        yield _table([["Target", "ossbridge", "Against", "Ratio", "Wanted", "Met"], *map(_judged, findings.targets)])
    yield from map(_table, findings.tables)


def _compared(figure: Comparison) -> list[str]:
    return [f"{figure.title}, {figure.unit}", *map(amount, figure.values.values())]


def _judged(target: Target) -> list[str]:
    return [
        target.title,
        amount(target.ours, target.unit),
        f"{amount(target.reference, target.unit)} ({target.reference_name})",
        f"{target.ratio:.2f}",
        f"{'≥' if target.at_least else '≤'} {target.factor:g}",
        "yes" if target.met else "**no**",
    ]


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
