"""Has the tools in a check say more than they would, by environment variables, and reads all that they said."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from ossbridge.checks.pipelines import watched
from ossbridge.findings import CheckReport, read
from ossbridge.workspace.commands.runner import CommandResult
from ossbridge.workspace.workspace import Workspace

MOST_BYTES = 16 << 20
"""Of a longer output only the excerpt is read, and a longer report of pytest's is not used."""
JUNIT_NAME = "ossbridge-junit.xml"
JUNIT_NOTE = re.compile(rf"^-+ generated xml file: \S+/{JUNIT_NAME} -+\n", re.MULTILINE)
_PYTEST_SETTINGS = ("pyproject.toml", "pytest.toml", "pytest.ini", "setup.cfg", "tox.ini")


def with_variables(command: str, folder: Path, junit: Path) -> list[str]:
    """Return the arguments that run the check on the files in `folder`, and have pytest write its report to `junit`."""
    exports = []
    # A project that writes a report of its own may need it.
    settings = [command.encode(), *(_content(folder / name) for name in _PYTEST_SETTINGS)]
    if not any(b"junit" in text for text in settings):
        # Only this family of report names each test's file.
        options = shlex.join([f"--junitxml={junit}", "-o", "junit_family=xunit1"])
        exports.append(f'export PYTEST_ADDOPTS={shlex.quote(options)}" $PYTEST_ADDOPTS"')
    if "go test" in command or os.path.exists(folder / "go.mod"):
        # `-v` would also make `go build` and `go vet` talk.
        exports.append('export GOFLAGS="-test.v $(go env GOFLAGS 2>/dev/null)"')
    return ["bash", "-c", "; ".join([*exports, 'exec -a bash "$BASH" "$@"']), "bash", "-c", watched(command)]


def report_of(command: str, process: CommandResult, workspace: Workspace, junit: Path) -> CheckReport:
    """This blocks."""
    whole = _content(process.saved).decode(errors="replace") if process.saved else ""
    output, report = whole or process.output, workspace.secrets.masked_bytes(_content(junit))
    return read(output, workspace.disk, seen=workspace.root, command=command, exit_code=process.exit_code, junit=report)


def _content(path: Path) -> bytes:
    """A command may have put anything there, so only a plain file of a bounded size is read."""
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        data = file.read(MOST_BYTES + 1) or b""
        return data if len(data) <= MOST_BYTES else b""
    return b""
