"""Where a path really leads, and whether that is the workspace."""

import os
from contextlib import suppress
from pathlib import Path

from ossbridge.errors import ToolError
from ossbridge.text import one_line, scrub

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


def resolve(root: Path, path: str) -> Path:
    """`path` as the model wrote it, made absolute, with every link followed. Raises `ToolError` if it is no path."""
    written = _absolute(root, path)
    with suppress(OSError, RecursionError):
        return Path(os.path.realpath(written, strict=True))
    with suppress(RecursionError):
        resolved = os.path.realpath(written)
        # At a link loop `realpath` stops following links, so `loop/../link` comes back as `link`, wherever that leads.
        if os.path.realpath(resolved) == resolved:
            return Path(resolved)
    raise ToolError(f"{one_line(path)} leads through too many symbolic links.")


def resolve_entry(root: Path, path: str) -> Path:
    """Like `resolve`, but a link at the end is not followed: deleting a link must spare its target."""
    written = _absolute(root, path)
    return resolve(root, path) if written.name == ".." else resolve(root, str(written.parent)) / written.name


def is_protected(root: Path, path: Path) -> bool:
    """Whether an edit of the resolved `path` counts as outside the workspace."""
    if not path.is_relative_to(root) or any(part.casefold() in PROTECTED for part in path.relative_to(root).parts):
        return True
    # With `.claude -> config/claude`, the agent's settings go by an innocent name.
    links = (link for name in PROTECTED if os.path.islink(link := os.path.join(root, name)))
    return any(path.is_relative_to(os.path.realpath(link)) for link in links)


def show(root: Path, path: Path) -> str:
    """Relative where possible: the model mistypes long paths."""
    return str(path.relative_to(root) if path.is_relative_to(root) else path)


def _absolute(root: Path, path: str) -> Path:
    if len(path) > MAX_PATH_CHARACTERS:
        raise ToolError(f"A path may have {MAX_PATH_CHARACTERS:,} characters at most.")
    try:
        usable = b"\0" not in os.fsencode(path)
    except UnicodeEncodeError:
        usable = False
    if not usable:
        raise ToolError(f"{one_line(ascii(path))} holds a character that no path can have.")
    written = root / (os.path.expanduser(path) if path.partition("/")[0] == "~" else path)
    return _undecodable(written) if "\ufffd" in path else written


def _undecodable(shown: Path) -> Path:
    """A name that is not UTF-8 was shown to the model with U+FFFD in it, and comes back that way."""
    path = Path()
    for part in shown.parts:
        names = []
        if "\ufffd" in part:
            with suppress(OSError):
                names = [name for name in os.listdir(path) if scrub(name) == part]
        path /= names[0] if len(names) == 1 else part
    return path
