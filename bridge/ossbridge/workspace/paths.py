"""Where a path really leads, and whether that is the workspace."""

import os
from pathlib import Path

PROTECTED = frozenset({".git", ".claude", ".mcp.json", ".codex", ".zed"})
"""Names that configure git or an agent: what is written there is later run unconfined."""


def resolve(root: Path, path: str) -> Path:
    """`path` as the model wrote it, made absolute, with every link followed."""
    return Path(os.path.realpath(root / path))


def is_protected(root: Path, path: Path) -> bool:
    """Whether an edit of the resolved `path` counts as outside the workspace."""
    return not path.is_relative_to(root) or any(part.lower() in PROTECTED for part in path.relative_to(root).parts)


def show(root: Path, path: Path) -> str:
    """Relative where possible: the model mistypes long paths."""
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
