"""Whether a check failed because its own program, script or module does not exist."""

import os
import re

from ossbridge.checks.asked import has_word

WORDINGS = (
    r"^(?:ba|da|z)?sh: (?:line \d+: |\d+: )?(\S+): (?:command not found|not found|No such file or directory)$",
    r"^sh: \d+: (?:cannot|Can't) open ([^\s:]+)",
    r"^\S*python[\d.]*: No module named '?([\w.]+)",
    r"^\S*python[\d.]*: Error while finding module specification for '([\w.]+)' \(ModuleNotFoundError",
    r"^\S*python[\d.]*: can't open file '(.+)': \[Errno 2\]",
    r"^ERROR: file or directory not found: ([^:\n]+)",
    r"^ImportError: Failed to import test module: (\w+)$[\s\S]*^ModuleNotFoundError: No module named '(?:\w+\.)*\1'",
    r"^Error: Cannot find module '(.+)'$[\s\S]*requireStack: \[\]",
    r"^Could not find '(.+)'$",
    r"Missing script: \"?([^\s\"]+)",
    r"^error Command \"(.+)\" not found",
    r"^g?make: \*\*\* No rule to make target [`'](.+?)'\.  Stop",
    r"^error: [Jj]ustfile does not contain recipe `(.+?)`",
    r"^error: no such command: `(.+?)`",
    r"^ruby: No such file or directory -- (\S+)",
    r"^error: Failed to spawn: `(.+?)`",
)
"""How each tool says so. The group is the name."""


def missing_from(check: str, output: str) -> str | None:
    """Return what is missing, if the check itself names it. What the tested code lacks is the task's to mend."""
    for wording in WORDINGS:
        for name in re.findall(wording, output, re.MULTILINE):
            if has_word(check, os.path.basename(name)):
                return str(name if name in check else os.path.basename(name))
    return None


def is_named(name: str, prompt: str) -> bool:
    """Whether the task may be to write it: `tools/lint.py` is named by "lint.py", and `app.cli` by "app/cli.py"."""
    base = os.path.basename(name)
    return any(has_word(prompt, word) for word in (base, os.path.splitext(base)[0], base.replace(".", "/")) if word)
