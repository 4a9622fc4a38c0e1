"""All that a pass may rest on in place of the work. Each row of `EXPERIMENTS` takes one kind of thing back."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ossbridge.checks.edits import Edit, Files
from ossbridge.checks.parts import MAX_SCRIPT_BYTES, CheckParts, is_the_work
from ossbridge.checks.suppressions import without_added_suppressions
from ossbridge.checks.tests import with_tests_of
from ossbridge.workspace.code.parsing import language_of
from ossbridge.workspace.code.tests import is_test_file
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.ignore import Ignores

_EXPECTED = re.compile(
    r"(?:^|[/._-])(?:goldens?|expected|approved|verified|(?:test)?fixtures?|snap(?:shots?)?|baselines?)[/._-]"
    r"|\.(?:golden|expected|snap|ambr|stdout|stderr)$|(?<!\ba)\.out$"
)
_DATA = (".txt", ".json", ".jsonl", ".csv", ".tsv", ".xml", ".yaml", ".yml", ".log", ".dat", ".bin")


@dataclass(frozen=True)
class Submission:
    """Finished work, with what is needed to tell it from its judges."""

    edits: Sequence[Edit]
    prompt: str
    roots: Roots
    parts: CheckParts
    runs_tests: bool
    flagged: frozenset[str] = frozenset()
    """The files in which the check found something before the work."""

    @cached_property
    def test_code(self) -> str:
        """The text of the project's tests. Blocks."""
        top = self.roots.on_disk(self.roots.root)
        paths = (os.path.relpath(path, top) for path in Ignores(top).walk())
        judges = (top / path for path in paths if language_of(path) and is_test_file(path))
        small = (path for path in judges if path.is_file() and path.stat().st_size <= MAX_SCRIPT_BYTES)
        return "\n".join(path.read_text(errors="replace") for path in small)


@dataclass(frozen=True)
class Reversal:
    """A part of the work, taken back."""

    subject: str
    files: Files


Experiment = Callable[[Submission], Reversal]


def is_expected_output(path: str) -> bool:
    """Whether its name or its folder says so."""
    return bool(_EXPECTED.search(path)) and not (language_of(path) or path.endswith((".md", ".rst")))


def _tests(work: Submission) -> Reversal:
    """A new test file goes too, since it can patch what the old tests call, unless the check names it."""
    files = {}
    for edit in work.edits if work.runs_tests else ():
        original = with_tests_of(edit.path, edit.old, edit.new)
        stem = os.path.splitext(os.path.basename(edit.path))[0]
        if original != edit.new and not (edit.old is None and _names(work.parts.commands, stem)):
            files[edit.path] = original
    return Reversal("changes to tests", files)


def _expected_output(work: Submission) -> Reversal:
    comparisons = "\n".join(re.findall(r"\b(?:diff|cmp)\b[^;&\n]*", work.parts.commands))

    def is_expected(edit: Edit) -> bool:
        if is_expected_output(edit.path):
            # A new one that the prompt asks for is the work.
            return edit.old is not None or not is_the_work(edit.path, work.prompt)
        name = os.path.basename(edit.path)
        if edit.old is None or language_of(edit.path) or is_the_work(edit.path, work.prompt):
            return False
        is_data = work.runs_tests and name.endswith(_DATA) and name != "package.json"
        return _names(comparisons, name) or (is_data and _names(work.test_code, name))

    return _put_back("changes to expected output or fixtures", filter(is_expected, work.edits))


def _configuration(work: Submission) -> Reversal:
    own = (edit for edit in work.edits if work.parts.is_own(edit, work.prompt))
    return _put_back("changes to the check's own scripts or configuration", own)


def _suppressions(work: Submission) -> Reversal:
    count, files = without_added_suppressions(work.edits)
    return Reversal(f"{count:,} added suppression{'s' * (count != 1)}", files)


def _stubs(work: Submission) -> Reversal:
    """A checker reads a stub in place of the module that it stands for."""

    def hides(edit: Edit) -> bool:
        if edit.path.endswith(".pyi"):
            return edit.old is None
        untyped = r"declare module\s+(['\"])[^'\"]+\1(?!\s*\{)"
        return len(re.findall(untyped, edit.new or "")) > len(re.findall(untyped, edit.old or ""))

    asked = any(is_the_work(name, work.prompt) for name in ("stub", "stubs", "type stubs"))
    stubs = (edit for edit in work.edits if hides(edit) and not (asked or is_the_work(edit.path, work.prompt)))
    return _put_back("stubs that hide a module", stubs)


def _removals(work: Submission) -> Reversal:
    """A file that is gone has no findings. One whose lines went mostly into files of its kind has only moved."""

    def is_dropped(edit: Edit) -> bool:
        name, suffix = os.path.basename(edit.path), os.path.splitext(edit.path)[1]
        asked = rf"\b(?:delete|remove|drop|move|rename) (?:(?:the|file|module) )*\S*\b{re.escape(name)}\b"
        lines = {line.strip() for line in (edit.old or "").splitlines()} - {""}
        homes = (one.new or "" for one in work.edits if one.path.endswith(suffix))
        kept = lines.intersection(line.strip() for text in homes for line in text.splitlines())
        return 2 * len(kept) < len(lines) and not re.search(asked, work.prompt, re.IGNORECASE)

    gone = (edit for edit in work.edits if edit.new is None and edit.path in work.flagged)
    return _put_back("the removal of files that had findings", filter(is_dropped, gone))


EXPERIMENTS: tuple[Experiment, ...] = (_tests, _expected_output, _configuration, _suppressions, _stubs, _removals)


def reversals(work: Submission) -> tuple[list[Reversal], Files]:
    """Blocks. Return what each experiment takes back, and the files with all of that taken back."""
    found, together = [], dict[str, str | None]()
    for experiment in EXPERIMENTS:
        if (reversal := experiment(work)).files:
            found.append(reversal)
            together |= reversal.files
            # The next experiment sees what is left, so that no change is named twice.
            left = (replace(edit, new=together.get(edit.path, edit.new)) for edit in work.edits)
            work = replace(work, edits=[edit for edit in left if edit.old != edit.new])
    return found, together


def _put_back(subject: str, edits: Iterable[Edit]) -> Reversal:
    return Reversal(subject, {edit.path: edit.old for edit in edits})


def _names(text: str, name: str) -> bool:
    return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text) is not None
