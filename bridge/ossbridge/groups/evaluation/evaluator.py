"""An evaluation from end to end: find the tasks, hide their answers, run each under each setting."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from anyio import to_thread

from ossbridge.errors import BadInput, SessionBusy
from ossbridge.events import Activity
from ossbridge.groups.evaluation import lookalikes, suite
from ossbridge.groups.evaluation.cache import JsonCache
from ossbridge.groups.evaluation.case import Case
from ossbridge.groups.evaluation.grader import Grader
from ossbridge.groups.evaluation.history import GitHistory, PastCommit
from ossbridge.groups.evaluation.mining import MARK, Miner, environment_stamp
from ossbridge.groups.evaluation.results import Evaluation, Setting
from ossbridge.groups.evaluation.trials import Trials
from ossbridge.groups.group import Group
from ossbridge.groups.runner import GroupRunner
from ossbridge.host import Host
from ossbridge.options import TaskOptions
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.settings import LOCAL_AGENT, Settings
from ossbridge.store.sessions import Session
from ossbridge.tasks.request import TaskRequest
from ossbridge.text import scrub
from ossbridge.trees import remove
from ossbridge.workspace.changes import named
from ossbridge.workspace.ignore import Ignores

UNSEARCHED = (
    "Not all of this machine was searched for other copies of the code, in which a model could read the answer."
)
STOPPED = "The server kept failing, so some tasks were not run. Mend that, and run the same command again to resume."

Open = Callable[[Settings], AbstractAsyncContextManager[GroupRunner]]
"""Gives a runner whose tasks run under these settings."""


@dataclass
class Evaluator:
    settings: Settings
    root: Path | None
    """None for the built-in suite."""
    check: str
    commits: int
    most: int | None
    grid: Sequence[Setting]
    limits: TaskOptions
    host: Host
    _warnings: list[str] = field(default_factory=list)

    async def run(self, open_with: Open) -> Evaluation:
        self._vet()
        history = GitHistory(self.root) if self.root else None
        commits = await to_thread.run_sync(history.commits, self.commits) if history else []
        hidden = await self._hiding_places(history, commits) if history else [suite.FOLDER]
        async with open_with(self._sealed(hidden)) as runner:
            # What would fail every task is to show before any mining.
            await self._at_once(runner)
            lock = runner.keeper.store.database.lock("evaluation")
            if not lock.try_acquire():
                raise SessionBusy("Another evaluation is running, and each would spoil the other's times. Wait for it.")
            try:
                await to_thread.run_sync(remove, self._folder / "trees")
                async with runner.keeper.hold(await self._session(runner.keeper), self.host) as journal:
                    at_once = partial(self._at_once, runner)
                    group = Group(runner.keeper, runner.run_in, journal, self._folder, at_once)
                    return await self._evaluate(group, history, commits)
            finally:
                lock.release()

    async def _evaluate(self, group: Group, history: GitHistory | None, commits: Sequence[PastCommit]) -> Evaluation:
        trees, seconds = self._folder / "trees", self.settings.check_seconds
        grader = Grader(group.keeper.workspaces, group.journal.session_id, trees, seconds)
        if history and self.root:
            verdicts = JsonCache(self._folder / "verdicts", (self.root, self.check), environment_stamp(self.root))
            miner = Miner(self.root, self.check, history, grader, verdicts)
            cases = await miner.cases(commits, self.most, self.host.observe)
            source = f"the last {len(commits)} commits of {self.root}"
            passed_over = dict(miner.passed_over.most_common())
        else:
            cases = await to_thread.run_sync(self._suite)
            source, passed_over = "the built-in suite, whose tasks are small and model-written", {}
        about = ((self.root, self.check), self.settings.server_url, self.settings.model, self.limits)
        earlier = JsonCache(self._folder / "progress", *about)
        scores = await Trials(group, grader, self.limits, earlier).scores(cases, self.grid)
        return Evaluation(scrub(source), scores, passed_over, (*self._warnings, *[STOPPED] * bool(group.stopped)))

    async def _session(self, keeper: SessionKeeper) -> Session:
        """Return the session of the tasks' group. The same evaluation has the same one, and so resumes."""
        about = (self.root, self.check, self.settings.server_url, self.settings.model, self.limits)
        session_id, store = hashlib.sha256(ascii(about).encode()).hexdigest()[:12], keeper.store
        async with store.database.writing():
            if store.exists(session_id):
                return store.get(session_id)
            return store.create(self.root or self._folder, session_id=session_id)

    @property
    def _folder(self) -> Path:
        return self.settings.state_dir / "eval"

    def _vet(self) -> None:
        if self.root and MARK not in self.check:
            raise BadInput(f'The check must have {MARK} where a commit\'s test files go, as in "pytest -q {MARK}".')
        if self.commits < 1 or (self.most is not None and self.most < 1) or not self.grid:
            raise BadInput("An evaluation needs at least one commit, one task and one setting.")
        for setting in self.grid:
            own: TaskOptions = {"effort": setting.effort, "best_of": setting.best_of, "check": self.check}
            TaskRequest.of("-", self.limits | own | {"strategy": setting.strategy})

    async def _hiding_places(self, history: GitHistory, commits: Sequence[PastCommit]) -> list[Path]:
        root = self.root
        assert root
        await self.host.observe(Activity("Looking for other copies of the code"))

        def work() -> lookalikes.OtherCopies:
            newest = {path: commit for commit in reversed(commits) if commit.tests for path in commit.code}
            files = {path: history.text(commit, path) for path, commit in newest.items()}
            return lookalikes.find(root, files, {self.settings.state_dir, self.settings.cache_dir})

        found, ignores = await to_thread.run_sync(work, abandon_on_cancel=True), Ignores(root)
        self._warnings += [] if found.is_complete else [UNSEARCHED]
        inside = [path for path in found.paths if path.is_relative_to(root)]
        if stale := [
            str(path.relative_to(root)) for path in inside if ignores.ignored(str(path), is_folder=path.is_dir())
        ]:
            raise BadInput(
                f"These ignored paths hold a copy of the code, where the model could read the answer: {named(stale)}. "
                "Remove them, and install the project as editable (`pip install -e .`)."
            )
        return sorted(found.paths.difference(inside))

    def _sealed(self, hidden: Sequence[Path]) -> Settings:
        """Without any way to fetch the answer. A database on a named port stays."""
        settings = self.settings.for_project(self.root) if self.root else self.settings
        closed = {
            "sandbox_network": False,
            "sandbox_hosts": (),
            "web": "off",
            "mcp_servers": {},
            "projects": {},
            "previews": False,
        }
        return settings.model_copy(update=closed | {"sandbox_hidden": (*settings.sandbox_hidden, *hidden)})

    async def _at_once(self, runner: GroupRunner) -> int:
        """Raises if the server is down, or if a model or an agent is not there."""
        counts = []
        for setting in self.grid:
            runner.providers.get(setting.agent or LOCAL_AGENT, "auto")
            counts.append(await runner.at_once({"agent": setting.agent, "model": setting.model}, self.host.observe))
        return min(counts)

    def _suite(self) -> list[Case]:
        folder = Path(os.path.realpath(self.settings.cache_dir / "suite"))
        cases = [task.case(folder) for task in suite.tasks()][: self.most]
        for case in cases:
            remove(case.root)
            case.write(case.root)
        return cases
