"""Gives one case to a model, and grades what comes back."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import anyio

from ossbridge.errors import AgentError, BadInput, ServerError, StoreError
from ossbridge.events import Notice, Reply
from ossbridge.groups.dispatch import Dispatcher
from ossbridge.groups.evaluation.case import Case
from ossbridge.groups.evaluation.examiner import Examiner
from ossbridge.groups.evaluation.results import SERVER_FAILURE, Setting, Trial
from ossbridge.host import Host
from ossbridge.options import TaskOptions
from ossbridge.receipt import Receipt, Usage
from ossbridge.settings import LOCAL_AGENT
from ossbridge.tasks.request import TaskRequest
from ossbridge.text import clip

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
    dispatcher: Dispatcher
    examiner: Examiner
    limits: TaskOptions

    async def run(self, case: Case, setting: Setting) -> Trial:
        """Raises for a fault that is the caller's, such as a model that the server lacks."""
        keeper = self.dispatcher.keeper
        session = await keeper.create(case.root, self.examiner.parent)
        work = keeper.unapplied(session.id)
        try:
            async with self.examiner.tree(case.write) as tree:
                options = self.limits | {"session_id": session.id} | _options(case, setting, tree)
                # With this host there is nobody to ask, so nothing is read or run outside the sandbox.
                task = await self.dispatcher.run(TaskRequest.of(case.prompt, options), Host())
                receipt, cause = task.receipt, task.ending.cause
                if isinstance(cause, StoreError) or (isinstance(cause, BadInput) and not receipt.model):
                    raise cause
                if isinstance(cause, (ServerError, AgentError)):
                    failure = SERVER_FAILURE
                elif case.answer:
                    right = receipt.status == "completed" and re.search(case.answer, receipt.answer)
                    failure = (
                        "" if right else "its answer was wrong" if receipt.status == "completed" else _why(receipt)
                    )
                else:
                    failure = "" if work and await self.examiner.solves(case, tree, work) else _why(receipt)
        finally:
            with anyio.CancelScope(shield=True):
                await self.dispatcher.scheduler.release(session.id)
            # It fits an old tree, and must never be applied to the user's. The receipt keeps its diff.
            work.discard()
        usage = receipt.usage or Usage()
        return Trial(
            case.id,
            case.title,
            case.lines,
            failure,
            session.id,
            receipt.model,
            receipt.status,
            receipt.status == "completed" and not receipt.warnings,
            usage.seconds,
            usage.input_tokens + usage.output_tokens,
            self._slips(session.id),
            clip(_detail(receipt), DETAIL_CHARACTERS) if failure else "",
        )

    def _slips(self, session_id: str) -> dict[str, int]:
        slips = Counter[str]()
        for record in self.dispatcher.keeper.store.records(session_id, kinds=[Reply, Notice]):
            event = record.event
            slips.update(event.slips if isinstance(event, Reply) else filter(None, [getattr(event, "slip", None)]))
        return dict(slips)


def _options(case: Case, setting: Setting, tree: Path) -> TaskOptions:
    options: TaskOptions = {"agent": setting.agent, "model": setting.model, "effort": setting.effort, "mode": "auto"}
    if case.answer and setting.agent in (None, LOCAL_AGENT):
        return options | {"question": True}
    tries = setting.best_of if case.check and setting.best_of != 1 else None
    return options | {"apply": "manual", "sources": tree, "check": case.check, "best_of": tries}


def _why(receipt: Receipt) -> str:
    return f"it ran into the limit {receipt.limit}" if receipt.limit else FAILURES.get(receipt.status, receipt.status)


def _detail(receipt: Receipt) -> str:
    output = receipt.check.output if receipt.check else ""
    return "\n".join(filter(None, (receipt.error, *receipt.warnings, output or receipt.answer)))
