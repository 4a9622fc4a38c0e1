"""The two sets of tasks: the built-in suite, and tasks on released packages."""

import shutil
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ossbridge.groups.evaluation import suite
from ossbridge.workspace.code.outline import parts_of
from real_model.packages import source

SETS = ("suite", "tuning", "held-out")


@dataclass(frozen=True)
class Task:
    id: str
    set: str
    prompt: str
    write: Callable[[Path], None]
    """Fills an empty folder with the files to start from."""
    files: tuple[str, ...]
    """What aider is handed. ossbridge must find them."""
    check: str = ""
    answer: str = ""
    """For a question: a pattern that the right answer matches."""


def tasks() -> Iterator[Task]:
    for one in suite.tasks():
        check = "" if one.answer else suite.CHECK
        yield Task(one.id, "suite", one.prompt, partial(suite.write, one.files), tuple(one.files), check, one.answer)
    listed = tomllib.loads(Path(__file__).with_name("tasks.toml").read_text())
    projects = listed.pop("projects")
    for kind, rows in listed.items():
        for number, row in enumerate(rows):
            yield _real(f"{kind}-{number + 1}-{row['project']}", SETS[1 + number % 2], row | projects[row["project"]])


def _real(id: str, set: str, row: dict[str, Any]) -> Task:
    prompt = row.get("prompt", "A test fails. Find the cause in the code, and fix it.")
    check = f"python3 -m pytest -q -o addopts= -o pythonpath=src -W ignore {row['tests']}"
    if "rules" in row:
        prompt = f"Fix what ruff finds in {row['path']}."
        check = f"ruff check --isolated --select {row['rules']} {row['path']} && {check}"
    return Task(id, set, prompt, partial(_write, row), (row["path"],), check)


def _write(row: dict[str, Any], folder: Path) -> None:
    shutil.copytree(source(row["project"], row["version"]), folder, dirs_exist_ok=True)
    file = folder / row["path"]
    lines = file.read_text().splitlines(keepends=True)
    if "swap" in row:
        number, column, old, new = row["swap"]
        lines[number - 1] = lines[number - 1][:column] + lines[number - 1][column:].replace(old, new, 1)
    if "older" in row:
        older = source(row["project"], row["older"]) / row["path"]
        lines[_span(file, row["function"])] = older.read_text().splitlines(keepends=True)[_span(older, row["function"])]
    file.write_text("".join(lines))


def _span(file: Path, function: str) -> slice:
    part = next(part for part in parts_of(file.name, file.read_text()) if part.full_name == function)
    return slice(part.lines.start, part.lines.stop)
