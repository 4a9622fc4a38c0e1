"""Keeps a suite's latest run on a project's own files, so that the next task on the same files need not repeat it."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ossbridge.checks.run import CheckRun
from ossbridge.events import Checked
from ossbridge.store.codec import decode, encode
from ossbridge.workspace.copy import CopyWorkspace
from ossbridge.workspace.files import atomic
from ossbridge.workspace.workspace import Workspace


@dataclass(frozen=True)
class KeptBaseline:
    """There is one file for each project and command. Its methods block."""

    path: Path
    files: str
    """A digest of the files that the run is on."""

    @classmethod
    async def of(cls, workspace: Workspace, command: str, cache: Path) -> Self | None:
        """Return None unless the workspace is a copy with no work in it, since only a copy knows its files' digest."""
        if not isinstance(workspace, CopyWorkspace) or not workspace.copied or await workspace.work():
            return None
        base = sorted((path, step.after and step.after.digest) for path, step in workspace.base.changes.items())
        return cls(cache / "baselines" / _digest(workspace.root, command), _digest(workspace.copied, base))

    def load(self) -> CheckRun | None:
        with suppress(OSError, ValueError):
            files, _, body = self.path.read_text("utf-8").partition("\n")
            if files == self.files and isinstance(checked := decode("checked", body), Checked):
                return CheckRun.logged(checked)
        return None

    def save(self, run: CheckRun) -> None:
        """It outlives its session, so it holds the names of the findings and none of the output."""
        if run.process.timed_out:
            return
        report = replace(run.report, findings=tuple(replace(one, text="") for one in run.report.findings))
        with suppress(OSError, ValueError):
            _, body = encode(Checked(replace(run.result(), output=""), report=report))
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            atomic.put(self.path, atomic.FileEntry(f"{self.files}\n{body}".encode()))


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
