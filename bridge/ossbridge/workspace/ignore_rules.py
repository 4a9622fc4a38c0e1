"""Ignore rules. Each file becomes two regular expressions, which is fast enough to ask about every path."""

import os
import re
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from typing import NamedTuple

_TOKEN = re.compile(r"\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]])*+\]|\\.|.", re.DOTALL)
_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:blank:]": r" \t",
    "[:cntrl:]": r"\x00-\x1f\x7f",
    "[:digit:]": "0-9",
    "[:graph:]": "!-~",
    "[:lower:]": "a-z",
    "[:print:]": " -~",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:space:]": r" \t\n\r",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9a-fA-F",
}


class Rules:
    """The rules of one ignore file. `base` is the absolute folder that its patterns start from."""

    def __init__(self, base: str, text: str) -> None:
        self._skip = len(base.rstrip("/")) + 1
        self._ignores: list[bool] = []
        names: dict[int, str] = {}
        paths: dict[int, str] = {}
        for line in text.split("\n"):
            line = re.sub(r"(?<!\\) +$", "", line.removesuffix("\r"))
            glob = line.removeprefix("!").removesuffix("/")
            if glob and not line.startswith("#"):
                pattern = _translate(glob.removeprefix("/")) + ("(?<!/)/" if line.endswith("/") else "(?<!/)/?")
                with suppress(re.error):
                    re.compile(pattern)
                    (paths if "/" in glob else names)[len(self._ignores)] = pattern
                    self._ignores.append(not line.startswith("!"))
        self._names, self._paths = _LastMatch(names), _LastMatch(paths)

    def __len__(self) -> int:
        return len(self._ignores)

    def ignores(self, path: str, name: str) -> bool | None:
        """Return None if no rule speaks of it. For a folder, the absolute `path` and its `name` end in a slash."""
        rule = self._last(path, name)
        return self._ignores[rule] if rule >= 0 else None

    def covers(self, path: str, *, is_folder: bool) -> bool:
        """Return whether the last rule that matches the absolute `path`, or a folder above it, is one without `!`."""
        rule, slash = -1, "/" if is_folder else ""
        while len(path) > self._skip:
            folder, _, name = path.rpartition("/")
            rule = max(rule, self._last(path + slash, name + slash))
            path, slash = folder, "/"
        return rule >= 0 and self._ignores[rule]

    def _last(self, path: str, name: str) -> int:
        return max(self._names.find(name), self._paths.find(path[self._skip :]))


class Level(NamedTuple):
    """The rules that begin to count in one folder."""

    rules: Sequence[tuple[int, Rules]] = ()
    """With their ranks, the strongest first. A lower rank overrules a higher one; within a rank, the deeper does."""
    afresh: bool = False
    """Those from above do not count, as in a repository within another."""


class RuleChain:
    """The rules from the folder `top` down. `read` is asked once for each folder. Paths are absolute, as strings."""

    def __init__(self, top: str, read: Callable[[str], Level]) -> None:
        self._top = top
        self._read = read
        self._rules: dict[str, list[tuple[int, Rules]]] = {}
        self._hidden: dict[str, bool] = {}

    def ignores(self, folder: str, name: str, *, is_folder: bool) -> bool:
        """Return whether the rules name this entry of `folder`, whatever they say of `folder` itself."""
        name += "/" if is_folder else ""
        path = f"{folder.rstrip('/')}/{name}"
        for _, rules in self._in(folder):
            if (verdict := rules.ignores(path, name)) is not None:
                return verdict
        return False

    def hides(self, path: str, *, is_folder: bool) -> bool:
        """Return whether `path`, or a folder between `top` and it, is ignored. `.git` always is."""
        if len(path) <= len(self._top):
            return False
        folder, name = os.path.split(path)
        for each in self._unknown(folder, self._hidden):
            self._hidden[each] = self.hides(each, is_folder=True)
        return self._hidden[folder] or name == ".git" or self.ignores(folder, name, is_folder=is_folder)

    def _in(self, folder: str) -> list[tuple[int, Rules]]:
        for each in self._unknown(folder, self._rules):
            level = self._read(each)
            above = [] if level.afresh or len(each) <= len(self._top) else self._rules[os.path.dirname(each)]
            self._rules[each] = sorted([*level.rules, *above], key=lambda ranked: ranked[0]) if level.rules else above
        return self._rules[folder]

    def _unknown(self, folder: str, known: Container[str]) -> list[str]:
        """Return the folders from `top` down to `folder` that are not known yet. Recursion fails in a deep tree."""
        unknown = []
        while folder not in known:
            unknown.append(folder)
            if len(folder) <= len(self._top):
                break
            folder = os.path.dirname(folder)
        return unknown[::-1]


class _LastMatch:
    def __init__(self, patterns: dict[int, str]) -> None:
        self._numbers = list(reversed(patterns))
        self._match = re.compile("|".join(rf"{patterns[number]}\Z()" for number in self._numbers), re.DOTALL).match

    def find(self, text: str) -> int:
        match = self._match(text)
        return self._numbers[match.lastindex - 1] if match and match.lastindex else -1


def _translate(glob: str) -> str:
    runs = [""]
    *folders, last = glob.split("/")
    for part in folders:
        if part == "**":
            runs.append("")
        else:
            runs[-1] += f"{_part(part)}/"
    runs[-1] += ".+" if last == "**" else _part(last)
    return _joined(runs, "(?:[^/]+/)*")


def _part(glob: str) -> str:
    runs = [""]
    for token in _TOKEN.findall(glob):
        if token == "*":
            runs.append("")
        else:
            runs[-1] += _character(token)
    return _joined(runs, "[^/]*")


def _joined(runs: list[str], wildcard: str) -> str:
    """A run between two wildcards takes its first match for good, so that no pattern backtracks for long."""
    first, *rest = runs
    return first + "".join(f"(?>{wildcard}?{run})" for run in rest[:-1]) + "".join(wildcard + run for run in rest[-1:])


def _character(token: str) -> str:
    if token.startswith("[") and len(token) > 2:
        members = re.findall(r"\[:\w+:\]|\\.|.", token[2:-1] if token[1] in "!^" else token[1:-1])
        inside = "".join(_CLASSES.get(one) or (one if one == "-" else re.escape(one[-1])) for one in members)
        return f"(?!/)[^{inside}]" if token[1] in "!^" else f"(?!/)[{inside}]"
    return "[^/]" if token == "?" else re.escape(token[-1])
