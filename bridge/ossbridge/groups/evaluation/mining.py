"""Turns commits into tasks: those whose tests fail on the parent's code and pass on their own."""

import os
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from anyio import to_thread

from ossbridge.checks.missing import missing_from
from ossbridge.errors import BadInput
from ossbridge.events import Activity
from ossbridge.folder_names import package_folders
from ossbridge.groups.evaluation.cache import JsonCache
from ossbridge.groups.evaluation.case import Case
from ossbridge.groups.evaluation.grader import Grader, passing
from ossbridge.groups.evaluation.history import GitHistory, PastCommit
from ossbridge.groups.pool import Progress, in_parallel
from ossbridge.groups.quoting import filled
from ossbridge.text import one_line, scrub, tail

MARK = "{tests}"
USABLE = "usable"
FAILS_AFTER = "its tests fail on its own code"
MESSAGE_CHARACTERS = 4_000
PATIENCE = 10
"""On the parent's code the tests get this many times as long as they took to pass, and at least 30 s."""
AT_ONCE = min(os.cpu_count() or 1, 4)


def environment_stamp(root: Path) -> object:
    """Changes when packages are installed, which can change a verdict."""
    folders = [each for top in package_folders(root) for each in (top, *top.glob("lib/*/site-packages"))]
    return [folder.stat().st_mtime_ns for folder in folders], os.environ.get("PATH")


@dataclass
class Miner:
    root: Path
    check: str
    history: GitHistory
    grader: Grader
    verdicts: JsonCache
    passed_over: Counter[str] = field(default_factory=Counter)
    _a_failure: str = ""

    async def cases(
        self, commits: Sequence[PastCommit], most: int | None, show: Callable[[Activity], Awaitable[None]]
    ) -> list[Case]:
        """The newest first. Raises `BadInput` if there is none."""
        found: dict[int, Case] = {}
        progress = Progress("commits", len(commits))

        async def look_at(number: int) -> None:
            outcome = await self._case(commits[number])
            if isinstance(outcome, Case):
                found[number] = outcome
            else:
                self.passed_over[outcome] += 1
            await show(progress.at(len(found) + self.passed_over.total()))

        await in_parallel(range(len(commits)), look_at, AT_ONCE, until=lambda: most and len(found) >= most)
        if not found:
            raise BadInput(self._why_none(len(commits)))
        return [found[number] for number in sorted(found)][:most]

    async def _case(self, commit: PastCommit) -> Case | str:
        """Return the commit as a task, or the reason why it makes none."""
        if not commit.parent:
            return "the first commit"
        if not commit.code:
            return "no code changed"
        if not (tests := await to_thread.run_sync(self.history.runnable_tests, commit)):
            return "no tests changed"
        check = filled(self.check, MARK, [scrub(f"./{path}" if path.startswith("-") else path) for path in tests])
        if commit.id not in self.verdicts.values:
            self.verdicts.keep(commit.id, await self._judge(commit, check, tests))
        verdict, count = self.verdicts.values[commit.id]
        if verdict != USABLE:
            return str(verdict)
        prompt = (
            "Make the change that this commit message describes. Its tests are in place already, and fail. "
            f"Change the code so that they pass.\n\n{commit.message[:MESSAGE_CHARACTERS]}"
        )
        return Case(
            commit.id[:10],
            one_line(commit.message.partition("\n")[0], 100),
            prompt,
            self.root,
            partial(self.history.write, commit, solved=False),
            check,
            solution=tuple(commit.code),
            lines=sum(commit.lines[path] for path in commit.code),
            passing=count,
        )

    async def _judge(self, commit: PastCommit, check: str, tests: Sequence[str]) -> tuple[str, int]:
        """The verdict, and how many tests pass. Each side runs twice, which shows a flaky test."""
        run = partial(self.grader.run, self.root, check=check)
        async with (
            self.grader.tree(partial(self.history.write, commit, solved=True)) as solved,
            self.grader.tree(partial(self.history.write, commit, solved=False)) as given,
        ):
            began = time.monotonic()
            after = await run(solved)
            seconds = min(max(PATIENCE * (time.monotonic() - began), 30), self.grader.seconds)
            if after.exit_code:
                missing = missing_from(self.check, after.output)
                if missing and "/" not in missing and missing not in tests:
                    raise BadInput(
                        f"The check cannot run: there is no `{one_line(missing)}`. Correct it, or install that."
                    )
                self._a_failure = (
                    self._a_failure or f"At {commit.id[:10]}, `{check}` printed:\n{tail(after.output, 800)}"
                )
                return FAILS_AFTER, 0
            if not (before := await run(given, seconds=seconds)).exit_code:
                return "its tests pass on the parent's code", 0
            if before.timed_out:
                return "its tests hang on the parent's code", 0
            if (again := await run(solved)).exit_code or not (await run(given, seconds=seconds)).exit_code:
                return "its tests are flaky", 0
        return USABLE, min(passing(after), passing(again))

    def _why_none(self, count: int) -> str:
        # Whatever the cause, mending it should count at once.
        self.verdicts.forget()
        reasons = "; ".join(f"{reason}: {number}" for reason, number in self.passed_over.most_common())
        cure = (
            "A task needs a commit that changes both code and tests. Look at more with --commits. "
            "The tests must run on the folder's own files, as with an editable install."
        )
        return f"None of the last {count} commits makes a task ({reasons}). {cure} {self._a_failure}".strip()
