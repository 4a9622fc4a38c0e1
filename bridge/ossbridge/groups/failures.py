"""Drives a checker to zero: one task for each file in which it finds something, in passes, while the count falls."""

from dataclasses import dataclass, replace

from anyio import to_thread

from ossbridge.checks.check import Check
from ossbridge.checks.run import CheckRun
from ossbridge.checks.verdict import Verdict
from ossbridge.errors import BadInput
from ossbridge.findings import listed
from ossbridge.findings.counts import plural
from ossbridge.groups.group import Child, Group
from ossbridge.groups.items import request_for
from ossbridge.groups.joiner import Joiner
from ossbridge.groups.kind import MARK, GroupKind
from ossbridge.groups.outcome import verdict_on
from ossbridge.receipt import Status
from ossbridge.tasks.delivery import Delivery
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.task import Task
from ossbridge.text import one_line, tail
from ossbridge.workspace.changes import ChangeSet
from ossbridge.workspace.code.imports import in_import_order

LISTED_CHARACTERS = 1_000


@dataclass
class EachFailure(GroupKind):
    def __post_init__(self) -> None:
        self.require_check(self.request.options, "each_failure")
        if MARK in (self.request.options.get("check") or ""):
            raise BadInput(f"With `each_failure` the check finds the files, so it cannot have {MARK}. Take that out.")

    async def run(self, group: Group, task: Task, delivery: Delivery) -> Verdict:
        joiner = await Joiner.begin(group, self.request, delivery, list(group.items) * self.request.resumes)
        check = Check(task.request.options.get("check") or "", delivery.job)
        first = now = await joiner.run_first(check)
        count = _FindingsTracker(joiner, check, first, joiner.base)
        group.note = lambda: f"{plural(count.latest.report.remaining, 'finding')} left"
        if not (first.passed or count.files):
            raise BadInput(_names_no_file(first))
        while count.files and not group.stopped:
            # A follow-up's first pass goes on from what failed, and every later pass has a fresh start.
            afresh = [
                name for name in count.files if now is not first or (name in group.items and group.items[name].is_done)
            ]
            order = await to_thread.run_sync(in_import_order, delivery.job.context.workspace.disk, count.files)
            await joiner.plan(list(dict.fromkeys((*group.items, *order))), afresh)
            await joiner.complete([self._child(*entry, check) for entry in order.items()], count.task_for, count.gains)
            before, now = now, await count.run()
            if not now.improves_on(before):
                break
        # The receipt says what is left. The excerpts and hints around that were for the items' agents.
        output = listed(now.report.findings, LISTED_CHARACTERS) or now.process.output
        await joiner.log(check, replace(now, process=replace(now.process, output=output)))
        if now.passed:
            return await joiner.deliver(Verdict("completed"), check)
        verdict, left = verdict_on(group), f"{now.report.remaining} of {first.report.remaining} findings are left."
        status: Status = "failed" if verdict.cause else "partial"
        return await joiner.deliver(replace(verdict, status=status, error=f"{left} {verdict.error}".strip()))

    def _child(self, path: str, imports: list[str], check: Check) -> Child:
        request = request_for(path, self.request.prompt, self.shared | {"check": check.command}, self.root)
        return Child(path, replace(request, progress=path), tuple(imports), needs_success=False)


@dataclass
class _FindingsTracker:
    """Follows the check's findings as work joins."""

    joiner: Joiner
    check: Check
    latest: CheckRun
    latest_on: ChangeSet

    @property
    def files(self) -> list[str]:
        return sorted({finding.file for finding in self.latest.report.findings if finding.file})

    async def run(self) -> CheckRun:
        """Return the check's run on all the work that has joined."""
        if self.latest_on != (base := self.joiner.base):
            self.latest, self.latest_on = await self.joiner.whole.run(self.check, base), base
        return self.latest

    async def task_for(self, child: Child) -> TaskRequest | None:
        """Return the request with the check's present run, or None if the work of others has mended the file."""
        run = await self.run()
        if not (findings := [finding for finding in run.report.findings if finding.file == child.name]):
            return None
        # The task itself tells its agent of the findings, and again as they change.
        if all(finding.is_test for finding in findings):
            part = f"Your part is to make the tests in {child.name} pass. Leave other failing tests to others."
        else:
            part = f"Your part is the file {child.name}. Leave the findings in other files to others."
        return replace(child.request, prompt=f"{child.request.prompt}\n\n{part}", baseline=run)

    async def gains(self, base: ChangeSet) -> str:
        """Return why the work that leads to `base` is not kept, or nothing if it lowers the total."""
        before, after = await self.run(), await self.joiner.whole.run(self.check, base)
        if not after.improves_on(before):
            new = listed(after.report.new_since(before.report), LISTED_CHARACTERS)
            return f"With the work of the other items, it does not lower the count of findings.\n{new}".strip()
        self.latest, self.latest_on = after, base
        return ""


def _names_no_file(run: CheckRun) -> str:
    cause = "its findings are in no file of the project" if run.report.findings else "its output has no known format"
    return (
        f"`each_failure` needs a check that names files, and `{one_line(run.command, 160)}` fails with none: {cause}. "
        f"Have it print lines such as `path:12: message`, or use one task. It printed:\n{tail(run.process.output, 600)}"
    )
