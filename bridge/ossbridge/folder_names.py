"""The folders that hold installed packages or caches, and so are not a project's own work."""

import os
from contextlib import suppress
from pathlib import Path

LITTER = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store", ".coverage"})
"""What tools leave about and make again at no cost."""
CACHES = LITTER | {".venv", "node_modules", ".tox", ".nox", ".hypothesis", ".gradle", ".next", ".turbo"}
"""These count as ignored even where no rule ignores them."""
PACKAGES = frozenset({".venv", "venv", "node_modules", "site-packages", "dist-packages"})
"""The usual names. A virtualenv may have any other, so use `package_folders` where the files can be looked at."""


def virtualenvs(folder: Path) -> list[Path]:
    """Return those in the folder or in its `.direnv`, whatever their names. The usual names come first."""
    found: list[Path] = []
    for place in (folder, folder / ".direnv"):
        with suppress(OSError), os.scandir(place) as entries:
            found += (Path(entry) for entry in entries if entry.is_dir() and os.path.isfile(f"{entry.path}/pyvenv.cfg"))
    return sorted(found, key=lambda path: (path.name not in PACKAGES, path))


def package_folders(folder: Path) -> list[Path]:
    """Return the folder's virtualenvs and its `node_modules`."""
    named = [folder / name for name in sorted(PACKAGES) if os.path.isdir(folder / name)]
    return list(dict.fromkeys([*virtualenvs(folder), *named]))
