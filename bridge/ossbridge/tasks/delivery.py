"""How work reaches the user's files from a private copy, and what is asked of finished work before that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from anyio import to_thread

from ossbridge.checks.check import Check
from ossbridge.checks.verdict import Verdict
from ossbridge.errors import BadInput, BridgeError, ungrouped
from ossbridge.events import Activity, Notice, Steer, TaskStarted
from ossbridge.host import Host
from ossbridge.options import TaskOptions
from ossbridge.providers.base import Job
from ossbridge.providers.slot import Slot
from ossbridge.receipt import CheckResult, Receipt
from ossbridge.receipts.earlier import EarlierWork
from ossbridge.receipts.stored import stored_receipt
from ossbridge.sessions.access import Access
from ossbridge.sessions.apply import Conflict, files_of, merge
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.settings import MODES, Apply, Settings
from ossbridge.store.queues import Queues
from ossbridge.store.sessions import Session
from ossbridge.tasks.work import Attempts
from ossbridge.text import scrub, tail
from ossbridge.tools.policy import Permissions
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import named
from ossbridge.workspace.changes.report import report
from ossbridge.workspace.copies.copy import Copy
from ossbridge.workspace.copies.unapplied import Steps
from ossbridge.workspace.workspace import Waiter, Workspace

DIFF_CHARACTERS = 6_000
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

    async def run(self, work: Attempts) -> Verdict:
        """Have the work done, and under `on_success` merge it. After a conflict it is done once more."""
        ending, conflict = await self._deliver(await work.run(), work.check)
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
        if redone.status in ("completed", "needs_review"):
            ending, conflict = await self._deliver(redone, work.check)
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
            if check:
                return await check.run()
            run = await Check(command, self.job).run_in(workspace)
            return run.result()

        return await merge(self.keeper.workspaces, self.job.journal, workspace, recheck, self.waiter, paths, patience)

    @property
    def _workspace(self) -> Workspace:
        return self.job.context.workspace

    async def _deliver(self, ending: Verdict, check: Check | None) -> tuple[Verdict, Conflict | None]:
        copy = self._workspace.copy
        await self._workspace.collect()
        if not copy or ending.status not in ("completed", "needs_review") or self.job.gate.mode == "plan":
            return ending, None
        if check and (work := copy.unapplied.load()):
            copy.unapplied.save(replace(work, check=check.command, checked_on=copy.basis))
        if ending.status != "completed" or self.job.options.get("apply") != "on_success":
            return ending, None
        return ending, await self.merge(check)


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
