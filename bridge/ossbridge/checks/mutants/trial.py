"""Runs the check on one planted fault after another, in a scratch copy."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, Self

import anyio

from ossbridge.checks.check import Check
from ossbridge.checks.mutants.faults import PlantedFault
from ossbridge.checks.run import CheckRun
from ossbridge.workspace.workspace import Workspace

FaultResult = Literal["survives", "asserted", "crashes", "invalid"]
"""A test that asserts nothing can still see a fault crash or hang. An `invalid` fault does not compile."""
CAUGHT: tuple[FaultResult, ...] = ("asserted", "crashes")

SLOWER = 3
SPARE_SECONDS = 5
"""A run that takes `SLOWER` times as long as the one with no fault, and this much more, is taken to hang."""
_NOT_COMPILED = re.compile(r"\berror TS\d+: |^\s*SyntaxError\b|\[build failed\]|could not compile", re.MULTILINE)
_EXCEPTION = re.compile(r"\b(?!\w*Assertion)[A-Z]\w+(?:Error|Exception):|^\s*panic: |timed out", re.MULTILINE)


@dataclass
class FaultTrial:
    """One state of the tests, in one scratch copy."""

    check: Check
    scratch: Workspace
    sources: Mapping[str, bytes]
    clean: CheckRun
    """The run with no fault planted."""
    seconds: float

    @classmethod
    async def begin(cls, check: Check, scratch: Workspace, sources: Mapping[str, bytes]) -> Self:
        began = anyio.current_time()
        clean = await check.run_in(scratch)
        return cls(check, scratch, sources, clean, (anyio.current_time() - began) * SLOWER + SPARE_SECONDS)

    async def outcomes(self, faults: Iterable[PlantedFault], seconds: float) -> dict[PlantedFault, FaultResult]:
        """Try the faults in their order. None is begun after `seconds`."""
        found, deadline = {}, anyio.current_time() + seconds
        for fault in faults:
            found[fault] = await self.outcome({fault.path: fault.planted_in(self.sources[fault.path])})
            if anyio.current_time() > deadline:
                break
        return found

    async def outcome(self, files: Mapping[str, bytes]) -> FaultResult:
        """Run the check with these versions of some sources, and then put the real ones back."""
        run = None
        await self.scratch.put(files)
        with anyio.move_on_after(self.seconds):
            run = await self.check.run_in(self.scratch)
        await self.scratch.put({path: self.sources[path] for path in files})
        return self._judged(run, files) if run else "crashes"

    def _judged(self, run: CheckRun, paths: Iterable[str]) -> FaultResult:
        new, output = run.report.new_since(self.clean.report), run.process.output
        if run.passed or not (self.clean.passed or new):
            return "survives"
        # A compiler, a type checker or a linter has objected, and no test.
        if not any(finding.is_test for finding in new) and (new or self.clean.report.counts):
            return "invalid"
        if not run.report.complete and _NOT_COMPILED.search(output):
            return "invalid"
        # The stack of a failed assertion ends in the test. That of a crash goes through the source.
        names = "|".join(re.escape(os.path.basename(path)) for path in paths)
        frame = re.compile(rf'(?<![\w.-])(?:{names})(?::|", line )\d+')
        in_source = set(frame.findall(output)) - set(frame.findall(self.clean.process.output))
        said = "\n".join(finding.text for finding in new) or output
        return "crashes" if in_source or run.process.timed_out or _EXCEPTION.search(said) else "asserted"
