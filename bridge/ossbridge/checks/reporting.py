"""Has the tools in a check say more than they would, by environment variables, and reads all that they said."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from ossbridge.findings import CheckReport, read
from ossbridge.workspace.commands.masking import Secrets
from ossbridge.workspace.commands.runner import CommandResult

MOST_BYTES = 16 << 20
"""Of a longer output only the excerpt is read, and a longer report of pytest's is not used."""
JUNIT_NOTE = re.compile(r"^-+ generated xml file: \S+/ossbridge-junit.xml -+\n", re.MULTILINE)
_PYTEST_SETTINGS = ("pyproject.toml", "pytest.toml", "pytest.ini", "setup.cfg", "tox.ini")


class Reporting:
    """For one run of `command` on the files in `folder`. The command can write in `temp`."""

    def __init__(self, command: str, folder: Path, temp: Path) -> None:
        self._command = command
        self._folder = folder
        self._junit = temp / "ossbridge-junit.xml"

    def wrap(self, shell: list[str]) -> list[str]:
        """Return the arguments that run bash with the arguments `shell`, and with those variables."""
        exports = []
        # A project that writes a report of its own may need it.
        settings = [self._command.encode(), *(_content(self._folder / name) for name in _PYTEST_SETTINGS)]
        if not any(b"junit" in text for text in settings):
            # Only this family of report names each test's file.
            options = shlex.join([f"--junitxml={self._junit}", "-o", "junit_family=xunit1"])
            exports.append(f'export PYTEST_ADDOPTS={shlex.quote(options)}" $PYTEST_ADDOPTS"')
        if "go test" in self._command or os.path.exists(self._folder / "go.mod"):
            # `-v` would also make `go build` and `go vet` talk.
            exports.append('export GOFLAGS="-test.v $(go env GOFLAGS 2>/dev/null)"')
        return ["bash", "-c", "; ".join([*exports, 'exec -a bash "$BASH" "$@"']), "bash", *shell]

    def read(self, process: CommandResult, seen: Path, secrets: Secrets) -> CheckReport:
        """This blocks. The command saw the folder at `seen`."""
        whole = _content(process.saved).decode(errors="replace") if process.saved else ""
        output, code = whole or process.output, process.exit_code
        junit = secrets.masked_bytes(_content(self._junit))
        return read(output, self._folder, seen=seen, command=self._command, exit_code=code, junit=junit)


def _content(path: Path) -> bytes:
    """A command may have put anything there, so only a plain file of a bounded size is read."""
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        data = file.read(MOST_BYTES + 1) or b""
        return data if len(data) <= MOST_BYTES else b""
    return b""
