"""The table of formats, and reading an output with each of them."""

from dataclasses import replace
from pathlib import Path

from ossbridge.findings import compiled_tests, diagnostics, javascript_tests, python_tests
from ossbridge.findings.counts import Counts, counts_of
from ossbridge.findings.locator import FileLocator
from ossbridge.findings.report import CheckReport
from ossbridge.findings.run import Reading, RunOutput
from ossbridge.text import one_line, without_escapes

FORMATS = (*python_tests.FORMATS, *javascript_tests.FORMATS, *compiled_tests.FORMATS, *diagnostics.FORMATS)
SUMMARY_CHARACTERS = 200
LINE_CHARACTERS = 1_000
"""The rest of a longer line is not read."""


def read(
    output: str,
    folder: Path | None = None,
    *,
    seen: Path | None = None,
    command: str = "",
    exit_code: int | None = None,
    junit: bytes = b"",
) -> CheckReport:
    """Read the whole output of a command, which may have run several tools, or one several times.

    The project's files are in `folder`, and the command saw them in `seen`. `junit` is pytest's report.
    """
    text = "\n".join(line[:LINE_CHARACTERS].rstrip() for line in without_escapes(output).split("\n"))
    run = RunOutput(text, FileLocator(folder, seen, command), command, exit_code, junit)
    readings: dict[str, Reading] = {}
    for tool in FORMATS:
        if reading := tool.read(run):
            readings[tool.name] = reading
            run = replace(run, text=tool.rest(run.text))
    failed = any(map(_fails, readings.values()))
    if exit_code and not failed and (reading := diagnostics.PLAIN.read(run)):
        readings[diagnostics.PLAIN.name] = reading
    found = list(readings.values())
    findings = tuple(finding for reading in found for finding in reading.findings)
    summary = " / ".join(reading.summary for reading in found) or text.rstrip().rpartition("\n")[2]
    unexplained = bool(exit_code) and not findings
    # tsc and compilers say nothing when they are satisfied. That tests were reached speaks for them.
    tests_ran = any(counts_of(reading.summary) for reading in found)
    all_named = found and all(reading.ran is not None for reading in found)
    return CheckReport(
        formats=tuple(readings),
        summary=one_line(summary, SUMMARY_CHARACTERS),
        findings=findings,
        failed=failed,
        complete=not unexplained and all(map(_is_complete, found)),
        satisfied=sum(not _fails(reading) for reading in found) + tests_ran,
        ran=tuple(name for reading in found for name in reading.ran or ()) if all_named else None,
    )


def summary_of(output: str) -> str:
    return read(output).summary


def _counted(reading: Reading) -> int:
    return max(reading.counted, (counts_of(reading.summary) or Counts()).failed)


def _fails(reading: Reading) -> bool:
    return bool(reading.findings or _counted(reading))


def _is_complete(reading: Reading) -> bool:
    return not reading.stopped_early and len(reading.findings) >= _counted(reading)
