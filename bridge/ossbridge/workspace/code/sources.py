"""Reads the files of a project that a task may be about. It never leaves the project, and follows no link."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import PurePath

from ossbridge.folder_names import CACHES, PACKAGES
from ossbridge.workspace.code.outline import Part, parts_of
from ossbridge.workspace.code.parsing import LANGUAGES
from ossbridge.workspace.code.tests import is_test_file
from ossbridge.workspace.files import notebook
from ossbridge.workspace.files.content import Text, Unreadable, lines_of, read_bytes
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.ignore import Ignores

# fmt: off
CODE = {*LANGUAGES, ".c", ".cc", ".cpp", ".cs", ".dart", ".ex", ".exs", ".h", ".hpp", ".java", ".kt", ".lua", ".php",
        ".rb", ".scala", ".sh", ".sql", ".svelte", ".swift", ".vue", ".zig"}
"""A file of any other kind is read only if the task names it."""
# fmt: on
MOST_PATHS = 20_000
MOST_FILE_BYTES = 400_000
MOST_READ_BYTES = 16_000_000
MOST_PARSED_BYTES = 800_000
LONGEST_LINE = 2_000
"""A file with a longer line is minified or generated."""

_SECRET_FILE = re.compile(
    r"(?:^|/)(?:\.env[^/]*|[^/]*\.(?:env|pem|key)|id_[a-z0-9]+|\.(?:netrc|npmrc|pypirc|pgpass|git-credentials)"
    r"|(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|ini|txt))?)$"
)


@dataclass(frozen=True, eq=False)
class Source:
    path: str
    """From the project's top."""
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return lines_of(self.text)

    @cached_property
    def parts(self) -> list[Part]:
        return parts_of(self.path, self.text)

    @cached_property
    def is_test(self) -> bool:
        return is_test_file(self.path)

    def text_of(self, part: Part) -> str:
        return "\n".join(self.lines[part.lines.start : part.lines.stop])


def project_paths(roots: Roots) -> list[str]:
    """Each file that is not ignored, not installed, and not of a kind that holds secrets."""
    paths = (path[len(str(roots.disk)) + 1 :] for path in islice(Ignores(roots.disk).walk(), MOST_PATHS))
    foreign = {*PACKAGES, *CACHES}
    return [
        path
        for path in paths
        if path.isprintable() and foreign.isdisjoint(path.split("/")) and not _SECRET_FILE.search(path)
    ]


def is_code(path: str) -> bool:
    return PurePath(path).suffix.lower() in CODE


def read_sources(roots: Roots, paths: Iterable[str], worth: Callable[[str, bytes], float]) -> list[Source]:
    """In a large project only the first `paths` are read, and of those only the ones of most `worth` are kept."""
    files = dict(_contents(roots, paths))
    order = list(files)
    if sum(map(len, files.values())) > MOST_PARSED_BYTES:
        order.sort(key=lambda path: -worth(path, files[path]))
    sources, room = [], MOST_PARSED_BYTES
    for path in order:
        if (room := room - len(files[path])) < 0:
            break
        with suppress(Unreadable):
            sources.append(Source(path, notebook.seen(path, Text.decode(files[path])).shown))
    return [source for source in sources if max(map(len, source.lines), default=0) <= LONGEST_LINE]


def _contents(roots: Roots, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    room = MOST_READ_BYTES
    for path in paths:
        with suppress(OSError, Unreadable):
            data = read_bytes(f"{roots.disk}/{path}")
            if (room := room - len(data)) < 0:
                return
            if len(data) <= MOST_FILE_BYTES:
                yield path, data
