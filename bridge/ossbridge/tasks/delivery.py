"""How work reaches the user's files from a private copy, and what is asked of finished work before that."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from anyio import to_thread

from ossbridge.checks.verdict import Verdict
from ossbridge.errors import BadInput, BridgeError, ungrouped
from ossbridge.events import Activity, Notice, Steer, TaskStarted
from ossbridge.host import Host
from ossbridge.options import TaskOptions
from ossbridge.providers.base import Job
from ossbridge.providers.slot import Slot
from ossbridge.receipt import CheckResult, Receipt
from ossbridge.receipts.earlier import EarlierWork
from ossbridge.receipts.from_log import final_receipt
from ossbridge.receipts.stored import stored_receipt
from ossbridge.receipts.warnings.tests import any_weakening, is_test_file, touched_tests
from ossbridge.sessions.access import Access
from ossbridge.sessions.apply import Conflict, files_of, merge
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.settings import MODES, Apply, Settings
from ossbridge.store.queues import Queues
from ossbridge.store.sessions import Session, TaskId
from ossbridge.tasks.check import Check
from ossbridge.tasks.work import Attempts
from ossbridge.text import one_line, scrub, tail
from ossbridge.tools.policy import Permissions
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import named
from ossbridge.workspace.changes.report import report
from ossbridge.workspace.copies.copy import Copy
from ossbridge.workspace.copies.unapplied import Steps
from ossbridge.workspace.workspace import Waiter, Workspace

DIFF_CHARACTERS = 6_000
HELD_BACK = "Not applied, because the pass may rest on weakened tests. Read the diff, and apply it if it is right."
NOT_REDONE = "The work could not be redone on the present files, so its first version is kept."
PATIENCE_SECONDS = 20
"""How long a caller who applies work waits for another task that writes in the folder."""


@dataclass
class Delivery:
    job: Job
    keeper: SessionKeeper
    waiter: Waiter
    earlier: EarlierWork

    async def make_copy(self) -> None:
        """If the task is to have one. No task begins on half of a merge that was killed."""
        await self.keeper.sweep()
        if copy := self._workspace.copy:
            await self.job.journal.emit(Activity("Copying the workspace"))
            conflicts = await self._workspace.fill_copy()
            copy.is_tracked = not self.job.options.get("question")
            if conflicts and copy.is_tracked:
                await self.job.journal.emit(Steer(await _news(copy, Conflict(conflicts))))

    async def run(self, work: Attempts, task: TaskId) -> Verdict:
        """Have the work done, and under `on_success` merge it. After a conflict it is done once more."""
        ending, conflict = await self._deliver(await work.run(), work.check, task)
        if not (conflict and (copy := self._workspace.copy)):
            return ending
        conflicts = await self._workspace.fill_copy()
        copy.is_tracked = True
        await self.job.journal.emit(Steer(await _news(copy, replace(conflict, paths=conflicts))))
        cause = None
        try:
            with ungrouped():
                redone = await work.run()
        except BridgeError as error:
            redone, cause = Verdict("failed"), error
        if redone.status == "completed":
            ending, conflict = await self._deliver(redone, work.check, task)
        else:
            # `conflict` means finished work, which the caller may yet apply. So the first version is the one to keep.
            copy.give_up()
            why = cause.problem if cause else "The check kept failing."
            await self.job.journal.emit(Notice(f"{NOT_REDONE} {why}", kind="not_redone"))
        if conflict is None:
            return ending
        return replace(ending, status="conflict", error=str(conflict), conflicts=conflict.paths, cause=cause)

    async def merge(
        self, check: Check | None = None, paths: Sequence[str] = (), patience: float | None = None
    ) -> Conflict | None:
        """The session's unapplied work, into the user's files. The job's workspace is a private one."""
        workspace = self._workspace

        async def recheck(command: str) -> CheckResult:
            return await (check.run() if check else Check(command, self.job, self.earlier, None).run_in(workspace))

        return await merge(self.keeper.workspaces, self.job.journal, workspace, recheck, self.waiter, paths, patience)

    @property
    def _workspace(self) -> Workspace:
        return self.job.context.workspace

    async def _deliver(self, ending: Verdict, check: Check | None, task: TaskId) -> tuple[Verdict, Conflict | None]:
        copy = self._workspace.copy
        await self._workspace.collect()
        if ending.status != "completed" or self.job.gate.mode == "plan":
            return ending, None
        if check:
            if copy and (work := copy.unapplied.load()):
                copy.unapplied.save(replace(work, check=check.command, checked_on=copy.basis))
            await self._try_original_tests(check, task)
        if not copy or self.job.options.get("apply") != "on_success":
            return ending, None
        for warning in self._workspace.take_warnings():
            await self.job.journal.emit(Notice.of(warning))
        receipt = await final_receipt(task, self.job.journal, self._workspace, self.earlier, ending, time.time())
        if any_weakening(receipt.warnings):
            await self.job.journal.emit(Notice(HELD_BACK, kind="held_back"))
            return ending, None
        return ending, await self.merge(check)

    async def _try_original_tests(self, check: Check, task: TaskId) -> None:
        workspace, emit = self._workspace, self.job.journal.emit
        touched = set(await to_thread.run_sync(touched_tests, await workspace.report_since(self.earlier.starts)))
        # A source file with tests inside cannot be put back without the work.
        if not (paths := set(filter(is_test_file, touched))):
            return
        await emit(Activity("Running the check with the original tests"))
        steps, content = await workspace.steps_since(self.earlier.starts)
        tests = {path: step for path, step in steps.items() if scrub(path) in paths}
        try:
            async with self._spare_copy(task) as spare:
                assert spare.copy
                await spare.copy.put({path: step.before for path, step in tests.items()}, content)
                if (result := await check.run_in(spare)).passed:
                    return
                await spare.copy.put({path: step.after for path, step in tests.items()}, content)
                if spare is not workspace and not (await check.run_in(spare)).passed:
                    raise BadInput("It fails in a private copy with the task's tests too.")
        except (BridgeError, OSError) as error:
            await emit(Notice(f"The check could not be run with the original tests. {error}", kind="not_rerun"))
            return
        how = one_line(result.summary or f"exit code {result.exit_code}", 200)
        sentence = f"The check fails with these tests as they were before the task ({how}): {named(paths)}."
        await emit(Notice(sentence, kind="original_tests_fail"))

    @asynccontextmanager
    async def _spare_copy(self, task: TaskId) -> AsyncIterator[Workspace]:
        """The task's files, where they may be spoilt. A private copy is that already, once its work is collected."""
        if self._workspace.copy:
            yield self._workspace
            return
        workspaces, root, seq = self.keeper.workspaces, self._workspace.root, self.keeper.store.start_of(task)
        copy = workspaces.copies.of(root, task.session_id, seq)
        async with workspaces.lease(root, task.session_id, seq, copy=copy) as spare:
            await spare.fill_copy()
            yield spare


def how_to_apply(given: TaskOptions, keeper: SessionKeeper, session: Session, settings: Settings) -> Apply:
    """A session with unapplied work goes on in its copy. Raises `BadInput` if the caller asks otherwise."""
    asked = None if given.get("question") else given.get("apply")
    if not (work := keeper.workspaces.copies.unapplied(session.id).load()):
        return "direct" if given.get("question") else asked or settings.for_project(session.cwd).apply
    if asked == "direct":
        raise BadInput(f"Session {session.id} has unapplied work. Apply it or undo it first, or leave `apply` out.")
    return asked or _start_of(keeper, session, work.task).apply


async def apply_task(
    keeper: SessionKeeper, access: Access, queues: Queues, session: Session, host: Host, paths: Sequence[str] = ()
) -> Receipt:
    """The receipt of the task whose work it is, as that stands afterwards."""
    async with keeper.hold(session, host) as journal:
        if not (work := keeper.workspaces.copies.unapplied(session.id).load()):
            raise BadInput(f"Session {session.id} has no unapplied work. It was applied or undone, or there was none.")
        # The check gets no more rights than the task had, or than this caller may have.
        modes = (_start_of(keeper, session, work.task).mode, access.settings.max_mode if host.remote else MODES[-1])
        if (mode := min(modes, key=MODES.index)) == "plan" and modes[1] == "plan":
            raise BadInput("This server's max_mode, plan, lets no caller change files. Have the operator raise it.")
        copy = keeper.workspaces.copies.of(session.cwd, session.id, work.task)
        async with keeper.workspaces.lease(session.cwd, session.id, work.task, copy=copy) as workspace:
            job = await Job.of(journal, workspace, Permissions(mode), {}, access.settings)
            conflict = await Delivery(job, keeper, Slot(queues, journal.emit), EarlierWork()).merge(
                None, paths, PATIENCE_SECONDS
            )
        task = keeper.store.task_at(session.id, work.task)
        receipt = task and stored_receipt(keeper.store, task)
    assert receipt
    if conflict:
        check = conflict.check or receipt.check
        return scrub(replace(receipt, status="conflict", error=str(conflict), conflicts=conflict.paths, check=check))
    if rest := copy.unapplied.load():
        unchecked = " The check has not been run on that part alone." if work.check else ""
        part = f"Only a part of the work was applied.{unchecked} Still unapplied: {named(files_of(rest.steps))}."
        return replace(receipt, warnings=(TaskWarning("applied_in_part", part), *receipt.warnings))
    return receipt


def _start_of(keeper: SessionKeeper, session: Session, seq: int) -> TaskStarted:
    started = keeper.store.records(session.id, seq, seq + 1)[0].event
    assert isinstance(started, TaskStarted)
    return started


async def _news(copy: Copy, conflict: Conflict) -> str:
    """What the agent is told when its work no longer fits the user's files."""
    told = [
        "The user's files changed while you worked. Your workspace now has those changes, and yours where they fit."
    ]
    if conflict.paths and (work := copy.unapplied.load()):
        steps: Steps = {path: work.steps[path] for path in conflict.paths}
        diff = (await to_thread.run_sync(report, steps, {}, copy.unapplied.content)).diff
        told.append(
            f"Yours did not fit these files, which are as the user left them: {named(conflict.paths)}. Read them, and "
            f"make your change again without losing the user's. It was:\n{diff[:DIFF_CHARACTERS]}"
        )
    elif result := conflict.check:
        told.append(
            f"Together they fail the check, with exit code {result.exit_code}:\n{tail(result.output, 3_000)}\n"
            "Fix that without losing the user's changes."
        )
    return "\n".join(told)
