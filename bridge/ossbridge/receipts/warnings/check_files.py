"""Whether a task changed the check's own scripts or configuration."""

import ast
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ossbridge.errors import ToolError
from ossbridge.receipt import Change
from ossbridge.receipts.warnings.suites.patterns import pattern_suites
from ossbridge.receipts.warnings.suites.python import parsed, python_suites
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import Report, named
from ossbridge.workspace.code.tests import is_test_file
from ossbridge.workspace.files.paths import Roots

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
RECIPES = {
    r"g?make": ("Makefile", "makefile", "GNUmakefile"),
    r"just": ("justfile", "Justfile", ".justfile"),
    r"npm|pnpm|yarn|bun": ("package.json",),
}
_INTERPRETER = re.compile(r"(?:ba|z|da)?sh|source|\.|python[\d.]*|node|tsx|deno|bun|ruby|perl|php|run")
_PREFIX = re.compile(r"\w+=.*|env|time|timeout|exec|if|then|do|!|\d+s?")
_MODULE = re.compile(r"\bpython[\d.]* (?:-\w+ )*-m ?(\w+)")
_JUDGE = re.compile(r"(?<![a-z])(?:run)?(?:test|check|verif|validat|lint|grade|judge|smoke|spec\b|ci\b)", re.IGNORECASE)
_BUILD_FOLDER = re.compile(r"(?:^|/)(?:dist|build|out|target)/")
_WORK_ON = (
    r"\b(?:fix|mend|repair|edit|update|change|modify|rewrite|write|create|add|extend|refactor|implement|port)"
    r"(?: (?:(?!so\b|that\b|until\b|and\b|pass|fail)\S+ ){0,5}?(?:in|to))?(?: (?:the|an?|new|script|file))* \W?"
)
_HANDS_OFF = re.compile(r"\b(?:not|never|without|leave|keep)\b|n['’]t\b", re.IGNORECASE)
MAX_SCRIPT_BYTES = 100_000


class _Run(NamedTuple):
    """What some commands may run."""

    programs: set[str]
    scripts: set[str]
    """As paths from the workspace."""
    inner: set[tuple[str, Path]]
    """Each recipe or shell script, and the folder in which its own commands start."""


def changed_check(roots: Roots, check: str, report: Report, prompt: str = "") -> Iterator[TaskWarning]:
    """Blocks. A file that the check only looks at, as in `grep done notes.txt`, is the work and not the judge."""
    programs, scripts, inner = _run_by(roots, commands := check, roots.root)
    # One level down is enough to see the `pytest` behind `make test`.
    for path, folder in inner:
        more = _run_by(roots, text := _commands_in(roots, path), folder)
        commands += f"\n{text}"
        programs, scripts = programs | more.programs, scripts | more.scripts
    names = _files_for(programs, CONFIGURATION)
    judges, others = [], []
    for one in report.changes:
        texts = report.texts.get(one.path)
        if _configures(one, names, report) or _stands_in(one, check):
            if not _is_the_work(one.path, prompt, judge=True):
                judges.append(one.path)
        elif one.path not in scripts or _is_built(one, commands, report):
            continue
        elif texts and _lost_assertions(one.path, *texts):
            judges.append(one.path)
        elif _JUDGE.search(one.path):
            if not (_is_the_work(one.path, prompt, judge=True) or _holds_tests(one.path, report)):
                judges.append(one.path)
        elif not _is_the_work(one.path, prompt, judge=False):
            others.append(one.path)
    if judges:
        what = "The task changed the check's own script or configuration, so the check proves less"
        yield TaskWarning("check_changed", f"{what}: {named(judges)}.")
    if others:
        what = "The task changed a program that the check runs. If that was not the work, the check proves less"
        yield TaskWarning("check_program_changed", f"{what}: {named(others)}.")


def _is_the_work(path: str, prompt: str, *, judge: bool) -> bool:
    """Prompts name a judge all the time ("make check.sh pass"), so it must be what they ask to have changed."""
    name = rf"(?<![\w.-])(?:[\w./-]{{0,100}}/)?{re.escape(os.path.basename(path))}(?![\w-]|\.\w)"
    clauses = re.split(r"[.;!?,]\s|\n|\bbut\b", prompt[:MAX_SCRIPT_BYTES])
    before = [clause[: found.end()][-200:] for clause in clauses if (found := re.search(name, clause))]
    if any(map(_HANDS_OFF.search, before)):
        return False
    return any(not judge or re.search(_WORK_ON + name, words, re.IGNORECASE) for words in before)


def _is_built(change: Change, commands: str, report: Report) -> bool:
    """A product of the sources, which are the work."""
    name = rf"(?:\./)?{re.escape(change.path)}"
    if re.search(rf"(?:-o ?|--out(?:put|file)[= ]|> ?){name}(?![\w./-])|^{name} ?:", commands, re.MULTILINE):
        return True
    if _JUDGE.search(change.path):
        return change.kind != "deleted" and change.path not in report.texts and "." not in os.path.basename(change.path)
    return change.kind == "added" or change.path not in report.texts or bool(_BUILD_FOLDER.search(change.path))


def _lost_assertions(path: str, old: str, new: str) -> bool:
    """A program that asserts about itself is its own judge. A test file has warnings of its own."""
    if is_test_file(path) or max(len(old), len(new)) > MAX_SCRIPT_BYTES:
        return False
    suites = (python_suites(old, new) if path.endswith(".py") else None) or pattern_suites(path, old, new)
    before, after = (sum(unit.assertions.total() for unit in suite.values()) for suite in suites)
    exits = [sum(unit.tricks["early exit"] + unit.tricks["guard"] for unit in suite.values()) for suite in suites]
    return after < before or (before > 0 and exits[1] > exits[0])


def _holds_tests(path: str, report: Report) -> bool:
    """Adding a test to the file that the check runs is no change to the check."""
    old, new = report.texts.get(path, ("", ""))
    if not is_test_file(path) or len(old) > MAX_SCRIPT_BYTES:
        return False
    has_cases = any(unit.is_case for unit in pattern_suites(path, old, "")[0].values())
    return has_cases and _only_gained_lines(old, new)


def _only_gained_lines(old: str, new: str) -> bool:
    """An import may grow."""
    lines = iter(new.splitlines())
    return all(line in lines for line in old.splitlines() if line.strip() and not re.search("import|require", line))


def _only_gained_fixtures(old: str, new: str) -> bool:
    """A fixture under a new name, which a test has to ask for, changes no old test."""
    try:
        before, after = parsed(old).body, parsed(new).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    kept = {ast.dump(node) for node in before if not isinstance(node, (ast.Import, ast.ImportFrom))}
    gained = [
        node for node in after if ast.dump(node) not in kept and not isinstance(node, (ast.Import, ast.ImportFrom))
    ]
    taken = {getattr(node, "name", "") for node in before}
    return bool(gained) and kept <= set(map(ast.dump, after)) and all(_is_plain_fixture(one, taken) for one in gained)


def _is_plain_fixture(node: ast.stmt, taken: set[str]) -> bool:
    if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) or node.name in taken:
        return False
    decorators = " ".join(map(ast.unparse, node.decorator_list))
    return "fixture" in decorators and "autouse" not in decorators


def _run_by(roots: Roots, commands: str, start: Path) -> _Run:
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
    return _Run(programs, {path for path, _ in found}, shell_scripts.union(_paths_of(roots, recipes)))


def _files_for(programs: set[str], table: Mapping[str, Sequence[str]]) -> list[str]:
    rows = (names for pattern, names in table.items() if any(re.fullmatch(pattern, one) for one in programs))
    return [name for names in rows for name in names]


def _paths_of(roots: Roots, named_in: Iterable[tuple[Path, str]]) -> Iterator[tuple[str, Path]]:
    """Each file as a report names it, with its folder. A link counts, and so does the file that it leads to."""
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
        file = roots.on_disk(path)
        if not (roots.holds(path) and file.is_file() and file.stat().st_size <= MAX_SCRIPT_BYTES):
            return ""
        if "\0" in (text := file.read_text(errors="replace")):
            return ""
        return "\n".join(json.loads(text)["scripts"].values()) if path.name == "package.json" else text
    except (ToolError, OSError, ValueError, RuntimeError, LookupError, TypeError, AttributeError):
        return ""


def _stands_in(change: Change, check: str) -> bool:
    """`python -m` looks in the workspace first, so a new module there replaces the installed one."""
    modules = _MODULE.findall(check)
    return change.kind == "added" and any(change.path in (f"{name}.py", f"{name}/__init__.py") for name in modules)


def _configures(change: Change, names: Sequence[str], report: Report) -> bool:
    name = os.path.basename(change.path)
    if not any(PurePosixPath(change.path).match(pattern) for pattern in names):
        return False
    if name == "conftest.py" and change.path in report.texts:
        return not _only_gained_fixtures(*report.texts[change.path])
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
