"""Whether a file parses. Each parser is imported when a file of its language is first checked."""

import json
import re
import subprocess
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING

from ossbridge.text import first_few, one_line
from ossbridge.warning import TaskWarning
from ossbridge.workspace.code.parsing import Language, descendants, language_of, parse
from ossbridge.workspace.files.content import BOM, normalised

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_CHARACTERS = 1_000_000
REPORT_SECONDS = 10

_JSON_WITH_COMMENTS = re.compile(
    r"(?:^|/)(?:[tj]sconfig[^/]*|\.?devcontainer|\.eslintrc|deno|\.(?:vscode|zed)/[^/]*)\.json$|\.jsonc$"
)
_SHELL_SCRIPT = re.compile(r"#!.*\b(?:ba|da)?sh\b")
_TEMPLATE = re.compile(r"(?<!\$)\{\{|\{%|<%")


@dataclass(frozen=True)
class SyntaxFault:
    line: int
    cause: str


def fault(path: str, text: str) -> SyntaxFault | None:
    """Return the first fault. An empty file, a very large one and one in an unknown language have none."""
    text = normalised(text.removeprefix(BOM))
    if text.strip() and len(text) <= MAX_CHARACTERS and (parser := _parser(path, text)):
        with suppress(RecursionError, MemoryError, ValueError):
            if found := parser(text):
                return SyntaxFault(max(1, min(found.line, text.rstrip().count("\n") + 1)), found.cause)
    return None


def breakage(path: str, before: str, after: str) -> SyntaxFault | None:
    """Return the fault of a file that parsed before, or is new."""
    found = fault(path, after)
    if not found or len(before) > MAX_CHARACTERS or fault(path, before):
        return None
    is_new_template = not before and PurePath(path).suffix.lower() in (".yaml", ".yml") and _TEMPLATE.search(after)
    return None if is_new_template else found


def still_broken(texts: Mapping[str, tuple[str, str]]) -> list[TaskWarning]:
    """Return the receipt's warning, from each changed file's text before and after the task. Call it in a thread."""
    deadline = time.thread_time() + REPORT_SECONDS
    moved = {before for before, _ in texts.values()}
    places = [
        f"{one_line(path, 160)}:{found.line} ({found.cause})"
        for path, (before, after) in sorted(texts.items())
        if after not in moved and time.thread_time() < deadline and (found := breakage(path, before, after))
    ]
    sentence = f"The task left files that do not parse: {first_few(places)}."
    return [TaskWarning("syntax_broken", sentence)] if places else []


def _parser(path: str, text: str) -> Callable[[str], SyntaxFault | None] | None:
    if _JSON_WITH_COMMENTS.search(path):
        return lambda text: _code("javascript", f"({text}\n)")
    if language := language_of(path):
        return partial(_code, language)
    return _PARSERS.get(PurePath(path).suffix.lower() or (".sh" if _SHELL_SCRIPT.match(text) else ""))


def _json(text: str) -> SyntaxFault | None:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return SyntaxFault(error.lineno, error.msg.removesuffix(" at").removesuffix(" starting"))
    return None


def _toml(text: str) -> SyntaxFault | None:
    """tomlkit knows TOML 1.1, which the tomllib of an older Python does not."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    try:
        tomlkit.parse(text)
    except TOMLKitError as error:
        return SyntaxFault(getattr(error, "line", 1), one_line(str(error).partition(" at line ")[0]))
    return None


def _yaml(text: str) -> SyntaxFault | None:
    import yaml

    try:
        # Events alone: no tag is resolved, and no alias is expanded.
        deque(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), maxlen=0)
    except yaml.MarkedYAMLError as error:
        return SyntaxFault(
            error.problem_mark.line + 1 if error.problem_mark else 1, one_line(error.problem or "not YAML")
        )
    except yaml.YAMLError:
        return SyntaxFault(1, "it holds a character that YAML forbids")
    return None


def _shell(text: str) -> SyntaxFault | None:
    """With `-n`, bash only parses."""
    with suppress(OSError, subprocess.TimeoutExpired):
        argv = ["bash", "--norc", "-n", "-O", "extglob"]
        done = subprocess.run(argv, input=text.encode(), capture_output=True, env={}, timeout=REPORT_SECONDS)
        said = re.search(r"line (\d+): (?!warning)(.*)", done.stderr.decode(errors="replace"))
        if done.returncode and said:
            return SyntaxFault(int(said[1]), one_line(said[2]))
    return None


def _code(language: Language, text: str) -> SyntaxFault | None:
    root = parse(language, f"{text}\n".encode())
    if root and root.has_error and language == "python":
        # The grammar takes a dedented comment after a decorator for the end of the block.
        comments = {node.start_point.row for node in descendants(root) if node.type == "comment"}
        lines = [
            "" if row in comments and line.lstrip().startswith("#") else line
            for row, line in enumerate(f"{text}\n".split("\n"))
        ]
        root = parse(language, "\n".join(lines).encode())
    if root and root.has_error:
        return _first_error(root)
    return next(_python_faults(root), None) if root and language == "python" else None


def _first_error(node: "Node") -> SyntaxFault:
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    if node.is_missing:
        line, first = (each.start_point.row + 1 for each in (node, node.parent or node))
        return SyntaxFault(
            line, f"`{node.type}` is missing{f' from what begins at line {first}' if first < line else ''}"
        )
    # What could be parsed before the fault is wrapped up with it.
    start = next((child for child in node.children if not child.is_named), node)
    return SyntaxFault(start.start_point.row + 1, "a syntax error begins here")


def _python_faults(root: "Node") -> Iterator[SyntaxFault]:
    """The grammar overlooks wrong indentation. Our own compiler would not, but the project's Python may be newer."""
    for block in (node for node in descendants(root) if node.type in ("module", "block", "decorated_definition")):
        statements = [node for node in block.named_children if not node.is_extra]
        if not statements and block != root:
            yield SyntaxFault(block.start_point.row + 1, "an indented block must follow")
        column = statements[0].start_point.column if statements and block != root else 0
        for index, statement in enumerate(statements):
            row = statement.start_point.row
            if statement.start_point.column != column and (not index or statements[index - 1].end_point.row < row):
                yield SyntaxFault(row + 1, "its indentation fits no block")
            elif statement.type == "return_statement" and (block.parent or root).type in ("module", "class_definition"):
                yield SyntaxFault(row + 1, "`return` is outside a function")


_PARSERS: dict[str, Callable[[str], SyntaxFault | None]] = {
    **dict.fromkeys((".json", ".ipynb"), _json),
    ".toml": _toml,
    **dict.fromkeys((".yaml", ".yml"), _yaml),
    **dict.fromkeys((".sh", ".bash"), _shell),
}
