"""A task with `covers`: what its model is told, and when its tests are good enough."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from anyio import to_thread

from ossbridge.checks.check import Check
from ossbridge.checks.edits import edits_in, encoded, version_of
from ossbridge.checks.mutants.faults import PlantedFault, chosen, respaced
from ossbridge.checks.mutants.trial import CAUGHT, FaultResult, FaultTrial
from ossbridge.checks.verdict import Objection, doubt
from ossbridge.errors import BadInput, ToolError
from ossbridge.findings import listed
from ossbridge.receipt import Mutants
from ossbridge.text import one_line
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import named
from ossbridge.workspace.code.parsing import language_of
from ossbridge.workspace.code.tests import is_test_file
from ossbridge.workspace.files.content import read_bytes
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.workspace import Workspace

MOST_FAULTS = 30
MOST_BYTES = 500_000
SHOWN_FAULTS = 10
ADD_TESTS = "Add tests that pass on the real code, and that would fail with these faults. Assert exact results."


@dataclass
class Covering:
    check: Check
    workspace: Workspace
    earlier: Sequence[int]
    """The unfinished tasks whose work this one goes on with."""
    sources: Mapping[str, bytes]
    faults: list[PlantedFault]
    """Those that count. One is dropped when it turns out not to compile, or there is no time to try it."""
    seconds: float
    """For trying the faults on one state of the tests."""
    _caught_before: set[PlantedFault] = field(default_factory=set)
    _outcomes: dict[PlantedFault, FaultResult] = field(default_factory=dict)
    _best: int = 0
    _judged: tuple[int, Objection | None] | None = None
    """The version of the files that was judged last, and what spoke against its tests."""

    @classmethod
    async def of(cls, paths: Sequence[str], check: Check | None, earlier: Sequence[int]) -> Self:
        """Raises `BadInput` if these files cannot be covered."""
        if check is None:
            raise BadInput("`covers` needs a `check` that runs the tests, such as `pytest -q`.")
        context = check.job.context
        sources = await to_thread.run_sync(_sources, context.workspace.roots, paths)
        faults = await to_thread.run_sync(chosen, sources, MOST_FAULTS)
        if not faults:
            raise BadInput(f"`covers`: there is no code to plant a fault in, in {named(sources)}.")
        return cls(check, context.workspace, earlier, sources, faults, context.settings.check_seconds)

    @property
    def mutants(self) -> Mutants:
        return Mutants(len(self.faults), len(self._caught), len(self._caught_before))

    @property
    def tests_named(self) -> str:
        """The test files and folders that the check names. They need not exist yet, since the task is to write them."""
        return " ".join(word for word in self.check.command.split() if is_test_file(word) or is_test_file(f"{word}/"))

    async def begin(self) -> str:
        """Try the faults on the old tests, and return what the model is told. Raises `BadInput` if none is left."""
        old_files = {edit.path: edit.old for edit in await edits_in(self.workspace, self.earlier)}
        async with self.workspace.scratch() as scratch:
            await scratch.put(encoded(old_files))
            trial = await FaultTrial.begin(self.check, scratch, self.sources)
            # A check that finds no tests yet catches nothing.
            if trial.clean.passed or (trial.clean.report.complete and trial.clean.report.findings):
                self._note(await trial.outcomes(self.faults, self.seconds), first=True)
        self._caught_before = self._caught
        self._best = len(self._caught_before)
        if not self._survivors:
            raise BadInput(
                f"`covers`: there is nothing to gain in {named(self.sources)}. Of the faults that were planted, "
                f"{len(self.faults)} compile, and the tests already catch them all."
            )
        return (
            f"Write tests for {named(self.sources)}, and do not change that code. Small faults are planted in a copy "
            f"of it, one at a time, and your tests must catch those that are missed now, such as:\n{self._listed()}\n"
            f"{ADD_TESTS}"
        )

    async def objections(self) -> list[Objection]:
        """The check has just passed on the task's files."""
        version = await version_of(self.workspace)
        if self._judged is None or self._judged[0] != version:
            self._judged = version, await self._try_the_tests()
        if self._judged[1]:
            return [self._judged[1]]
        progress, self._best = len(self._caught) > self._best, max(len(self._caught), self._best)
        told = f"With each of these faults, the tests still pass:\n{self._listed()}\n{ADD_TESTS}"
        gains = [self._outcomes[fault] for fault in self._caught - self._caught_before]
        if "asserted" not in gains:
            how = "only faults that crash, so they may assert nothing" if gains else "no fault that the old ones missed"
            cure = told if self._survivors else "Assert exact results."
            return [doubt("tests_prove_nothing", f"The new tests catch {how}.", cure)]
        if not self._survivors:
            return []
        sentence = f"{len(self._survivors)} planted faults survive, such as {self._listed(1)}"
        told = f"{told} If a fault cannot change any result, leave it."
        return [Objection(TaskWarning("faults_survive", sentence), told if progress else "", again=True)]

    @property
    def _caught(self) -> set[PlantedFault]:
        return {fault for fault in self.faults if self._outcomes.get(fault) in CAUGHT}

    @property
    def _survivors(self) -> list[PlantedFault]:
        return [fault for fault in self.faults if self._outcomes.get(fault) not in CAUGHT]

    def _listed(self, most: int = SHOWN_FAULTS) -> str:
        shown = sorted(self._survivors[:most], key=lambda fault: (fault.path, fault.start))
        return "\n".join(fault.described(self.sources[fault.path]) for fault in shown)

    def _note(self, outcomes: dict[PlantedFault, FaultResult], *, first: bool) -> None:
        self._outcomes |= outcomes
        tried = outcomes if first else self.faults
        self.faults = [fault for fault in tried if self._outcomes.get(fault) != "invalid"]

    async def _try_the_tests(self) -> Objection | None:
        edits, first = await edits_in(self.workspace, self.earlier), not self._outcomes
        # What the old tests caught is still caught, unless something of theirs was changed.
        kept = self._caught_before if all(edit.only_adds for edit in edits) else set()
        self._outcomes = {fault: "crashes" if fault in kept else "survives" for fault in self._outcomes}
        if changed := [edit.path for edit in edits if edit.path in self.sources]:
            sentence = f"The code that was to be tested has changed: {named(changed)}."
            return doubt("tests_unsound", sentence, "Put it back as it was.")
        async with self.workspace.scratch() as scratch:
            trial = await FaultTrial.begin(self.check, scratch, self.sources)
            if not trial.clean.passed:
                failures = listed(trial.clean.report.findings, 1_000) or trial.clean.result().output
                sentence = f"The tests passed once, and failed on a second run: {one_line(trial.clean.report.summary)}."
                cure = f"Make them independent of chance, time and earlier runs.\n{failures}"
                return doubt("tests_unsound", sentence, cure)
            same_program = {
                path: respaced(source, [fault for fault in self.faults if fault.path == path])
                for path, source in self.sources.items()
            }
            if await trial.outcome(same_program) in CAUGHT:
                sentence = (
                    "The tests fail when only the spacing of the code changes, so they are flaky or read its text."
                )
                return doubt("tests_unsound", sentence, "Test what the code does, by calling it.")
            self._note(await trial.outcomes([one for one in self.faults if one not in kept], self.seconds), first=first)
        return None


def _sources(roots: Roots, paths: Sequence[str]) -> dict[str, bytes]:
    sources = {}
    for given in paths:
        try:
            path = roots.resolve(given)
            name = roots.show(path)
            if not roots.holds(path):
                raise ToolError("is outside the workspace.")
            source = read_bytes(roots.on_disk(path))
            if not language_of(name) or is_test_file(name):
                raise ToolError("is a test, or not Python, JavaScript, TypeScript, Go or Rust.")
            if len(source) > MOST_BYTES:
                raise ToolError(f"has more than {MOST_BYTES:,} bytes.")
        except (ToolError, OSError) as error:
            cause = f"cannot be read: {error.strerror}." if isinstance(error, OSError) else error
            raise BadInput(f"`covers`: {one_line(given)} {cause}") from None
        sources[name] = source
    return sources
