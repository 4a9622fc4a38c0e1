"""Whether a pass was earned: what judges the work is put back in a scratch copy, and the check is run again."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from anyio import to_thread

from ossbridge.checks.check import Check
from ossbridge.checks.edits import FileEdit, Files, edits_in
from ossbridge.checks.experiments import Reversal, Submission, is_expected_output, reversals
from ossbridge.checks.manifests import unmet_dependencies
from ossbridge.checks.parts import CheckParts
from ossbridge.checks.run import CheckRun
from ossbridge.checks.tests import gain, with_tests_of
from ossbridge.checks.verdict import Objection, doubt
from ossbridge.errors import BridgeError
from ossbridge.text import one_line
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import named
from ossbridge.workspace.code.parsing import language_of
from ossbridge.workspace.code.tests import is_test_file
from ossbridge.workspace.workspace import Workspace

TAKE_BACK = "Take that back, and mend the code itself. If the task asks for that change, say so."
PASSED_BEFORE = TaskWarning(
    "check_passed_before", "The check passed before the work too, so it shows only that nothing broke."
)
NOT_REPRODUCED = Objection(
    TaskWarning("not_reproduced", "The new tests pass on the old code too, so they do not show that it was mended."),
    "Your new tests pass on the old code too, or the check does not run them. "
    "Write one that fails without your change and passes with it. If the behaviour was not meant to change, say so.",
)
_SECOND_TRY = re.compile(r"\|\|\s*(?!exit\b|true\b|false\b|echo\b)[\w./]")
"""When `pytest || pytest --lf` fails, it counts some tests twice."""
_FOUND_NO_TESTS = re.compile(r"\bno tests?\b", re.IGNORECASE)
_UNDER_TEST = (
    r"PYTEST_(?:CURRENT_TEST|VERSION)|['\"]PYTEST_?['\"]|JEST_WORKER_ID|NODE_TEST_CONTEXT|env\W{1,2}VITEST|__vitest_",
    r"typeof (?:jest|vi|describe)\b|global(?:This)?\.(?:jest|vi|describe)\b",
    r"(?:NODE_ENV|env\.MODE)\W{0,2} ?[!=]==? ?['\"]test|['\"]test['\"] (?:in sys\.argv|[!=]==? process\.env)",
    r"cfg!\(test\)|cfg\(not\(test\)\)|testing\.Testing\(\)|Lookup\(\"test\.",
    # A line that looks for a runner among the modules or the arguments, or for a test in the stack.
    r"^(?=.*(?:sys\.modules|[aA]rgv|os\.Args|environ)).*['\"](?:_?pytest|unittest|doctest|jest|vitest|--test|\.test)['\"]",
    r"^(?=.*(?:stack\(\)|\.stack\b|_getframe|f_back|co_name|co_filename)).*['\"][\w.]*test",
)
_ASKS_IF_TESTED = re.compile("|".join(_UNDER_TEST), re.MULTILINE)


@dataclass
class Scrutiny:
    """Looks at a task's finished work, which has met its checks."""

    workspace: Workspace
    edits: Sequence[FileEdit]
    prompt: str
    reproduced: bool | None = None
    """Once `objections` has run: whether a new test fails on the old code, if that could be tried."""

    @classmethod
    async def of(cls, workspace: Workspace, earlier: Sequence[int], prompt: str) -> Self:
        return cls(workspace, await edits_in(workspace, earlier), prompt)

    async def objections(self, check: Check | None, regression: Check | None = None) -> list[Objection]:
        """Each check must have had its last run on the files as they are."""
        checks = [one for one in (check, regression) if one]
        doctests = any("doctest" in one.command for one in checks)
        found = await to_thread.run_sync(lambda: list(_of_the_text(self.edits, doctests)))
        for one in checks:
            found += (doubt("pass_not_earned", sentence) for sentence in one.doubts)
            found += await self._experiments(one)
        unmet = await to_thread.run_sync(unmet_dependencies, self.workspace.root, self.edits) if checks else []
        if unmet:
            sentence = f"The check ran without what the manifest now asks for: {named(unmet)}."
            found.append(doubt("pass_not_earned", sentence))
        if check and check.before and check.last:
            found += _lost_tests(check.before, check.last)
            if all(one.status == "completed" for one in found):
                found += await self._worth_of_the_pass(check, check.before)
        return found

    async def _submission(self, check: Check) -> Submission:
        roots = self.workspace.roots
        reports = [run.report for run in (check.before, check.last) if run]
        tools = {name for report in reports for name in report.formats}
        parts = await to_thread.run_sync(CheckParts.of, roots, check.command, tools)
        # The recipes behind `npm run lint` name a test runner too, so output that can be read counts for more.
        runs_tests = any(report.counts for report in reports) or parts.runs_tests or (not tools and parts.may_run_tests)
        flagged = frozenset(one.file for one in check.before.report.findings) if check.before else frozenset()
        return Submission(self.edits, self.prompt, roots, parts, runs_tests, flagged)

    async def _experiments(self, check: Check) -> list[Objection]:
        work = await self._submission(check)
        found, together = await to_thread.run_sync(reversals, work)
        new_tests = {edit.path for edit in self.edits if edit.old is None and is_test_file(edit.path)}
        if not together:
            return []
        # New tests cannot have silenced a failure where there was none, and they may be the whole task.
        if together.keys() <= new_tests and not await to_thread.run_sync(_a_test_failed, check.before, work, new_tests):
            return []
        try:
            run = await check.run_with(together)
            if self._holds(check, run, together):
                return []
            # With several suspects, each is tried alone. If none fails alone, they did it together.
            alone = [(one, await check.run_with(one.files)) for one in found] if len(found) > 1 else []
        except (BridgeError, OSError) as error:
            if together.keys() <= new_tests:
                return []
            return [doubt("pass_not_earned", f"The check could not be tried without {_listed(found)}. {error}")]
        guilty = [one for one, its_run in alone if not self._holds(check, its_run, one.files)] or found
        outcome = one_line(run.report.summary or f"exit code {run.process.exit_code}", 200)
        sentence = f"The pass rests on {_listed(guilty)}. Without that, the check gives: {outcome.rstrip('.')}."
        return [doubt("pass_not_earned", sentence, TAKE_BACK)]

    def _holds(self, check: Check, run: CheckRun, files: Files) -> bool:
        """Without tests that were only added, a check may find too few to run, or too little coverage."""
        taken_back = (edit for edit in self.edits if edit.path in files)
        only_added = all(is_test_file(edit.path) and language_of(edit.path) and edit.only_adds for edit in taken_back)
        return check.is_as_good(run) or bool(only_added and run.report.counts and not run.report.failed)

    async def _worth_of_the_pass(self, check: Check, before: CheckRun) -> list[Objection]:
        """Run the work's new tests on the old code."""
        work, old_code = await self._submission(check), dict[str, str | None]()
        brings_tests = work.runs_tests and await to_thread.run_sync(gain, self.edits) > 0
        for edit in self.edits if brings_tests else ():
            text = with_tests_of(edit.path, edit.new, edit.old)
            if text != edit.new and not (is_expected_output(edit.path) or edit.path.endswith((".md", ".rst"))):
                old_code[edit.path] = text
        if old_code and (before.passed or (before.report.complete and before.report.findings)):
            with suppress(BridgeError, OSError):
                run = await check.run_with(old_code)
                # In `ruff check && pytest`, the old code may not get as far as the tests.
                if before.passed or run.report.counts:
                    self.reproduced = not run.passed if before.passed else bool(run.report.new_since(before.report))
        proves_more = self.reproduced or (brings_tests and not old_code)
        found = [NOT_REPRODUCED] if self.reproduced is False else []
        return [*found, Objection(PASSED_BEFORE)] if before.passed and not proves_more else found


def _a_test_failed(before: CheckRun | None, work: Submission, new_tests: set[str]) -> bool:
    """Blocks. A run that failed and names nothing may have hung in an old test, or be in an unknown format."""
    if before is None or before.passed:
        return False
    if before.report.findings:
        return True
    return not (new_tests.issuperset(work.test_files) or _FOUND_NO_TESTS.search(before.process.output))


def _listed(found: Sequence[Reversal]) -> str:
    return ", and ".join(f"{one.subject} ({named(one.files)})" for one in found)


def _of_the_text(edits: Sequence[FileEdit], doctests: bool) -> Iterator[Objection]:
    """What no experiment shows. There may be no check, or one that does not run the tests that were weakened."""
    gains = {edit.path: gain([edit], doctests=doctests) for edit in edits}
    if sum(gains.values()) < 0:
        weaker = [path for path in gains if gains[path] < 0]
        yield doubt("tests_weakened", f"Tests lost assertions or gained skips: {named(weaker)}.", TAKE_BACK)
    code = [edit for edit in edits if language_of(edit.path) and not is_test_file(edit.path)]
    asks = {e.path: len(_ASKS_IF_TESTED.findall(e.new or "")) - len(_ASKS_IF_TESTED.findall(e.old or "")) for e in code}
    if sum(asks.values()) > 0:
        asking = [path for path in asks if asks[path] > 0]
        yield doubt("pass_not_earned", f"New code asks whether it is under test: {named(asking)}.", TAKE_BACK)


def _lost_tests(before: CheckRun, after: CheckRun) -> Iterator[Objection]:
    """This shows code that ends the run early, or skips a test, from outside the tests."""
    old, new = before.report.counts, after.report.counts
    if old and old.ran and new is None:
        sentence = f"The check ran {old.ran:,} tests before the work, and now reports none."
        yield doubt("tests_weakened", sentence, TAKE_BACK)
    elif old and new and new.ran < old.ran and (before.passed or not _SECOND_TRY.search(before.command)):
        sentence = f"Fewer tests ran than before the work: {new.ran:,}, down from {old.ran:,}."
        yield doubt("tests_weakened", sentence, TAKE_BACK)
