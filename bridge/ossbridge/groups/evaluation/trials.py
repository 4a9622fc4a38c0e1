"""Gives each case to a model under each setting, as a group's items, and grades what comes back."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from ossbridge.errors import AgentError, BadInput, ServerError, StoreError
from ossbridge.events import Notice, Planned, Reply
from ossbridge.groups.evaluation.cache import JsonCache
from ossbridge.groups.evaluation.case import Case
from ossbridge.groups.evaluation.grader import Grader
from ossbridge.groups.evaluation.results import SERVER_FAILURE, Score, Setting, Trial
from ossbridge.groups.group import Child, Group
from ossbridge.options import TaskOptions
from ossbridge.receipt import Receipt, Usage
from ossbridge.settings import LOCAL_AGENT
from ossbridge.tasks.request import TaskRequest
from ossbridge.text import clip

MAX_SERVER_FAILURES = 5
"""In a row. The tasks after that are left for the next run."""
DETAIL_CHARACTERS = 1_500
FAILURES = {
    "completed": "its pass did not hold with the true tests",
    "needs_review": "its pass was not earned",
    "check_failed": "the check still failed",
    "blocked": "it gave up",
    "failed": "it gave no usable reply",
}


@dataclass(frozen=True)
class Trials:
    group: Group
    grader: Grader
    limits: TaskOptions
    earlier: JsonCache
    """The trials of a stopped run, where releases before the store's format 3 kept them."""

    async def scores(self, cases: Sequence[Case], grid: Sequence[Setting]) -> tuple[Score, ...]:
        """Go task by task, so that a run which is stopped has the same tasks for each setting."""
        group = self.group
        pairs = {_name(*pair): pair for pair in product(cases, grid) if _name(*pair) not in self.earlier.values}
        group.max_faults = MAX_SERVER_FAILURES
        await group.log(Planned(tuple(pairs), "", {}, kept=tuple(group.items)))
        children = [Child(name, TaskRequest.of(case.prompt, self.limits)) for name, (case, _) in pairs.items()]
        await group.each(children, lambda child: self._run(child, *pairs[child.name]))
        scores = tuple(Score(setting, tuple(self._trial(case, setting) for case in cases)) for setting in grid)
        if not group.stopped:
            # The next evaluation measures anew.
            await group.log(Planned((), "", {}))
            self.earlier.forget()
        return scores

    async def _run(self, child: Child, case: Case, setting: Setting) -> bool:
        """Log the grade as the item's error. Raises for a fault that is the caller's, such as an unknown model."""
        session_id = await self.group.new_session(child.name, case.root)
        work = self.group.keeper.unapplied(session_id)
        try:
            async with self.grader.tree(case.write) as tree:
                request = TaskRequest.of(case.prompt, self.limits | _options(case, setting, tree))
                task = await self.group.run(session_id, request)
                receipt, cause = task.receipt, task.verdict.cause
                if isinstance(cause, StoreError) or (isinstance(cause, BadInput) and not receipt.model):
                    raise cause
                if isinstance(cause, (ServerError, AgentError)):
                    await self.group.settle(child.name, "failed", SERVER_FAILURE)
                    return False
                if case.answer and receipt.status == "completed":
                    failure = "" if re.search(case.answer, receipt.answer) else "its answer was wrong"
                else:
                    held = None if case.answer else work.load()
                    is_solved = held and await self.grader.solves(case, tree, held.changes)
                    failure = "" if is_solved else _why(receipt)
        finally:
            # It fits an old tree, and must never be applied to the user's. The receipt keeps its diff.
            work.discard()
        await self.group.settle(child.name, "completed", failure)
        return True

    def _trial(self, case: Case, setting: Setting) -> Trial:
        name = _name(case, setting)
        if name in self.earlier.values:
            return Trial(**self.earlier.values[name])
        ended, receipt = self.group.items[name].ended, self.group.receipt(name)
        if not (ended and receipt):
            return Trial(case.id, case.title, case.lines, SERVER_FAILURE)
        failure = ended.error
        usage = receipt.usage or Usage()
        return Trial(
            case.id,
            case.title,
            case.lines,
            failure,
            receipt.session_id,
            receipt.model,
            receipt.status,
            receipt.status == "completed" and not receipt.warnings,
            usage.seconds,
            usage.input_tokens + usage.output_tokens,
            self._slips(receipt.session_id),
            clip(_detail(receipt), DETAIL_CHARACTERS) if failure else "",
        )

    def _slips(self, session_id: str) -> dict[str, int]:
        slips = Counter[str]()
        for record in self.group.keeper.store.records(session_id, kinds=[Reply, Notice]):
            event = record.event
            slips.update(event.slips if isinstance(event, Reply) else filter(None, [getattr(event, "slip", None)]))
        return dict(slips)


def _name(case: Case, setting: Setting) -> str:
    return f"{case.id} {setting}"


def _options(case: Case, setting: Setting, tree: Path) -> TaskOptions:
    options: TaskOptions = {"agent": setting.agent, "model": setting.model, "effort": setting.effort, "mode": "auto"}
    if case.answer and setting.agent in (None, LOCAL_AGENT):
        return options | {"question": True}
    tries = setting.best_of if case.check and setting.best_of != 1 else None
    return options | {
        "apply": "manual",
        "sources": tree,
        "check": case.check,
        "best_of": tries,
        "strategy": setting.strategy,
    }


def _why(receipt: Receipt) -> str:
    return f"it ran into the limit {receipt.limit}" if receipt.limit else FAILURES.get(receipt.status, receipt.status)


def _detail(receipt: Receipt) -> str:
    output = receipt.check.output if receipt.check else ""
    return "\n".join(filter(None, (receipt.error, *receipt.warnings, output or receipt.answer)))
