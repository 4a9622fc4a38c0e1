"""Reads type checkers, linters and compilers. A warning is a finding only if the command makes it fail the run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ossbridge.findings.counts import plural
from ossbridge.findings.report import Finding
from ossbridge.findings.run import Format, Reading, RunOutput, lines, sections, without_groups

_PYTHON = r"(?P<file>[^\s:][^:\n]*\.(?:pyi?|ipynb))(?::cell \d+)?"
_FILE = r"(?P<file>[^\s:][^:\n]*\.\w+)"
_LINE = r"(?P<line>\d{1,9})"
_ARROW = rf"\n *--> {_FILE}(?::cell \d+)?:{_LINE}:\d+"
_DETAILS = re.compile(r"(?:\n(?!.*:\d+:\d+ - )(?:[ \t\xa0]|\d+ +\|).*){0,12}")
_ERROR = re.compile(r"^error|[:-] error\b|^\[ERROR\]")
_WARNINGS_FAIL = re.compile(r"--max-warnings|--warnings\b|too many warnings")


@dataclass(frozen=True)
class _Checker:
    name: str
    forms: Sequence[str]
    """Patterns with the groups `file`, `line` and `message`. One that matches a warning has the group `warning`."""
    total: str = "(?!)"
    """The line that sums up a run. The group that matches, if any, is the number of errors."""
    stopped: str = "(?!)"
    """What the tool prints when it could not check everything."""

    def format(self) -> Format:
        return Format(self.name, self.read, [lines(self.total)], list(map(lines, self.forms)), self._unread)

    def read(self, run: RunOutput) -> Reading | None:
        totals = list(lines(self.total).finditer(run.text))
        # Maven and cargo print an error again for each step that it stops.
        matches = {found[0]: found for form in self.forms for found in lines(form).finditer(run.text)}
        if run.exit_code == 0 and not totals:
            # A linter may be set to pass in spite of its advice.
            matches = {line: found for line, found in matches.items() if _ERROR.search(line)}
        findings = [_finding(run, found) for found in matches.values() if _counts(run, found)]
        if not totals:
            # A test can print such a line, about a file of its own making.
            findings = [finding for finding in findings if finding.file]
        if not findings and not totals:
            return None
        failing = [total for total in totals if total.lastindex]
        summary = (failing or totals)[-1][0].strip() if totals and len(failing) < 2 else _summary(findings)
        counted = sum(int(total[total.lastindex or 0]) for total in failing)
        return Reading(summary, findings, counted, bool(re.search(self.stopped, run.text)))

    def _unread(self, text: str) -> str:
        return lines("|".join(map(without_groups, self.forms))).sub("", text)


def _counts(run: RunOutput, found: re.Match[str]) -> bool:
    return not found.groupdict().get("warning") or bool(_WARNINGS_FAIL.search(f"{run.command} {run.text[:500]}"))


def _finding(run: RunOutput, found: re.Match[str]) -> Finding:
    details = _DETAILS.match(found.string, found.end())
    assert details
    message = found["message"].replace("[*] ", "")
    return run.diagnostic(found["file"], found.groupdict().get("line"), message, details[0])


def _summary(findings: Sequence[Finding]) -> str:
    return f"Found {plural(len(findings), 'error')} in {plural(len({each.file for each in findings}), 'file')}"


_MYPY = _Checker(
    "mypy",
    # `--pretty` wraps a message, which ends with its code.
    [rf"{_PYTHON}(?::{_LINE})?(?::\d+)*: error:\s(?P<message>.*(?:(?<!\])\n(?!\s|Found |.*: (?:error|note):).+)*)"],
    r"Success: no issues found in \d+ source files?$|Found (\d{1,9}) errors? in \d+ files? \(.*\)$",
    r"errors prevented further checking",
)
_PYRIGHT = _Checker(
    "pyright",
    [rf"  {_PYTHON}:{_LINE}:\d+ - (?:error|(?P<warning>warning)): (?P<message>.*)"],
    r"(?:0|(\d{1,9})) errors?, \d+ warnings?, \d+ (?:informations?|notes?)",
)
_RUFF = _Checker(
    "ruff",
    [
        rf"{_PYTHON}:{_LINE}:\d+: (?P<message>(?:[A-Z]+\d+|SyntaxError|(?!warning|note)[a-z-]+)(?:[: ]).*)",
        rf"(?P<message>(?:[A-Z]+\d+ |(?!error|warning|note|help)[a-z-]+: ).*){_ARROW}",
        rf"(?P<message>[Ww]ould reformat):? {_PYTHON}$",
    ],
    r"All checks passed!$|Found \d+ errors? \(\d+ fixed, 0 remaining\)\.$|Found (\d{1,9}) errors?\.$"
    r"|(\d{1,9}) files? would be reformatted.*",
    r"invalid-syntax: |SyntaxError: ",
)
_TSC = _Checker(
    "tsc",
    [rf"(?P<file>\S.*?)[(:]{_LINE}[,:]\d+(?:\):| -) error (?P<message>TS\d+: .*)"],
    # After a syntax error, tsc checks no types. The codes are those of "expected" and "unterminated".
    stopped=r"error TS(?:100[2-9]|1109|1110|1128|1434|1472):",
)
_COMPILER = _Checker(
    "compiler",
    [
        rf"{_FILE}:{_LINE}(?::\d+)?: (?:fatal )?error(?:\[\w+\])?: (?P<message>.*)",  # gcc, clang, javac
        rf"error(?:\[\w+\])?: (?P<message>.*){_ARROW}",  # rustc, clippy
        rf"(?:vet: )?(?P<file>\S+\.go):{_LINE}:\d+: (?P<message>.*)",
        rf"\[ERROR\] {_FILE}:\[{_LINE},\d+\] (?P<message>.*)",  # Maven
    ],
    stopped=r"error\[E\d+\]|COMPILATION ERROR|too many errors|fatal error: ",
)
PLAIN = _Checker(
    "file:line", [rf"(?P<file>[^\s:]+):{_LINE}:(?:\d+:)?(?!\d+:| in \S+$| *(?:note|\w*[Ww]arning):)(?P<message>.+)"]
)
"""Any line that begins with a file of the project and a line number, as `grep -n` and many linters print them."""

_ESLINT_FILE = lines(r"(/.+)\n(?= +\d+:\d+ +(?:error|warning) )")
_ESLINT_ROW = lines(rf" +{_LINE}:\d+ +(?:error|(?P<warning>warning)) +(?P<message>.*)")
_ESLINT_TOTAL = lines(r"✖ (\d+ problems? \((\d{1,9}) errors?, \d+ warnings?\))")


def _eslint(run: RunOutput) -> Reading | None:
    if not (totals := _ESLINT_TOTAL.findall(run.text)):
        return None
    findings = [
        run.diagnostic(file[1], row["line"], row["message"])
        for file, rows in sections(_ESLINT_FILE, run.text)
        for row in _ESLINT_ROW.finditer(rows)
        if _counts(run, row)
    ]
    summary = totals[0][0] if len(totals) == 1 else _summary(findings)
    return Reading(summary, findings, sum(int(errors) for _, errors in totals), " Parsing error: " in run.text)


_ESLINT = Format("eslint", _eslint, [_ESLINT_TOTAL], [_ESLINT_ROW])
FORMATS = (_MYPY.format(), _PYRIGHT.format(), _RUFF.format(), _TSC.format(), _ESLINT, _COMPILER.format())
