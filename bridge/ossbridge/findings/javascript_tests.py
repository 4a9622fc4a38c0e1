"""Reads Jest, Vitest, `node --test` and Mocha."""

import re
from collections import Counter

from ossbridge.findings.counts import added, plural, spelled
from ossbridge.findings.report import Finding
from ossbridge.findings.run import Format, Reading, RunOutput, line_in, lines, sections

_SCRIPT = r"\.[cm]?[jt]sx?"
_QUOTED_SOURCE = lines(r"[ >]+\d+ ?\|")
_FAILED_FILES = lines(r" *Test (?:Suites:|Files) +(\d{1,9}) failed")


def _failure(run: RunOutput, name: str, file: str, body: str) -> Finding:
    return run.test(name, file, line_in(file, body), _QUOTED_SOURCE.split(body)[0])


def _broken_files(text: str, counts: Counter[str]) -> str:
    """A file that does not load fails no test, so that the line alone would read as a pass."""
    files = sum(map(int, _FAILED_FILES.findall(text)))
    return f"; {plural(files, 'test file')} failed" if files and not counts["failed"] else ""


_JEST_TOTAL = lines(r"Tests: +((?:\d+ [a-z]+, )*\d+ total)$")
_JEST_FILE = lines(rf" ?(?P<outcome>FAIL|PASS) +(?:.*? )??(?:\./)?(?P<file>\S+{_SCRIPT})(?: \(.*\))?$")
_JEST_BROKEN = " › Test suite failed to run"
_JEST_FAILED = lines(r"  ● (?!Console$)(.+)")


def _jest(run: RunOutput) -> Reading | None:
    if not (counts := added(_JEST_TOTAL.findall(run.text))):
        return None
    counts["total"] = counts.pop("total")
    # A long run prints its failures a second time.
    text = re.sub(r"(?ms)^Summary of all failing tests$.*?^Test Suites:", "", run.text)
    failures = {
        (suite["file"], found[1]): body
        for suite, report in sections(_JEST_FILE, text)
        if suite["outcome"] == "FAIL"
        for found, body in sections(_JEST_FAILED, report)
    }
    findings = [
        _failure(run, f"{file} › {test}".removesuffix(_JEST_BROKEN), file, body)
        for (file, test), body in failures.items()
    ]
    summary = f"Tests: {spelled(counts)}{_broken_files(text, counts)}"
    return Reading(summary, findings, stopped_early="● Test suite failed to run" in text, ran=None)


_VITEST_TOTAL = lines(r" *Tests +(?:((?:\d+ [a-z ]+ \| )*\d+ [a-z ]+) \(\d+\)|no tests)$")
_VITEST_FAILED = lines(rf" ?FAIL +(?P<test>(?:.*? )??(?P<file>\S+{_SCRIPT})(?: > .*|(?= \[ )))")


def _vitest(run: RunOutput) -> Reading | None:
    if not (totals := _VITEST_TOTAL.findall(run.text)):
        return None
    counts = added(totals)
    listed = f"{spelled(counts, ' | ')} ({counts.total()})".replace("expected", "expected fail")
    summary = f"Tests {listed}{_broken_files(run.text, counts)}" if counts else "Tests no tests"
    failures = {(found["test"], found["file"]): body for found, body in sections(_VITEST_FAILED, run.text)}
    findings = [_failure(run, test, file, body) for (test, file), body in failures.items()]
    unhandled = sum(map(int, re.findall(r"(?m)^ +Errors +(\d{1,9}) errors?$", run.text)))
    findings += [run.test("A test with an unhandled error")] * unhandled
    return Reading(summary, findings, stopped_early=" Failed Suites " in run.text, ran=None)


_NODE_TOTAL = lines(r"[#ℹ] (pass|fail|cancelled|skipped|todo) (\d{1,9})$")
_NODE_TEST = lines(r" *(?:[✔✖] (.*) \([\d.]+ms\)|(?:not )?ok \d+ - ((?:(?! # (?:SKIP|TODO)).)*))$")
_NODE_FAILED = lines(r"test at (?P<file>.+):(?P<line>\d{1,9}):\d+\n✖ (?P<test>.*?)(?: \([\d.]+ms\))?$")
_NODE_REPEATS = re.compile(r"^✖ failing tests:$(?:\n(?:test at .*|[✖⚠ ].*|$))*", re.MULTILINE)
_TAP_TEST = lines(r" *(?P<failed>not )?ok \d+ - (?P<test>.*)")


def _node(run: RunOutput) -> Reading | None:
    words = {"pass": "passed", "fail": "failed"}
    counts = added(f"{count} {words.get(word, word)}" for word, count in _NODE_TOTAL.findall(run.text))
    if not {"passed", "failed"} <= counts.keys():
        return None
    failures = [(*found.group("test", "file", "line"), body) for found, body in sections(_NODE_FAILED, run.text)]
    for found, body in sections(_TAP_TEST, run.text):
        place = re.search(r"location: '(.+):(\d{1,9}):\d+'", body)
        if found["failed"] and place and "'subtestsFailed'" not in body:
            error = body.partition(" error: ")[2].partition(" code: ")[0].removeprefix("|-")
            failures.append((found["test"], place[1], place[2], error))
    findings = [
        run.test(f"{run.files.locate(file)} > {test}", file, line, body)
        for test, file, line, body in failures
        if " # TODO" not in test
    ]
    # A file that does not load is reported as one test, which has the file's name.
    names = ["".join(found) for found in _NODE_TEST.findall(_NODE_REPEATS.sub("", run.text))]
    ran = [name for name in names if not re.fullmatch(rf"\S+{_SCRIPT}", name)]
    stopped = any(file.endswith(test) or test.endswith(file) for test, file, _, _ in failures)
    whole = len(names) >= counts["passed"] + counts["failed"]
    return Reading(spelled(+counts) or "no tests ran", findings, stopped_early=stopped, ran=ran if whole else None)


_MOCHA_TOTAL = lines(r" *(\d+ passing(?= \(\d+m?s?\)$)|\d+ (?:pending|failing)$)")
_MOCHA_FAILED = lines(r"  \d+\) ((?:.*\n {7,}){0,9}?.*):$")


def _mocha(run: RunOutput) -> Reading | None:
    counts = added(_MOCHA_TOTAL.findall(run.text))
    if "passing" not in counts:
        return None
    findings = []
    for found, body in sections(_MOCHA_FAILED, run.text.partition(" failing\n")[2]):
        place = re.search(rf"Context\.\S+ \((\S+{_SCRIPT}):(\d{{1,9}})", body)
        file, line = place.groups() if place else ("", None)
        findings.append(run.test(" ".join(found[1].split()), file, line, body))
    return Reading(spelled(counts), findings, ran=None)


FORMATS = (
    Format("jest", _jest, [_JEST_TOTAL, _FAILED_FILES], [_JEST_FAILED]),
    Format("vitest", _vitest, [_VITEST_TOTAL], [_VITEST_FAILED]),
    Format("node", _node, [_NODE_TOTAL], [lines(r"\s*(?:[✕✖×✗] |not ok \d)")]),
    Format("mocha", _mocha, [_MOCHA_TOTAL]),
)
