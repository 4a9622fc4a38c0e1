"""Reads `go test`, `cargo test` and Maven's Surefire. Their compilers' errors are in `diagnostics.py`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from ossbridge.findings.counts import added, plural, spelled
from ossbridge.findings.report import Finding
from ossbridge.findings.run import Format, Reading, RunOutput, line_in, lines, sections

_GO_PACKAGE = lines(r"(ok|FAIL)[ \t]+(\S+)[ \t]+(?:[\d.]+s|\(cached\)|\[\w+ failed\])")
_GO_TEST = lines(r" *(?:--- (?P<outcome>PASS|FAIL|SKIP):|=== (?:RUN|CONT|NAME)) +(?P<test>\S+).*")
_GO_FAILED = lines(r" *--- FAIL: |panic: |fatal error: ")
_GO_STOPPED = lines(r"FAIL.*\[\w+ failed\]|panic: ")


def _go(run: RunOutput) -> Reading | None:
    # A package's line follows its tests.
    *parts, _ = _GO_PACKAGE.split(run.text)
    if not parts:
        return None
    findings: list[Finding] = []
    ran, tests = [], Counter[str]()
    for text, verdict, package in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        outcomes = [found for found in _GO_TEST.finditer(text) if found["outcome"]]
        tests.update(found["outcome"] for found in outcomes if "/" not in found["test"])
        ran += [f"{package}.{found['test']}" for found in outcomes if found["outcome"] != "SKIP"]
        failures = list(_go_failures(run, package, text))
        if verdict == "FAIL" and not failures and not re.search(r"(?m)^\S+\.go:\d+:\d+: ", run.text):
            failures.append(run.test(package, details=text[text.rfind("\npanic: ") + 1 :]))
        findings += failures
    packages, words = Counter(parts[1::3]), {"ok": "ok", "FAIL": "failed"}
    counts = [f"{plural(packages[key], 'package')} {word}" for key, word in words.items() if packages[key]]
    # Without -v, only the tests that fail are named.
    if verbose := "=== RUN " in run.text:
        words = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
        counts[:0] = [f"{tests[key]} {word}" for key, word in words.items() if tests[key]]
    summary = f"{'FAIL' if packages['FAIL'] else 'ok'}: {', '.join(counts)}"
    stopped = bool(_GO_STOPPED.search(run.text))
    return Reading(summary, findings, min(packages["FAIL"], 1), stopped, ran if verbose else None)


def _go_failures(run: RunOutput, package: str, text: str) -> Iterator[Finding]:
    logs, failed = defaultdict[str, str](str), []
    for found, body in sections(_GO_TEST, text):
        logs[found["test"]] += body.removesuffix("FAIL\n")
        if found["outcome"] == "FAIL":
            failed.append(found["test"])
    parents = {test.rpartition("/")[0] for test in failed}
    for test in failed:
        if test not in parents:
            place = re.search(r"([^\s/]+_test\.go):(\d{1,9})", logs[test])
            file, line = (f"{package}/{place[1]}", place[2]) if place else ("", None)
            yield run.test(f"{package}.{test}", file, line, logs[test].partition("\ngoroutine ")[0])


_CARGO_TOTAL = lines(r"test result: (?:ok|FAILED)\. (\d+ passed; \d+ failed; \d+ ignored)")
_CARGO_TEST = lines(r"test (.+?)(?: - should panic)? \.\.\. (?:ok|FAILED)$")
_CARGO_FAILED = lines(r"---- (.+) stdout ----$")
_CARGO_PANIC = lines(r"thread .* panicked at (.+):(\d{1,9}):\d+")
_CARGO_NAMES = lines(r"failures:\n((?:    .+\n)+)\ntest result")
_DOCTEST_LINE = re.compile(r" \(line \d+\)")


def _cargo(run: RunOutput) -> Reading | None:
    if not (counts := added(_CARGO_TOTAL.findall(run.text))):
        return None
    logs = {found[1]: body for found, body in sections(_CARGO_FAILED, run.text)}
    findings = []
    for test in map(str.strip, "".join(_CARGO_NAMES.findall(run.text)).splitlines()):
        log = re.split(r"(?m)^(?:stack backtrace:|note: run with|failures:)", logs.get(test, ""))[0]
        place = re.match(r"(.+\.rs) - .*\(line (\d{1,9})\)", test) or _CARGO_PANIC.search(log)
        file, line = place.groups() if place else ("", None)
        findings.append(run.test(_DOCTEST_LINE.sub("", test), file, line, log[place.end() :] if place else log))
    ran = [_DOCTEST_LINE.sub("", test) for test in _CARGO_TEST.findall(run.text)]
    summary = f"test result: {'FAILED' if counts['failed'] else 'ok'}. {spelled(counts, '; ')}"
    return Reading(summary, findings, ran=ran if len(ran) == counts["passed"] + counts["failed"] else None)


_MAVEN_TOTAL = lines(r"(?:\[\w+\] )?Tests run: (\d+), Failures: (\d+), Errors: (\d+), Skipped: (\d+)(?:, Flakes.*)?$")
_MAVEN_VERDICT = lines(r"(?:\[\w+\] )?BUILD (?:FAIL|SUCCESS)")
_MAVEN_FAILED = lines(r"(?:\[ERROR\] )?(?!Tests run)(\S.*?) +(?:-- )?Time elapsed: .* <<< (?:FAILURE|ERROR)!$")


def _maven(run: RunOutput) -> Reading | None:
    if not (totals := _MAVEN_TOTAL.findall(run.text)):
        return None
    total, failures, errors, skipped = (sum(map(int, column)) for column in zip(*totals, strict=True))
    findings = []
    for found, body in sections(_MAVEN_FAILED, run.text):
        # Surefire 3 prints `shop.CalcTest.adds`, and Surefire 2 `adds(shop.CalcTest)`.
        owner = re.search(r"(?:[a-z]\w*\.)*\b[A-Z]\w*", found[1])
        file = f"{owner[0].replace('.', '/')}.java" if owner else ""
        findings.append(run.test(found[1], file, line_in(file, body), body.partition("\tat ")[0]))
    counts = Counter(failed=failures + errors, passed=total - failures - errors - skipped, skipped=skipped)
    return Reading(spelled(+counts) or "no tests ran", findings, ran=None)


FORMATS = (
    Format("cargo", _cargo, [_CARGO_TOTAL], [_CARGO_FAILED, _CARGO_PANIC]),
    Format("go", _go, [_GO_PACKAGE], [_GO_FAILED]),
    Format("maven", _maven, [_MAVEN_TOTAL, _MAVEN_VERDICT], [_MAVEN_FAILED]),
)
