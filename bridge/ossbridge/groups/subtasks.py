"""Subtasks: different tasks, each of which starts from the work of those that it follows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, cast

from ossbridge.checks.check import Check
from ossbridge.checks.verdict import Verdict
from ossbridge.delivery import DESTINATIONS
from ossbridge.errors import BadInput
from ossbridge.groups.group import Child, Group
from ossbridge.groups.joiner import Joiner
from ossbridge.groups.kind import GroupKind
from ossbridge.groups.outcome import verdict_on
from ossbridge.options import TaskOptions, offered_options
from ossbridge.tasks.delivery import Delivery
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.task import Task
from ossbridge.text import one_line
from ossbridge.workspace.changes import named

OF_THE_WHOLE = ("cwd", "session_id", "mode", "apply", "detach", "subtasks", "regression_check", *DESTINATIONS)
"""The options that no subtask can have of its own."""


@dataclass
class Subtasks(GroupKind):
    def __post_init__(self) -> None:
        if self.request.options.get("question"):
            raise BadInput("`subtasks` are for changes. To ask several questions, use `each`.")
        subtasks = self.request.options.get("subtasks") or []
        requests, after = {}, {}
        for number, subtask in enumerate(subtasks, 1):
            try:
                requests[number], after[number] = self._request(subtask), _after(subtask, number, len(subtasks))
            except BadInput as error:
                raise BadInput(f"Subtask {number}: {error}") from None
        try:
            TopologicalSorter(after).prepare()
        except CycleError as error:
            circle = " after ".join(map(str, reversed(error.args[1])))
            raise BadInput(f"The subtasks follow each other in a circle: {circle}. Correct their `after`.") from None
        names: dict[int, str] = {}
        for number, request in requests.items():
            name = one_line(request.prompt.strip().splitlines()[0], 200)
            while name in names.values():
                name += f" ({number})"
            names[number] = name
        self._children = [Child(names[n], requests[n], tuple(names[one] for one in after[n])) for n in requests]

    async def run(self, group: Group, task: Task, delivery: Delivery) -> Verdict:
        async def with_context(child: Child) -> TaskRequest:
            done = [f"- {_report(group, name)}" for name in child.after]
            parts = (
                f"The whole job, of which you do one step:\n{self.request.prompt}",
                "\n".join(("Done before you, and in the files already:", *done)) if done else "",
                f"Your step:\n{child.request.prompt}",
            )
            return replace(child.request, prompt="\n\n".join(filter(None, parts)))

        joiner = await Joiner.begin(group, self.request, delivery, [child.name for child in self._children])
        command = task.request.options.get("check")
        if not command:
            await joiner.complete(self._children, with_context)
            return await joiner.deliver(verdict_on(group))
        check = Check(command, delivery.job)
        first = await joiner.run_first(check)
        await joiner.complete(self._children, with_context, check=command if first.passed else None)
        result = await joiner.log(check, await joiner.whole.run(check, joiner.base))
        verdict = verdict_on(group)
        if verdict.status == "completed" and not result.passed:
            return Verdict("check_failed")
        return await joiner.deliver(verdict, check if result.passed else None)

    def _request(self, subtask: Mapping[str, Any]) -> TaskRequest:
        """The call's options hold for each subtask that has none of its own, but its checks are for the whole."""
        known = ["prompt", "after", *(one.name for one in offered_options("run") if one.name not in OF_THE_WHOLE)]
        for name in subtask.keys() - known:
            raise BadInput(f"`{one_line(name, 40)}` is not known. A subtask takes {', '.join(known)}.")
        own = {name: value for name, value in subtask.items() if name not in ("prompt", "after") and value is not None}
        shared = self.shared | {"check": None}
        request = TaskRequest.of(subtask.get("prompt", ""), cast(TaskOptions, {**shared, **own}))
        self.require_check(request.options, "best_of")
        self.require_check(request.options, "each_failure")
        return request


def _after(subtask: Mapping[str, Any], number: int, count: int) -> list[int]:
    after = subtask.get("after")
    if after is None:
        return [number - 1] if number > 1 else []
    if not (isinstance(after, list) and all(type(one) is int and 1 <= one <= count for one in after)):
        raise BadInput(f"`after` must be a list of numbers from 1 to {count}.")
    return list(dict.fromkeys(after))


def _report(group: Group, name: str) -> str:
    """Say in a line what the subtask of that name did."""
    receipt = group.receipt(name)
    paths = [change.path for change in receipt.changes] if receipt else []
    answer = one_line(receipt.answer, 200) if receipt else ""
    return f"{name} (changed: {named(paths) or 'nothing'}) {answer}".rstrip()
