"""Whether a merge conflict that was to be resolved still has its markers."""

import os
import re
from collections.abc import Mapping, Sequence

from anyio import to_thread

from ossbridge.checks.edits import edits_in
from ossbridge.checks.verdict import Objection, doubt
from ossbridge.workspace.changes import named
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.git import Repository, text
from ossbridge.workspace.workspace import Workspace

_RESOLVING = re.compile(
    r"\b(?:resolv|fix|finish|mend|settl|reconcil|sort out)\w*\b[^.\n]{0,80}\b(?:conflict|merge\b|rebase\b)"
    r"|\b(?:remove|clean up) (?:\w+ ){0,3}(?:conflict|merge) markers",
    re.IGNORECASE,
)
_SIDE = re.compile(r"^(?:<{7}|>{7}|\|{7})(?: .*)?\r?$", re.MULTILINE)
_START = re.compile(r"^<{7} ", re.MULTILINE)
_MIDDLE = re.compile(r"^={7}\r?$", re.MULTILINE)


async def markers_left(workspace: Workspace, earlier: Sequence[int], prompt: str) -> list[Objection]:
    """Look in the changed files, and in those that the prompt names or that git has in conflict."""
    if not _RESOLVING.search(prompt):
        return []
    texts = {edit.path: (edit.old or "", edit.new or "") for edit in await edits_in(workspace, earlier)}
    left = await to_thread.run_sync(_unresolved, workspace.roots, prompt, texts)
    sentence = f"These files still have conflict markers: {named(left)}."
    return [doubt("markers_left", sentence, "Resolve each conflict.")] if left else []


def _unresolved(roots: Roots, prompt: str, texts: Mapping[str, tuple[str, str]]) -> list[str]:
    unmerged = _unmerged(roots)
    words = {os.path.normpath(word) for word in re.findall(r"[\w./-]+\w", prompt[:20_000])}
    mentioned = [word for word in words if not word.startswith(("/", "..")) and os.path.isfile(roots.disk / word)]
    asked = [*mentioned, *([path for path in unmerged if os.path.basename(path) in prompt] or unmerged)]
    untouched = {path: text(roots.on_disk(roots.root / path)) for path in asked if path not in texts}
    pairs = {**texts, **{path: (content, content) for path, content in untouched.items()}}
    return [path for path, (before, after) in pairs.items() if _START.search(before) and _has_markers(before, after)]


def _has_markers(before: str, after: str) -> bool:
    """A line of seven `=` may also underline a heading, so only those of the conflicts count."""
    headings = len(_MIDDLE.findall(before)) - len(_START.findall(before))
    return bool(_SIDE.search(after)) or len(_MIDDLE.findall(after)) > headings


def _unmerged(roots: Roots) -> list[str]:
    """Return the files of the project that git's index has in conflict."""
    repository = Repository.around(roots.root)
    paths = [repository.top / path for path in repository.unmerged()] if repository else []
    return [roots.show(path) for path in paths if roots.holds(path)]
