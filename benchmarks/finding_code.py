"""Measures, on a Python project's history, how often the first request shows the function that a commit changed.

uv run benchmarks/finding_code.py /path/to/click

A task is made as `ossbridge eval` makes it: the commit's message, and its tests failing on the parent's code. Those
tests run here without a sandbox, so give it only a project that you trust.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from ossbridge import Settings
from ossbridge.agent.history import estimate
from ossbridge.agent.shown_code import as_read, room_for_code
from ossbridge.groups.evaluation.history import GitHistory, PastCommit
from ossbridge.workspace.code.clues import Clues
from ossbridge.workspace.code.finder import Finder
from ossbridge.workspace.code.outline import parts_of
from ossbridge.workspace.commands.excerpt import telling_part
from ossbridge.workspace.files.paths import Roots
from rig.install import CACHE

OUTPUT_CHARACTERS = 3_000
"""As much of a check's output as a task keeps."""


@dataclass(frozen=True)
class Result:
    commit: str
    changed: set[tuple[str, str]]
    """The path and name of each function that the commit changed, and that its parent has."""
    shown: set[tuple[str, str]]
    tokens: int
    seconds: float


def _pytest(history: GitHistory, commit: PastCommit, *, solved: bool) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        history.write(commit, Path(folder), solved=solved)
        command = [sys.executable, "-m", "pytest", "-q", "-Wignore", "-oaddopts=", *history.runnable_tests(commit)]
        environment = {"PATH": os.defpath, "PYTHONPATH": "src", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        run = subprocess.run(
            ["timeout", "120", *command], cwd=folder, env=environment, input="", capture_output=True, text=True
        )
        run.stdout = run.stdout.replace(f"{folder}/", "")
        return run


def _failure(history: GitHistory, commit: PastCommit) -> str:
    """What the commit's tests print on its parent's code, or nothing if it makes no task."""
    kept = CACHE / "failures" / f"{commit.id}.json"
    if not kept.exists():
        before = _pytest(history, commit, solved=False)
        is_task = before.returncode and not _pytest(history, commit, solved=True).returncode
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(before.stdout if is_task else ""))
    return str(json.loads(kept.read_text()))


def _functions(path: str, text: str) -> set[tuple[str, str]]:
    lines = text.split("\n")
    functions = (part for part in parts_of(path, text) if part.kind == "function")
    return {(part.full_name, "\n".join(lines[part.lines.start : part.lines.stop])) for part in functions}


def _result(history: GitHistory, commit: PastCommit, failure: str) -> Result:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        history.write(commit, folder, solved=False)
        changed = {
            (path, function)
            for path in commit.code
            if (folder / path).is_file()
            for function, _ in _functions(path, (folder / path).read_text())
            - _functions(path, history.text(commit, path).decode())
        }
        check = " ".join(["pytest -q", *history.runnable_tests(commit)])
        clues = Clues(commit.message, f"{check}\n{telling_part(failure, OUTPUT_CHARACTERS)}")
        began = time.process_time()
        found = Finder(Roots(folder, folder), Settings(), room_for_code(131_072)).find(clues)
        seconds = time.process_time() - began
    shown = {(one.source.path, part.full_name) for one in found.excerpts for part in one.parts}
    return Result(commit.id[:10], changed, shown, estimate(as_read(found.excerpts)), seconds)


def results(root: Path, commits: int, skip: int) -> Iterator[Result]:
    history = GitHistory(root)
    for commit in history.commits(skip + commits)[skip:]:
        if commit.parent and commit.code and history.runnable_tests(commit) and (failure := _failure(history, commit)):
            yield _result(history, commit, failure)


@click.command(help=__doc__)
@click.argument("root", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--commits", default=100)
@click.option("--skip", default=0, help="Leave out so many of the newest commits.")
def main(root: Path, commits: int, skip: int) -> None:
    tasks = list(results(root, commits, skip))
    judged = [one for one in tasks if one.changed]
    print(f"{len(tasks)} tasks, of which {len(judged)} change a function that exists")
    print(f"A changed function was shown: {sum(bool(one.changed & one.shown) for one in judged)}")
    print(f"Every changed function was shown: {sum(one.changed <= one.shown for one in judged)}")
    for name, values in (("Tokens", [one.tokens for one in tasks]), ("Seconds", [one.seconds for one in tasks])):
        print(f"{name}: median {statistics.median(values):.4g}, most {max(values):.4g}")


if __name__ == "__main__":
    main()
