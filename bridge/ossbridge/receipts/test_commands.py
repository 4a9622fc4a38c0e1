"""Tells whether a shell command runs tests. The reading is rough, and nothing is run or allowed by it."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

_MAX_CHARACTERS = 20_000
_HERE_DOCUMENT = re.compile(r"<<-? *['\"]?(\w+)['\"]?([^\n]*)\n.*?(?:^\s*\1$|\Z)", re.DOTALL | re.MULTILINE)
_SHELL = re.compile(r"(?:ba|z|da)?sh")
_LAUNCHER = re.compile(
    r"\w+=.*|[\d.]+[smh]?|env|time|timeout|nice|exec|xvfb-run|if|then|else|do|!|\{|npx|bunx|uvx|(?:ba|z|da)?sh"
    r"|python[\d.]*|py|tsx|ruby"
)
_RUNNER = re.compile(r"(?:uv|poetry|pipenv|pdm|hatch|pixi|conda|pipx|coverage) run|(?:bundle|pnpm|npm|yarn) exec")
_RUN_BY_NODE = re.compile(r"[^-].*\.[cm]?[jt]s|jest|vitest|mocha")
_FLAGS_WITH_VALUE = {"--with", "--group", "--extra", "--python", "--project", "--directory", "-W", "-X", "-n", "-p"}
_TEST_COMMAND = re.compile(
    r"(?:pytest|py\.test|unittest|doctest|nose2|tox|nox|jest|vitest|mocha|ava|rspec|phpunit|ctest|bats|prove"
    r"|(?:cargo(?: \+\S+)?|go|dotnet|swift|mix|deno|dart|flutter|zig(?: build)?|bazel|playwright|rails|hatch"
    r"|manage\.py|setup\.py) (?:test|nextest)"
    r"|node (?:-\S+ )*--test"
    r"|(?:npm|pnpm|yarn|bun) (?:(?:-w|--workspace|--prefix|--filter|-C) \S+ |-\S+ )*(?:run )?(?:t|tests?(?::\S+)?)"
    r"|(?:g?make|just|rake|mvnw?|gradlew?|sbt) (?:\S+ )*?(?:\S*:)?(?:tests?(?:[-_]\S+)?|check|verify|spec)"
    r"|(?:test_\S*|\S*[._-](?:test|spec)|(?:run[-_]?)?tests?)\.(?:py|sh|[cm]?[jt]s|rb)"
    r")(?: |$)"
)
_RUNS_NOTHING = {"--version", "--help", "-h", "--collect-only", "--co", "--listTests", "--list", "-list", "--no-run"}


def is_test_command(command: str) -> bool:
    """Whether any part of a shell command runs tests. `cat test_app.py` and `pip install pytest` do not."""
    return any(
        _RUNS_NOTHING.isdisjoint(words) and _TEST_COMMAND.match(" ".join([os.path.basename(words[0]), *words[1:12]]))
        for words in map(_without_launchers, _commands_of(command))
        if words
    )


def _commands_of(line: str) -> Iterator[list[str]]:
    """Yield the words of each simple command, also of those inside `bash -c`."""
    lexer = shlex.shlex(_HERE_DOCUMENT.sub(r"\2", line[:_MAX_CHARACTERS]), posix=True, punctuation_chars=";&|()\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    try:
        for word in lexer:
            if word and not word.strip(";&|()\n"):
                yield words
                words = []
            elif len(words) > 1 and _SHELL.fullmatch(os.path.basename(words[-2])) and re.fullmatch(r"-\w*c", words[-1]):
                yield from _commands_of(word)
            else:
                words.append(word)
    except ValueError:
        pass  # A quote is left open. What came before it still counts.
    yield words


def _without_launchers(words: Sequence[str]) -> list[str]:
    """`CI=1 uv run python -m pytest -q` becomes `pytest -q`."""
    at = 0
    while at < len(words):
        word, rest = words[at], words[at + 1 : at + 2]
        name = word if "=" in word else os.path.basename(word)
        runs_next = name in ("node", "yarn", "pnpm") and _RUN_BY_NODE.fullmatch("".join(rest))
        if word in _FLAGS_WITH_VALUE or _RUNNER.fullmatch(" ".join([name, *rest])):
            at += 2
        elif word.startswith("-") or _LAUNCHER.fullmatch(name) or runs_next:
            at += 1
        else:
            break
    return list(words[at:])
