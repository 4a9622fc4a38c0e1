"""How a project's tests are run, as far as its files tell. Nothing is run to find out."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from ossbridge.settings import Settings
from ossbridge.text import one_line
from ossbridge.workspace.commands.environment import environment
from ossbridge.workspace.commands.programs import project_folders
from ossbridge.workspace.files.content import Text, Unreadable, read_bytes
from ossbridge.workspace.files.paths import Roots

MOST_COMMANDS = 3
# fmt: off
BY_FILE = (
    # The file, what it must hold, and the command.
    ("justfile", r"^@?test\b[^:=\n]*:(?!=)", "just test"),
    ("Justfile", r"^@?test\b[^:=\n]*:(?!=)", "just test"),
    ("Makefile", r"^test *:(?!=)", "make test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("mvnw", "", "./mvnw test"),
    ("pom.xml", "", "mvn test"),
    ("gradlew", "", "./gradlew test"),
    ("build.gradle", "", "gradle test"),
    ("build.gradle.kts", "", "gradle test"),
    ("deno.json", "", "deno test"),
    ("mix.exs", "", "mix test"),
    ("Package.swift", "", "swift test"),
    (".rspec", "", "bundle exec rspec"),
)
# fmt: on
WRAPPED = {"mvn test": "mvnw", "gradle test": "gradlew"}
"""A command that gives way to the project's own wrapper."""
LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_MANAGER_CALL = re.compile(r"(?:^|[;&|])\s*+(pnpm|yarn|bun)\s")
PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")
TEST_FILES = ("test_*.py", "*_test.py", "test*/test_*.py", "test*/*_test.py", "test*/*/test_*.py")


def how_to_test(roots: Roots, settings: Settings) -> list[str]:
    """Return each command in backticks, with what is known to stand in its way."""
    project = _ProjectFiles(roots, settings)
    return list(dict.fromkeys(chain(_python(project), _node(project), _others(project))))[:MOST_COMMANDS]


class _ProjectFiles:
    def __init__(self, roots: Roots, settings: Settings) -> None:
        self.disk = roots.disk
        self.own = project_folders(roots.root, roots.root, roots.disk)
        folders = [*map(roots.on_disk, self.own), *self.own, environment(settings)["PATH"]]
        self._path = os.pathsep.join(map(str, folders))

    def has(self, name: str) -> bool:
        return os.path.isfile(self.disk / name)

    def text(self, name: str | Path) -> str:
        with suppress(OSError, Unreadable):
            return Text.decode(read_bytes(self.disk / name)).shown
        return ""

    def find(self, program: str) -> str | None:
        return shutil.which(program, path=self._path)

    def offer(self, command: str) -> str:
        program = command.split()[0]
        return f"`{command}`" + ("" if "/" in program or self.find(program) else f" (but {program} is not on PATH)")


def _others(project: _ProjectFiles) -> Iterator[str]:
    for name, mark, command in BY_FILE:
        wrapped = command in WRAPPED and project.has(WRAPPED[command])
        if project.has(name) and not wrapped and (not mark or re.search(mark, project.text(name), re.MULTILINE)):
            yield project.offer(command)


def _node(project: _ProjectFiles) -> Iterator[str]:
    try:
        package = json.loads(project.text("package.json"))
        script = package["scripts"]["test"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return
    if not isinstance(script, str) or "no test specified" in script:
        return
    manager = next((name for file, name in LOCK_FILES.items() if project.has(file) and project.find(name)), "npm")
    installed = any(folder.name == ".bin" for folder in project.own) or project.has(".pnp.cjs")
    missing = " (but its packages are not installed)" if package.get("devDependencies") and not installed else ""
    if not missing and (absent := [name for name in _MANAGER_CALL.findall(script) if not project.find(name)]):
        missing = f" (but {absent[0]} is not on PATH)"
    command = "bun run test" if manager == "bun" else f"{manager} test"
    yield f"{project.offer(command)}, which runs `{one_line(script, 80)}`{missing}"


def _python(project: _ProjectFiles) -> Iterator[str]:
    tests = list(islice(chain.from_iterable(map(project.disk.glob, TEST_FILES)), 1))
    chosen = project.has("pytest.ini") or project.has("conftest.py") or project.has("tests/conftest.py")
    chosen = chosen or any("pytest" in project.text(name) for name in PYTEST_SETTINGS)
    if project.has("tests/runtests.py") and not chosen:
        yield "`python tests/runtests.py`"
    elif project.has("manage.py") and not chosen:
        yield "`python manage.py test`"
    elif tests and not chosen and "TestCase" in project.text(tests[0]):
        folder = tests[0].relative_to(project.disk).parts[0]
        found_unaided = tests[0].parent == project.disk or project.has(f"{folder}/__init__.py")
        options = "" if found_unaided or not folder.isidentifier() else f" -s {folder}"
        options += "" if tests[0].name.startswith("test") else " -p '*_test.py'"
        yield f"`python -m unittest{' discover' * bool(options)}{options}`"
    elif tests or chosen:
        # As a module it also finds the packages in the folder, but then it must be installed for that Python.
        pytest, python = project.find("pytest"), project.find("python") or project.find("python3")
        together = pytest and python and os.path.dirname(pytest) == os.path.dirname(python)
        yield "`python -m pytest`" if together else project.offer("pytest")
