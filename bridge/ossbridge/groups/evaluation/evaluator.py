"""An evaluation from end to end: find the tasks, hide their answers, run each under each setting."""

import itertools
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import anyio
from anyio import to_thread

from ossbridge.errors import BadInput, SessionBusy, ungrouped
from ossbridge.events import Activity
from ossbridge.groups.children import USUAL_PARALLEL
from ossbridge.groups.dispatch import Dispatcher
from ossbridge.groups.evaluation import lookalikes, suite
from ossbridge.groups.evaluation.case import Case
from ossbridge.groups.evaluation.examiner import Examiner
from ossbridge.groups.evaluation.history import Commit, History
from ossbridge.groups.evaluation.memory import Memory
from ossbridge.groups.evaluation.mining import MARK, Miner, environment_stamp
from ossbridge.groups.evaluation.results import SERVER_FAILURE, Evaluation, Score, Setting, Trial
from ossbridge.groups.evaluation.trials import Trials
from ossbridge.host import Host
from ossbridge.options import TaskOptions
from ossbridge.settings import LOCAL_AGENT, Settings
from ossbridge.tasks.request import TaskRequest
from ossbridge.text import scrub
from ossbridge.trees import remove
from ossbridge.workspace.changes import named
from ossbridge.workspace.ignore import Ignores

SERVER_FAILURES_BORNE = 5
"""In a row. The tasks after that are left for the next run."""
UNSEARCHED = (
    "Not all of this machine was searched for other copies of the code, in which a model could read the answer."
)
STOPPED = "The server kept failing, so some tasks were not run. Mend that, and run the same command again to resume."

Open = Callable[[Settings], AbstractAsyncContextManager[Dispatcher]]
"""Gives a dispatcher whose tasks run under these settings."""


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
        history = History(self.root) if self.root else None
        commits = await to_thread.run_sync(history.commits, self.commits) if history else []
        hidden = await self._hiding_places(history, commits) if history else [suite.FOLDER]
        async with open_with(self._sealed(hidden)) as dispatcher:
            at_once = await self._parallel(dispatcher)
            keeper, about = dispatcher.keeper, (self.root, self.check)
            lock = keeper.store.database.lock("evaluation")
            if not lock.try_acquire():
                raise SessionBusy("Another evaluation is running, and each would spoil the other's times. Wait for it.")
            try:
                await to_thread.run_sync(remove, self._folder / "trees")
                parent = await keeper.create(self.root or self._folder)
                examiner = Examiner(keeper, parent.id, self._folder / "trees", self.settings.check_seconds)
                if history and self.root:
                    verdicts = Memory(self._folder / "verdicts", about, environment_stamp(self.root))
                    miner = Miner(self.root, self.check, history, examiner, verdicts)
                    cases = await miner.cases(
                        commits, self.most, lambda done: self._show("commits", done, len(commits))
                    )
                    source, passed_over = (
                        f"the last {len(commits)} commits of {self.root}",
                        dict(miner.passed_over.most_common()),
                    )
                else:
                    cases = await to_thread.run_sync(self._suite)
                    source, passed_over = "the built-in suite, whose tasks are small and model-written", {}
                progress = Memory(
                    self._folder / "progress", about, self.settings.server_url, self.settings.model, self.limits
                )
                scores = await self._scores(Trials(dispatcher, examiner, self.limits), cases, progress, at_once)
            finally:
                lock.release()
        return Evaluation(scrub(source), scores, passed_over, tuple(self._warnings))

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
            TaskRequest.of("-", self.limits | own)

    async def _hiding_places(self, history: History, commits: Sequence[Commit]) -> list[Path]:
        root = self.root
        assert root
        await self.host.observe(Activity("Looking for other copies of the code"))

        def work() -> lookalikes.Lookalikes:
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

    async def _parallel(self, dispatcher: Dispatcher) -> int:
        """A server that is down, or a model or an agent that is not there, fails before any mining."""
        slots = None
        for setting in self.grid:
            dispatcher.providers.get(setting.agent or LOCAL_AGENT, "auto")
            if setting.agent in (None, LOCAL_AGENT):
                slots = (await dispatcher.providers.local.server.model(setting.model, self.host.observe)).slots
        return self.settings.parallel or slots or USUAL_PARALLEL

    def _suite(self) -> list[Case]:
        folder = Path(os.path.realpath(self.settings.cache_dir / "suite"))
        cases = [task.case(folder) for task in suite.tasks()][: self.most]
        for case in cases:
            remove(case.root)
            case.write(case.root)
        return cases

    async def _scores(self, trials: Trials, cases: Sequence[Case], progress: Memory, at_once: int) -> tuple[Score, ...]:
        """Task by task, so that a run which is stopped has the same tasks for each setting."""
        done: dict[tuple[str, Setting], Trial] = {}
        for case, setting in itertools.product(cases, self.grid):
            with suppress(KeyError, TypeError):
                done[case.id, setting] = Trial(**progress.values[f"{case.id} {setting}"])
        waiting = iter([pair for pair in itertools.product(cases, self.grid) if (pair[0].id, pair[1]) not in done])
        failures = 0

        async def work_through() -> None:
            nonlocal failures
            while failures < SERVER_FAILURES_BORNE and (pair := next(waiting, None)):
                trial = done[pair[0].id, pair[1]] = await trials.run(*pair)
                failures = failures + 1 if trial.failure == SERVER_FAILURE else 0
                if not failures:
                    progress.keep(f"{trial.task} {pair[1]}", asdict(trial))
                await self._show("tasks", len(done), len(cases) * len(self.grid))

        await self._show("tasks", len(done), len(cases) * len(self.grid))
        with ungrouped():
            async with anyio.create_task_group() as group:
                for _ in range(at_once):
                    group.start_soon(work_through)
        if failures < SERVER_FAILURES_BORNE:
            progress.forget()
        else:
            self._warnings.append(STOPPED)
        return tuple(
            Score(
                setting,
                tuple(
                    done.get((case.id, setting), Trial(case.id, case.title, case.lines, SERVER_FAILURE))
                    for case in cases
                ),
            )
            for setting in self.grid
        )

    async def _show(self, what: str, done: int, total: int) -> None:
        await self.host.observe(Activity(f"{done} of {total} {what} done", done=done, total=total))
