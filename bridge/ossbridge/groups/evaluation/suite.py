"""The built-in suite: small, model-written tasks of the kinds that are worth delegating. It needs only Python."""

import difflib
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path

from ossbridge.groups.evaluation.case import Case

FOLDER = Path(__file__).with_name("tasks")
CHECK = "python3 -m unittest"


@dataclass(frozen=True)
class SuiteTask:
    id: str
    prompt: str
    files: Mapping[str, str]
    solution: Mapping[str, str]
    """The files that a right solution replaces, or for a question one right answer under `answer`."""
    answer: str = ""

    def case(self, folder: Path) -> Case:
        """It works in a folder of its own within `folder`."""
        changed = {} if self.answer else self.solution
        diffs = (
            difflib.ndiff(self.files.get(path, "").splitlines(), text.splitlines()) for path, text in changed.items()
        )
        return Case(
            self.id,
            self.prompt,
            self.prompt,
            folder / self.id,
            partial(write, self.files),
            "" if self.answer else CHECK,
            self.answer,
            tuple(changed),
            sum(line[0] in "+-" for diff in diffs for line in diff),
            sum(text.count("    def test") for text in self.files.values()),
        )


def tasks() -> list[SuiteTask]:
    """The kinds take turns, so that the first few hold some of each."""
    kinds = [
        [SuiteTask(f"{path.stem}-{name}", **fields) for name, fields in tomllib.loads(path.read_text("utf-8")).items()]
        for path in sorted(FOLDER.glob("*.toml"))
    ]
    return list(filter(None, chain.from_iterable(zip_longest(*kinds))))


def write(files: Mapping[str, str], folder: Path) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, "utf-8")
