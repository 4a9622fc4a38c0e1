"""Puts an item into a request, so that it stays text and means one file wherever it lands."""

import os
import re
from pathlib import Path

from ossbridge.groups.kind import MARK
from ossbridge.groups.quoting import filled
from ossbridge.options import TaskOptions
from ossbridge.tasks.request import TaskRequest
from ossbridge.workspace.globs import escaped

_AT_WORD_START = re.compile(r"""(?<![^\s'"=]){item}""")


def request_for(item: str, prompt: str, options: TaskOptions, root: Path) -> TaskRequest:
    """Return the request of one item. Only `{item}` is replaced."""
    check = options.get("check") or ""
    if item.startswith(("-", "+", "@")) and os.path.lexists(root / item):
        # A program would take the bare name for an option, or for a file of options.
        check = _AT_WORD_START.sub(f"./{MARK}", check)
    own: TaskOptions = {
        "check": filled(check, MARK, [item]),
        "files": [name.replace(MARK, item) for name in options.get("files") or ()],
        "covers": [name.replace(MARK, item) for name in options.get("covers") or ()],
        "allowed_paths": [_pattern(allowed, item) for allowed in options.get("allowed_paths") or ()],
    }
    return TaskRequest.of(prompt.replace(MARK, item), options | own)


def _pattern(allowed: str, item: str) -> str:
    """A pattern without a slash would match the name in every folder."""
    is_bare_name = allowed.removeprefix("!") == MARK and "/" not in item
    return allowed.replace(MARK, "/" * is_bare_name + escaped(item))
