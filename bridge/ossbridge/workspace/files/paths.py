"""Where a path really leads, and whether that is the workspace."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ossbridge.errors import ToolError
from ossbridge.text import one_line
from ossbridge.workspace.files.spelling import stored_name

# fmt: off
PROTECTED = frozenset({
    ".git", ".gitconfig", ".gitmodules", ".githooks", ".husky",
    ".idea", ".vscode", ".zed",
    ".acpxrc.json", ".agents", ".aider.conf.yml", ".amazonq", ".claude", ".claude.json", ".cline", ".clinerules",
    ".codex", ".continue", ".crush.json", ".cursor", ".factory", ".gemini", ".goose", ".junie", ".kilocode", ".kiro",
    ".mcp.json", ".opencode", ".pi", ".qwen", ".roo", ".windsurf",
    "crush.json", "fastagent.config.yaml", "opencode.json", "opencode.jsonc",
})
"""Names, in lower case, that configure git, an editor or an agent: what is written there is later run unconfined."""
# fmt: on

MAX_PATH_CHARACTERS = 4096
MAX_LINKS = 40


@dataclass(frozen=True)
class Roots:
    """The path that the model sees, and the folder that holds its files. The two differ in a private copy.

    Paths are resolved, judged and shown under `root`. Only `on_disk` gives one that may be opened.
    """

    root: Path
    disk: Path
    overlays: tuple[Path, ...] = ()
    """Ignored folders under `root`, of which `disk` has only what commands wrote. The user's folder has the rest."""

    @property
    def is_copy(self) -> bool:
        return self.root != self.disk

    def on_disk(self, path: Path) -> Path:
        """Return where the resolved `path` is on disk. In an overlay that may be the user's own: never write there."""
        if not (self.is_copy and self.holds(path)):
            return path
        own = self.disk / path.relative_to(self.root)
        if self.overlay_of(path) and (not os.path.lexists(own) or (os.path.isdir(own) and os.path.isdir(path))):
            return path
        return own

    def overlay_of(self, path: Path) -> Path | None:
        return next((folder for folder in self.overlays if path.is_relative_to(folder)), None)

    def from_disk(self, path: Path) -> Path:
        return self.root / path.relative_to(self.disk) if self.is_copy and path.is_relative_to(self.disk) else path

    def holds(self, path: Path) -> bool:
        return path.is_relative_to(self.root)

    def show(self, path: Path) -> str:
        return show(self.root, path)

    def resolve(self, path: str) -> Path:
        """Return `path` as the model wrote it, made absolute, with every link followed. Raises `ToolError`.

        It goes one name at a time, as the kernel would if `disk` were mounted at `root`.
        """
        written = self._absolute(path)
        found, waiting, links = Path("/"), list(reversed(written.parts)), 0
        while waiting:
            name = waiting.pop()
            step = found.parent if name == ".." else Path("/") if name.startswith("/") else found / name
            if os.path.islink(entry := self.on_disk(step)):
                links += 1
                if links > MAX_LINKS:
                    raise ToolError(f"{one_line(self.show(written))} leads through too many symbolic links.")
                waiting += reversed(Path(os.readlink(entry)).parts)
            else:
                found = self.root if self._is_top(step) else step
        return found

    def resolve_entry(self, path: str) -> Path:
        """Do as `resolve` does, but follow no link at the end, since deleting a link must spare its target."""
        written = self._absolute(path)
        return self.resolve(path) if written.name == ".." else self.resolve(str(written.parent)) / written.name

    def is_protected(self, path: Path) -> bool:
        """Return whether an edit of the resolved `path` counts as outside the workspace."""
        if not self.holds(path) or any(part.casefold() in PROTECTED for part in path.relative_to(self.root).parts):
            return True
        # With `.claude -> config/claude`, the agent's settings go by an innocent name.
        for name in PROTECTED:
            with suppress(ToolError):
                if os.path.islink(os.path.join(self.disk, name)) and path.is_relative_to(self.resolve(name)):
                    return True
        return False

    def _absolute(self, path: str) -> Path:
        if len(path) > MAX_PATH_CHARACTERS:
            raise ToolError(f"A path may have {MAX_PATH_CHARACTERS:,} characters at most.")
        try:
            usable = b"\0" not in os.fsencode(path)
        except UnicodeEncodeError:
            usable = False
        if not usable:
            raise ToolError(f"{one_line(ascii(path))} holds a character that no path can have.")
        written = self.root / (os.path.expanduser(path) if path.partition("/")[0] == "~" else path)
        if os.path.lexists(self.on_disk(written)):
            return written
        stored = Path(written.anchor)
        for part in written.parts[1:]:
            stored /= stored_name(self.on_disk(stored), part)
        return stored

    def _is_top(self, path: Path) -> bool:
        """Return whether the path is `root` or `disk`, even in another case or through a bind mount."""
        with suppress(OSError):
            return path == self.disk or (not self.holds(path) and any(map(path.samefile, (self.root, self.disk))))
        return False


def show(root: Path, path: Path) -> str:
    """Return the path from `root` where possible, since the model mistypes long paths."""
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
