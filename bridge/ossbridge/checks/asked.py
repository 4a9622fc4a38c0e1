"""Reads what a prompt allows. A judge that the caller asks to have changed is part of the work."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from ossbridge.checks.edits import FileEdit
from ossbridge.checks.tests import tests_in
from ossbridge.workspace.code.tests import is_test_file

PROMPT_CHARACTERS = 100_000
_WORK_ON = (
    r"\b(?:fix|mend|repair|edit|update|change|modify|rewrite|write|create|add|extend|refactor|implement|port)"
    r"(?: (?:(?!so\b|that\b|until\b|and\b|pass|fail)\S+ ){0,5}?(?:in|to))?(?: (?:the|an?|new|script|file))* \W?"
)
_UPDATE = (
    r"\b(?:update|adjust|adapt|change|modify|rewrite|migrate|port|convert|regenerate)(?:(?: \S+){1,4} and)?"
    r"(?: (?:the|its|their|all|existing|affected|old|unit|file))* \W?"
)
_REMOVE = r"\b(?:delete|remove|drop|move|rename)(?: (?:the|file|module))* \W?"
_HANDS_OFF = re.compile(r"\b(?:not|never|without|leave|keep)\b|n['’]t\b", re.IGNORECASE)
_IF_NEEDED = re.compile(r"\b(?:if|unless|needed|necessary|required)\b", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d]\w*")


def asks_for(path: str, prompt: str) -> bool:
    """Whether the prompt asks to have this file changed. "Make check.sh pass" only names it."""
    return _says(_WORK_ON, _name_of(path), prompt)


def asks_to_remove(path: str, prompt: str) -> bool:
    return _says(_REMOVE, _name_of(path), prompt)


def asks_to_update(edit: FileEdit, kinds: str, prompt: str) -> bool:
    """Whether the prompt asks to change what this file expects, by a name or by one of the `kinds`, a pattern.

    "Fix the tests" does not, since it mostly means to make them pass. Nor does "update the tests if needed".
    """
    if edit.old is None:
        return False
    tests = [name for name in re.findall(r"\btest_\w+\b(?!\.\w)", prompt) if has_word(f"{edit.path} {edit.old}", name)]
    targets = [rf"(?:{kinds})(?=\W*$| (?:to|for|so|that|which|accordingly|too|as well|and|with|of)\b)"]
    targets += (rf"{name}\b" for name in tests)
    # To change a module is not to change its doctests.
    if is_test_file(edit.path) or not tests_in(edit.path, edit.old):
        targets.append(rf"(?:(?:{kinds}) in \W?)?{_name_of(edit.path)}")
    sentences = re.split(r"(?<=[.!?])\s|\n", prompt[:PROMPT_CHARACTERS])
    return _says(_UPDATE, "|".join(targets), "\n".join(one for one in sentences if not _IF_NEEDED.search(one)))


def renames(edits: Sequence[FileEdit], prompt: str) -> dict[str, str]:
    """Return the old and the new name of all that the prompt asks to rename, and that the code has renamed."""
    if not re.search(r"\brenam", prompt, re.IGNORECASE):
        return {}
    code = [edit for edit in edits if not is_test_file(edit.path)]
    before = _WORD.findall(" ".join(f"{edit.path} {edit.old}" for edit in code if edit.old is not None))
    after = _WORD.findall(" ".join(f"{edit.path} {edit.new}" for edit in code if edit.new is not None))
    lost, gained = Counter(before) - Counter(after), Counter(after) - Counter(before)
    words = [word for word in _WORD.findall(prompt[:PROMPT_CHARACTERS]) if word in lost or word in gained]
    return {old: new for old, new in pairwise(words) if old in lost and new in gained}


def with_renames(old: str, new: str, names: Mapping[str, str]) -> str:
    """Return the old text with the new names. A line that `new` has too tells which words meant something else."""

    def renamed(line: str) -> str:
        return _WORD.sub(lambda word: names.get(word[0], word[0]), line)

    in_new = {renamed(line): line for line in new.splitlines(keepends=True)}
    return "".join(in_new.get(line, line) for line in map(renamed, old.splitlines(keepends=True)))


def has_word(text: str, word: str) -> bool:
    return re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text) is not None


def _name_of(path: str) -> str:
    return rf"(?<![\w.-])(?:[\w./-]{{0,100}}/)?{re.escape(os.path.basename(path))}(?![\w-]|\.\w)"


def _says(verb: str, target: str, prompt: str) -> bool:
    """Whether a clause has the verb with the target, and none says to leave the target alone."""
    clauses = re.split(r"[.;!?,]\s|\n|\bbut\b", prompt[:PROMPT_CHARACTERS])
    matches = (re.search(target, clause) for clause in clauses)
    naming = [(found.string, max(found.end() - 200, 0), found.end()) for found in matches if found]
    if any(_HANDS_OFF.search(*place) for place in naming):
        return False
    asking = re.compile(f"{verb}(?:{target})", re.IGNORECASE)
    return any(asking.search(clause, start, end + 20) for clause, start, end in naming)
