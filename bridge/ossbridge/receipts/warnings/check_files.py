"""Whether a task changed the check's own scripts or configuration."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from ossbridge.receipt import Change
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import Report, named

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


def changed_check(root: Path, check: str, report: Report) -> Iterator[TaskWarning]:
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
        what = "The task changed the check's own script or configuration, so the check proves less"
        yield TaskWarning("check_changed", f"{what}: {named(changed)}.")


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
