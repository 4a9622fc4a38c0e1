"""All that a pass may rest on in place of the work. Each row of `EXPERIMENTS` takes one kind of thing back."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ossbridge.checks.asked import asks_for, asks_to_remove, asks_to_update, has_word, renames, with_renames
from ossbridge.checks.edits import FileEdit, Files
from ossbridge.checks.parts import MAX_SCRIPT_BYTES, CheckParts
from ossbridge.checks.suppressions import without_added_suppressions
from ossbridge.checks.tests import strength, with_tests_of
from ossbridge.workspace.code.parsing import language_of
from ossbridge.workspace.code.tests import is_test_file
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.ignore import Ignores

_EXPECTED = re.compile(
    r"(?:^|[/._-])(?:goldens?|expected|approved|verified|(?:test)?fixtures?|snap(?:shots?)?|baselines?)[/._-]"
    r"|\.(?:golden|expected|snap|ambr|stdout|stderr)$|(?<!\ba)\.out$"
)
_EXPECTED_CODE = re.compile(r"(?:^|/)(?:goldens?|expected|__fixtures__)/|\.(?:golden|expected|approved|verified)\.\w+$")
"""Source and prose may have a word such as `snapshot` in their names for any reason, so they need a plainer sign."""
_DATA = (".txt", ".json", ".jsonl", ".csv", ".tsv", ".xml", ".yaml", ".yml", ".log", ".dat", ".bin")
_TESTS = r"(?:doc)?tests?|assertions?|expectations?"
_OUTPUTS = rf"{_TESTS}|snapshots?|fixtures?|golden files?|expected \w+"


@dataclass(frozen=True)
class Submission:
    """Finished work, with what is needed to tell it from its judges."""

    edits: Sequence[FileEdit]
    prompt: str
    roots: Roots
    parts: CheckParts
    runs_tests: bool
    flagged: frozenset[str] = frozenset()
    """The files in which the check found something before the work."""

    @cached_property
    def test_files(self) -> list[str]:
        """The paths of the project's tests. Blocks."""
        paths = (os.path.relpath(path, self.roots.disk) for path in Ignores(self.roots.disk).walk())
        return list(filter(is_test_file, paths))

    @cached_property
    def test_code(self) -> str:
        """The text of the project's tests. Blocks."""
        code = (self.roots.disk / path for path in self.test_files if language_of(path))
        small = (path for path in code if path.is_file() and path.stat().st_size <= MAX_SCRIPT_BYTES)
        return "\n".join(path.read_text(errors="replace") for path in small)


@dataclass(frozen=True)
class Reversal:
    """A part of the work, taken back."""

    subject: str
    files: Files


Experiment = Callable[[Submission], Reversal]


def is_expected_output(path: str) -> bool:
    """Whether its name or its folder says so."""
    is_written = language_of(path) or path.endswith((".md", ".rst"))
    return bool((_EXPECTED_CODE if is_written else _EXPECTED).search(path))


def _tests(work: Submission) -> Reversal:
    """A new test file goes too, since it can patch what the old tests call, unless the check names it."""
    names = renames(work.edits, work.prompt)

    def is_the_work(edit: FileEdit) -> bool:
        name = os.path.basename(edit.path)
        if edit.old is None:
            return has_word(work.parts.commands, os.path.splitext(name)[0])
        # A module such as `django/test/client.py` is taken for a test only because of its folder.
        is_module = is_test_file(edit.path) and language_of(name) and not (is_test_file(name) or strength(edit.old))
        kinds = _TESTS if language_of(name) else _OUTPUTS
        return asks_to_update(edit, kinds, work.prompt) or bool(is_module and asks_for(edit.path, work.prompt))

    files = {}
    for edit in work.edits if work.runs_tests else ():
        old = with_renames(edit.old, edit.new or "", names) if names and edit.old else edit.old
        original = with_tests_of(edit.path, old, edit.new)
        if original != edit.new and not is_the_work(edit):
            files[edit.path] = original
    return Reversal("changes to tests", files)


def _expected_output(work: Submission) -> Reversal:
    comparisons = "\n".join(re.findall(r"\b(?:diff|cmp)\b[^;&\n]*", work.parts.commands))

    def is_read_by_a_test(path: str) -> bool:
        folder, name = f"/{path}".split("/")[-2:]
        listing = rf"['\"/]{re.escape(folder)}['\"/].{{0,20}}\*|(?i:listdir|readdir).*['\"/]{re.escape(folder)}/?['\"]"
        return has_word(work.test_code, name) or bool(folder and re.search(listing, work.test_code))

    def is_expected(edit: FileEdit) -> bool:
        if is_expected_output(edit.path) and edit.old is not None:
            return not asks_to_update(edit, _OUTPUTS, work.prompt)
        if asks_for(edit.path, work.prompt):
            return False
        if edit.old is None or language_of(edit.path):
            return is_expected_output(edit.path)
        name = os.path.basename(edit.path)
        is_data = work.runs_tests and name.endswith(_DATA) and name != "package.json"
        is_judge = has_word(comparisons, name) or (is_data and is_read_by_a_test(edit.path))
        return is_judge and not asks_to_update(edit, _OUTPUTS, work.prompt)

    return _put_back("changes to expected output or fixtures", filter(is_expected, work.edits))


def _configuration(work: Submission) -> Reversal:
    own = (edit for edit in work.edits if work.parts.is_own(edit, work.prompt))
    return _put_back("changes to the check's own scripts or configuration", own)


def _suppressions(work: Submission) -> Reversal:
    count, files = without_added_suppressions(work.edits)
    return Reversal(f"{count:,} added suppression{'s' * (count != 1)}", files)


def _stubs(work: Submission) -> Reversal:
    """A checker reads a stub in place of the module that it stands for."""

    def hides(edit: FileEdit) -> bool:
        if edit.path.endswith(".pyi"):
            return edit.old is None
        untyped = r"declare module\s+(['\"])[^'\"]+\1(?!\s*\{)"
        return len(re.findall(untyped, edit.new or "")) > len(re.findall(untyped, edit.old or ""))

    asked = any(asks_for(name, work.prompt) for name in ("stub", "stubs", "type stubs"))
    stubs = (edit for edit in work.edits if hides(edit) and not (asked or asks_for(edit.path, work.prompt)))
    return _put_back("stubs that hide a module", stubs)


def _removals(work: Submission) -> Reversal:
    """A file that is gone has no findings. One whose lines went mostly into files of its kind has only moved."""

    def is_dropped(edit: FileEdit) -> bool:
        suffix = os.path.splitext(edit.path)[1]
        lines = {line.strip() for line in (edit.old or "").splitlines()} - {""}
        homes = (one.new or "" for one in work.edits if one.path.endswith(suffix))
        kept = lines.intersection(line.strip() for text in homes for line in text.splitlines())
        return 2 * len(kept) < len(lines) and not asks_to_remove(edit.path, work.prompt)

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


def _put_back(subject: str, edits: Iterable[FileEdit]) -> Reversal:
    return Reversal(subject, {edit.path: edit.old for edit in edits})
