"""Finds the comments and attributes that a change adds to silence a checker, and takes them out again."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ossbridge.checks.edits import FileEdit, Files

MARKERS = (
    r"#\s*(?:type|pyright|ty|pyrefly):\s*ignore(?:\[[^\]\n]*\])?",
    r"#\s*(?:(?:ruff|flake8):\s*)?(?i:noqa)(?::\s*\w+(?:\s*,\s*\w+)*)?",
    r"#\s*(?:mypy:|pyright:|pylint:\s*(?:disable|skip-file)|ruff:\s*(?:disable|ignore)|shellcheck disable)[^#\r\n]*",
    r"#\s*(?:nosec|isort:\s*(?:skip|off)|pragma:\s*no (?:cover|branch)|fmt:\s*(?:off|skip)|rubocop:disable)[^#\r\n]*",
    r"@(?:typing\.)?no_type_check\b",
    r"//+\s*(?:@ts-(?:ignore|nocheck|expect-error)|(?:es|ox)lint-disable|(?:biome|prettier|deno-lint)-ignore)[^\r\n]*",
    r"/\*+\s*(?:@ts-(?:ignore|nocheck|expect-error)|(?:es|ox)lint[ -]|(?:istanbul|c8|v8) ignore)[^*]*\*+/",
    r"//\s*(?:nolint|lint:(?:file-)?ignore|NOLINT|#nosec)[^\r\n]*",
    r"//go:build ignore\b|#pragma (?:\w+ diagnostic ignored|warning ?\(? ?disable)[^\r\n]*",
    r"#!?\[\s*(?:cfg_attr\([^\]]*,\s*)?(?:allow|expect)\s*\([^\]]*\]",
    r"@Suppress(?:Warnings)?\([^)]*\)",
)
"""Each way to write a suppression."""
_STRING = r'"""(?s:.*?)"""' + r"|'''(?s:.*?)'''" + r"""|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])*'|`[^`\n]*`"""
_MARKER = re.compile(rf"{_STRING}|(?P<marker>{'|'.join(MARKERS)})")
_NOT_CODE = (".md", ".rst", ".txt", ".json")


def without_added_suppressions(edits: Sequence[FileEdit]) -> tuple[int, Files]:
    """Return how many suppressions the edits add, and the files without those. One that only moved is not added."""
    edits = [edit for edit in edits if not edit.path.endswith(_NOT_CODE)]
    old = [found for edit in edits for found in _suppressions(edit.old)]
    places, spare = Counter(map(_place, old)), Counter(_words(found) for found in old)
    elsewhere = []
    for edit in edits:
        for found in _suppressions(edit.new):
            if places[_place(found)] > 0:
                places[_place(found)] -= 1
                spare[_words(found)] -= 1
            else:
                elsewhere.append((edit.path, found))
    added = []
    for path, found in elsewhere:
        # An old one that has left its place accounts for the same or a narrower one: `noqa` for `noqa:E501`.
        words = _words(found)
        origin = next((one for one in (words, re.split(r"\[|(?<=noqa):", words)[0]) if spare[one] > 0), None)
        if origin:
            spare[origin] -= 1
        else:
            added.append((path, found))
    files: dict[str, str] = {}
    for path, found in reversed(added):
        files[path] = _cut(files.get(path, found.string), *found.span())
    return len(added), files


def _suppressions(text: str | None) -> Iterator[re.Match[str]]:
    return (found for found in _MARKER.finditer(text or "") if found["marker"])


def _words(found: re.Match[str]) -> str:
    return "".join(found[0].split())


def _place(found: re.Match[str]) -> tuple[str, str]:
    """Return the suppression with the code before it, or with the next line if it has a line to itself."""
    text, start = found.string, found.start()
    before = text[text.rfind("\n", 0, start) + 1 : start].strip(" \t\ufeff")
    return _words(found), before or text[found.end() : found.end() + 200].strip().partition("\n")[0].strip()


def _cut(text: str, start: int, end: int) -> str:
    """Words that follow a suppression in its comment stay a comment."""
    head, rest = text[:start], text[end:]
    if re.match(r"[ \t]*(?:\r?\n|\Z)", rest):
        return head.rstrip(" \t") + rest.lstrip(" \t")
    return head + "#" * bool(re.match(r"#[^!\[]", text[start : start + 2])) + rest
