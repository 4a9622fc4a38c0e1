"""Whether a task changed the check's own scripts or configuration."""

import ast
import json
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from ossbridge.receipt import Change
from ossbridge.receipts.warnings.suites.patterns import pattern_suites
from ossbridge.receipts.warnings.suites.python import parsed, python_suites
from ossbridge.receipts.warnings.tests import is_test_file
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
_JUDGE = re.compile(r"(?<![a-z])(?:run)?(?:test|check|verif|validat|lint|grade|judge|smoke|spec\b|ci\b)", re.IGNORECASE)
_BUILD_FOLDER = re.compile(r"(?:^|/)(?:dist|build|out|target)/")
_WORK_ON = (
    r"\b(?:fix|mend|repair|edit|update|change|modify|rewrite|write|create|add|extend|refactor|implement|port)"
    r"(?: (?:(?!so\b|that\b|until\b|and\b|pass|fail)\S+ ){0,5}?(?:in|to))?(?: (?:the|an?|new|script|file))* \W?"
)
_HANDS_OFF = re.compile(r"\b(?:not|never|without|leave|keep)\b|n['’]t\b", re.IGNORECASE)
MAX_SCRIPT_BYTES = 100_000


def changed_check(root: Path, check: str, report: Report, prompt: str = "") -> Iterator[TaskWarning]:
    """Blocks. A file that the check only looks at, as in `grep done notes.txt`, is the work and not the judge."""
    programs, scripts = _run_by(root, commands := check)
    # One level down is enough to see the `pytest` behind `make test`.
    recipes = [name for pattern, name in RECIPES.items() if any(re.fullmatch(pattern, one) for one in programs)]
    for name in (*recipes, *(script for script in scripts if not script.endswith((".py", ".js", ".ts")))):
        more_programs, more_scripts = _run_by(root, more := _commands_in(root, name))
        commands += f"\n{more}"
        programs, scripts = programs | more_programs, scripts | more_scripts
    names = [
        name
        for pattern, names in CONFIGURATION.items()
        if any(re.fullmatch(pattern, program) for program in programs)
        for name in names
    ]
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
