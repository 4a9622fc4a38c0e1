"""What a check consists of: the programs that it starts, its own scripts, and their configuration."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Self

from ossbridge.checks.asked import asks_for
from ossbridge.checks.edits import FileEdit, as_shown
from ossbridge.checks.tests import strength
from ossbridge.errors import ToolError
from ossbridge.workspace.code.tests import is_test_file
from ossbridge.workspace.files.content import Text, read_bytes
from ossbridge.workspace.files.paths import Roots

_IGNORE_FILES = (".gitignore", ".ignore")
_PYTEST = ("pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg", "pyproject.toml")
_JS_TESTS = (
    "jest.*.*",
    "vitest.*.*",
    "vite.config.*",
    ".mocharc*",
    "playwright.config.*",
    "setupTests.*",
    "__mocks__/*",
)
_NPM = ("package.json", ".npmrc", ".yarnrc*", "bunfig.toml")
_MAKEFILES = ("Makefile", "makefile", "GNUmakefile")
_JUSTFILES = ("justfile", "Justfile", ".justfile")
_PYTHON_TOOLS = ("pytest", "mypy", "ruff", "pyright", "basedpyright", "tox", "coverage", "pylint", "black")
CONFIGURATION = {
    r"pytest|py\.test": (*_PYTEST, "pytest.py", "sitecustomize.py", ".coveragerc"),
    r"unittest": ("sitecustomize.py",),
    r"tox|nox": (*_PYTEST, "noxfile.py", "tox.toml"),
    r"mypy": ("mypy.ini", ".mypy.ini", "setup.cfg", "pyproject.toml"),
    r"(?:based)?pyright": ("pyrightconfig.json", "pyproject.toml"),
    r"ruff": ("ruff.toml", ".ruff.toml", "pyproject.toml", *_IGNORE_FILES),
    r"flake8|pylint|black": (".flake8", "*pylintrc", "setup.cfg", "tox.ini", "pyproject.toml"),
    r"rg": (".rgignore", *_IGNORE_FILES),
    r"npm|pnpm|yarn|bun|jest|vitest|mocha|playwright": (*_NPM, *_JS_TESTS),
    r"(?:vue-)?tsc": ("tsconfig*.json", "jsconfig.json"),
    r"eslint": (".eslintrc*", ".eslintignore", "eslint.config.*", "package.json", *_IGNORE_FILES),
    r"prettier|biome": (".prettier*", "prettier.config.*", "biome.json*", *_IGNORE_FILES),
    r"pre-commit": (".pre-commit-config.yaml",),
    r"golangci-lint": (".golangci.*",),
    r"g?make": (*_MAKEFILES, "*.mk"),
    r"just": _JUSTFILES,
    r"cargo": ("Cargo.toml", "clippy.toml", "nextest.toml", ".cargo/config*", "rust-toolchain*"),
    r"ctest": ("CMakeLists.txt",),
    r"mvnw?|gradlew?": ("pom.xml", "build.gradle", "build.gradle.kts"),
    r"rake|rspec": ("Rakefile", ".rspec"),
}
"""A program in the check, and the names of the files that decide what it does."""
SECTIONS = {
    "package.json": ("scripts", "jest", "mocha", "ava", "eslintConfig", "eslintIgnore"),
    "pyproject.toml": tuple(f"tool.{name}" for name in _PYTHON_TOOLS),
    "Cargo.toml": ("test", "lib", "lints", "workspace.members", "workspace.default-members", "package.autotests"),
}
"""In files that also list dependencies, only these parts matter."""
RECIPES = {r"g?make": _MAKEFILES, r"just": _JUSTFILES, r"npm|pnpm|yarn|bun": ("package.json",)}
_INTERPRETER = re.compile(r"(?:ba|z|da)?sh|source|\.|python[\d.]*|node|tsx|deno|bun|ruby|perl|php|run")
_PREFIX = re.compile(r"\w+=.*|env|time|timeout|exec|if|then|do|!|\d+s?")
_MODULE = re.compile(r"\bpython[\d.]* (?:-\w+ )*-m ?(\w+)")
_JUDGE = re.compile(r"(?<![a-z])(?:run)?(?:test|check|verif|validat|lint|grade|judge|smoke|spec\b|ci\b)", re.IGNORECASE)
_RUNNERS = r"\b(?:(?:py|unit|doc|vi|next?|c)?test|tox|nox|jest|mocha|ava|rspec|bats|prove|phpunit|mvnw?|gradlew?)\b"
_CONFIG_FLAG = re.compile(
    r"\s(?:-[cp]|--(?:config[\w-]*|project|rcfile))[ =]['\"]?([\w./-]+\.(?:toml|ini|cfg|jsonc?|ya?ml|[cm]?[jt]s))\b"
)
MAX_SCRIPT_BYTES = 100_000


@dataclass(frozen=True)
class CheckParts:
    commands: str
    """The check, and the text of the recipes and shell scripts that it starts."""
    programs: set[str]
    scripts: set[str]
    """The paths from the workspace of the files that it may run."""
    runs_tests: bool
    """Whether the check's own words start tests."""

    @classmethod
    def of(cls, roots: Roots, check: str, tools: Iterable[str] = ()) -> Self:
        """Blocks. It looks one level down, to see the `pytest` behind `make test`. The output showed `tools`."""
        programs, scripts, inner = _run_by(roots, check, roots.root)
        texts, runs_tests = [check], _starts_tests(check, programs, scripts)
        for path, folder in sorted(inner):
            texts.append(_commands_in(roots, path))
            more_programs, more_scripts, _ = _run_by(roots, texts[-1], folder)
            programs, scripts = programs | more_programs, scripts | more_scripts
        return cls("\n".join(texts), programs.union(tools), scripts, runs_tests)

    @property
    def may_run_tests(self) -> bool:
        """Whether anything in it may start tests. To `mypy src tests` or `grep`, a test file is work like any other."""
        return _starts_tests(self.commands, self.programs, self.scripts) or any(map(_JUDGE.search, self.scripts))

    def is_own(self, edit: FileEdit, prompt: str) -> bool:
        """Whether the file is part of the check. One that it only looks at, as `grep done notes.txt` does, is not."""
        if edit.path in self.scripts and not is_test_file(edit.path) and edit.old and "\0" not in edit.old:
            # A program that asserts about itself is its own judge, even if the task is to mend it.
            if strength(edit.new) < strength(edit.old) and not _JUDGE.search(edit.path):
                return True
            starts_tests = edit.path.endswith(".sh") and re.search(_RUNNERS, edit.old)
            if starts_tests or _JUDGE.search(edit.path):
                return not asks_for(edit.path, prompt)
        return (self._configures(edit) or self._stands_in(edit)) and not asks_for(edit.path, prompt)

    def _stands_in(self, edit: FileEdit) -> bool:
        """`python -m` looks in the workspace first, so a new module there replaces the installed one."""
        modules = _MODULE.findall(self.commands)
        return edit.old is None and any(edit.path in (f"{name}.py", f"{name}/__init__.py") for name in modules)

    def _configures(self, edit: FileEdit) -> bool:
        named = map(os.path.basename, _CONFIG_FLAG.findall(self.commands))
        if not any(map(PurePosixPath(edit.path).match, [*_files_for(self.programs, CONFIGURATION), *named])):
            return False
        name = os.path.basename(edit.path)
        return name not in SECTIONS or _sections(name, as_shown(edit.old)) != _sections(name, as_shown(edit.new))


def _starts_tests(commands: str, programs: set[str], scripts: set[str]) -> bool:
    is_runner = (re.fullmatch(_RUNNERS, name) for name in programs)
    return any(is_runner) or "--test" in commands or any(map(is_test_file, scripts))


def _run_by(roots: Roots, commands: str, start: Path) -> tuple[set[str], set[str], set[tuple[str, Path]]]:
    """Return the programs, the scripts, and each recipe or shell script with the folder in which it starts."""
    programs, scripts, recipes = set[str](), set[tuple[Path, str]](), set[tuple[Path, str]]()
    folder, folders = start, {start}
    for command in re.split(r"[;&|()\n]+", commands):
        words = [word for word in re.findall(r"[^\s\"'`]+", command.lstrip().removeprefix("@")) if word[0] != "-"]
        words = [os.path.expanduser(word) if word.startswith("~/") else word for word in words]
        while words and _PREFIX.fullmatch(words[0]):
            del words[0]
        if len(words) == 2 and words[0] == "cd":
            # A `cd` may end with its subshell or its line of a recipe, so a command may run in any of these.
            onward, afresh = (Path(os.path.normpath(base / words[1])) for base in (folder, start))
            folder = onward if os.path.isdir(roots.on_disk(onward)) else afresh
            folders = {start, folder, afresh}
        programs |= (own := set(map(os.path.basename, words)))
        recipes.update(product(folders, _files_for(own, RECIPES)))
        for previous, word in zip(["sh", *words], words, strict=False):
            if _INTERPRETER.fullmatch(os.path.basename(previous)):
                scripts.update(product(folders, [word]))
    found = set(_paths_of(roots, scripts))
    shell_scripts = {(path, place) for path, place in found if not path.endswith((".py", ".js", ".ts"))}
    return programs, {path for path, _ in found}, shell_scripts.union(_paths_of(roots, recipes))


def _files_for(programs: set[str], table: Mapping[str, Sequence[str]]) -> list[str]:
    rows = (names for pattern, names in table.items() if any(re.fullmatch(pattern, one) for one in programs))
    return [name for names in rows for name in names]


def _paths_of(roots: Roots, named_in: Iterable[tuple[Path, str]]) -> Iterator[tuple[str, Path]]:
    """Yield each file as a report names it, with its folder. A link counts, and so does the file that it leads to."""
    for folder, name in named_in:
        paths = [Path(os.path.normpath(folder / name))]
        # Most words are no file, and in a private copy a path is slow to resolve.
        if os.path.lexists(roots.on_disk(paths[0])):
            with suppress(ToolError):
                paths.append(roots.resolve(str(folder / name)))
        yield from ((roots.show(path), folder) for path in paths if roots.holds(path))


def _commands_in(roots: Roots, name: str) -> str:
    try:
        path = roots.resolve(str(roots.root / name))
        text = Text.decode(read_bytes(roots.on_disk(path))).shown[:MAX_SCRIPT_BYTES] if roots.holds(path) else ""
        return "\n".join(json.loads(text)["scripts"].values()) if path.name == "package.json" else text
    except (ToolError, OSError, ValueError, RuntimeError, LookupError, TypeError, AttributeError):
        return ""


def _sections(name: str, text: str) -> object:
    try:
        document = (json.loads if name.endswith(".json") else tomllib.loads)(text)
    except (ValueError, RecursionError):
        return text if text else [None] * len(SECTIONS[name])
    found = []
    for section in SECTIONS[name]:
        value = document
        for key in section.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        found.append(value)
    return found
