"""Takes a task's work from its private copy to its destination, at once or when a caller asks for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from anyio import to_thread

from ossbridge.checks.check import Check
from ossbridge.checks.regression import RegressionCheck
from ossbridge.checks.verdict import Verdict
from ossbridge.delivery import destination_for
from ossbridge.delivery.destination import Commit, Landing, Refusal, Verify, relative
from ossbridge.delivery.held import HeldStore, refuse_unchanged
from ossbridge.errors import BadInput, BridgeError, ungrouped
from ossbridge.events import Activity, Notice, Steer
from ossbridge.host import Host
from ossbridge.options import TaskOptions
from ossbridge.providers.base import Job
from ossbridge.providers.slot import Slot
from ossbridge.receipt import CheckResult, Receipt
from ossbridge.receipts.earlier import EarlierWork
from ossbridge.receipts.items import item_checks, item_states
from ossbridge.receipts.stored import stored_receipt
from ossbridge.sessions.access import Access
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.settings import MODES, Apply, Settings
from ossbridge.store.queues import Queues
from ossbridge.store.sessions import Session
from ossbridge.tasks.guarded_host import GuardedHost
from ossbridge.text import one_line, scrub, tail
from ossbridge.tools.policy import Permissions
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import ChangeSet, named
from ossbridge.workspace.changes.changeset import NO_CHANGES
from ossbridge.workspace.changes.report import report
from ossbridge.workspace.changes.unapplied import Held
from ossbridge.workspace.private import PrivateWorkspace
from ossbridge.workspace.workspace import Waiter

DIFF_CHARACTERS = 6_000
NOT_REDONE = "The work could not be redone on the present files, so its first version is kept."
FINISHED = ("completed", "needs_review", "conflict")
"""The statuses of a task whose check has passed."""


class Work(Protocol):
    """Whatever does a task's work. After a conflict it is run once more."""

    @property
    def check(self) -> Check | None: ...

    async def run(self) -> Verdict: ...


@dataclass
class Delivery:
    job: Job
    keeper: SessionKeeper
    waiter: Waiter
    earlier: EarlierWork

    async def make_copy(self, base: ChangeSet = NO_CHANGES) -> None:
        """Fill the task's private copy, if it has one. No task begins on half of a merge that was killed."""
        await self.keeper.sweep()
        if not isinstance(workspace := self.job.workspace, PrivateWorkspace):
            return
        await self.job.journal.emit(Activity("Copying the workspace"))
        if self.job.options.get("question"):
            await workspace.fill(base)
            return
        await workspace.begin(base)
        if workspace.held.conflicts:
            await self.job.journal.emit(Steer(await _news(workspace, None)))

    async def run(self, work: Work) -> Verdict:
        """Have the work done, and land it if it is completed. After a conflict it is done once more."""
        verdict = await work.run()
        if not self.job.workspace.is_private:
            return verdict
        refusal = await self._deliver(verdict, work.check)
        if refusal and refusal.status == "conflict" and (refusal.paths or refusal.check):
            verdict, refusal = await self._redo(work, verdict, refusal)
        if refusal:
            return replace(verdict, status=refusal.status, error=refusal.reason, conflicts=refusal.paths)
        return verdict

    async def land(self, check: Check | None = None) -> Refusal | None:
        """Land the session's unapplied work, unasked. It must pass the checks of all tasks that had a hand in it."""
        own = check.command if check else self.job.options.get("check")
        others = self._earlier_checks(own)
        refusal = await self.land_checked_by([*filter(None, [own]), *others], logged=check)
        if refusal and refusal.check and refusal.check.command in others:
            return Refusal(
                "Nothing was applied, because the work includes that of an earlier task, whose check "
                f"`{one_line(refusal.check.command, 160)}` fails. Read the diff, and apply it if it is right.",
                "needs_review",
            )
        return refusal

    async def land_checked_by(
        self, commands: Sequence[str], commits: Sequence[Commit] = (), logged: Check | None = None
    ) -> Refusal | None:
        """Land the unapplied work, with these commands as its checks. Only a run of the check `logged` is logged."""
        journal, verify = self.job.journal, _verifier(self.job, commands, logged)
        session = self.keeper.store.get(journal.session_id)
        destination = HeldStore if journal.started.apply == "manual" else destination_for
        landing = Landing(journal, self._copy, verify, self.waiter, commits=commits)
        return await destination(journal.started, session, self.keeper.workspaces).land(landing)

    @property
    def _copy(self) -> PrivateWorkspace:
        assert isinstance(self.job.workspace, PrivateWorkspace)
        return self.job.workspace

    async def _deliver(self, verdict: Verdict, check: Check | None) -> Refusal | None:
        await self._copy.collect()
        if verdict.status != "completed" or self.job.gate.mode == "plan":
            return None
        is_checked = check or self.job.options.get("regression_check")
        if is_checked and not self._earlier_checks(check.command if check else None):
            await self._copy.mark_checked()
        return await self.land(check)

    async def _redo(self, work: Work, first: Verdict, refusal: Refusal) -> tuple[Verdict, Refusal | None]:
        """Have the work redone on the present files. If that goes badly, the finished first version is kept."""
        workspace = self._copy
        await workspace.fill(workspace.base.changes)
        await self.job.journal.emit(Steer(await _news(workspace, refusal.check)))
        first_version, cause = workspace.held, None
        try:
            with ungrouped():
                redone = await work.run()
        except BridgeError as error:
            redone, cause = Verdict("failed"), error
        await workspace.collect()
        if redone.status not in FINISHED:
            why = cause.problem if cause else "The check kept failing."
        elif overwrites := workspace.held.overwrites - first_version.overwrites:
            why = f"The redo took out what you had changed in {named(overwrites)}."
        else:
            return redone, await self._deliver(redone, work.check)
        await to_thread.run_sync(workspace.unapplied.save, first_version)
        await self.job.journal.emit(Notice(f"{NOT_REDONE} {why}", kind="not_redone"))
        return replace(first, cause=cause), refusal

    def _earlier_checks(self, own: str | None) -> list[str]:
        """Return the checks, other than `own`, of the earlier tasks whose unapplied work the copy holds."""
        session_id, held = self.job.journal.session_id, self._copy.held
        commands = (self.keeper.started(session_id, stage.seq).check for stage in held.earlier if stage.own)
        return [command for command in dict.fromkeys(commands) if command and command != own]


def _verifier(job: Job, commands: Sequence[str], logged: Check | None = None) -> Verify | None:
    async def verify() -> CheckResult:
        for command in commands:
            if logged and command == logged.command:
                result = await logged.run()
            else:
                result = (await Check(command, job).run_in(job.workspace)).result()
            if not result.passed:
                return result
        return await RegressionCheck(suite, job).run_on_merged_files() if suite else result

    suite = job.options.get("regression_check")
    return verify if commands or suite else None


def how_to_apply(given: TaskOptions, keeper: SessionKeeper, session: Session, settings: Settings) -> Apply | None:
    """Return what was chosen, if anything. Unapplied work goes on in a copy, and to ask otherwise is `BadInput`."""
    asked = None if given.get("question") else given.get("apply")
    if not (held := keeper.unapplied(session.id).load()):
        return "direct" if given.get("question") else asked or settings.for_project(session.cwd).apply
    if asked == "direct":
        raise BadInput(f"Session {session.id} has unapplied work. Apply it or undo it first, or leave `apply` out.")
    return asked or keeper.started(session.id, held.seq).apply


async def apply_task(
    keeper: SessionKeeper, access: Access, queues: Queues, session: Session, host: Host, paths: Sequence[str] = ()
) -> Receipt:
    """Land unapplied work that a caller asks for, and return the receipt of its task as that stands afterwards."""
    wanted = relative(session.cwd, paths)
    async with keeper.hold(session, GuardedHost(host, access.settings)) as journal:
        if not (held := keeper.unapplied(session.id).load()):
            raise BadInput(f"Session {session.id} has no unapplied work. It was applied or undone, or there was none.")
        refuse_unchanged(held.changes, wanted)
        started = keeper.started(session.id, held.seq)
        of_items = item_checks(keeper.store, item_states(keeper.store, session.id))
        commands = list(filter(None, dict.fromkeys((_passed_check(keeper, session, held), *of_items))))
        # The check gets no more rights than the task had, or than this caller may have.
        max_mode = access.settings.max_mode if host.remote else MODES[-1]
        if max_mode == "plan":
            raise BadInput("This server's max_mode, plan, lets no caller change files. Have the operator raise it.")
        permissions = Permissions(min(started.mode, max_mode, key=MODES.index))
        destination = destination_for(started, session, keeper.workspaces)
        origin = destination.origin(keeper.store, held.seq)
        async with keeper.workspaces.lease_private(session.cwd, session.id, held.seq, origin=origin) as workspace:
            suite = _receipt(keeper, session, held.seq).regression_check
            options: TaskOptions = {"regression_check": suite.command if suite and suite.passed else None}
            job = await Job.of(journal, workspace, permissions, options, access.settings)
            waiter = Slot(queues, journal.emit)
            landing = Landing(journal, workspace, _verifier(job, commands), waiter, wanted, is_asked=True)
            refusal = await destination.land(landing)
        receipt = _receipt(keeper, session, held.seq)
    if refusal:
        receipt = replace(receipt, status=refusal.status, error=refusal.reason, conflicts=refusal.paths)
        return scrub(replace(receipt, check=refusal.check or receipt.check))
    if rest := keeper.unapplied(session.id).load():
        unchecked = " The check has not been run on that part alone." if commands else ""
        part = f"Only a part of the work was applied.{unchecked} Still unapplied: {named(rest.changes.files)}."
        return replace(receipt, warnings=(TaskWarning("applied_in_part", part), *receipt.warnings))
    return receipt


def _passed_check(keeper: SessionKeeper, session: Session, held: Held) -> str:
    """Return the latest check that the work was given, if it passed. Failed work is applied as it is, unchecked."""
    for stage in reversed((*held.earlier, held)):
        if command := keeper.started(session.id, stage.seq).check:
            return command if _receipt(keeper, session, stage.seq).status in FINISHED else ""
    return ""


def _receipt(keeper: SessionKeeper, session: Session, seq: int) -> Receipt:
    task = keeper.store.task_at(session.id, seq)
    receipt = task and stored_receipt(keeper.store, task)
    assert receipt, "Every task of a session that is held has ended."
    return receipt


async def _news(workspace: PrivateWorkspace, failure: CheckResult | None) -> str:
    """Return what the agent is told when its work no longer fits the user's files."""
    held = workspace.held
    if failure and not held.conflicts:
        return (
            "Your work was put into a fresh copy of the user's present files, which is your workspace now. There the "
            f"check fails, with exit code {failure.exit_code}:\n{tail(failure.output, 3_000)}\n"
            "The user may have changed something. Also, what commands write to ignored paths is not kept: write such "
            "a file with the edit tool if the project needs it. Fix that without losing the user's changes."
        )
    lost = await to_thread.run_sync(report, held.changes.narrow(held.conflicts.__contains__), workspace.blobs)
    diff = workspace.secrets.masked(lost.diff)
    return (
        "The user's files changed while you worked. Your workspace now has those changes, and yours where they fit.\n"
        f"Yours did not fit these files, which are as the user left them: {named(held.conflicts)}. Read them, and "
        f"make your change again without losing the user's. It was:\n{diff[:DIFF_CHARACTERS]}"
    )
