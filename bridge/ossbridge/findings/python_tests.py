"""Reads pytest and unittest."""

import re
from collections import Counter
from contextlib import suppress
from xml.etree import ElementTree

from ossbridge.findings.counts import UNITTEST_COUNT, added, plural, spelled
from ossbridge.findings.run import Format, Reading, RunOutput, lines, sections

_COUNT = r"\d+ (?:subtests )?(?:passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?|rerun)"
_TOTAL = lines(rf"=* ?(no tests ran|{_COUNT}(?:, \d+ [a-z ]+?)*) in [\d.]+ ?s")
_FAILED = lines(
    r"(?P<outcome>FAILED|ERROR|SUBFAIL\S*(?: \(.*?\))?) (?P<test>(?P<file>[^\s:][^:\n]*?\.\w+(?=::)|\S+\.py)"
    r"(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - (?P<message>.*))?$"
)
_HEADING = lines(r"_{3,} .+ _{3,}$|E {3}")
_PROGRESS = lines(r"(?:\S+ )?([.FEsxX]+) +\[ *\d+%\]$")
_OUTCOMES = {"F": "failed", ".": "passed", "s": "skipped", "x": "xfailed", "X": "xpassed", "E": "errors"}
_QUOTES = lines(r"=+ (?:ERRORS|FAILURES|PASSES|warnings summary) =+$|-+ Captured std")
_AFTER_QUOTES = lines(rf"=+ short test summary info =+$|{_TOTAL.pattern}")
_STOPPED = lines(r"!+ (?:Interrupted|stopping after|KeyboardInterrupt|xdist)|INTERNALERROR>")


def _without_quotes(text: str) -> str:
    """Remove pytest's tracebacks, and what tests printed. That may be a whole run, if they test a plugin."""
    kept = []
    last = _TOTAL.findall(text)[-1:]
    nested = "- Captured std" in text and "failed" in "".join(last)
    while start := _QUOTES.search(text):
        kept.append(text[: start.start()])
        ends = list(_AFTER_QUOTES.finditer(text, start.end()))
        if nested:
            ends = [end for end in ends if not end[1]][-1:] or ends[-1:]
        text = text[ends[0].start() :] if ends else ""
    return "".join([*kept, text])


def _pytest(run: RunOutput) -> Reading | None:
    text = _without_quotes(run.text)
    totals, failures = _TOTAL.findall(text), list(_FAILED.finditer(text))
    counts = added(totals)
    if not totals:
        marks = Counter("".join(_PROGRESS.findall(text)))
        counts = +Counter({word: marks[mark] for mark, word in _OUTCOMES.items()})
        counts = counts or Counter("errors" if found["outcome"] == "ERROR" else "failed" for found in failures)
    # pytest counts a subtest that fails as a test, but not one that passes.
    if subtests := min(sum(found["outcome"].startswith("SUB") for found in failures), counts["failed"]):
        counts.update({"failed": -subtests, "subtests failed": subtests})
    summary = re.sub(r"\b1 errors", "1 error", spelled(+counts)) or "no tests ran"
    stopped = bool(_STOPPED.search(text))
    shown = bool(totals or counts)
    # Each run writes the report anew, so it is of no use after several.
    # A test of another runner may start pytest out of sight, and expect it to fail.
    if run.junit and len(totals) <= 1 and (shown or run.exit_code or re.search(r"\bpytest\s", run.command)):
        with suppress(ElementTree.ParseError):
            return _junit(run, summary if totals else "", stopped)
    if not shown:
        return None
    findings = [run.test(found["test"], found["file"], details=found["message"] or "") for found in failures]
    return Reading(summary, findings, stopped_early=stopped, ran=None)


def _junit(run: RunOutput, summary: str, stopped: bool) -> Reading:
    findings, ran, counts = [], {}, Counter[str]()
    for case in ElementTree.fromstring(run.junit).iter("testcase"):
        file, name = _node_id(case)
        failures = [*case.iter("failure"), *case.iter("error")]
        skipped = case.find("skipped") is not None
        counts["failed" if failures else "skipped" if skipped else "passed"] += 1
        if case.get("classname") and not skipped:
            ran[name] = True
        for failure in failures:
            trace = failure.text or ""
            errors = re.findall(r"^E +(.*)", trace, re.MULTILINE) or [failure.get("message", "")]
            places = re.findall(rf"^.*{re.escape(file.rpartition('/')[2])}:(\d{{1,9}}): ", trace, re.MULTILINE)
            findings.append(run.test(name, file, places[0] if places else None, "\n".join(errors)))
    return Reading(summary or spelled(counts) or "no tests ran", findings, stopped_early=stopped, ran=list(ran))


def _node_id(case: ElementTree.Element) -> tuple[str, str]:
    """The report joins the file's path and the classes with dots. Its `file` is elsewhere if a test is inherited."""
    file, scope = case.get("file", ""), case.get("classname", "")
    if not scope:
        return file, file
    module = file.removesuffix(".py").replace("/", ".")
    if not f"{scope}.".startswith(f"{module}."):
        module = re.split(r"\.(?=[A-Z])", scope)[0]
        file = f"{module.replace('.', '/')}.py"
    return file, "::".join([file, *scope.removeprefix(module).split(".")[1:], case.get("name", "")])


_RAN = lines(r"Ran (\d{1,9}) tests? in [\d.]+s$")
_VERDICT = lines(r"(OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$")
_UNITTEST_RUN = re.compile(rf"{_RAN.pattern}\n+{_VERDICT.pattern}", re.MULTILINE)
_UNITTEST_FAILED = lines(r"(?:FAIL|ERROR|UNEXPECTED SUCCESS): (?P<method>[\w.]+) \((?P<scope>[\w.]+)\)(?P<case>.*)")
_FRAME = re.compile(r'^  File "(.+)", line (\d{1,9})', re.MULTILINE)
_EXCEPTION = re.compile(r"^[\w.]+(?:Error|Exception)\b.*(?:\n(?![-=]{70}).*)*", re.MULTILINE)


def _unittest(run: RunOutput) -> Reading | None:
    if not (runs := _UNITTEST_RUN.findall(run.text)):
        return None
    details = Counter[str]()
    for name, count in UNITTEST_COUNT.findall(",".join(each[2] for each in runs)):
        details[name] += int(count)
    verdict = "FAILED" if any(each[1] == "FAILED" for each in runs) else runs[-1][1]
    listed = ", ".join(f"{name}={count}" for name, count in details.items())
    summary = f"Ran {plural(sum(int(each[0]) for each in runs), 'test')}: {verdict}" + f" ({listed})" * bool(listed)
    findings = []
    for found, body in sections(_UNITTEST_FAILED, run.text):
        frames = (frame for frame in _FRAME.findall(body) if run.files.locate(frame[0]))
        file, line = next(frames, ("", None))
        name = f"{found['scope'].removesuffix('.' + found['method'])}.{found['method']}{found['case']}"
        exception = _EXCEPTION.search(body.rpartition("\n    ")[2])
        findings.append(run.test(name, file, line, exception[0] if exception else ""))
    return Reading(summary, findings, stopped_early="._FailedTest" in run.text, ran=None)


FORMATS = (
    Format("pytest", _pytest, [_TOTAL], [_FAILED, _HEADING], _without_quotes),
    Format("unittest", _unittest, [_RAN, _VERDICT], [_UNITTEST_FAILED]),
)
