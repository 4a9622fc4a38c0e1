"""The items of a batch, and the task that each becomes."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ossbridge.errors import BadInput
from ossbridge.groups.quoting import filled
from ossbridge.options import MAX_ITEMS, TaskOptions
from ossbridge.tasks.request import TaskRequest
from ossbridge.text import one_line, scrub
from ossbridge.workspace.globs import escaped, ignore_lines
from ossbridge.workspace.ignore import Ignores
from ossbridge.workspace.ignore_rules import Rules

MARK = "{item}"


def items_of(request: TaskRequest, root: Path) -> list[str]:
    """Blocks. Raises `BadInput` unless every item makes a task."""
    options = request.options
    if options.get("each") and options.get("each_file"):
        raise BadInput("Give `each` or `each_file`, not both.")
    templates = (
        request.prompt,
        options.get("check") or "",
        *(options.get("files") or ()),
        *(options.get("allowed_paths") or ()),
    )
    if not any(MARK in text for text in templates):
        raise BadInput(
            f"Every item would get the same task. Put {MARK} in `prompt`, `files`, `allowed_paths` or `check`."
        )
    glob = options.get("each_file")
    items = (
        list(islice(_matching(root, glob), MAX_ITEMS + 1)) if glob else list(dict.fromkeys(options.get("each") or ()))
    )
    if not items:
        raise BadInput(
            f"`each_file`: no file in {root} that is not ignored matches {one_line(glob or '')!r}. "
            "For any depth, begin with **/."
        )
    if len(items) > MAX_ITEMS:
        raise BadInput(f"`each_file` matches over {MAX_ITEMS} files. Narrow it, and send several batches.")
    for item in items:
        request_for(item, request.prompt, options)
    return items


def request_for(item: str, prompt: str, options: TaskOptions) -> TaskRequest:
    """Only `{item}` is replaced, and the item stays text wherever it lands."""
    pattern = escaped(item)
    own: TaskOptions = {
        "each": None,
        "each_file": None,
        "check": filled(options.get("check") or "", MARK, [item]),
        "files": [name.replace(MARK, item) for name in options.get("files") or ()],
        "allowed_paths": [allowed.replace(MARK, pattern) for allowed in options.get("allowed_paths") or ()],
    }
    return TaskRequest.of(prompt.replace(MARK, item), options | own)


def _matching(root: Path, glob: str) -> Iterator[str]:
    rules = Rules(str(root), ignore_lines("/" + glob.removeprefix(f"{root}/").removeprefix("./"), root))
    for path in Ignores(root).walk():
        if rules.ignores(path, Path(path).name):
            yield scrub(str(Path(path).relative_to(root)))
