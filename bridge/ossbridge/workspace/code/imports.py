"""Orders files so that each comes after those that it imports."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from ossbridge.workspace.code.outline import parts_of
from ossbridge.workspace.files.content import Text, Unreadable, lines_of, read_bytes

FOLDER_FILES = ("__init__", "index", "mod")
"""The stems of files that are imported by the name of their folder."""
_LAST_NAME = re.compile(r"([\w-]+)(?:/index)?(?:\.[cm]?[jt]sx?\b)?(?![\w./-])")


def in_import_order(folder: Path, paths: Sequence[str]) -> dict[str, list[str]]:
    """Return each path with the earlier ones that it imports. It goes by names, and cuts a circle somewhere. Blocks."""
    by_name = defaultdict(list)
    for file in map(PurePath, paths):
        by_name[file.parent.name if file.stem in FOLDER_FILES else file.stem].append(str(file))
    imports = {path: [one for name in _imported_names(folder, path) for one in by_name[name]] for path in paths}
    ordered: dict[str, list[str]] = {}
    seen, waiting = set(), list(reversed(paths))
    while waiting:
        if (path := waiting[-1]) not in seen:
            seen.add(path)
            waiting += (one for one in imports[path] if one not in seen)
        else:
            ordered.setdefault(waiting.pop(), [one for one in imports[path] if one in ordered])
    return ordered


def _imported_names(folder: Path, path: str) -> list[str]:
    with suppress(OSError, Unreadable):
        text = Text.decode(read_bytes(folder / path)).shown
        lines = lines_of(text)
        statements = (
            lines[part.lines.start : part.lines.stop] for part in parts_of(path, text) if part.kind == "import"
        )
        return sorted({name for statement in statements for name in _LAST_NAME.findall("\n".join(statement))})
    return []
