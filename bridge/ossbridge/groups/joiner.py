"""Joins the work of a group's items into that of the group's own task, which delivers it as any task does."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import anyio
from anyio import to_thread

from ossbridge.checks.check import Check
from ossbridge.checks.earned import Scrutiny
from ossbridge.checks.regression import RegressionCheck
from ossbridge.checks.run import CheckRun
from ossbridge.checks.verdict import Verdict
from ossbridge.errors import BadInput, ungrouped
from ossbridge.events import Notice, Planned, RoundUsage
from ossbridge.groups.commits import CommitPlan
from ossbridge.groups.group import Child, Group
from ossbridge.groups.outcome import FirstFailures
from ossbridge.groups.whole import Piece, WholeCheck, stacked
from ossbridge.receipt import CheckResult, Receipt, Status
from ossbridge.receipts.items import item_checks
from ossbridge.store.exports.facts import total
from ossbridge.store.sessions import TaskId
from ossbridge.tasks.delivery import Delivery
from ossbridge.tasks.request import TaskRequest
from ossbridge.text import scrub
from ossbridge.workspace.changes import ChangeSet, named
from ossbridge.workspace.changes.blobs import Blobs
from ossbridge.workspace.changes.changeset import NO_CHANGES
from ossbridge.workspace.changes.merge import rebase
from ossbridge.workspace.changes.unapplied import Held
from ossbridge.workspace.private import PrivateWorkspace
from ossbridge.workspace.survey import survey

SUITE_HEAD_START = 2
"""In seconds."""
NOT_STORED = ("cwd", "session_id", "mode", "detach", "each", "each_file")

Prepare = Callable[[Child], Awaitable[TaskRequest | None]]
"""Returns a child's request just before it starts, or None if it has nothing to do any more."""
Objector = Callable[[ChangeSet], Awaitable[str]]
"""Is given `base` as it would be with one more item's work, and returns why that is not kept, or nothing."""


@dataclass
class Joiner:
    """An item keeps its work until the whole is checked, so a kill loses none and the group holds only what passed."""

    group: Group
    request: TaskRequest
    delivery: Delivery
    whole: WholeCheck
    survey: str
    """It is taken once, so that all items' prompts begin alike."""
    base: ChangeSet = NO_CHANGES
    """All that has joined, on top of what the group started from."""
    _start: ChangeSet = NO_CHANGES
    _pieces: dict[str, Piece] = field(default_factory=dict)
    _commits: CommitPlan = field(init=False)
    _first_failures: FirstFailures = field(default_factory=FirstFailures)
    _joining: anyio.Lock = field(default_factory=anyio.Lock)

    @classmethod
    async def begin(cls, group: Group, request: TaskRequest, delivery: Delivery, names: Sequence[str]) -> Self:
        """Store the plan with these items, and fill the group's own copy."""
        job = delivery.job
        options = {name: value for name, value in request.options.items() if name not in NOT_STORED}
        kept = tuple(group.items) if request.resumes else ()
        await group.log(Planned(tuple(names), request.prompt, options, kept))
        await delivery.make_copy(request.base)
        workspace = job.context.workspace
        whole = WholeCheck(job, group.keeper.workspaces)
        joiner = cls(group, request, delivery, whole, await survey(workspace.roots, job.context.settings))
        held = NO_CHANGES
        if isinstance(workspace, PrivateWorkspace):
            held = workspace.held.changes.without(workspace.held.conflicts)
            joiner.base = joiner._start = workspace.base.changes.compose(held)
            suite = None if request.is_item else job.options.get("regression_check")
            whole.suite = RegressionCheck(suite, job) if suite else None
        joiner._commits = CommitPlan(group.journal, held)
        return joiner

    async def run_first(self, check: Check) -> CheckRun:
        """Run a check before any model time is spent, which refuses one that cannot run. What it writes is no work."""
        workspace = self.delivery.job.context.workspace
        assert isinstance(workspace, PrivateWorkspace)
        try:
            return await check.run_first(self._asked_for)
        finally:
            await workspace.collect(keep=False)

    async def log(self, check: Check, run: CheckRun) -> CheckResult:
        """Make a run on all the work the check's result. It was no call of this task, so a notice names it."""
        await self.group.journal.emit(Notice(f"Check of all the work: {check.command}", "info"))
        return await check.log(run)

    async def plan(self, names: Sequence[str], afresh: Collection[str]) -> None:
        """Store a further pass, in which the items in `afresh` forget their earlier sessions and unfinished work."""
        items = self.group.items
        assert items.plan
        superseded = [items[name].session_id for name in afresh if name in items and items[name].session_id]
        await self.group.log(replace(items.plan, items=tuple(names), kept=tuple(items.keys() - afresh)))
        for session_id in superseded:
            await self._discard_work(session_id)

    async def complete(
        self,
        children: Sequence[Child],
        prepare: Prepare | None = None,
        objection: Objector | None = None,
        check: str | None = None,
    ) -> None:
        """Run the children, check their work whole, give each culprit one redo, and take over what passes.

        `check` is one that passes without them, and must go on passing.
        """
        failed: set[str] = set()

        async def work(child: Child) -> bool:
            if child.name not in self._pieces and child.name not in failed:
                await self._do(child, prepare, objection, failed)
            return child.name in self._pieces

        self.whole.commands = dict.fromkeys(filter(None, (*self._item_checks(), check)))
        for _ in ("first", "redo"):
            async with self._beside_the_suites_first_run():
                await self.group.each(children, work)
            await self._drop_culprits()
            if self.group.stopped or not any(self._why_not_kept(child) for child in children):
                break
        await self._take_over()

    async def deliver(self, verdict: Verdict, check: Check | None = None) -> Verdict:
        """Land what the group holds, even if not all is done. `check` is one that has passed on all of it."""
        workspace, suite = self.delivery.job.context.workspace, self.whole.suite
        if not isinstance(workspace, PrivateWorkspace) or self.delivery.job.gate.mode == "plan":
            return verdict
        if suite and suite.last:
            await self.log(suite, suite.last)
        if not (workspace.held.changes or verdict.status == "completed"):
            return verdict
        if workspace.held.changes:
            # No item has run these checks, so only now can it show whether their pass rests on a changed test.
            scrutiny = await Scrutiny.of(workspace, (), self._asked_for)
            objections = await scrutiny.objections(check, suite if suite and suite.last else None)
            if doubts := tuple(one.warning for one in objections if one.status != "completed"):
                return replace(verdict, status="needs_review", warnings=doubts)
            checked = replace(workspace.held, checked_on=self.whole.checked_on)
            await to_thread.run_sync(workspace.unapplied.save, checked)
        commands = [*self._item_checks(), *([check.command] if check else ())]
        refusal = await self.delivery.land_checked_by(commands, self._commits.in_order)
        if not refusal:
            return verdict
        error = f"{refusal.reason} {verdict.error}".strip()
        return replace(verdict, status=refusal.status, error=error, conflicts=refusal.paths)

    @asynccontextmanager
    async def _beside_the_suites_first_run(self) -> AsyncIterator[None]:
        """A slow suite need not keep the model waiting. One that cannot run says so at once, and is refused first."""
        suite, has_run = self.whole.suite, anyio.Event()

        async def run(suite: Check) -> None:
            await self.run_first(suite)
            has_run.set()

        with ungrouped():
            async with anyio.create_task_group() as tasks:
                if suite and not suite.before:
                    tasks.start_soon(run, suite)
                    with anyio.move_on_after(SUITE_HEAD_START):
                        await has_run.wait()
                yield

    async def _do(self, child: Child, prepare: Prepare | None, objection: Objector | None, failed: set[str]) -> None:
        """Have the child done, unless an earlier task has, and join its work. If others got in its way, repeat that."""
        while True:
            async with self._joining:
                request = await prepare(child) if prepare else child.request
                is_alone = not (child.after or child.request.progress or self._why_not_kept(child))
                base, built_on = (self._start, frozenset[str]()) if is_alone else (self.base, frozenset(self._pieces))
                joined_before = len(self._pieces)
            receipt = self.group.finished(child.name)
            if not receipt:
                if request is None:
                    await self.group.settle(child.name, "completed")
                    return
                # A first run that all items share was made on the files that the group started from.
                baseline = request.baseline if is_alone or request.progress else None
                receipt = await self._run(child, replace(request, base=base, baseline=baseline))
            if not receipt:
                failed.add(child.name)
                return
            async with self._joining:
                has_conflicts = await self._join(child, receipt, built_on, objection)
            if not has_conflicts or len(self._pieces) == joined_before or self.group.stopped:
                return

    async def _run(self, child: Child, request: TaskRequest) -> Receipt | None:
        """Run the child, in its own session if it has had one. Return its receipt if it is completed."""
        group, why_not_kept = self.group, self._why_not_kept(child)
        is_new = not group.items[child.name].session_id
        if why_not_kept:
            request = replace(
                request, prompt=f"{request.prompt}\n\nYour work so far was not kept. {why_not_kept}\nMend that."
            )
        options = request.options | {"apply": "manual"}
        session_id = await group.session_for(child.name)
        tasks_before = group.keeper.store.get(session_id).tasks
        try:
            await group.run(session_id, replace(request, options=options, survey=self.survey, is_item=True))
        except BadInput as error:
            await group.settle(child.name, "failed", str(error))
        finally:
            with anyio.CancelScope(shield=True):
                spent = group.keeper.store.task_records(TaskId(session_id, tasks_before + 1), RoundUsage)
                await group.journal.emit(total(record.event for record in spent))
        if is_new:
            group.stopped = group.stopped or self._first_failures.add(group, child.name)
        return group.finished(child.name)

    async def _join(self, child: Child, receipt: Receipt, built_on: frozenset[str], objection: Objector | None) -> bool:
        """Add the child's work to `base`, or log why not. Return whether that was for a conflict."""
        held = self.group.keeper.unapplied(receipt.session_id).load() or Held(0)
        fit = partial(rebase, root=None, blobs=self._blobs, after=self.base, unite=True)
        fitted = await to_thread.run_sync(fit, held.changes)
        if conflicts := set(fitted.conflicts) - held.by_check:
            await self.group.settle(
                child.name, "conflict", f"Other items changed the same places in {named(conflicts)}."
            )
            return True
        base = self.base.compose(fitted.changes)
        reason = await objection(base) if objection else ""
        if reason:
            await self.group.settle(child.name, "check_failed", reason)
        else:
            self._pieces[child.name] = Piece(child, held.changes.without(fitted.conflicts), receipt.check, built_on)
            self.base = base
        return False

    async def _drop_culprits(self) -> None:
        if self.request.options.get("question"):
            return
        origin = self.delivery.job.context.workspace.origin
        folder = None if origin.commit else origin.sources or self.group.root
        users = (await to_thread.run_sync(rebase, self.base, folder, self._blobs)).conflicts
        for name, piece in list(self._pieces.items()):
            if name in self._pieces and (paths := piece.changes.keys() & users):
                await self._drop(name, "conflict", f"The user has changed the same places in {named(paths)}.")
        while found := await self.whole.culprit(self._start, list(self._pieces.values())):
            await self._drop(found[0].child.name, "check_failed", found[1])

    async def _drop(self, name: str, status: Status, reason: str) -> None:
        """Take a piece out again, with those that follow it or do not fit without it. They keep their work."""
        await self.group.settle(name, status, reason)
        dropped = {name}
        for other, piece in self._pieces.items():
            if piece.child.needs_success and dropped.intersection(piece.child.after):
                await self.group.skip(other, name)
                dropped.add(other)
        rest = {other: piece for other, piece in self._pieces.items() if other not in dropped}
        self.base, added = await to_thread.run_sync(stacked, self._start, rest.values(), self._blobs)
        self._pieces = {other: rest[other] for other in added}
        for other in rest.keys() - added:
            await self.group.settle(other, "conflict", "It was built on the work of an item that was not kept.")

    async def _take_over(self) -> None:
        """Make the pieces the group's own work. Only when that is stored do the items let go of them."""
        workspace = self.delivery.job.context.workspace
        _, added = await to_thread.run_sync(stacked, self._start, self._pieces.values(), self._blobs)
        with anyio.CancelScope(shield=True):
            if isinstance(workspace, PrivateWorkspace):
                await workspace.add(self._start.invert().compose(self.base))
            for name, changes in added.items():
                await self.group.settle(name, "completed", paths=scrub(changes.files))
            for name, changes in added.items():
                await self._discard_work(self.group.items[name].session_id)
                self._commits.add(self._pieces[name], changes)
        self._start, self._pieces = self.base, {}

    async def _discard_work(self, session_id: str) -> None:
        unapplied = self.group.keeper.unapplied(session_id)
        unapplied.discard()
        await to_thread.run_sync(unapplied.release)

    def _why_not_kept(self, child: Child) -> str:
        """Return why the group has not kept the child's finished work, if that is so."""
        ended = self.group.items[child.name].ended
        return ended.error if ended and ended.status in ("conflict", "check_failed") else ""

    def _item_checks(self) -> list[str]:
        return item_checks(self.group.keeper.store, self.group.items)

    @property
    def _asked_for(self) -> str:
        options = self.request.options
        prompts = (subtask["prompt"] for subtask in options.get("subtasks") or ())
        return "\n".join((self.request.prompt, *(options.get("each") or ()), *prompts))

    @property
    def _blobs(self) -> Blobs:
        return self.delivery.job.context.workspace.blobs
