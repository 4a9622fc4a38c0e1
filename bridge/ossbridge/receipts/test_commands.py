"""Tells whether a shell command runs tests."""

import os
import re

from ossbridge.receipts.warnings.shell_words import commands_of, without_launchers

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
        for words in map(without_launchers, commands_of(command))
        if words
    )
