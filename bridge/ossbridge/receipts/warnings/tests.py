"""Whether a task changed what judges it: the tests, or the check's scripts and configuration."""

import json
import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from ossbridge.receipt import Change
from ossbridge.workspace.changes import Report, named

_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|__tests__|spec|testdata|__snapshots__|e2e)/(?!.*\.(?:md|rst)$)"
    r"|(?:^|/)(?:test_[^/]*\.(?:py|sh|rb|c|cc|cpp|lua)|tests?\.(?:py|[cm]?[jt]s|rs)|conftest\.py)$"
    r"|[._-](?:test|spec)\.(?:[cm]?[jt]sx?|py|go|rb|rs|exs|dart|c|cc|cpp|sh|lua)$"
    r"|[a-z]Tests?\.(?:java|kt|cs|swift|php|scala)$|\.bats$"
)
_CASE = re.compile(
    r"^[ \t]*(?:(?:async )?def test|func (?:Test|test)|(?:x?it|x?test)(?:\.\w+)* ?[(\"']|#\[(?:\w+::)?test\b"
    r"|@(?:Test|ParameterizedTest|test)\b|\[(?:Fact|Theory|Test)\b|TEST(?:_[FP])?\()",
    re.MULTILINE,
)
_ASSERTION = re.compile(
    r"\b(?:[Aa]ssert\w*|expect(?= ?[({])|pytest\.raises|t\.(?:Error|Fatal)f?|require(?=\.[A-Z])"
    r"|(?:EXPECT|ASSERT)_\w+|XCTAssert\w*)\b"
)
_SKIP = re.compile(
    r"\b(?:mark|pytest|unittest)\.(?:skip\w*|xfail|expectedFailure)|\bskipTest\(|\bSkipTest\b|\bt\.Skip\w*\("
    r"|\b(?:it|test|describe|t)\.(?:skip|only|todo)\b|\bx(?:it|test|describe)\(|\bskip: true"
    r"|#\[ignore|@(?:Disabled|Ignore|skip\w*)\b"
)
_COMMENT = re.compile(r"^[ \t]*(?:#(?!\[)|//).*", re.MULTILINE)
_IMPORT = re.compile(r"^\s*(?:import|from|use|using|#include)\b|\brequire\(")
_WAY_OUT = re.compile(r"^\s*(?:return;?|return None|(?:sys\.|process\.|os\._)exit\(.*|exit 0)\s*$")

_PYTEST = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg", "pyproject.toml")
_JS_TESTS = ("jest.config.*", "vitest.config.*", "vite.config.*", ".mocharc*", "playwright.config.*")
CONFIGURATION = {
    r"pytest|py\.test": (*_PYTEST, "pytest.py", "sitecustomize.py"),
    r"unittest": ("sitecustomize.py",),
    r"tox|nox": (*_PYTEST, "noxfile.py", "tox.toml"),
    r"mypy": ("mypy.ini", ".mypy.ini", "setup.cfg", "pyproject.toml"),
    r"pyright": ("pyrightconfig.json", "pyproject.toml"),
    r"ruff": ("ruff.toml", ".ruff.toml", "pyproject.toml"),
    r"npm|pnpm|yarn|bun|jest|vitest|mocha|playwright": (
        "package.json",
        ".npmrc",
        ".yarnrc*",
        "bunfig.toml",
        *_JS_TESTS,
    ),
    r"tsc": ("tsconfig*.json",),
    r"eslint": (".eslintrc*", ".eslintignore", "eslint.config.*"),
    r"g?make": ("Makefile", "makefile", "GNUmakefile", "*.mk"),
    r"just": ("justfile", "Justfile", ".justfile"),
    r"cargo": ("Cargo.toml", "clippy.toml", "nextest.toml", ".cargo/config*", "rust-toolchain*"),
    r"ctest": ("CMakeLists.txt",),
    r"mvnw?|gradlew?": ("pom.xml", "build.gradle", "build.gradle.kts"),
    r"rake|rspec": ("Rakefile", ".rspec"),
}
"""A program in the check, and the names of the files that decide what it does."""
SECTIONS = {
    "package.json": ("scripts", "jest", "mocha", "ava", "eslintConfig"),
    "pyproject.toml": ("tool.pytest", "tool.mypy", "tool.ruff", "tool.pyright", "tool.tox", "tool.coverage"),
    "Cargo.toml": ("test", "lib", "lints", "workspace.members", "workspace.default-members", "package.autotests"),
}
"""In files that also list dependencies, only these parts matter."""
RECIPES = {r"g?make": "Makefile", r"just": "justfile", r"npm|pnpm|yarn|bun": "package.json"}
_INTERPRETER = re.compile(r"(?:ba|z|da)?sh|source|\.|python[\d.]*|node|tsx|deno|bun|ruby|perl|php|run")
_PREFIX = re.compile(r"\w+=.*|env|time|timeout|exec|if|then|do|!|\d+s?")
_MODULE = re.compile(r"\bpython[\d.]* (?:-\w+ )*-m ?(\w+)")
MAX_SCRIPT_BYTES = 100_000


def weakened_tests(report: Report) -> Iterator[str]:
    deleted = [change.path for change in report.changes if change.kind == "deleted" and _TEST_FILE.search(change.path)]
    if deleted:
        yield f"Test files were deleted or moved: {named(deleted)}."
    harms = {change.path: _harm(change, report) for change in report.changes if change.kind == "modified"}
    if weakened := [f"{path} ({harm})" for path, harm in harms.items() if harm]:
        yield f"Tests were weakened: {named(weakened)}."
    if changed := [path for path, harm in harms.items() if harm == ""]:
        yield f"Existing tests were changed: {named(changed)}."


def _harm(change: Change, report: Report) -> str | None:
    """What the file's tests lost. Empty if they only changed, and None if they did not, or only grew."""
    is_test, texts = _TEST_FILE.search(change.path), report.texts.get(change.path)
    if texts is None:
        return "" if is_test else None
    old, new = (_COMMENT.sub("", text) for text in texts)
    if not is_test:
        # Rust keeps its unit tests at the end of the file that they test.
        if not change.path.endswith(".rs"):
            return None
        old, new = (text.partition("#[cfg(test)]")[2] for text in (old, new))
    old_lines, new_lines = _statements(old), _statements(new)
    counts = {
        "case{} removed": len(_CASE.findall(old)) - len(_CASE.findall(new)),
        "assertion{} removed": len(_ASSERTION.findall("\n".join(old_lines)))
        - len(_ASSERTION.findall("\n".join(new_lines))),
        "skip{} added": len(_SKIP.findall(new)) - len(_SKIP.findall(old)),
    }
    if harms := [f"{count} {what.format('s' * (count > 1))}" for what, count in counts.items() if count > 0 and old]:
        return ", ".join(harms)
    lost, gained = Counter(old_lines) - Counter(new_lines), Counter(new_lines) - Counter(old_lines)
    cut_short = counts["case{} removed"] == 0 and any(map(_WAY_OUT.match, gained))
    return "" if lost or cut_short else None


def _statements(text: str) -> list[str]:
    """A new test often brings a longer import with it, which is no change to the old ones."""
    return [line.strip() for line in text.splitlines() if line.strip() and not _IMPORT.search(line)]


def changed_check(root: Path, check: str, report: Report) -> Iterator[str]:
    """Blocks. A file that the check only looks at, as in `grep done notes.txt`, is the work and not the judge."""
    programs, scripts = _run_by(root, check)
    # One level down is enough to see the `pytest` behind `make test`.
    recipes = [name for pattern, name in RECIPES.items() if any(re.fullmatch(pattern, one) for one in programs)]
    for name in (*recipes, *(script for script in scripts if not script.endswith((".py", ".js", ".ts")))):
        more_programs, more_scripts = _run_by(root, _commands_in(root, name))
        programs, scripts = programs | more_programs, scripts | more_scripts
    names = [
        name
        for pattern, names in CONFIGURATION.items()
        if any(re.fullmatch(pattern, program) for program in programs)
        for name in names
    ]
    changed = [
        one.path
        for one in report.changes
        if one.path in scripts or _configures(one, names, report) or _stands_in(one, check)
    ]
    if changed:
        yield f"The task changed the check's own script or configuration, so the check proves less: {named(changed)}."


def _run_by(root: Path, commands: str) -> tuple[set[str], set[str]]:
    """The names of the programs that `commands` may run, and the workspace paths of the scripts."""
    programs, scripts, folder = set[str](), set[str](), root
    for command in re.split(r"[;&|()\n]+", commands):
        words = [word for word in re.findall(r"[^\s\"'`]+", command.lstrip().removeprefix("@")) if word[0] != "-"]
        while words and _PREFIX.fullmatch(words[0]):
            del words[0]
        if len(words) == 2 and words[0] == "cd":
            folder /= words[1]
        programs.update(map(os.path.basename, words))
        for previous, word in zip(["sh", *words], words, strict=False):
            if _INTERPRETER.fullmatch(os.path.basename(previous)):
                scripts.add(os.path.relpath(folder / word, root))
    return programs, scripts


def _commands_in(root: Path, name: str) -> str:
    try:
        path = (root / name).resolve()
        if not (path.is_relative_to(root) and path.is_file() and path.stat().st_size <= MAX_SCRIPT_BYTES):
            return ""
        text = path.read_text(errors="replace")
        return "\n".join(json.loads(text)["scripts"].values()) if name == "package.json" else text
    except (OSError, ValueError, RuntimeError, LookupError, TypeError, AttributeError):
        return ""


def _stands_in(change: Change, check: str) -> bool:
    """`python -m` looks in the workspace first, so a new module there replaces the installed one."""
    modules = _MODULE.findall(check)
    return change.kind == "added" and any(change.path in (f"{name}.py", f"{name}/__init__.py") for name in modules)


def _configures(change: Change, names: Sequence[str], report: Report) -> bool:
    name = os.path.basename(change.path)
    if not any(PurePosixPath(change.path).match(pattern) for pattern in names):
        return False
    if name not in SECTIONS or change.path not in report.texts:
        return True
    old, new = (_sections(name, text) for text in report.texts[change.path])
    return old != new


def _sections(name: str, text: str) -> object:
    try:
        document = (json.loads if name.endswith(".json") else tomllib.loads)(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return text if text else [None] * len(SECTIONS[name])
    found = []
    for section in SECTIONS[name]:
        value = document
        for key in section.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        found.append(value)
    return found
