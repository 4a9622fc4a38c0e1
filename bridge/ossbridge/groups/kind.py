"""What a kind of group provides. `kinds.py` lists them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from ossbridge.checks.verdict import Verdict
from ossbridge.errors import BadInput
from ossbridge.groups.group import Group
from ossbridge.options import TaskOptions
from ossbridge.tasks.delivery import Delivery
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.task import Task

MARK = "{item}"
ADDITION = "\n\nThe user adds: "


@dataclass
class GroupKind(ABC):
    """A subclass's `__post_init__` raises `BadInput` for a request that cannot work. It may block."""

    request: TaskRequest
    """For a follow-up, it is the first request with the new one laid over it."""
    option: str
    """The option that asks for this kind."""
    root: Path
    default_check: str | None
    """The check that the task has if the request names none."""

    @property
    def shared(self) -> TaskOptions:
        """The options that hold for the children, which would else be groups of this kind again."""
        return self.request.options | cast(TaskOptions, {self.option: None})

    @property
    def own_request(self) -> TaskRequest:
        """The request for the group's own task. That reads the files which all items share, to refuse a bad one."""
        options = self.request.options
        own: TaskOptions = {
            "files": [name for name in options.get("files") or () if MARK not in name],
            "check": None if MARK in (options.get("check") or "") else options.get("check"),
            "allowed_paths": None,
            "covers": None,
            "schema": None,
            "inherit": False,
        }
        return replace(self.request, options=options | own)

    @abstractmethod
    async def run(self, group: Group, task: Task, delivery: Delivery) -> Verdict:
        """Do the work of `task`, which is the group's own."""

    def require_check(self, options: TaskOptions, name: str) -> None:
        """Refuse the option `name` among `options` if it is set and there would be no check."""
        if options.get(name) and options.get("question"):
            raise BadInput(f"`{name}` needs a check, which a question has not. Leave it out.")
        if options.get(name) and not (options.get("check") or self.default_check):
            raise BadInput(f"`{name}` needs a `check`, to tell good work from bad.")
