"""A batch: the same task for each of some strings or files."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from ossbridge.checks.check import Check
from ossbridge.checks.verdict import Verdict
from ossbridge.errors import BadInput
from ossbridge.groups.group import Child, Group
from ossbridge.groups.items import request_for
from ossbridge.groups.joiner import Joiner
from ossbridge.groups.kind import MARK, GroupKind
from ossbridge.groups.outcome import verdict_on
from ossbridge.options import MAX_ITEMS
from ossbridge.tasks.delivery import Delivery
from ossbridge.tasks.task import Task
from ossbridge.text import one_line, scrub
from ossbridge.workspace.changes import ChangeSet
from ossbridge.workspace.changes.state import as_file
from ossbridge.workspace.globs import ignore_lines
from ossbridge.workspace.ignore import Ignores
from ossbridge.workspace.ignore_rules import Rules


@dataclass
class Batch(GroupKind):
    def __post_init__(self) -> None:
        prompt, options = self.request.prompt, self.request.options
        self.require_check(options, "best_of")
        lists = (*(options.get("files") or ()), *(options.get("covers") or ()), *(options.get("allowed_paths") or ()))
        if not any(MARK in text for text in (prompt, options.get("check") or "", *lists)):
            raise BadInput(
                f"Every item would get the same task. Put {MARK} in `prompt`, `files`, `allowed_paths` or `check`."
            )
        glob = options.get("each_file")
        items = _files(self.root, glob, self.request.base) if glob else dict.fromkeys(options.get("each") or ())
        self._children = [Child(item, request_for(item, prompt, self.shared, self.root)) for item in items]

    async def run(self, group: Group, task: Task, delivery: Delivery) -> Verdict:
        joiner = await Joiner.begin(group, self.request, delivery, [child.name for child in self._children])
        children, commands = self._children, {child.request.options.get("check") for child in self._children}
        if len(children) > 1 and len(commands) == 1 and (command := commands.pop()):
            # The items start from the same files, so one first run serves them all.
            baseline = await joiner.run_first(Check(command, delivery.job))
            children = [replace(child, request=replace(child.request, baseline=baseline)) for child in children]
        await joiner.complete(children)
        return await joiner.deliver(verdict_on(group))


def _files(root: Path, glob: str, base: ChangeSet) -> list[str]:
    files = list(islice(_matching(root, glob, base), MAX_ITEMS + 1))
    if not files:
        raise BadInput(
            f"`each_file`: no file in {root} that is not ignored matches {one_line(glob)!r}. "
            "For any depth, begin with **/."
        )
    if len(files) > MAX_ITEMS:
        raise BadInput(f"`each_file` matches over {MAX_ITEMS} files. Narrow it, and send several batches.")
    return files


def _matching(root: Path, glob: str, base: ChangeSet) -> Iterator[str]:
    """A batch that is a subtask has the files as those before it left them."""
    rules = Rules(str(root), ignore_lines("/" + glob.removeprefix(f"{root}/").removeprefix("./"), root))
    untouched = (path for path in Ignores(root).walk() if os.path.relpath(path, root) not in base)
    for path in chain(untouched, (str(root / path) for path in base.files if as_file(base[path].after))):
        if rules.ignores(path, Path(path).name):
            yield scrub(os.path.relpath(path, root))
