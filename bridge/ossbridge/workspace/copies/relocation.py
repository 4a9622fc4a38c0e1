"""For a copy that cannot be mounted at the user's path: makes what names that path name the copy."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ossbridge.trees import Stamp
from ossbridge.workspace.git import contents

MAX_BYTES = 1_000_000
_HOLDS_PATHS = re.compile(
    r"(?:/\.?bin/[^/]+|\.pth|\.egg-link|/pyvenv\.cfg|/direct_url\.json|/CMakeCache\.txt"
    r"|/[^/]*(?:editable|_impl_)[^/]*\.py|/site-packages/_[^/]*\.py)$"
)
"""Scripts, and the files by which an editable install finds its sources."""


@dataclass(frozen=True)
class Relocation:
    old: Path
    new: Path

    def link(self, source: str) -> str:
        """Return the target for the copy of this link: the same thing, but in the copy if that has it."""
        said = os.readlink(source)
        leads_to = Path(os.path.normpath(os.path.join(os.path.dirname(source), said)))
        if not leads_to.is_relative_to(self.old):
            return said if os.path.isabs(said) else str(leads_to)
        return str(self.new / leads_to.relative_to(self.old)) if os.path.isabs(said) else said

    def rewrite(self, path: str, entry: Stamp) -> bool:
        """Make a file that was just cloned into an ignored folder name the copy. Return whether it was changed."""
        mode, size, modified, _, _ = entry
        if size > MAX_BYTES or not _HOLDS_PATHS.search(path):
            return False
        data = contents(Path(path))
        whole_path = rb"(?<![\w.-])" + re.escape(os.fsencode(self.old)) + rb"(?![\w.-])"
        moved = re.sub(whole_path, lambda _: os.fsencode(self.new), data)
        if b"\0" in data or moved == data:
            return False
        os.chmod(path, 0o600)
        Path(path).write_bytes(moved)
        os.chmod(path, mode & 0o777)
        os.utime(path, ns=(modified, modified))
        return True

    def reversed(self, content: bytes) -> bytes:
        """Turn the copy's path back into the user's. A command may have written down where it ran."""
        return content if b"\0" in content else content.replace(os.fsencode(self.new), os.fsencode(self.old))
