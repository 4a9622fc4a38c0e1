"""A git branch of the session's own. Work lands there as commits, and the user's files are not touched."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

import anyio
from anyio import to_thread

from ossbridge.delivery.destination import (
    REDO,
    SUBJECT_CHARACTERS,
    Commit,
    Destination,
    Landing,
    Refusal,
    Target,
    Undoing,
    check_afresh,
    chosen,
    commits_of_items,
    conflict_in,
    undo_receipt,
)
from ossbridge.errors import BadInput, UndoRefused
from ossbridge.events import Applied, Checked, Notice, TaskStarted, Undone
from ossbridge.findings.counts import plural
from ossbridge.receipt import CheckResult, MadeCommit, Receipt
from ossbridge.receipts.stored import merges
from ossbridge.store.journal import Journal
from ossbridge.store.sessions import Session, Sessions
from ossbridge.text import one_line
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import ChangeSet, named
from ossbridge.workspace.changes.changeset import NO_CHANGES
from ossbridge.workspace.changes.unapplied import Held, Merging
from ossbridge.workspace.commits import Git
from ossbridge.workspace.workspace import Origin


class Branch(Destination):
    @classmethod
    async def prepare(cls, store: Sessions, session: Session, target: Target) -> Target:
        return await to_thread.run_sync(_prepare, session.cwd, target, _is_own(store, session.id, target.name))

    def origin(self, store: Sessions, seq: int) -> Origin:
        made = [commit.id for applied in merges(store, self.session.id, seq) for commit in applied.commits]
        return Origin(commit=made[-1] if made else self.started.commit)

    async def land(self, landing: Landing) -> Refusal | None:
        workspace, parent = landing.workspace, landing.workspace.origin.commit
        if self.session.parent:
            return Refusal(f"This work is for the branch of session {self.session.parent}. Apply it through that one.")
        if chosen(workspace.held.changes, landing.paths) != workspace.held.changes:
            raise BadInput("A branch takes all of the work. Undo the paths that you do not want, then apply the rest.")
        if landing.verify and not workspace.held.checked_on:
            await workspace.fill()
            refusal = None if workspace.held.conflicts else await check_afresh(workspace, landing.verify)
            if refusal:
                return refusal
        held = workspace.held
        if held.conflicts:
            return conflict_in(held.conflicts)
        tip = await to_thread.run_sync(self._git.commit_of, self._ref)
        is_foreign = bool(tip) and not _is_own(landing.journal.store, self.session.id, self._name)
        refusal = await to_thread.run_sync(self._refusal, held.changes, parent, tip, is_foreign)
        if refusal:
            return refusal
        whole = Commit(self.started.prompt, self._last_check(landing.journal, held), NO_CHANGES)
        parts = landing.commits or commits_of_items(landing.journal.store, self.session.id, held.changes) or [whole]
        commits = await to_thread.run_sync(self._make_commits, parent, parts, held.changes)
        merging = Merging(held.changes, tuple(held.changes), landing.journal.next_seq, commits, is_new_branch=not tip)
        with anyio.CancelScope(shield=True):
            held = replace(held, merging=merging)
            await self.save(held)
            try:
                if commits:
                    await to_thread.run_sync(self._move, tip, commits[-1].id)
            finally:
                await self.settle(landing.journal, held)
        return None

    async def undo(self, undoing: Undoing) -> Receipt | None:
        landings = [one for one in merges(undoing.journal.store, self.session.id, undoing.seq) if one.commits]
        changes = undoing.receipt.changes
        if not landings:
            return None
        if undoing.paths and "." not in undoing.paths:
            raise BadInput(f"The task's work is on the branch {self._name}, and is undone whole. Name no paths.")
        if undoing.receipt.session_id != self.session.id:
            raise UndoRefused(f"This session is a fork. The branch belongs to {undoing.receipt.session_id}.")
        last, before = landings[-1].commits[-1].id, "" if landings[0].is_new_branch else self.started.commit

        def work() -> None:
            tip = self._git.commit_of(self._ref)
            if tip not in (last, before):
                raise UndoRefused(f"Nothing was undone, because {self._name} has moved since. Use git to change it.")
            if tip == last and self._git.is_checked_out(self._ref):
                raise UndoRefused(f"Nothing was undone, because {self._name} is checked out. Leave it first.")
            if others := [name for name in self._git.branches_with(landings[0].commits[0].id) if name != self._name]:
                raise UndoRefused(f"Nothing was undone, because the work is in {named(others)} too. Use `git revert`.")
            if tip == last:
                self._move(last, before)

        with anyio.CancelScope(shield=True):
            await to_thread.run_sync(work)
            await undoing.journal.emit(Undone(undoing.seq, tuple(change.path for change in changes)))
        done = f"was put back to {before[:12]}" if before else "was removed"
        kept = TaskWarning("kept", f"The branch {self._name} {done}. Until git prunes it, the work is commit {last}.")
        return undo_receipt(undoing, changes, [kept])

    @property
    def _name(self) -> str:
        return self.started.target

    @property
    def _ref(self) -> str:
        return f"refs/heads/{self._name}"

    @property
    def _git(self) -> Git:
        return Git.around(self.session.cwd)

    def _refusal(self, changes: ChangeSet, parent: str, tip: str, is_foreign: bool) -> Refusal | None:
        git = self._git
        if is_foreign:
            cause = f"someone has made a branch {self._name} meanwhile. The work is kept: follow up with another name."
        elif tip not in ("", parent):
            cause = f"{self._name} has moved meanwhile. {REDO}"
        elif git.is_checked_out(self._ref):
            cause = f"{self._name} is checked out. The work is kept: check out another branch, and apply it."
        elif paths := git.cannot_commit(changes.files, parent):
            cause = (
                f"these are ignored or in another repository: {named(paths)}. The work is kept: undo those paths, and "
                "apply the rest."
            )
        else:
            return None
        return Refusal(f"Nothing was committed, because {cause}")

    def _make_commits(self, parent: str, parts: Sequence[Commit], whole: ChangeSet) -> tuple[MadeCommit, ...]:
        """The last one also gets what no part has, such as code that the check of the whole generated."""
        earlier = reduce(ChangeSet.compose, (part.changes for part in parts[:-1]), NO_CHANGES)
        parts = [*parts[:-1], replace(parts[-1], changes=earlier.invert().compose(whole))]
        git, blobs = self._git, self.workspaces.unapplied(self.session.id).blobs
        made = []
        for part in parts:
            subject = one_line(part.subject.strip().partition("\n")[0], SUBJECT_CHARACTERS)
            commit = git.commit(parent, part.changes, blobs, f"{subject}\n\n{_body(part.check)}\n")
            if commit != parent:
                made.append(MadeCommit(commit, subject))
            parent = commit
        return tuple(made)

    def _move(self, old: str, new: str) -> None:
        """Move the branch in one step, unless it is no longer at `old`. An empty commit stands for no branch."""
        arguments = (self._ref, new, old) if new else ("-d", self._ref, old)
        self._git.run("update-ref", "-m", f"ossbridge: session {self.session.id}", *arguments)

    async def settle(self, journal: Journal, held: Held) -> None:
        """Log the landing if the branch has its commits. Otherwise the work stays held."""
        merging = held.merging
        assert merging
        tip = await to_thread.run_sync(self._git.commit_of, self._ref)
        if merging.commits and tip != merging.commits[-1].id:
            await self.save(replace(held, merging=None))
            return
        if held.changes:
            await self.workspaces.record(self.session.cwd, self.session.id, held.seq, held.changes)
        await self.log_landed(journal, held)

    def _last_check(self, journal: Journal, held: Held) -> CheckResult | None:
        events = (
            record.event for record in reversed(journal.store.records(self.session.id, held.seq, kinds=[Checked]))
        )
        results = (event.result for event in events if isinstance(event, Checked) and not event.baseline)
        return next((result for result in results if result.command == self.started.check), None)


def _prepare(root: Path, target: Target, is_own: bool) -> Target:
    name = target.name
    git, ref, shown = Git.around(root), f"refs/heads/{name}", one_line(name, 100)
    is_odd = name.startswith("-") or name in ("HEAD", "@") or "\0" in name
    if is_odd or git.run("check-ref-format", "--normalize", ref, may_fail=True) != ref:
        raise BadInput(f"`{shown}` is no valid name for a branch.")
    if not all(git.run("var", f"GIT_{who}_IDENT", may_fail=True) for who in ("AUTHOR", "COMMITTER")):
        raise BadInput("`branch` needs your identity. Set user.name and user.email with `git config`.")
    if is_own and (tip := git.commit_of(ref)):
        if git.is_checked_out(ref):
            raise BadInput(f"The branch {shown} is checked out. Leave it, or set `apply` to direct to work here.")
        return replace(target, commit=tip)
    for other in git.run("for-each-ref", "--format=%(refname)", "refs/heads").splitlines():
        if f"{other}/".startswith(f"{ref}/") or ref.startswith(f"{other}/"):
            raise BadInput(f"A branch {other.removeprefix('refs/heads/')} exists already. Give `branch` a new name.")
    if not (head := git.commit_of("HEAD")):
        raise BadInput("`branch` starts from HEAD, and this repository has no commit yet.")
    if not (paths := git.uncommitted()):
        return replace(target, commit=head)
    left_out = f"The work started from HEAD, and so without what you had not committed: {named(paths)}."
    return replace(target, commit=head, notice=Notice(left_out, kind="uncommitted"))


def _is_own(store: Sessions, session_id: str, name: str) -> bool:
    """Whether a task of the session made this branch, and was not undone."""
    branches, made = {}, set()
    for record in store.records(session_id, kinds=[TaskStarted, Applied, Undone]):
        match event := record.event:
            case TaskStarted():
                branches[record.seq] = event.target
            case Applied(commits=[_, *_]) if branches[event.task] == name:
                made.add(event.task)
            case Undone(discarded=False):
                made.discard(event.task)
    return bool(made)


def _body(check: CheckResult | None) -> str:
    if check is None:
        return "No check was run."
    if check.passed:
        outcome = "passed"
    elif check.fixed and check.remaining:
        outcome = f"has {plural(check.remaining, 'finding')} left"
    else:
        outcome = f"failed with exit code {check.exit_code}"
    return f"The check {outcome}: {one_line(check.command, 500)}\n{check.summary}".rstrip()
